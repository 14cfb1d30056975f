"""State that training needs, and that DL4J keeps outside of its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from samediff.arrays import Array
from samediff.nn.params import Param


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkingState(Param):
    """An array that the native file holds, but not the flat vectors, `param_table` or a zip.

    Its `init` is a number, or a tuple with one for each entry.
    """

    regularize: bool = False
    trainable: bool = False


def listed(params: Mapping[str, Param]) -> dict[str, Param]:
    """The parameters that are no working state."""
    return {key: param for key, param in params.items() if not isinstance(param, WorkingState)}


def first_values(params: Mapping[str, Param], dtype: str) -> dict[str, Array]:
    """The working state before any training."""
    working = params.keys() - listed(params).keys()
    return {key: np.full(params[key].shape, params[key].init, dtype) for key in sorted(working)}
