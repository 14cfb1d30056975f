"""The primitives that move values to places that are known beforehand."""

import itertools
from functools import reduce

from samediff.formats.onnx_export.primitives.equation import Equation, Primitive
from samediff.formats.onnx_export.wires import LAST, Wire


def _broadcast(e: Equation, x: Wire) -> Wire:
    had = dict(zip(e["broadcast_dimensions"], e.shapes[0], strict=True))
    sizes = [1 if had.get(axis, 1) == n else n for axis, n in enumerate(e["shape"])]
    x = x.unsqueeze(*(axis for axis in range(len(sizes)) if axis not in had))
    return x if all(n == 1 for n in sizes) else x.expand(*e.sizes(sizes))


def _reshape(e: Equation, x: Wire) -> Wire:
    return e.reshape(x.transpose(e["dimensions"]) if e["dimensions"] else x, e["new_sizes"])


def _slice(e: Equation, x: Wire) -> Wire:
    axes = [*range(len(e.shapes[0]))]
    bounds = e.sizes(e["start_indices"]), e.sizes(e["limit_indices"])
    return x.op("Slice", *bounds, axes, e.sizes(e["strides"] or [1] * len(axes))) if axes else x


def _split(e: Equation, x: Wire) -> list[Wire]:
    edges = e.sizes([0, *itertools.accumulate(e["sizes"])])
    return [x.slice(e["axis"], *pair) for pair in itertools.pairwise(edges)]


def _unstack(e: Equation, x: Wire) -> list[Wire]:
    places = range(e.shapes[0][e["axis"]])
    return [x.op("Gather", e.g.constant(place, "int64"), axis=e["axis"]) for place in places]


def _reverse(e: Equation, x: Wire) -> Wire:
    return reduce(lambda y, axis: y.slice(axis, -1, -LAST, -1), e["dimensions"], x)


def _pad(e: Equation, x: Wire, fill: Wire) -> Wire:
    shape, befores, afters = [*e.shapes[0]], [], []
    for axis, (before, after, between) in enumerate(e["padding_config"]):
        if between:  # Each value gets its gap after it, and the last gap is cut off.
            x = x.unsqueeze(axis + 1).op("Pad", [0, between], fill, [axis + 1])
            shape[axis] *= int(between) + 1
            x = e.reshape(x, shape)
        befores.append(before)
        afters.append(after - between)
    return x.op("Pad", e.sizes([*befores, *afters]), fill) if shape else x


def _window_sum(e: Equation, x: Wire) -> Wire:
    x = x.op("Pad", e.sizes([side[end] for end in (0, 1) for side in e["padding"]]))
    windows = zip(e["window_dimensions"], e["window_strides"], e["window_dilation"], strict=True)
    for axis, (cells, stride, gap) in enumerate(windows):
        length = e.size((e.result.shape[axis] - 1) * stride + 1)
        starts = range(0, cells * gap, gap)
        x = reduce(Wire.__add__, [x.slice(axis, n, length + n, stride) for n in starts])
    return x


def _stack(e: Equation, *xs: Wire) -> Wire:
    return e.g.op("Concat", *(x.unsqueeze(e["axis"]) for x in xs), axis=e["axis"])


TABLE: dict[str, Primitive] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda e, *xs: e.g.op("Concat", *xs, axis=e["dimension"]),
    "iota": lambda e: e.count_along(e["dimension"], e["shape"]).expand(*e.sizes(e["shape"])),
    "pad": _pad,
    "reduce_window_sum": _window_sum,
    "reshape": _reshape,
    "rev": _reverse,
    "slice": _slice,
    "split": _split,
    "squeeze": lambda e, x: x.squeeze(*e["dimensions"]),
    "stack": _stack,
    "tile": lambda e, x: x.op("Tile", e.sizes(e["reps"])),
    "transpose": lambda e, x: x.transpose(e["permutation"]),
    "unstack": _unstack,
}
