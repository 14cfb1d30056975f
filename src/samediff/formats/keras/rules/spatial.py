"""Pooling, padding, cropping and resizing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from samediff import nn, ops
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.nn.inputs import extents
from samediff.ops.table import Tensor

Margins = Sequence[tuple[int, int]]


def per_axis(stated: Any, axes: int) -> tuple[Any, ...]:
    """A setting for each axis, from one for all or a list."""
    return tuple(stated) if isinstance(stated, list) else (stated,) * axes


def spatial_input(call: Call, axes: int) -> Flow:
    """The input in the call's `data_format`. Such layers end a mask."""
    if call.x.rank != axes + 1:
        raise UnsupportedError(f"examples of the shape {call.x.shape}, and not of {axes + 1} axes")
    return call.laid_out(call.x, call.channels_last).masked_by(None)


def padded(call: Call, x: Flow, margins: Margins) -> Flow:
    """Add zeros before and after each axis of time or space."""
    layer = getattr(nn, f"ZeroPadding{len(margins)}D")
    return call.add(layer(tuple(margins)), x) if any(map(any, margins)) else x


def cropped(call: Call, x: Flow, margins: Margins) -> Flow:
    """Cut cells off both ends of each axis of time or space."""
    layer = getattr(nn, f"Cropping{len(margins)}D")
    return call.add(layer(tuple(margins)), x) if any(map(any, margins)) else x


def _margins(stated: Any, axes: int) -> Margins:
    return [per_axis(each, 2) for each in ([stated] if axes == 1 else per_axis(stated, axes))]


def _padding(call: Call, axes: int) -> Flow:
    return padded(call, spatial_input(call, axes), _margins(call["padding"], axes))


def _cropping(call: Call, axes: int) -> Flow:
    return cropped(call, spatial_input(call, axes), _margins(call["cropping"], axes))


def _known_extents(x: Flow) -> list[int]:
    if not all(sizes := [size or 0 for size in extents(x.node.kind)]):
        raise UnsupportedError(f"examples of the shape {x.shape}; state their sizes")
    return sizes


