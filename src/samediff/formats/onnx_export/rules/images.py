"""Convolutions, pools and blocks. ONNX has the channels first."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff.formats.onnx_export.rules.table import Call, Results, moved, rule, spread
from samediff.formats.onnx_export.wires import Wire
from samediff.ops.spatial import lowest
from samediff.ops.windows import PAIR, Window, border, sizes

_Margins = Sequence[tuple[Any, Any]]
_ENDS = ("Floor", "Ceil")
_ROUNDINGS = {
    "half_up": (0.5, "Floor"),
    "half_down": (-0.5, "Ceil"),
    "floor": (0, "Floor"),
    "ceil": (0, "Ceil"),
}


def _each(*stems: str) -> list[str]:
    return [f"cnn.{stem}{axes}d" for stem in stems for axes in (1, 2, 3)]


def _first(x: Wire, channels_last: bool) -> Wire:
    return moved(x, -1, 1) if channels_last else x


def _back(y: Wire, like: Wire, channels_last: bool) -> Wire:
    return moved(y.shaped((None,) * like.rank), 1, -1) if channels_last else y


def _margins(x: Wire, window: Window) -> _Margins:
    """Numbers where they can be, and wires where they depend on a free size."""

    def margin(axis: int, size: Any) -> tuple[Any, Any]:
        reach, stride = window.reach(axis), window.stride[axis]
        is_same = window.padding in ("same", "same_lower")
        if isinstance(size, int) or stride == 1 or not (is_same or window.ceil_mode):
            return window._margin(axis, size if isinstance(size, int) else reach)
        if isinstance(window.padding, str):
            total = (reach - 1 - (size - 1) % stride).op("Max", 0)
            before = total // 2 if window.padding == "same" else total - total // 2
            return before, total - before
        before, after = window.padding[axis]
        overhang = (reach - before - after - size) % stride
        return before, after + (overhang < reach - after).where(overhang, 0)

    return [margin(axis, x.size(axis + 2)) for axis in range(window.axes)]


def _pads(margins: _Margins) -> list[Any]:
    return [pair[end] for end in (0, 1) for pair in margins]


def _padded(x: Wire, margins: _Margins, fill: Any = 0) -> Wire:
    return x.op("Pad", _pads([(0, 0), (0, 0), *margins]), fill)


def _steps(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.kernel, "strides": window.stride, "dilations": window.dilation}


def _filters(w: Wire) -> Wire:
    return w.transpose([w.rank - 1, w.rank - 2, *range(w.rank - 2)])


def _window(w: Wire, **settings: Any) -> Window:
    return Window(w.fixed_sizes[:-2], **settings, axes=w.rank - 2)


def _correlate(x: Wire, w: Wire, b: Wire | None, window: Window, groups: Any) -> Wire:
    margins, bias = _margins(x, window), [b.reshape(-1)] if b else []
    if any(isinstance(n, Wire) for n in _pads(margins)):
        x, margins = _padded(x, margins), [(0, 0)] * window.axes
    return x.op("Conv", _filters(w), *bias, group=groups, pads=_pads(margins), **_steps(window))


@rule(*_each("conv"), promotes=True)
def _conv(
    c: Call, x: Wire, w: Wire, b: Wire | None, *, groups: int, channels_last: bool, **settings: Any
) -> Results:
    y = _correlate(_first(x, channels_last), w, b, _window(w, **settings), groups)
    return _back(y, x, channels_last)


@rule("cnn.depthwise_conv2d", "cnn.separable_conv2d", promotes=True)
def _depthwise(c: Call, x: Wire, w: Wire, *more: Any, channels_last: bool, **settings: Any) -> Wire:
    *pointwise, b = more
    window, groups = _window(w, **settings), w.sizes[2]
    w = w.reshape(*window.kernel, 1, -1).shaped((None,) * 4)
    y = _correlate(_first(x, channels_last), w, None if pointwise else b, window, groups)
    y = _correlate(y, pointwise[0], b, Window(1, 1, 0), 1) if pointwise else y
    return _back(y, x, channels_last)


@rule(*_each("deconv"), promotes=True)
def _deconv(
    c: Call,
    x: Wire,
    w: Wire,
    b: Wire | None,
    *,
    output_padding: Any,
    groups: int,
    channels_last: bool,
    **settings: Any,
) -> Results:
    window = _window(w, **settings)
    margins, extra = window.padding, sizes(window.axes, 0).check(output_padding, "`output_padding`")
    if isinstance(margins, str):  # Each position then spreads to exactly a stride's worth.
        befores = [before for before, _ in window.margins(*window.stride)]
        afters = [window.reach(n) - window.stride[n] - befores[n] for n in range(window.axes)]
        margins = tuple(zip(befores, (max(after, 0) for after in afters), strict=True))
        extra = [max(-after, 0) for after in afters]
    attributes = {
        "group": groups,
        "pads": _pads(margins),
        "output_padding": extra,
        **_steps(window),
    }
    bias = [b.reshape(-1)] if b else []
    y = _first(x, channels_last).op("ConvTranspose", _filters(w), *bias, **attributes)
    return _back(y, x, channels_last)


def _pool_window(x: Wire, *, kernel: Any, stride: Any, **settings: Any) -> Window:
    return Window(kernel, kernel if stride is None else stride, **settings, axes=x.rank - 2)


def _are_plain(margins: _Margins, window: Window) -> bool:
    """Whether a pool of ONNX Runtime's takes them as an attribute."""
    pairs = zip(_pads(margins), window.kernel * 2, strict=True)
    return all(isinstance(n, int) and n < cells for n, cells in pairs)


