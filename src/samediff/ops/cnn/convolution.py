"""Convolutions and their transposes. No filter is flipped."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from samediff import kernels
from samediff.config import whole
from samediff.errors import ConfigError, ShapeError
from samediff.ops.spatial import floats, from_last, to_last, transposed
from samediff.ops.table import op
from samediff.ops.windows import AXES, Border, Sizes, Window, pair, sizes

_GROUPS = whole(1)


@op("cnn.conv1d")
def conv1d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    channels_last: bool = False,
) -> Array:
    """Correlate sequences with filters `w` of shape `(length, in / groups, out)`, and add `b`.

    >>> conv1d([[[1.0, 2.0, 3.0]]], [[[10.0]], [[1.0]]], padding="causal").tolist()
    [[[1.0, 12.0, 23.0]]]
    """
    return _conv(x, w, b, _window(w, 1, stride, padding, dilation), groups, channels_last)


@op("cnn.conv2d")
def conv2d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    channels_last: bool = False,
) -> Array:
    """Correlate images with filters `w` of shape `(height, width, in / groups, out)`, and add `b`.

    With `padding="same"` there are `ceil(size / stride)` outputs, and an odd cell goes last.
    `groups` cuts the channels in and out into that many runs, each connected only to its fellow.
    """
    return _conv(x, w, b, _window(w, 2, stride, padding, dilation), groups, channels_last)


@op("cnn.conv3d")
def conv3d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    channels_last: bool = False,
) -> Array:
    """Correlate volumes with `w` of shape `(depth, height, width, in / groups, out)`; add `b`."""
    return _conv(x, w, b, _window(w, 3, stride, padding, dilation), groups, channels_last)


@op("cnn.deconv1d")
def deconv1d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    channels_last: bool = False,
) -> Array:
    """`deconv2d` for sequences, with `w` of shape `(length, out / groups, in)`."""
    window = _window(w, 1, stride, padding, dilation)
    return _deconv(x, w, b, window, output_padding, groups, channels_last)


@op("cnn.deconv2d")
def deconv2d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    channels_last: bool = False,
) -> Array:
    """The transpose of `conv2d`, plus `b`. `w` has the shape `(height, width, out / groups, in)`.

    Each pixel adds a copy of the filter, `stride` cells from its neighbour's. Then `padding` is cut
    off, less `output_padding` at the end. With `padding="same"` there are `size * stride` outputs.

    >>> deconv2d([[[[1.0, 2.0]]]], [[[[1.0]], [[10.0]], [[100.0]]]], stride=2).tolist()
    [[[[1.0, 10.0, 102.0, 20.0, 200.0]]]]
    """
    window = _window(w, 2, stride, padding, dilation)
    return _deconv(x, w, b, window, output_padding, groups, channels_last)


@op("cnn.deconv3d")
def deconv3d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    channels_last: bool = False,
) -> Array:
    """`deconv2d` for volumes, with `w` of shape `(depth, height, width, out / groups, in)`."""
    window = _window(w, 3, stride, padding, dilation)
    return _deconv(x, w, b, window, output_padding, groups, channels_last)


@op("cnn.depthwise_conv2d")
def depthwise_conv2d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    channels_last: bool = False,
) -> Array:
    """Give each channel its own filters, `w` of shape `(height, width, in, multiplier)`; add `b`.

    Filter `m` of channel `c` makes the output channel `c * multiplier + m`.
    """
    window = _window(w, 2, stride, padding, dilation)
    return _finish(_depthwise(to_last(x, 2, channels_last), w, window), b, channels_last)


@op("cnn.separable_conv2d")
def separable_conv2d(
    x: Array,
    depthwise: Array,
    pointwise: Array,
    b: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    channels_last: bool = False,
) -> Array:
    """`depthwise_conv2d`, then `conv2d` by `pointwise` of shape `(1, 1, in * multiplier, out)`."""
    window = _window(depthwise, 2, stride, padding, dilation)
    y = _depthwise(to_last(x, 2, channels_last), depthwise, window)
    if pointwise.shape[:-1] != (1, 1, y.shape[-1]):
        raise ShapeError(
            f"Expected `pointwise` of the shape (1, 1, {y.shape[-1]}, out), "
            f"but got {pointwise.shape}."
        )
    return _finish(_correlate(y, pointwise, Window(1, 1, 0), 1), b, channels_last)


def _window(w: Array, axes: int, stride: Sizes, padding: Border, dilation: Sizes) -> Window:
    if w.ndim != axes + 2:
        raise ShapeError(
            f"Expected filters with {axes + 2} axes, {', '.join(AXES[axes])} and two of channels, "
            f"but got the shape {w.shape}."
        )
    return Window(w.shape[:-2], stride, padding, dilation, axes=axes)


def _conv(
    x: Array, w: Array, b: Array | None, window: Window, groups: int, channels_last: bool
) -> Array:
    x = to_last(x, window.axes, channels_last)
    _check_groups(w, groups)
    _check_channels(x, w.shape[-2] * groups)
    return _finish(_correlate(x, w, window, groups), b, channels_last)


def _deconv(
    x: Array,
    w: Array,
    b: Array | None,
    window: Window,
    output_padding: Sizes,
    groups: int,
    channels_last: bool,
) -> Array:
    x = to_last(x, window.axes, channels_last)
    _check_groups(w, groups)
    _check_channels(x, w.shape[-1])
    extra = sizes(window.axes, 0).check(output_padding, "`output_padding`")
    if any(extra) and isinstance(window.padding, str):
        raise ConfigError(
            f"padding={window.padding!r} fixes the size. Leave `output_padding` out, "
            "or give `padding` in cells."
        )
    if any(cells >= stride for cells, stride in zip(extra, window.stride, strict=True)):
        raise ConfigError(
            f"`output_padding` must be less than the stride {window.stride}, but got {extra}."
        )
    space = [window.spread(axis, n) + extra[axis] for axis, n in enumerate(x.shape[1:-1])]
    x = floats(x.astype(jnp.result_type(x, w)))
    shape = (len(x), *space, w.shape[-2] * groups)
    return _finish(
        transposed(lambda y: _correlate(y, w, window, groups), x, shape), b, channels_last
    )


def _depthwise(x: Array, w: Array, window: Window) -> Array:
    _check_channels(x, w.shape[-2])
    return _correlate(x, w.reshape(*window.kernel, 1, -1), window, w.shape[-2])


def _correlate(x: Array, w: Array, window: Window, groups: int) -> Array:
    dtype = jnp.result_type(x, w)
    x, w = x.astype(dtype), w.astype(dtype)
    margins: Any = window.margins(*x.shape[1:-1])
    depthwise = groups > 1 and w.shape[-2] == 1
    if (groups > 1 and not depthwise) or window.axes == 3:
        return kernels.xla_conv(x, w, window.stride, margins, window.dilation, groups)
    conv: Callable[..., Array] = kernels.conv2d
    if depthwise:
        conv, w = kernels.depthwise_conv2d, w.reshape(*w.shape[:-2], groups, -1)
    if window.axes == 1:
        stride, dilation = (1, window.stride[0]), (1, window.dilation[0])
        y = conv(
            x[:, None], w[None], stride=stride, padding=((0, 0), margins[0]), dilation=dilation
        )
        return y[:, 0]
    return conv(x, w, stride=pair(window.stride), padding=margins, dilation=pair(window.dilation))


def _finish(y: Array, b: Array | None, channels_last: bool) -> Array:
    """Add the bias, and return to the caller's layout."""
    if b is not None:
        # DL4J keeps its biases as rows.
        if b.shape not in (y.shape[-1:], (1, y.shape[-1])):
            raise ShapeError(
                f"Expected one bias for each of {y.shape[-1]} output channels, "
                f"but got the shape {b.shape}."
            )
        y = y + lax.expand_dims(b, range(y.ndim - b.ndim))
    return from_last(y, channels_last)


def _check_groups(w: Array, groups: int) -> None:
    if w.shape[-1] % _GROUPS.check(groups, "`groups`"):
        raise ShapeError(
            f"The last axis of the filters, of size {w.shape[-1]}, does not split into {groups} "
            "groups. Make it a multiple of `groups`."
        )


def _check_channels(x: Array, expected: int) -> None:
    if x.shape[-1] != expected:
        raise ShapeError(
            f"The filters are for {expected} input channels, but the data has {x.shape[-1]}. "
            "Check the order of the filters' axes, and `channels_last`."
        )
