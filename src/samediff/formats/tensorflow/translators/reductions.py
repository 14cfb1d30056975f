"""Reductions along axes and over segments, and searches."""

from functools import partial

import numpy as np

from samediff.formats.tensorflow.translators.tools import (
    Translator,
    known,
    rank,
    scalar,
    sizes,
    typed,
)
from samediff.ops import base, math
from samediff.ops.spatial import lowest
from samediff.ops.table import Tensor, is_float


def _reduction(reduce: Translator) -> Translator:
    def translate(x: Tensor, axis: Tensor, *, keep_dims: bool = False) -> Tensor:
        if axis.shape == (0,):
            return abs(x) if reduce is base.norm2 else x
        return typed(reduce(x, axis=known(axis), keepdims=keep_dims), x.dtype)

    return translate


def _mean(x: Tensor, **how: object) -> Tensor:
    if x.dtype.kind not in "iu":
        return base.mean(x, **how)
    return math.truncate_divide(base.sum(x, **how), base.sum(base.ones_like(x), **how))


def _extreme(reduce: Translator, x: Tensor, **how: object) -> Tensor:
    """Of nothing, it is the value that every other beats."""
    if 0 not in (x.shape or ()):
        return reduce(x, **how)
    highest = np.inf if is_float(x.dtype) else int(np.iinfo(x.dtype).max)
    return base.sum(x, **how) + (lowest(x.dtype) if reduce is base.max else highest)


def _index(find: Translator) -> Translator:
    def translate(x: Tensor, axis: Tensor, *, output_type: str = "int64") -> Tensor:
        return typed(find(x, axis=scalar(axis)), output_type)

    return translate


def _running(scan: Translator) -> Translator:
    def translate(
        x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False
    ) -> Tensor:
        return typed(scan(x, axis=scalar(axis), exclusive=exclusive, reverse=reverse), x.dtype)

    return translate


def _sorted_segments(mode: str, x: Tensor, ids: Tensor, count: Tensor = None) -> Tensor:
    segments = ids.max() + 1 if count is None else scalar(count)
    y = base.segment_reduce(x, ids, segments=segments, mode=mode, empty=int(mode == "prod"))
    return typed(y, x.dtype)


def _sparse_segments(mode: str, x: Tensor, rows: Tensor, *segments: Tensor) -> Tensor:
    return _sorted_segments(mode, base.gather(x, rows), *segments)


def _unsorted_segments(mode: str, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    """Rows with a negative id go to a first segment, which is dropped."""
    rows = x.reshape(ids.length(), *sizes(x)[rank(ids) :])
    moved = math.maximum(ids.reshape(-1), -1) + 1
    return typed(
        base.segment_reduce(rows, moved, segments=scalar(count) + 1, mode=mode)[1:], x.dtype
    )


def _top_k(x: Tensor, count: Tensor = None, *, k: int = 1, index_type: str = "int32") -> Tensor:
    values, indices = base.top_k(x, k=k if count is None else scalar(count))
    return values, typed(indices, index_type)


def _in_top_k(scores: Tensor, targets: Tensor, count: Tensor = None, *, k: int = 1) -> Tensor:
    own = base.take_along_axis(scores, targets[:, None])
    ahead = (scores > own).sum(1)
    return (ahead < (k if count is None else count)) & math.isfinite(scores).all(1)


def _nth_element(x: Tensor, n: Tensor, *, reverse: bool = False) -> Tensor:
    return base.sort(x, descending=reverse)[..., scalar(n)]


def _unique(x: Tensor, *, out_idx: str = "int32") -> Tensor:
    """TensorFlow's are in the order that they first occur."""
    found = base.unique(x, return_index=True, return_inverse=True, return_counts=True)
    values, firsts, inverse, counts = found
    order = base.argsort(firsts)
    places = base.argsort(order)[inverse]
    return values[order], typed(places, out_idx), typed(counts[order], out_idx)


def _list_diff(x: Tensor, y: Tensor, *, out_idx: str = "int32") -> Tensor:
    values, indices = base.list_diff(x, y)
    return values, typed(indices, out_idx)


def _bincount(x: Tensor, count: Tensor, weights: Tensor) -> Tensor:
    if weights.shape == (0,):
        weights = base.ones_like(x, dtype=weights.dtype)
    return _unsorted_segments("sum", weights, base.where(x < count, x, -1), count)


def _search(is_before: Translator) -> Translator:
    def translate(rows: Tensor, values: Tensor, *, out_type: str = "int32") -> Tensor:
        return typed(is_before(rows[:, None], values[..., None]).sum(-1), out_type)

    return translate


_MODES = {"Sum": "sum", "Mean": "mean", "Prod": "prod", "Min": "min", "Max": "max"}
_SPARSE_MODES = {"Sum": "sum", "Mean": "mean", "SqrtN": "sqrt_n"}

TRANSLATORS: dict[str, Translator] = {
    **{f"Segment{name}": partial(_sorted_segments, mode) for name, mode in _MODES.items()},
    **{
        f"UnsortedSegment{name}": partial(_unsorted_segments, mode) for name, mode in _MODES.items()
    },
    **{
        f"SparseSegment{name}{counted}": partial(_sparse_segments, mode)
        for name, mode in _SPARSE_MODES.items()
        for counted in ("", "WithNumSegments")
    },
    **dict.fromkeys(("InTopK", "InTopKV2"), _in_top_k),
    **dict.fromkeys(("TopK", "TopKV2"), _top_k),
    **dict.fromkeys(("Unique", "UniqueWithCounts"), _unique),
    "All": _reduction(base.all),
    "Any": _reduction(base.any),
    "ArgMax": _index(base.argmax),
    "ArgMin": _index(base.argmin),
    "Bincount": _bincount,
    "Cumprod": _running(base.cumprod),
    "Cumsum": _running(base.cumsum),
    "EuclideanNorm": _reduction(base.norm2),
    "L2Loss": lambda x: math.square(x).sum() / 2,
    "ListDiff": _list_diff,
    "LowerBound": _search(base.less),
    "Max": _reduction(partial(_extreme, base.max)),
    "Mean": _reduction(_mean),
    "Min": _reduction(partial(_extreme, base.min)),
    "NthElement": _nth_element,
    "Prod": _reduction(base.prod),
    "Sum": _reduction(base.sum),
    "UpperBound": _search(base.less_equal),
    "Where": lambda x: base.stack(*base.nonzero(x), axis=1),
}