@rule(*_each("max_pool"), "cnn.max_pool2d_with_argmax")
def _max_pool(c: Call, x: Wire, *, channels_last: bool, **settings: Any) -> Results:
    first, window = _first(x, channels_last), _pool_window(x, **settings)
    margins, cells, attributes = _margins(first, window), first, _steps(window)
    if _are_plain(margins, window):
        attributes["pads"], margins = _pads(margins), [(0, 0)] * window.axes
    else:
        cells = _padded(first, margins, lowest(x.dtype))
    if not c.op.endswith("argmax"):
        return _back(cells.op("MaxPool", **attributes), x, channels_last)
    y, places = c.g.several("MaxPool", [cells], [None, "int64"], **attributes)
    row, column = places // cells.size(3) % cells.size(2), places % cells.size(3)
    places = (row - margins[0][0]) * first.size(3) + column - margins[1][0]
    return [_back(y, x, channels_last), _back(places, x, channels_last)]


def _padded_means(x: Wire, margins: _Margins, window: Window) -> Wire:
    if _are_plain(margins, window):
        return x.op("AveragePool", pads=_pads(margins), count_include_pad=1, **_steps(window))
    # ONNX Runtime would merge a padding of plain zeros into the pool, and then refuse its width.
    return _padded(x, margins, -0.0).op("AveragePool", **_steps(window))


@rule(*_each("avg_pool"), promotes=True)
def _avg_pool(
    c: Call, x: Wire, *, count_padding: bool, channels_last: bool, **settings: Any
) -> Wire:
    first, window = _first(x, channels_last), _pool_window(x, **settings)
    margins = _margins(first, window)
    if count_padding and not window.ceil_mode:
        return _back(_padded_means(first, margins, window), x, channels_last)
    if not count_padding and _are_plain(margins, window) and max(window.dilation) == 1:
        return _back(
            first.op("AveragePool", pads=_pads(margins), **_steps(window)), x, channels_last
        )
    ones = c.g.constant(1, c.dtype).expand(1, 1, *map(first.size, range(2, x.rank)))
    uncounted = margins
    if count_padding and not isinstance(window.padding, str):
        ones, pairs = _padded(ones, window.padding, 1), zip(margins, window.padding, strict=True)
        uncounted = [(0, whole[1] - given[1]) for whole, given in pairs]
    share = _padded_means(ones, uncounted, window)
    y = _padded_means(first, margins, window) / share.op("Equal", 0).where(1, share)
    return _back(y, x, channels_last)


