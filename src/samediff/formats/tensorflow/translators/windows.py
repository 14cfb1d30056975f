"""Convolutions, pools and other ops that slide a window."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.tensorflow.translators.tools import (
    Translator,
    fixed,
    listed,
    only,
    size,
    typed,
)
from samediff.ops import base, cnn, image, math
from samediff.ops.table import Tensor, is_symbolic

_Each = Sequence[int]
"""A number for each axis of the data, with the batch and the channels."""


def _is_last(data_format: str) -> bool:
    only("data_format", data_format, "NHWC", "NCHW", "NDHWC", "NCDHW")
    return data_format.endswith("C")


def _of_space(values: Sequence[Any], data_format: str, idle: Any = 1) -> Any:
    """The entries for the axes of space. Those for the batch and the channels must be `idle`."""
    if not values:
        return idle
    batch, *space = values
    if (batch, space.pop(-1 if _is_last(data_format) else 0)) != (idle, idle):
        raise UnsupportedError(f"a window that moves over examples or channels ({values})")
    return tuple(space)


def _moves(strides: _Each, padding: str, explicit: _Each, data_format: str) -> dict[str, Any]:
    """The settings that all of our windows take."""
    only("padding", padding, "SAME", "VALID", "EXPLICIT")
    margins: Any = "same" if padding == "SAME" else 0
    if padding == "EXPLICIT":
        margins = _of_space([*zip(explicit[::2], explicit[1::2], strict=True)], data_format, (0, 0))
    stride = _of_space(strides, data_format)
    return {"stride": stride, "padding": margins, "channels_last": _is_last(data_format)}


def _convolution(convolve: Translator) -> Translator:
    def translate(
        *tensors: Tensor,
        strides: _Each,
        padding: str,
        explicit_paddings: _Each = (),
        data_format: str = "NHWC",
        dilations: _Each = (),
    ) -> Tensor:
        moves = _moves(strides, padding, explicit_paddings, data_format)
        y = convolve(*tensors, dilation=_of_space(dilations, data_format), **moves)
        return typed(y, tensors[-1].dtype)

    return translate


def _grouped(convolve: Translator, x: Tensor, w: Tensor, **moves: Any) -> Tensor:
    """A filter with fewer channels than the data stands for groups."""
    have, taken = x.shape and x.shape[-1 if moves["channels_last"] else 1], w.shape and w.shape[-2]
    return convolve(x, w, groups=have // taken if have and taken else 1, **moves)


def _transposed(
    spread: Translator, shape: Tensor, w: Tensor, x: Tensor, *, padding: Any, **moves: Any
) -> Tensor:
    """Spread `x` whole, and cut out what the convolution would have read of a tensor of `shape`."""
    strides, wanted, first = moves["stride"], listed(shape), 1 if moves["channels_last"] else 2
    if len(wanted) > len(strides):
        wanted = wanted[first : first + len(strides)]
    y = spread(x, w, **moves)
    kept, margins = [slice(None)] * first, [(0, 0)] * (len(strides) + 2)
    for axis, (length, stride) in enumerate(zip(wanted, strides, strict=True)):
        start = padding[axis][0] if isinstance(padding, tuple) else 0
        if padding == "same":
            extra = size(y, first + axis) - length
            start = (math.maximum if is_symbolic(extra) else max)(extra, 0) // 2
        margins[first + axis] = (0, stride - 1)  # For cells that no window reached.
        kept.append(slice(start, start + length))
    return base.pad(y, padding=margins)[tuple(kept)]


def _pool(pool: Translator) -> Translator:
    def translate(
        x: Tensor,
        *window: Tensor,
        padding: str,
        ksize: _Each = (),
        strides: _Each = (),
        explicit_paddings: _Each = (),
        data_format: str = "NHWC",
    ) -> Tensor:
        ksize, strides = map(fixed, window) if window else (ksize, strides)
        moves = _moves(strides, padding, explicit_paddings, data_format)
        return pool(x, kernel=_of_space(ksize, data_format), **moves)

    return translate


def _pool_with_argmax(
    x: Tensor,
    *,
    ksize: _Each,
    strides: _Each,
    padding: str,
    targmax: str = "int64",
    include_batch_in_index: bool = False,
) -> Tensor:
    """TensorFlow's indices count the channels too."""
    moves = _moves(strides, padding, (), "NHWC")
    y, pixels = cnn.max_pool2d_with_argmax(x, kernel=_of_space(ksize, "NHWC"), **moves)
    places = pixels * x.length(3) + base.arange(stop=x.length(3))
    if include_batch_in_index:
        starts = base.arange(stop=x.length(0)) * (x.length() // x.length(0))
        places = places + starts[:, None, None, None]
    return y, typed(places, targmax)


def _dilate(x: Tensor, w: Tensor, *, strides: _Each, rates: _Each, padding: str) -> Tensor:
    moves = _moves(strides, padding, (), "NHWC")
    return cnn.dilation2d(x, w, dilation=_of_space(rates, "NHWC"), **moves)


def _patches(x: Tensor, *, ksizes: _Each, strides: _Each, rates: _Each, padding: str) -> Tensor:
    kernel, dilation = _of_space(ksizes, "NHWC"), _of_space(rates, "NHWC")
    moves = _moves(strides, padding, (), "NHWC")
    return image.extract_patches(x, kernel=kernel, dilation=dilation, **moves)


def _blocks(move: Translator) -> Translator:
    def translate(x: Tensor, *, block_size: int, data_format: str = "NHWC") -> Tensor:
        return move(x, block=block_size, channels_last=_is_last(data_format))

    return translate


TRANSLATORS: dict[str, Translator] = {
    "AvgPool": _pool(cnn.avg_pool2d),
    "AvgPool3D": _pool(cnn.avg_pool3d),
    "Conv2D": _convolution(partial(_grouped, cnn.conv2d)),
    "Conv2DBackpropInput": _convolution(partial(_transposed, cnn.deconv2d)),
    "Conv3D": _convolution(partial(_grouped, cnn.conv3d)),
    "Conv3DBackpropInputV2": _convolution(partial(_transposed, cnn.deconv3d)),
    "DepthToSpace": _blocks(cnn.depth_to_space),
    "DepthwiseConv2dNative": _convolution(cnn.depthwise_conv2d),
    "Dilation2D": _dilate,
    "ExtractImagePatches": _patches,
    "MaxPool": _pool(cnn.max_pool2d),
    "MaxPool3D": _pool(cnn.max_pool3d),
    "MaxPoolV2": _pool(cnn.max_pool2d),
    "MaxPoolWithArgmax": _pool_with_argmax,
    "SpaceToDepth": _blocks(cnn.space_to_depth),
}
