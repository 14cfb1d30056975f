"""Scaling to mean 0 and deviation 1."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from samediff.arrays import Array
from samediff.data.scalers import Fitted, Line
from samediff.data.statistics import SMALLEST_SPREAD, Moments


@dataclass(eq=False, kw_only=True)
class Standardizer(Fitted):
    """Shift and scale each feature to mean 0 and deviation 1: DL4J's `NormalizerStandardize`.

    Images are pooled per channel and sequences over time; masked steps are left out, and become 0.
    With `labels=True` the labels are standardized too, as suits regression.

    >>> rows = [[7.0, 1.0], [7.0, 3.0]]
    >>> Standardizer().fit(rows).transform(rows).tolist()
    [[0.0, -1.0], [0.0, 1.0]]
    """

    labels: bool = False
    channels_last: bool = False
    mean: Array | None = dataclasses.field(default=None, init=False)
    std: Array | None = dataclasses.field(default=None, init=False)
    label_mean: Array | None = dataclasses.field(default=None, init=False)
    label_std: Array | None = dataclasses.field(default=None, init=False)

    _names = ("mean", "std")
    _gatherer = Moments

    def _line(self, first: Array, second: Array) -> Line:
        return Line(first, np.maximum(second, SMALLEST_SPREAD))
