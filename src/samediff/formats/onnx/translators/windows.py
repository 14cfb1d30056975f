"""Convolution and pooling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import (
    Node,
    Setting,
    chosen,
    declare,
    rank,
    size,
    sizes,
    static,
    translates,
)
from samediff.formats.onnx.translators.elementwise import widened
from samediff.formats.onnx.translators.shapes import count_to, product, reshaped
from samediff.ops import base, cnn, math
from samediff.ops.table import Tensor, is_float

Ints = tuple[int, ...]


def _op(name: str, axes: int) -> Callable[..., Tensor]:
    if not 1 <= axes <= 3:
        raise UnsupportedError(f"a window over {axes} axes")
    op: Callable[..., Tensor] = getattr(cnn, f"{name}{axes}d")
    return op


def _padding(auto_pad: str, pads: Ints, axes: int) -> Any:
    pads = pads or (0,) * 2 * axes
    explicit = tuple(zip(pads[:axes], pads[axes:], strict=True))
    modes = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower", "VALID": ((0, 0),) * axes}
    return chosen({"NOTSET": explicit, "": explicit, **modes}, auto_pad, "auto_pad")


def _filters(w: Tensor, kernel_shape: Ints) -> Tensor:
    """ONNX has the two axes of channels first, and we have them last and the other way round."""
    if kernel_shape and None not in w.shape and w.shape[2:] != kernel_shape:
        raise ValueError(f"`kernel_shape` is {kernel_shape}, but the filters are {w.shape}")
    return base.permute(w, axes=(*range(2, rank(w)), 1, 0))


@translates("Conv")
def conv(
    x: Tensor,
    w: Tensor,
    b: Tensor = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    axes = rank(w) - 2
    return _op("conv", axes)(
        x,
        _filters(w, kernel_shape),
        b,
        stride=strides or 1,
        padding=_padding(auto_pad, pads, axes),
        dilation=dilations or 1,
        groups=group,
    )


@translates("ConvTranspose")
def conv_transpose(
    x: Tensor,
    w: Tensor,
    b: Tensor = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    axes = rank(w) - 2
    strides, dilations = strides or (1,) * axes, dilations or (1,) * axes
    extras, margins = output_padding or (0,) * axes, _padding(auto_pad, pads, axes)
    if output_shape or isinstance(margins, str):
        margins = []
        for axis, stride in enumerate(strides):
            reach = (static(size(w, axis + 2), "kernel_shape") - 1) * dilations[axis] + 1
            cut = reach + extras[axis] - stride
            if output_shape:
                cut += static(size(x, axis + 2), "the image's size") * stride
                cut -= output_shape[axis - axes]
            before = max(cut, 0) // 2 if auto_pad == "SAME_UPPER" else (max(cut, 0) + 1) // 2
            margins.append((before, cut - before))
    op, filters = _op("deconv", axes), _filters(w, kernel_shape)
    settings = {"stride": strides, "dilation": dilations, "groups": group}
    if np.min(margins) >= 0 and np.less(extras, strides).all():
        return op(x, filters, b, padding=tuple(margins), output_padding=extras, **settings)
    # The result reaches past the last filter, where there is only the bias.
    ends = [extra - after for extra, (_, after) in zip(extras, margins, strict=True)]
    cuts = tuple((before, max(-end, 0)) for (before, _), end in zip(margins, ends, strict=True))
    y = op(x, filters, padding=cuts, **settings)
    y = base.pad(y, padding=((0, 0), (0, 0), *((0, max(end, 0)) for end in ends)))
    return y if b is None else y + base.expand_dims(b, axis=range(1, axes + 1))


@translates("MaxPool", "AveragePool", "LpPool")
def pool(
    node: Node,
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
    count_include_pad: int = 0,
    p: float = 2,
    storage_order: int = 0,
) -> Any:
    axes = len(kernel_shape)
    window = {
        "kernel": kernel_shape,
        "stride": strides or 1,
        "padding": _padding(auto_pad, pads, axes),
        "dilation": dilations or 1,
        "ceil_mode": bool(ceil_mode) and auto_pad in ("NOTSET", ""),
    }
    if node.op == "AveragePool":
        if count_include_pad and ceil_mode and max(dilations, default=1) > 1:
            raise UnsupportedError(
                "`dilations` with `ceil_mode` and `count_include_pad`, for which ONNX's tests and "
                "ONNX Runtime divide by different numbers"
            )
        return _op("avg_pool", axes)(x, count_padding=bool(count_include_pad), **window)
    if node.op == "LpPool":
        return _op("pnorm_pool", axes)(widened(x), p=p, **window)
    x = x if is_float(x.dtype) else x.astype("float32")
    if not node.wants(1):
        return _op("max_pool", axes)(x, **window)
    if axes != 2:
        raise UnsupportedError(f"the indices of maxima over {axes} axes")
    y, places = cnn.max_pool2d_with_argmax(x, **window)
    batch, channels, height, width = sizes(x)
    if storage_order:
        places = places % width * height + places // width
    planes = reshaped(count_to(node, batch * channels), (batch, channels, 1, 1))
    return y, planes * (height * width) + places


@translates("MaxUnpool")
def max_unpool(
    node: Node,
    x: Tensor,
    indices: Tensor,
    output_shape: Setting = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    axes, given = len(kernel_shape), sizes(x)
    each = zip(
        given[2:], kernel_shape, strides or (1,) * axes, _padding("", pads, axes), strict=True
    )
    shape = output_shape or (*given[:2], *((n - 1) * s + k - sum(cut) for n, k, s, cut in each))
    zeros = declare(base.broadcast_to(node.constant(0, x.dtype), shape=(product(shape),)), [None])
    return reshaped(base.scatter(zeros, indices, x), shape)


@translates("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node, x: Tensor) -> Tensor:
    op = base.mean if node.op == "GlobalAveragePool" else base.max
    return op(x, axis=range(2, rank(x)), keepdims=True)


@translates("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: float = 2) -> Tensor:
    powers = math.abs(widened(x)) ** p
    return base.sum(powers, axis=range(2, rank(x)), keepdims=True) ** (1 / p)


@translates("Col2Im")
def col2im(
    x: Tensor,
    image_shape: Setting,
    block_shape: Setting,
    *,
    dilations: Ints = (1, 1),
    pads: Ints = (),
    strides: Ints = (1, 1),
) -> Tensor:
    if len(image_shape) != 2:
        raise UnsupportedError(f"images of {len(image_shape)} axes")
    margins = _padding("", pads, 2)
    image, block = static(image_shape, "image_shape"), static(block_shape, "block_shape")
    each = zip(image, block, dilations, strides, margins, strict=True)
    fits = [(n + sum(cut) - gap * (k - 1) - 1) // step + 1 for n, k, gap, step, cut in each]
    windows = reshaped(x, (size(x, 0), -1, *block, *fits))
    return cnn.col2im(windows, size=image, stride=strides, padding=margins, dilation=dilations)
