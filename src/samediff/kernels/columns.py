"""The rule for sums over leading axes, which the gradients of biases and gains are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from samediff.kernels.library import Library, absent, floats
from samediff.kernels.program import Call
from samediff.kernels.steps import Step, Value

_FEWEST_VALUES = 1 << 13
_WIDTHS = range(4, 1 << 14)


def sums(library: Library, step: Step) -> Call | None:
    """Sum down the columns, without making a product that is only summed."""
    if step.name != "reduce_sum":
        return None
    (x,), (y,), axes = step.inputs, step.outputs, sorted(step.params["axes"])
    kept = (size for axis, size in enumerate(x.shape[: max(axes, default=0)]) if axis not in axes)
    leading = all(size == 1 for size in kept) and y.aval.size in _WIDTHS
    if (
        not leading
        or x.aval.dtype != np.float32
        or x.aval.size < max(_FEWEST_VALUES, 8 * y.aval.size)
    ):
        return None
    factors = [x]
    if (mul := x.made_by("mul")) and x.uses == 1 and all(f.shape == x.shape for f in mul.inputs):
        factors = mul.inputs

    def call(arrays: Mapping[Value, Any]) -> Any:
        operands = [*(arrays[factor] for factor in factors), absent()]
        return library.call("column_sums", floats(*y.shape), *operands[:2])

    return Call(factors, call)