def _pool(call: Call, axes: int, kind: str) -> Flow:
    x, kernel = spatial_input(call, axes), per_axis(call["pool_size"], axes)
    stride = per_axis(call.get("strides", [*kernel]), axes)
    pool = partial(getattr(nn, f"{kind}Pool{axes}D"), kernel, stride=stride)
    if call.get("padding", "valid") == "valid":
        return call.add(pool(), x)
    if call.origin.backend != "theano":
        return call.add(pool(padding=call["padding"]), x)
    # On Theano, Keras pads both ends alike, and keeps the first `ceil(size / stride)` windows.
    y = call.add(pool(padding=tuple(max(size - 1 - size % 2, 0) for size in kernel)), x)
    sizes = zip(_known_extents(x), _known_extents(y), stride, strict=True)
    return cropped(call, y, [(0, max(got + given // -step, 0)) for given, got, step in sizes])


def _adaptive_pool(call: Call, axes: int, kind: str) -> Flow:
    x, cells = spatial_input(call, axes), per_axis(call["output_size"], axes)
    if {*cells} == {1}:
        return _whole(call, x, kind.lower(), keepdims=True)
    sizes = [*zip(_known_extents(x), cells, strict=True)]
    if not any(size % count for size, count in sizes):
        kernel = tuple(size // count for size, count in sizes)
        return call.add(getattr(nn, f"{kind}Pool{axes}D")(kernel), x)
    first = 1 if call.channels_last else 2
    return call.compute(_pooled_to, x, sizes=sizes, first=first, is_max=kind == "Max")


def _pooled_to(x: Tensor, *, sizes: Sequence[tuple[int, int]], first: int, is_max: bool) -> Tensor:
    """Each window is widened to whole cells, so neighbours may overlap."""
    reduce = ops.base.max if is_max else ops.base.mean
    for axis, (size, count) in enumerate(sizes, first):
        windows = [slice(n * size // count, -((n + 1) * size // -count)) for n in range(count)]
        parts = (reduce(x[(*[slice(None)] * axis, window)], axis=axis) for window in windows)
        x = ops.base.stack(*parts, axis=axis)
    return x


def _global_pool(call: Call, axes: int, mode: str) -> Flow:
    x, keepdims = spatial_input(call, axes), call.get("keepdims", False)
    mask = call.kwargs.get("mask") or call.x.mask
    if mask and (mode, axes) == ("avg", 1) and call.origin.version >= (2, 2):
        mask = call.reshaped(mask, (mask.shape[0], 1))
        return call.compute(_masked_mean, call.laid_out(x), mask, keepdims=keepdims)
    return _whole(call, x, mode, keepdims)


def _whole(call: Call, x: Flow, mode: str, keepdims: bool) -> Flow:
    """DL4J's pool throws if it is to keep the axes of channels-last images or volumes."""
    if keepdims and call.channels_last and x.rank > 2 and x.shape[-1]:
        return call.reshaped(call.add(nn.GlobalPool(mode), x), (*[1] * (x.rank - 1), x.shape[-1]))
    return call.add(nn.GlobalPool(mode, keepdims=keepdims), x)


def _masked_mean(x: Tensor, mask: Tensor, *, keepdims: bool) -> Tensor:
    total, count = (ops.base.sum(y, axis=1, keepdims=keepdims) for y in (x * mask, mask))
    return total / ops.math.maximum(count, 1)  # Batches are padded with rows that are all masked.


def _upsampling(call: Call, axes: int) -> Flow:
    x, factors = spatial_input(call, axes), per_axis(call["size"], axes)
    if call.get("interpolation", "nearest") == "nearest":
        return call.add(getattr(nn, f"Upsampling{axes}D")(factors), x)
    sizes = zip(_known_extents(x), factors, strict=True)
    return _resized(call, x, tuple(size * factor for size, factor in sizes))


def _resized(call: Call, x: Flow, size: tuple[int, ...]) -> Flow:
    settings = {"method": call.get("interpolation", "bilinear"), "size": size}
    settings |= {"antialias": call.get("antialias", False), "channels_last": call.channels_last}
    if not call.origin.in_tensorflow:
        settings["coordinates"] = "asymmetric"
    return call.compute(ops.image.resize, x, **settings)


def _resizing(call: Call) -> Flow:
    call.refuse("crop_to_aspect_ratio", "pad_to_aspect_ratio")
    call.seen.add("fill_mode")  # It serves only the second of those.
    return _resized(call, spatial_input(call, 2), (call["height"], call["width"]))


def _center_crop(call: Call) -> Flow:
    x = spatial_input(call, 2)
    cuts = [n - call[key] for n, key in zip(_known_extents(x), ("height", "width"), strict=True)]
    if min(cuts) < 0:
        raise UnsupportedError("a crop that is larger than the images")
    return cropped(call, x, [(cut // 2, cut - cut // 2) for cut in cuts])


_IN_ANY_AXES: list[tuple[str, Callable[..., Flow], dict[str, str]]] = [
    ("MaxPooling", _pool, {"kind": "Max"}),
    ("AveragePooling", _pool, {"kind": "Avg"}),
    ("AdaptiveMaxPooling", _adaptive_pool, {"kind": "Max"}),
    ("AdaptiveAveragePooling", _adaptive_pool, {"kind": "Avg"}),
    ("GlobalMaxPooling", _global_pool, {"mode": "max"}),
    ("GlobalAveragePooling", _global_pool, {"mode": "avg"}),
    ("ZeroPadding", _padding, {}),
    ("Cropping", _cropping, {}),
    ("UpSampling", _upsampling, {}),
]

RULES: dict[str, Rule] = {"Resizing": _resizing, "CenterCrop": _center_crop} | {
    f"{stem}{axes}D": partial(rule, axes=axes, **settings)
    for axes in (1, 2, 3)
    for stem, rule, settings in _IN_ANY_AXES
}
