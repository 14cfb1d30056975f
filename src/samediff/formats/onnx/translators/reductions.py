"""Reductions, running totals and sorting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import (
    Node,
    Setting,
    declare,
    is_static,
    rank,
    scalar,
    size,
    translates,
)
from samediff.formats.onnx.translators.elementwise import widened
from samediff.formats.onnx.translators.shapes import squeeze
from samediff.ops import base, math
from samediff.ops.table import Tensor, is_float

_Op = Callable[..., Tensor]


def _extreme(op: _Op, sign: int) -> _Op:
    """`max` or `min`, which over no values gives the far end of the type."""

    def reduce(x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
        if 0 not in (x.shape or ()):
            return op(x, axis=axis, keepdims=keepdims)
        limits = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
        end = (limits.min if sign > 0 else limits.max) if limits else -sign * np.inf
        none = base.any(x, axis=axis, keepdims=keepdims)
        return base.where(
            none, np.zeros((), x.dtype), np.array(end > 0 if x.dtype == bool else end)
        )

    return reduce


def _same(x: Tensor) -> Tensor:
    return x


# What is done to each value, the reduction, and what is done to its result.
_REDUCTIONS: dict[str, tuple[_Op, _Op, _Op]] = {
    "ReduceL1": (_same, base.norm1, _same),
    "ReduceL2": (_same, base.norm2, _same),
    "ReduceLogSum": (_same, base.sum, math.log),
    "ReduceLogSumExp": (_same, math.logsumexp, _same),
    "ReduceMax": (_same, _extreme(base.max, 1), _same),
    "ReduceMean": (_same, base.mean, _same),
    "ReduceMin": (_same, _extreme(base.min, -1), _same),
    "ReduceProd": (_same, base.prod, _same),
    "ReduceSum": (_same, base.sum, _same),
    "ReduceSumSquare": (math.square, base.sum, _same),
}


@translates(*_REDUCTIONS)
def reduce(
    node: Node, x: Tensor, axes: Setting = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    before, op, after = _REDUCTIONS[node.op]
    if node.op in ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean"):
        x = widened(x) if is_float(x.dtype) else x.astype("float64")
    x = before(x)
    axes = axes if isinstance(axes, tuple) else () if axes is None else (axes,)
    if is_static(axes):
        return after(
            op(x, axis=axes or (() if noop_with_empty_axes else None), keepdims=bool(keepdims))
        )
    for axis in axes:  # One at a time, since the graph must guess each to find the shape.
        x = declare(op(x, axis=axis, keepdims=True), [None] * rank(x))
    return after(x if keepdims else squeeze(x, axes))


@translates("ArgMax", "ArgMin")
def arg_extreme(
    node: Node, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    op = base.argmax if node.op == "ArgMax" else base.argmin
    if not select_last_index:
        return op(x, axis=axis, keepdims=bool(keepdims))
    return size(x, axis) - 1 - op(base.flip(x, axis=axis), axis=axis, keepdims=bool(keepdims))


@translates("CumSum", "CumProd")
def running(
    node: Node, x: Tensor, axis: Setting, *, exclusive: int = 0, reverse: int = 0
) -> Tensor:
    op = base.cumsum if node.op == "CumSum" else base.cumprod
    y = op(x, axis=scalar(axis), exclusive=bool(exclusive), reverse=bool(reverse))
    return y if x.shape is None else declare(y, x.shape)


@translates("TopK")
def top_k(
    x: Tensor, k: Setting, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, ...]:
    """Without `sorted` any order will do, and so does this one."""
    if largest:
        values, indices = base.top_k(x, k=scalar(k), axis=axis)
        return values, indices
    indices = base.argsort(x, axis=axis)[(*[slice(None)] * (axis % rank(x)), slice(scalar(k)))]
    return base.take_along_axis(x, indices, axis=axis), indices


@translates("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> tuple[Tensor, ...]:
    if axis is not None and rank(x) > 1:
        raise UnsupportedError("whole slices along `axis`")
    values, first, inverse, counts = base.unique(
        x, return_index=True, return_inverse=True, return_counts=True
    )
    if sorted:
        return values, first, inverse, counts
    order = base.argsort(first)
    return values[order], first[order], base.argsort(order)[inverse], counts[order]
