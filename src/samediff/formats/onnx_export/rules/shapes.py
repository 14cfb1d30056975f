"""The ops that make, measure, join and reshape tensors. A graph may compute their sizes."""

import math
from typing import Any

from samediff.formats.onnx_export.rules.table import Call, Results, moved, rule, several, spread
from samediff.formats.onnx_export.wires import Wire
from samediff.ops.table import is_float


@rule("base.identity", "base.stop_gradient", "base.cast", "base.assert_true")
def _same(c: Call, x: Wire, **_: Any) -> Results:
    return x


@rule("base.shape")
def _shape(c: Call, x: Wire) -> Results:
    return x.dims()


@rule("base.rank")
def _rank(c: Call, x: Wire) -> Results:
    return c.g.constant(x.rank)


@rule("base.size")
def _size(c: Call, x: Wire, *, axis: Any) -> Results:
    if axis is None:
        return x.dims().op("ReduceProd", keepdims=0)
    first, *rest = [*map(x.size, several(axis))] or [1]
    return c.g.wire(math.prod(rest, start=first), "int64").reshape()


@rule("base.reshape", computed="shape")
def _reshape(c: Call, x: Wire, *, shape: Any) -> Results:
    return x.reshape(*several(shape))


@rule("base.broadcast_to", "base.fill", computed="shape", promotes=True)
def _broadcast(c: Call, x: Wire, *, shape: Any, dtype: Any = None) -> Results:
    return x.expand(*several(shape))


@rule("base.zeros_like", "base.ones_like")
def _like(c: Call, x: Wire, *, dtype: Any) -> Results:
    return c.g.constant(c.op == "base.ones_like", c.dtype).expand(x.dims())


@rule("base.assign", promotes=True)
def _assign(c: Call, x: Wire, value: Wire) -> Results:
    return value.expand(x.dims())


@rule("base.permute")
def _permute(c: Call, x: Wire, *, axes: Any) -> Results:
    return None if axes is None else x.transpose(n % len(several(axes)) for n in several(axes))


@rule("base.expand_dims", computed="axis")
def _expand_dims(c: Call, x: Wire, *, axis: Any) -> Results:
    return x.unsqueeze(*several(axis))


@rule("base.squeeze", computed="axis")
def _squeeze(c: Call, x: Wire, *, axis: Any) -> Results:
    return x.op("Squeeze") if axis is None else x.squeeze(*several(axis))


@rule("base.concat", promotes=True)
def _concat(c: Call, *xs: Wire, axis: int | None) -> Results:
    if axis is None:
        return None
    turns = {x.turned and x.turned[1] for x in xs}
    if len(turns) == 1 and (axes := turns.pop()):
        before = (x.turned[0] for x in xs if x.turned)
        return c.g.op("Concat", *before, axis=axes[axis]).transpose(axes)
    return c.g.op("Concat", *xs, axis=axis)


@rule("base.stack", promotes=True)
def _stack(c: Call, *xs: Wire, axis: int) -> Results:
    return c.g.op("Concat", *(x.unsqueeze(axis) for x in xs), axis=axis)


@rule("base.split", computed="parts")
def _split(c: Call, x: Wire, *, parts: Any, axis: int) -> Results:
    total = c.g.wire(x.size(axis), "int64")
    if isinstance(parts, int):
        sizes = [total // parts] * parts
    elif isinstance(parts, Wire) and not parts.rank:
        return None
    else:
        given = [c.g.wire(size, "int64") for size in spread(parts)]
        sizes = [(size < 0).where(total - sum(given) - 1, size) for size in given]
    return [x.slice(axis, sum(sizes[:n]), sum(sizes[: n + 1])) for n in range(len(sizes))]


@rule("base.tile", computed="repeats")
def _tile(c: Call, x: Wire, *, repeats: Any) -> Results:
    extra = len(repeats := spread(repeats)) - x.rank
    return x.unsqueeze(*range(extra)).op("Tile", [*[1] * -extra, *repeats])


@rule("base.repeat", computed="repeats")
def _repeat(c: Call, x: Wire, *, repeats: Any, axis: int | None) -> Results:
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis)
    if isinstance(repeats, int) or (isinstance(repeats, Wire) and not repeats.rank):
        times = c.g.wire(repeats, "int64")
        return x.op("Gather", c.g.arange(times * x.size(axis)) / times, axis=axis)
    ends = c.g.ints(repeats).expand(x.size(axis)).op("CumSum", c.g.constant(0))
    passed = c.g.arange(ends.slice(0, -1, x.size(axis))).unsqueeze(1).op("GreaterOrEqual", ends)
    return x.op("Gather", passed.cast("int64").op("ReduceSum", [1], keepdims=0), axis=axis)


