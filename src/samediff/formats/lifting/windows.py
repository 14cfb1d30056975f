"""Rules for convolution, pooling and padding."""

from functools import partial
from typing import Any

import numpy as np

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.lifting.draft import Draft, Fixed, Part, View
from samediff.formats.lifting.pointwise import Rule, weights
from samediff.formats.lifting.routing import Axes, is_batch, put, take
from samediff.nn.inputs import extents
from samediff.ops.windows import Margins, Window, border, pair


def _layer(name: str, axes: int) -> Any:
    if not hasattr(nn, f"{name}{axes}D"):
        raise UnsupportedError(f"no {name}{axes}D layer")
    return getattr(nn, f"{name}{axes}D")


def _images(draft: Draft, x: View, channels_last: bool) -> tuple[Part, Axes]:
    return take(draft, x, batch=0, channels=-1 if channels_last else 1)


def _margins(part: Part, window: Window) -> Margins:
    """The window's padding in cells."""
    depends = (isinstance(window.padding, str) or window.ceil_mode) and max(window.stride) > 1
    if depends and None in extents(part.kind):
        raise UnsupportedError("padding that depends on a size that is free")
    return window.margins(*(n or 0 for n in extents(part.kinds[0])))


def _padded(draft: Draft, part: Part, window: Window) -> tuple[Part, dict[str, Any]]:
    """Layers pad both sides alike, so other zeros get a layer. Returns the settings too."""
    settings = {"kernel": window.kernel, "stride": window.stride, "dilation": window.dilation}
    if window.padding in ("same", "causal"):
        return part, settings | {"padding": window.padding}
    margins = _margins(part, window)
    if all(before == after for before, after in margins):
        return part, settings | {"padding": tuple(before for before, _ in margins)}
    return draft.add(_layer("ZeroPadding", window.axes)(margins), part), settings


