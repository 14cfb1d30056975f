"""Slices, gathers and scatters."""

import operator
from functools import partial, reduce
from typing import Any

from samediff.formats.tensorflow.translators.tools import (
    Translator,
    bare,
    fixed,
    known,
    listed,
    rank,
    scalar,
    sizes,
    typed,
)
from samediff.ops import base
from samediff.ops.table import Tensor, is_symbolic


def _strided(apply: Translator) -> Translator:
    """`apply` gets the tensor, the index as NumPy writes it, and any further input."""

    def translate(
        x: Tensor,
        begin: Tensor,
        end: Tensor,
        strides: Tensor,
        *values: Tensor,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> Tensor:
        def entry(bit: int, start: Any, stop: Any, step: Any) -> Any:
            if bit & (ellipsis_mask | new_axis_mask):
                return ... if bit & ellipsis_mask else None
            if bit & shrink_axis_mask:
                return start
            return slice(
                None if bit & begin_mask else start, None if bit & end_mask else stop, step
            )

        bounds = zip(listed(begin), listed(end), listed(strides), strict=True)
        return apply(x, tuple(entry(1 << k, *each) for k, each in enumerate(bounds)), *values)

    return translate


def _slice(x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    """A size of -1 reaches to the end. A block of fixed size may move from run to run."""
    lengths = listed(size)
    if is_symbolic(known(begin)) and not any(is_symbolic(n) or n < 0 for n in lengths):
        return base.slice(x, begin, size=lengths)

    def stop(axis: int, start: Any, n: Any) -> Any:
        if is_symbolic(n):
            return base.where(n < 0, x.length(axis), start + n)
        return None if n < 0 else start + n

    pairs = enumerate(zip(listed(begin), lengths, strict=True))
    return x[tuple(slice(start, stop(axis, start, n)) for axis, (start, n) in pairs)]


def _gather(x: Tensor, indices: Tensor, axis: Tensor = None, *, batch_dims: int = 0) -> Tensor:
    if not batch_dims:
        return base.gather(x, indices, axis=0 if axis is None else scalar(axis))
    shared = batch_dims + rank(indices) if batch_dims < 0 else batch_dims
    along, own = shared if axis is None else fixed(axis) % rank(x), rank(indices) - shared
    between, rest = range(shared, along), range(along + 1, rank(x))
    zeros = base.zeros_like(indices)
    grids = [
        zeros + base.arange(stop=indices.length(k))[(..., *[None] * (indices.ndim - k - 1))]
        for k in range(shared)
    ]
    coordinates = base.stack(*(typed(grid, indices.dtype) for grid in grids), indices, axis=-1)
    y = base.gather_nd(x.permute(*range(shared), along, *between, *rest), coordinates)
    picked = range(shared, shared + own)
    return y.permute(
        *range(shared), *(k + own for k in between), *picked, *(k + own - 1 for k in rest)
    )


def _scatter(mode: str, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """The axes that `indices` go along become one, whose rows `base.scatter` writes."""
    depth = rank(x) - (rank(updates) - rank(indices) + 1)
    outer, inner = sizes(x)[:depth], sizes(x)[depth:]
    flat = x.reshape(reduce(operator.mul, outer, 1), *inner)
    rows = base.gather_nd(base.reshape(base.arange(stop=flat.length(0)), shape=outer), indices)
    return base.scatter(flat, rows, updates, mode=mode).reshape(sizes(x))


def _scatter_nd(indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    zeros = base.fill(base.zeros_like(updates).sum(), shape=known(shape), dtype=updates.dtype)
    return _scatter("add", zeros, indices, updates)


def _sparse_to_dense(indices: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Tensor:
    coordinates = indices if rank(indices) == 2 else indices.reshape(-1, 1)
    updates = base.broadcast_to(values, shape=(coordinates.length(0),))
    dense = base.fill(default, shape=known(shape), dtype=default.dtype)
    return _scatter("update", dense, coordinates, updates)


def _partition(x: Tensor, partitions: Tensor, *, num_partitions: int) -> Tensor:
    if rank(partitions) != 1:
        x = x.reshape(partitions.length(), *sizes(x)[partitions.ndim :])
    return base.dynamic_partition(x, partitions.reshape(-1), parts=num_partitions)


_MODES = {"Update": "update", "Add": "add", "Sub": "subtract", "Min": "min", "Max": "max"}

TRANSLATORS: dict[str, Translator] = {
    **{f"TensorScatter{name}": partial(_scatter, mode) for name, mode in _MODES.items()},
    **dict.fromkeys(("DynamicStitch", "ParallelDynamicStitch"), bare(base.dynamic_stitch)),
    **dict.fromkeys(("Gather", "GatherV2", "ResourceGather"), _gather),
    "DynamicPartition": _partition,
    "GatherNd": bare(base.gather_nd),
    "InvertPermutation": lambda x: typed(base.invert_permutation(x), x.dtype),
    "ScatterNd": _scatter_nd,
    "ScatterNdNonAliasingAdd": partial(_scatter, "add"),
    "Slice": _slice,
    "SparseToDense": _sparse_to_dense,
    "StridedSlice": _strided(operator.getitem),
    "TensorStridedSliceUpdate": _strided(lambda x, index, values: x.put(index, values)),
}