@rule(*_each("pnorm_pool"), promotes=True)
def _pnorm_pool(c: Call, x: Wire, *, p: float, channels_last: bool, **settings: Any) -> Results:
    first, window = _first(x, channels_last), _pool_window(x, **settings)
    means = _padded_means(first.op("Abs").op("Pow", p), _margins(first, window), window)
    return _back((means * math.prod(window.kernel)).op("Pow", 1 / p), x, channels_last)


@rule("cnn.local_response_norm")
def _local_norm(c: Call, x: Wire, *, radius: int, channels_last: bool, **numbers: float) -> Results:
    if x.rank != 4 or x.dtype != np.float32 or min(numbers.values()) <= 0:
        return None
    size, numbers = 2 * radius + 1, {key: float(value) for key, value in numbers.items()}
    numbers["alpha"] *= size  # ONNX divides by it.
    return _back(_first(x, channels_last).op("LRN", size=size, **numbers), x, channels_last)


@rule("cnn.space_to_depth", "cnn.space_to_batch")
def _from_space(c: Call, x: Wire, *, block: Any, channels_last: bool, padding: Any = 0) -> Results:
    first, (rows, columns) = _first(x, channels_last), PAIR.check(block, "`block`")
    margins = border(2).check(padding, "`padding`")
    batch, channels = first.size(0), first.size(1)
    height, width = (first.size(2 + axis) + sum(margins[axis]) for axis in (0, 1))
    grid = height // rows, width // columns
    cells = _padded(first, margins) if any(_pads(margins)) else first
    blocks = cells.reshape(batch, channels, grid[0], rows, grid[1], columns)
    if c.op == "cnn.space_to_depth":
        y = blocks.transpose((0, 3, 5, 1, 2, 4)).reshape(batch, channels * rows * columns, *grid)
    else:
        y = blocks.transpose((3, 5, 0, 1, 2, 4)).reshape(batch * rows * columns, channels, *grid)
    return _back(y, x, channels_last)


@rule("cnn.batch_to_space")
def _to_space(c: Call, x: Wire, *, block: Any, crop: Any, channels_last: bool) -> Results:
    first, (rows, columns) = _first(x, channels_last), PAIR.check(block, "`block`")
    channels, height, width = map(first.size, (1, 2, 3))
    blocks = first.reshape(rows, columns, -1, channels, height, width).transpose((2, 3, 4, 0, 5, 1))
    y = blocks.reshape(-1, channels, height * rows, width * columns)
    cuts = [(-before, -after) for before, after in border(2).check(crop, "`crop`")]
    return _back(_padded(y, cuts), x, channels_last)


@rule("image.resize", computed="size")
def _resize(c: Call, x: Wire, *, size: Any, channels_last: bool, **how: Any) -> Results:
    """Where all sizes are fixed the op's definition serves, for every method."""
    size = spread(size)
    axes = range(x.rank - len(size) - channels_last, x.rank - channels_last)
    is_fixed = not any(isinstance(n, Wire) for n in (*size, *map(x.size, axes)))
    if is_fixed or how["method"] not in ("nearest", "bilinear") or how["antialias"] or None in size:
        return None
    y = x.cast(c.dtype)
    for axis, count in zip(axes, size, strict=True):
        old, new = c.g.wire(x.size(axis), "float64"), c.g.wire(count, "float64")
        index = c.g.arange(count).cast("float64")
        places = (
            {
                "align_corners": index * (old - 1) / (new - 1).op("Max", 1),
                "asymmetric": index * old / new,
                "half_pixel": ((2 * index + 1) * old - new) / (2 * new),
            }[how["coordinates"]]
            .op("Max", 0)
            .op("Min", old - 1)
        )
        if how["method"] == "nearest":
            shift, operator = _ROUNDINGS[how["rounding"]]
            y = y.op("Gather", (places + shift).op(operator).cast("int64"), axis=axis)
            continue
        low, high = (y.op("Gather", places.op(end).cast("int64"), axis=axis) for end in _ENDS)
        share = (places - places.op("Floor")).cast(c.dtype).unsqueeze(*range(1, x.rank - axis))
        y = low + (high - low) * share
    return y
