"""Slicing, gathering and scattering."""

from typing import Any

from samediff.formats.onnx.known import Known
from samediff.formats.onnx.table import (
    Fixed,
    Node,
    Raw,
    Setting,
    chosen,
    declare,
    is_static,
    rank,
    scalar,
    size,
    sizes,
    translates,
)
from samediff.formats.onnx.translators.elementwise import cast
from samediff.formats.onnx.translators.shapes import by_axis, choose, count_to, product, reshaped
from samediff.ops import base
from samediff.ops.table import Tensor

_FAR = 2**31 - 1
"""Exporters write this, or more, for "to the end"."""
_MODES = {"none": "update", "add": "add", "mul": "multiply", "max": "max", "min": "min"}
_MODES |= {"sub": "subtract", "div": "divide"}
_LOGICAL_MODES = {"add": "max", "mul": "min"}


def along(x: Tensor, axis: int, index: Any) -> Tensor:
    """Index one axis."""
    whole = [slice(None)] * (axis if axis >= 0 else -1 - axis)
    return x[(*whole, index)] if axis >= 0 else x[(..., index, *whole)]


def _from_zero(indices: Tensor, length: Any) -> Tensor:
    return base.where(indices < 0, indices + length, indices)


@translates("Slice")
def slice_of(
    x: Tensor, starts: Setting, ends: Setting, axes: Setting = None, steps: Setting = None
) -> Tensor:
    def bounded(axis: int, start: Any, end: Any, step: Any) -> slice:
        if not (is_static(step) and step > 0) and not (is_static(start) and start >= -1):
            # Going back from before the first value takes that value, where Python takes none.
            start = choose(start < (first := -size(x, axis)), first, start)
        start, end = (max(-_FAR, min(n, _FAR)) if is_static(n) else n for n in (start, end))
        step = choose(step > _FAR, _FAR, step)
        if not is_static(step):
            return slice(start, end, step)
        ahead = _FAR if step > 0 else -_FAR
        start = None if is_static(start) and start == -ahead else start
        end = None if is_static(end) and end == ahead else end
        return slice(start, end, None if step == 1 else step)

    each = zip(
        range(rank(x)),
        by_axis(x, axes, starts, 0),
        by_axis(x, axes, ends, _FAR),
        by_axis(x, axes, steps or [1] * len(starts), 1),
        strict=True,
    )
    index = [bounded(*entry) for entry in each]
    shape = [
        len(range(n)[part])
        if n is not None and is_static(part.start, part.stop, part.step)
        else None
        for n, part in zip(x.shape, index, strict=True)
    ]
    return declare(x[tuple(slice(None) if _is_all(part) else part for part in index)], shape)


def _is_all(part: slice) -> bool:
    return is_static(part.start, part.stop, part.step) and part == slice(0, None)


@translates("Split")
def split(
    node: Node, x: Tensor, split: Setting = None, *, axis: int = 0, num_outputs: int | None = None
) -> tuple[Tensor, ...]:
    """Without sizes the parts are equal, but for a last that may be smaller."""
    if not split:
        count, total = num_outputs or len(node.outputs), size(x, axis)
        if count != len(node.outputs):
            raise ValueError(f"`num_outputs` is {count}, but it has {len(node.outputs)}")
        each = (total + count - 1) // count
        split = (*[each] * (count - 1), total - each * (count - 1))
    if is_static(split):
        return tuple(base.split(x, parts=split, axis=axis))
    return parts_of(x, split, axis)


def parts_of(x: Tensor, lengths: tuple[Any, ...], axis: int) -> tuple[Tensor, ...]:
    parts, start = [], 0
    for length in lengths:
        parts.append(along(x, axis, slice(start, start := start + length)))
    return tuple(parts)