def _convolution(
    draft: Draft, x: View, w: Fixed, b: Fixed, *, groups: int, channels_last: bool, **moves: Any
) -> View:
    arrays = weights(W=w, b=b)
    *kernel, n_in, n_out = arrays["W"].shape
    part, order = _images(draft, x, channels_last)
    part, settings = _padded(draft, part, Window(tuple(kernel), axes=len(kernel), **moves))
    settings["bias"] = b is not None
    if groups > 1 and n_in == 1 and len(kernel) == 2:
        arrays["W"] = arrays["W"].reshape(*kernel, groups, -1)
        depthwise = nn.DepthwiseConv2D(multiplier=n_out // groups, **settings)
        return put(draft, draft.add(depthwise, part, **arrays), order)
    layer = _layer("Conv", len(kernel))(n_out // groups, **settings)
    if groups == 1:
        return put(draft, draft.add(layer, part, **arrays), order)
    shares = {name: np.split(array, groups, -1) for name, array in arrays.items()}
    results = (
        draft.add(
            layer,
            draft.add(nn.Subset(group * n_in, (group + 1) * n_in), part),
            **{name: each[group] for name, each in shares.items()},
        )
        for group in range(groups)
    )
    return put(draft, draft.add(nn.Merge(), *results), order)


def _depthwise(draft: Draft, x: View, w: Fixed, b: Fixed, **settings: Any) -> View:
    *kernel, groups, _ = (filters := weights(W=w)["W"]).shape
    grouped = Fixed([filters.reshape(*kernel, 1, -1)])
    return _convolution(draft, x, grouped, b, groups=groups, **settings)


def _deconvolution(
    draft: Draft,
    x: View,
    w: Fixed,
    b: Fixed,
    *,
    padding: Any,
    output_padding: Any,
    groups: int,
    channels_last: bool,
    **moves: Any,
) -> View:
    arrays = weights(W=w, b=b)
    *kernel, n_out, _ = arrays["W"].shape
    if groups > 1:
        raise UnsupportedError("groups")
    axes, (part, order) = len(kernel), _images(draft, x, channels_last)
    layer = partial(_layer("Deconv", axes), n_out, tuple(kernel), bias=b is not None, **moves)
    if padding == "same" and not np.any(output_padding):
        return put(draft, draft.add(layer(padding="same"), part, **arrays), order)
    cuts = np.array(border(axes).check(padding, "`padding`"))
    cuts[:, 1] -= output_padding
    if cuts.min() < 0:
        raise UnsupportedError("`output_padding` beyond the padding")
    even = cuts.min(axis=1, keepdims=True)
    part = draft.add(layer(padding=even.ravel().tolist()), part, **arrays)
    if (cuts > even).any():
        part = draft.add(_layer("Cropping", axes)((cuts - even).tolist()), part)
    return put(draft, part, order)


def _pool(
    name: str,
    draft: Draft,
    x: View,
    *,
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    channels_last: bool,
    **own: Any,
) -> View:
    axes, (part, order) = x.ndim - 2, _images(draft, x, channels_last)
    window = partial(Window, kernel, stride or kernel, dilation=dilation, axes=axes)
    stated = window(padding)
    if "count_padding" in own and not isinstance(padding, str) and not np.any(stated.padding):
        own["count_padding"] = False
    if padding != "same":
        margins = _margins(part, window(padding, ceil_mode=ceil_mode))
        counts = own.get("count_padding", name == "PNormPool")
        if counts and margins != _margins(part, stated) and name == "AvgPool":
            raise UnsupportedError("`ceil_mode` where the padding counts")
        is_even = all(before == after for before, after in margins)
        stated = window(margins if counts or is_even else "same")
        if margins != _margins(part, stated):
            raise UnsupportedError('padding that is neither even nor "same"')
    if "p" in own:
        own["p"] = int(own["p"]) if own["p"] % 1 == 0 else own["p"]
    part, settings = _padded(draft, part, stated)
    return put(draft, draft.add(_layer(name, axes)(**settings, **own), part), order)


def _global_pool(mode: str, draft: Draft, x: View, *, axis: Any, keepdims: bool) -> View:
    pooled = tuple(
        sorted(k % x.ndim for k in np.atleast_1d(range(x.ndim) if axis is None else axis))
    )
    kept = [k for k in range(x.ndim) if k not in pooled]
    batch = next((k for k in kept if is_batch(draft, x, k)), None)
    if len(kept) != 2 or batch is None or not pooled:
        raise UnsupportedError("a reduction that is not over all of time or space")
    part, _ = take(draft, x, batch=batch, channels=sum(kept) - batch)
    y = put(draft, draft.add(nn.GlobalPool(mode), part), (0, 1) if batch == kept[0] else (1, 0))
    return y.moved(partial(np.expand_dims, axis=pooled)) if keepdims else y


def _pad(draft: Draft, x: View, *, padding: Any, mode: str, value: float) -> View:
    if not np.any(padding):
        return x
    if mode != "constant" or value:
        raise UnsupportedError("padding with anything but zeros")
    plain = [axis for axis, cells in enumerate(padding) if not any(cells)]
    batch = next((axis for axis in plain if is_batch(draft, x, axis)), None)
    if batch is None or len(plain) < 2:
        raise UnsupportedError("padding of the batch or the channels")
    own = [axis for axis in (1, x.ndim - 1, *plain) if axis in plain and axis != batch]
    part, order = take(draft, x, batch=batch, channels=own[0])
    margins = tuple(padding[axis] for axis in order[1:-1])
    return put(draft, draft.add(_layer("ZeroPadding", len(margins))(margins), part), order)


def _local_response(
    draft: Draft, x: View, *, radius: int, bias: float, channels_last: bool, **powers: Any
) -> View:
    part, order = _images(draft, x, channels_last)
    layer = nn.LocalResponseNorm(n=2 * radius + 1, k=bias, **powers)
    return put(draft, draft.add(layer, part), order)


def _upsampling(draft: Draft, x: View, *, scale: Any, channels_last: bool) -> View:
    part, order = _images(draft, x, channels_last)
    return put(draft, draft.add(_layer("Upsampling", x.ndim - 2)(scale), part), order)


def _space_to_depth(draft: Draft, x: View, *, block: Any, channels_last: bool) -> View:
    if len(set(pair(block))) > 1:
        raise UnsupportedError("a block that is not square")
    part, order = _images(draft, x, channels_last)
    return put(draft, draft.add(nn.SpaceToDepth(pair(block)[0]), part), order)


_POOLS = {"max": "MaxPool", "avg": "AvgPool", "pnorm": "PNormPool"}

RULES: dict[str, Rule] = {
    **{f"cnn.conv{axes}d": _convolution for axes in (1, 2, 3)},
    **{f"cnn.upsampling{axes}d": _upsampling for axes in (1, 2, 3)},
    **{f"cnn.deconv{axes}d": _deconvolution for axes in (2, 3)},
    **{
        f"cnn.{mode}_pool{axes}d": partial(_pool, name)
        for mode, name in _POOLS.items()
        for axes in (1, 2, 3)
    },
    "base.max": partial(_global_pool, "max"),
    "base.mean": partial(_global_pool, "avg"),
    "base.pad": _pad,
    "base.sum": partial(_global_pool, "sum"),
    "cnn.depthwise_conv2d": _depthwise,
    "cnn.local_response_norm": _local_response,
    "cnn.space_to_depth": _space_to_depth,
}
