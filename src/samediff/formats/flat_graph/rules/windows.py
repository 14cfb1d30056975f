"""Rules for convolutions and pools.

DL4J is given channels-first data and equal padding on both sides: once it has loaded a file, it
loses other settings on the way to the gradient.
"""

from functools import reduce
from itertools import product
from math import prod
from typing import Any

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import Rule, fixed, floats, rank, size, sizes
from samediff.ops import base, cnn, math, nn
from samediff.ops.table import Tensor, is_symbolic
from samediff.ops.windows import Window
from samediff.ops.windows import sizes as per_axis


def to_first(x: Tensor, channels_last: bool) -> Tensor:
    return tools.moved(x, -1, 1) if channels_last else x


def from_first(x: Tensor, channels_last: bool) -> Tensor:
    return tools.moved(x, 1, -1) if channels_last else x


def _margins(x: Tensor, window: Window) -> list[tuple[Any, Any]]:
    lengths, margins = x.shape[2:], list[tuple[Any, Any]]()
    for axis, (length, stride) in enumerate(zip(lengths, window.stride, strict=True)):
        same = window.padding in ("same", "same_lower")
        if length is None and same and stride > 1:
            rest = (size(x, axis + 2) - 1) % stride + 1
            total = math.maximum(window.reach(axis) - rest, 0)
            margins.append(
                (total // 2, total - total // 2)[:: 1 if window.padding == "same" else -1]
            )
        else:
            length = fixed(length, "a size") if window.ceil_mode else length
            margins.append(window._margin(axis, length or window.reach(axis)))
    return margins


def _padded(x: Tensor, margins: Any, value: float = 0) -> Tensor:
    return base.pad(x, padding=((0, 0), (0, 0), *margins), value=value)


def _even(margins: list[tuple[Any, Any]]) -> bool:
    return all(not is_symbolic(before) and before == after for before, after in margins)


def cells(x: Tensor, window: Window, filler: float = 0) -> list[Tensor]:
    """For each cell of the kernel, what it sees at every position."""
    x = _padded(x, _margins(x, window), filler)
    slices = (
        [slice(k, k + 1 - window.reach(axis) or None, stride) for k in range(0, reach, step)]
        for axis, (stride, step) in enumerate(zip(window.stride, window.dilation, strict=True))
        for reach in [window.reach(axis)]
    )
    return [x[:, :, *place] for place in product(*slices)]


def _window(w: Tensor, stride: Any, padding: Any, dilation: Any, axes: int) -> Window:
    kernel = tuple(fixed(n, "a kernel") for n in w.shape[:axes])
    return Window(kernel, *fixed((stride, padding, dilation), "settings"), axes=axes)


def _finished(y: Tensor, b: Tensor, channels_last: bool) -> Tensor:
    y = from_first(y, channels_last)
    return y if b is None else nn.bias_add(y, b, channels_last=channels_last)


def _correlated(x: Tensor, w: Tensor, window: Window, groups: int) -> Tensor:
    if groups > 1:
        pairs = zip(
            base.split(x, parts=groups, axis=1), base.split(w, parts=groups, axis=-1), strict=True
        )
        return base.concat(*(_correlated(*pair, window, 1) for pair in pairs), axis=1)
    x, margins = floats(x, w), _margins(x, window)
    if not _even(margins):
        x, margins = _padded(x, margins), [(0, 0)] * window.axes
    settings = {"stride": window.stride, "dilation": window.dilation}
    settings["padding"] = tuple(before for before, _ in margins)
    if window.axes > 1:
        return x.graph.native(f"cnn.conv{window.axes}d", x, w, **settings)
    settings = {key: (int(key != "padding"), *items) for key, items in settings.items()}
    return x.graph.native("cnn.conv2d", x[:, :, None], w[None], **settings).squeeze(2)


def _conv(x: Tensor, w: Tensor, b: Tensor = None, **settings: Any) -> Tensor:
    groups, last = settings.pop("groups"), settings.pop("channels_last")
    window = _window(w, axes=rank(w) - 2, **settings)
    return _finished(_correlated(to_first(x, last), w, window, groups), b, last)


def _deconv(x: Tensor, w: Tensor, b: Tensor = None, **settings: Any) -> Tensor:
    """A convolution, with the kernel turned around, of the input with zeros between its cells."""
    groups, last, axes = settings.pop("groups"), settings.pop("channels_last"), rank(w) - 2
    extra = per_axis(axes, 0).check(settings.pop("output_padding"), "`output_padding`")
    window, x = _window(w, axes=axes, **settings), to_first(x, last)
    for axis, stride in enumerate(window.stride):
        reach, shape = window.reach(axis), sizes(x)
        if stride > 1:
            gaps = [(0, stride - 1 if k == axis + 3 else 0) for k in range(rank(x) + 1)]
            shape[axis + 2] = shape[axis + 2] * stride
            x = base.pad(base.expand_dims(x, axis=axis + 3), padding=tuple(gaps)).reshape(shape)
        cut, other = window._margin(axis, reach * stride)
        before = reach - 1 - cut
        after = cut if isinstance(window.padding, str) else reach - stride - other + extra[axis]
        x = tools.along(x, axis + 2, slice(max(-before, 0), min(after, 0) or None))
        x = _padded(
            x, [(max(before, 0), max(after, 0)) if k == axis else (0, 0) for k in range(axes)]
        )
    turned = base.flip(w, axis=tuple(range(axes)))
    w = base.concat(
        *(k.swapaxes(-1, -2) for k in base.split(turned, parts=groups, axis=-1)), axis=-1
    )
    plain = Window(window.kernel, 1, 0, window.dilation, axes=axes)
    return _finished(_correlated(x, w, plain, groups), b, last)


def _depthwise(x: Tensor, w: Tensor, b: Tensor = None, *, channels_last: bool, **rest: Any) -> Any:
    seen = cells(to_first(x, channels_last), _window(w, axes=2, **rest))
    filters = w.reshape(len(seen), size(w, 2), size(w, 3), 1, 1)
    y = reduce(math.add, (cell[:, :, None] * filters[k] for k, cell in enumerate(seen)))
    y = y.reshape([size(y, 0), size(w, 2) * size(w, 3), *sizes(y)[3:]])
    return _finished(y, b, channels_last)


def _separable(x: Tensor, depthwise: Tensor, *rest: Tensor, **settings: Any) -> Tensor:
    y = cnn.depthwise_conv2d(x, depthwise, **settings)
    return cnn.conv2d(y, *rest, channels_last=settings["channels_last"])


def _dilation(x: Tensor, w: Tensor, *, channels_last: bool, **settings: Any) -> Tensor:
    seen = cells(to_first(x, channels_last), _window(w, axes=2, **settings), -float("inf"))
    heights = w.reshape(len(seen), 1, size(w, 2), 1, 1)
    return from_first((base.stack(*seen) + heights).max(0), channels_last)


def _native_pool(name: str, x: Tensor, window: Window, filler: float) -> Tensor:
    """A pool of one or two axes, without dilation."""
    margins = _margins(x, window)
    if not (filler and _even(margins)):  # The gradient of DL4J's mean never counts padding.
        x, margins = _padded(x, margins, filler), [(0, 0)] * window.axes
    ones, padding = (1,) * (2 - window.axes), tuple(before for before, _ in margins)
    y = x.graph.native(
        name,
        x[:, :, None] if ones else x,
        kernel=(*ones, *window.kernel),
        stride=(*ones, *window.stride),
        padding=(0, *padding)[-2:],
    )
    return y.squeeze(2) if ones else y


def _is_simple(window: Window) -> bool:
    return window.axes < 3 and max(window.dilation) == 1


def _maxima(x: Tensor, window: Window) -> Tensor:
    if _is_simple(window):
        return _native_pool("cnn.max_pool2d", floats(x), window, tools.limits(floats(x)).min)
    return base.stack(*cells(x, window, tools.limits(x).min)).max(0)


def _sums(x: Tensor, window: Window) -> Tensor:
    if _is_simple(window):
        means = _native_pool("cnn.avg_pool2d", x, window, 0)
        return means * prod(window.kernel)
    return reduce(math.add, cells(x, window))


def _means(x: Tensor, window: Window, *, count_padding: bool) -> Tensor:
    x, margins = floats(x), _margins(x, window)
    unpadded = _even(margins) and not any(before for before, _ in margins)
    if unpadded or (count_padding and not window.ceil_mode):
        return _sums(x, window) / prod(window.kernel)
    ones, counting = tools.full(x, [1, 1, *sizes(x)[2:]], 1), window
    if count_padding and not isinstance(window.padding, str):
        ones = _padded(ones, window.padding, 1)
        ends = zip(margins, window.padding, strict=True)
        overhang = tuple((0, whole[1] - given[1]) for whole, given in ends)
        counting = Window(window.kernel, window.stride, overhang, window.dilation, axes=window.axes)
    return tools.ratio(_sums(x, window), _sums(ones, counting))


def _norms(x: Tensor, window: Window, *, p: float) -> Tensor:
    total = _sums(abs(floats(x)) ** p, window)
    zero = tools.share(total == 0, total)
    return (total + zero) ** (1 / p) * (1 - zero)


def _places(x: Tensor, window: Window) -> tuple[Tensor, Tensor]:
    seen = base.stack(*cells(x, window, tools.limits(x).min))
    pixels = tools.iota(x, size(x, 2) * size(x, 3)).reshape([1, 1, *sizes(x)[2:]])
    hot = base.one_hot(seen.argmax(0), depth=size(seen, 0), axis=0, dtype="int64")
    return seen.max(0), (hot * base.stack(*cells(pixels, window))).sum(0)


def _pool(function: Rule) -> Rule:
    def rule(x: Tensor, *, kernel: Any, stride: Any, channels_last: bool, **rest: Any) -> Any:
        given = (
            kernel,
            kernel if stride is None else stride,
            rest.pop("padding"),
            rest.pop("dilation"),
        )
        window = Window(
            *fixed(given, "settings"), axes=rank(x) - 2, ceil_mode=rest.pop("ceil_mode")
        )
        y = function(to_first(x, channels_last), window, **rest)
        if isinstance(y, tuple):
            return [from_first(part, channels_last) for part in y]
        return from_first(y, channels_last)

    return rule


def _local_response_norm(x: Tensor, *, radius: int, channels_last: bool, **rest: Any) -> Tensor:
    axis = rank(x) - 1 if channels_last else 1
    margins = tuple((radius, radius) if k == axis else (0, 0) for k in range(rank(x)))
    squares = base.pad(x * x, padding=margins)
    shifts = (slice(k, k - 2 * radius or None) for k in range(2 * radius + 1))
    total = reduce(math.add, (tools.along(squares, axis, shift) for shift in shifts))
    return x * (rest["bias"] + rest["alpha"] * total) ** -rest["beta"]


RULES: dict[str, Rule] = {
    **{
        f"cnn.{name}{axes}d": rule
        for name, rule in {
            "conv": _conv,
            "deconv": _deconv,
            "max_pool": _pool(_maxima),
            "avg_pool": _pool(_means),
            "pnorm_pool": _pool(_norms),
        }.items()
        for axes in (1, 2, 3)
    },
    "cnn.depthwise_conv2d": _depthwise,
    "cnn.separable_conv2d": _separable,
    "cnn.dilation2d": _dilation,
    "cnn.max_pool2d_with_argmax": _pool(_places),
    "cnn.local_response_norm": _local_response_norm,
}