@translates("Gather")
def gather(node: Node, x: Tensor, indices: Raw, *, axis: int = 0) -> Tensor:
    if isinstance(indices, Known) and indices.is_whole and not indices.shape:
        return along(x, axis, int(indices.array))
    is_plain = isinstance(indices, Known) and indices.is_whole and (indices.array >= 0).all()
    indices = node.scope.importer.tensor(indices)
    return base.gather(x, indices if is_plain else _from_zero(indices, size(x, axis)), axis=axis)


@translates("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    """On the other axes, `indices` may be shorter than `x`."""
    index = [slice(n) for n in sizes(indices)]
    index[axis] = slice(None)
    return declare(base.take_along_axis(x[tuple(index)], indices, axis=axis), indices.shape)


def _positions(node: Node, like: Tensor, axis: int) -> Tensor:
    """Each place's index along `axis`, in a shape that broadcasts against `like`."""
    others = [n for n in range(rank(like)) if n != axis]
    return base.expand_dims(count_to(node, size(like, axis)), axis=others)


@translates("GatherND")
def gather_nd(node: Node, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    columns = base.unstack(indices, axis=-1)
    return x[(*(_positions(node, columns[0], axis) for axis in range(batch_dims)), *columns)]


def _scattered(x: Tensor, coordinates: list[Tensor], updates: Tensor, reduction: str) -> Tensor:
    """Write by the coordinates on the first axes of `x`, which become one axis of rows."""
    shape, row, count = sizes(x), 0, len(coordinates)
    for length, coordinate in zip(shape, coordinates, strict=False):
        is_inside = (coordinate >= -length) & (coordinate < length)
        inside = base.assert_true(is_inside, message="An index of a scatter is out of range.")
        row = row * length + base.where(inside, _from_zero(cast(coordinate, "int64"), length), 0)
    rows = reshaped(x, (product(shape[:count]), *shape[count:]))
    mode = chosen(_MODES | (_LOGICAL_MODES if x.dtype == bool else {}), reduction, "reduction")
    return reshaped(base.scatter(rows, row, updates, mode=mode), shape)


@translates("Scatter", "ScatterElements")
def scatter_elements(
    node: Node,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    axis: int = 0,
    reduction: str = "none",
) -> Tensor:
    coordinates = [_positions(node, indices, n) for n in range(rank(x))]
    coordinates[axis] = indices
    return _scattered(x, coordinates, updates, reduction)


@translates("ScatterND")
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    return _scattered(x, [*base.unstack(indices, axis=-1)], updates, reduction)


@translates("TensorScatter")
def tensor_scatter(
    node: Node,
    cache: Tensor,
    update: Tensor,
    starts: Tensor = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Tensor:
    axis %= rank(cache)
    like = update[(*[slice(None)] * (axis + 1), *[0] * (rank(cache) - axis - 1))]
    coordinates = [_positions(node, like, n) for n in range(axis + 1)]
    if starts is not None:
        coordinates[axis] += base.expand_dims(starts, axis=range(1, axis + 1))
    if chosen({"linear": False, "circular": True}, mode, "mode"):
        coordinates[axis] %= size(cache, axis)
    return _scattered(cache, coordinates, update, "none")


@translates("OneHot")
def one_hot(
    node: Node, indices: Tensor, depth: Setting, values: Fixed, *, axis: int = -1
) -> Tensor:
    depth = scalar(depth)
    depth = int(depth) if is_static(depth) else cast(depth, "int64")
    indices = cast(indices, "int64")
    indices = _from_zero(indices, depth) if node.opset >= 11 else indices
    hot = base.one_hot(indices, depth=depth, axis=axis, dtype="bool")
    return base.where(hot, values[1], values[0])


@translates("NonZero")
def nonzero(x: Tensor) -> Tensor:
    return base.stack(*base.nonzero(x)) if rank(x) else base.stack(*base.nonzero(x[None]))[:0]


@translates("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    (kept,) = base.nonzero(condition)
    return base.gather(x.reshape(-1) if axis is None else x, kept, axis=axis or 0)


@translates("ReverseSequence")
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    return base.reverse_sequence(x, lengths, axis=time_axis, batch_axis=batch_axis)
