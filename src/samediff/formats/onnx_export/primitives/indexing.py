"""The primitives that move values to places that the data decides."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from jax import lax

from samediff.formats.onnx_export.primitives.equation import Equation, Primitive
from samediff.formats.onnx_export.wires import Wire

_REDUCTIONS = {"": "none", "-add": "add", "-mul": "mul", "-min": "min", "-max": "max"}


def _places(
    e: Equation, indices: Wire, shape: Sequence[Any], numbers: Sequence[Sequence[int]]
) -> tuple[Wire, Wire]:
    """For each cell of the windows, which have `shape`: its place in the flat operand, with the
    window moved inside if it must be, and whether it was inside already.

    `numbers` are JAX's dimension numbers, which gathering and scattering list in one order.
    """
    window_axes, dropped, indexed, batch_axes, index_batch_axes = numbers
    outer_axes = [axis for axis in range(len(shape)) if axis not in window_axes]
    kept = [axis for axis in range(len(e.shapes[0])) if axis not in (*dropped, *batch_axes)]
    counted = dict(zip(kept, window_axes, strict=True))
    counted |= {a: outer_axes[b] for a, b in zip(batch_axes, index_batch_axes, strict=True)}
    place, inside = e.g.constant(0, "int64"), e.g.constant(True)
    for axis, size in enumerate(e.shapes[0]):
        place = place * e.size(size)
        if axis in counted:
            place = place + e.count_along(counted[axis], shape)
        if axis in indexed:
            start = indices.op("Gather", e.g.constant(indexed.index(axis), "int64"), axis=-1)
            start = start.cast("int64").unsqueeze(*window_axes)
            moved = _clamped(e, start, size - (shape[counted[axis]] if axis in kept else 1))
            place, inside = place + moved, inside.op("And", moved.op("Equal", start))
    return place.expand(*e.sizes(shape)), inside


def _clamped(e: Equation, start: Wire, most: Any) -> Wire:
    return start.cast("int64").op("Max", 0).op("Min", e.g.wire(e.size(most), "int64").reshape())


def _gather(e: Equation, x: Wire, indices: Wire) -> Wire:
    place, inside = _places(e, indices, e.result.shape, e["dimension_numbers"])
    y = x.reshape(-1).op("Gather", place.reshape(*e.sizes(e.result.shape)))
    return (
        inside.where(y, e["fill_value"]) if e["mode"] == lax.GatherScatterMode.FILL_OR_DROP else y
    )


def _scatter(reduction: str, e: Equation, x: Wire, indices: Wire, updates: Wire) -> Wire:
    """What falls outside goes to a spare cell at the end."""
    place, inside = _places(e, indices, e.shapes[2], e["dimension_numbers"])
    place = place if e["mode"] == lax.GatherScatterMode.CLIP else inside.where(place, -1)
    cells = x.reshape(-1).op("Pad", [0, 1])
    y = cells.op("ScatterElements", place.reshape(-1), updates.reshape(-1), reduction=reduction)
    return e.reshape(y.slice(0, 0, -1), e.shapes[0])


def _dynamic_slice(e: Equation, x: Wire, *starts: Wire) -> Wire:
    for axis, (start, size) in enumerate(zip(starts, e["slice_sizes"], strict=True)):
        if size != e.shapes[0][axis]:
            start = _clamped(e, start, e.shapes[0][axis] - size)
            x = x.slice(axis, start, start + e.size(size))
    return x


def _sort(e: Equation, *xs: Wire) -> Sequence[Wire]:
    """TopK keeps equal values in their order, so sorting by the last key first sorts by all."""
    axis = e["dimension"]
    for key in reversed(range(e["num_keys"])):
        inputs = [xs[key], [e.size(e.shapes[0][axis])]]
        _, order = e.g.several("TopK", inputs, [None, "int64"], axis=axis, largest=0)
        xs = tuple(x.op("GatherElements", order, axis=axis) for x in xs)
    return xs


TABLE: dict[str, Primitive] = {
    **{f"scatter{name}": partial(_scatter, how) for name, how in _REDUCTIONS.items()},
    "scatter-sub": lambda e, x, indices, updates: _scatter("add", e, x, indices, updates.op("Neg")),
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "sort": _sort,
}