@rule("base.pad", computed="padding value")
def _pad(c: Call, x: Wire, *, padding: Any, mode: str, value: Any) -> Results:
    pairs = [spread(pair) for pair in spread(padding)]
    if mode == "constant":
        pads = [pair[end] for end in (0, 1) for pair in pairs]
        return x.op("Pad", pads, c.g.wire(value, x.dtype)) if pairs else x
    # ONNX lacks one mode, and its runtime the others where the margin is wider than the tensor.
    for axis, size in enumerate([*map(x.size, range(x.rank))]):
        if pairs[axis] != (0, 0):
            before, after, n = (c.g.wire(n, "int64") for n in (*pairs[axis], size))
            places = _mirrored(c.g.arange(before + n + after) - before, n, mode)
            x = x.op("Gather", places, axis=axis)
    return x


def _mirrored(places: Wire, size: Wire, mode: str) -> Wire:
    if mode == "edge":
        return places.op("Max", 0).op("Min", size - 1)
    if mode == "wrap":
        return places % size
    period = 2 * size if mode == "symmetric" else (2 * size - 2).op("Max", 1)
    return (places % period).op("Min", period - places % period - int(mode == "symmetric"))


@rule("base.arange", computed="start stop step")
def _arange(c: Call, *, start: Any, stop: Any, step: Any, dtype: Any) -> Results:
    bounds = start, stop, step
    whole = not any(is_float(x.dtype if isinstance(x, Wire) else type(x)) for x in bounds)
    start, stop, step = (c.g.wire(x, "int64" if whole else "float64") for x in bounds)
    count = ((stop - start).cast("float64") / step.cast("float64")).op("Ceil").op("Max", 0)
    return c.g.op("Add", start, step * c.g.arange(count).cast(step.dtype))


@rule("base.one_hot", computed="depth on off")
def _one_hot(c: Call, x: Wire, *, depth: Any, axis: int, on: Any, off: Any, dtype: Any) -> Results:
    x = x if is_float(x.dtype) else x.cast("int64")
    hot = x.unsqueeze(-1).op("Equal", c.g.arange(depth).cast(x.dtype))
    y = hot.where(c.g.wire(on, c.dtype), c.g.wire(off, c.dtype))
    return y if axis == -1 else moved(y.shaped((*x.sizes, None)), -1, axis)


@rule("base.sequence_mask", computed="steps")
def _sequence_mask(c: Call, lengths: Wire, *, steps: Any, dtype: Any) -> Results:
    return c.g.arange(steps).cast("float64") < lengths.cast("float64").unsqueeze(-1)


@rule("linalg.eye", "linalg.tri", computed="rows columns k batch_shape")
def _diagonal(c: Call, *, rows: Any, columns: Any, k: Any, dtype: Any, **more: Any) -> Results:
    offsets = c.g.arange(rows if columns is None else columns) - c.g.arange(rows).unsqueeze(1)
    y = offsets.op("Equal" if c.op == "linalg.eye" else "LessOrEqual", c.g.wire(k, "int64"))
    return y.expand(*several(more.get("batch_shape", ())), 1, 1)
