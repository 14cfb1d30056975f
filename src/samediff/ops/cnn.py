"""Convolution and pooling. Images are `(batch, channels, height, width)` unless `channels_last`."""

from collections.abc import Callable
from functools import partial

from jax import Array

from samediff import kernels
from samediff.errors import ShapeError
from samediff.ops.table import op
from samediff.ops.windows import Padding, Pair, Window

__all__ = ["avg_pool2d", "conv2d", "max_pool2d"]


def _slide(kernel: Callable[..., Array], x: Array, window: Window, channels_last: bool) -> Array:
    if x.ndim != 4:
        raise ShapeError(f"Expected a batch of images, with 4 axes, but got the shape {x.shape}.")
    x = x if channels_last else x.transpose(0, 2, 3, 1)
    y = kernel(x, stride=window.stride, padding=window.margins(x.shape[1], x.shape[2]))
    return y if channels_last else y.transpose(0, 3, 1, 2)


@op("cnn.conv2d")
def conv2d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    channels_last: bool = False,
) -> Array:
    """Correlate images with filters `w` of shape `(height, width, in, out)`, and add `b`.

    With `padding="same"` there are `ceil(size / stride)` outputs, and an odd cell goes last.
    """
    window = Window((w.shape[0], w.shape[1]), stride, padding, dilation)
    convolve = partial(kernels.conv2d, w=w, b=b, dilation=window.dilation)
    return _slide(convolve, x, window, channels_last)


@op("cnn.max_pool2d")
def max_pool2d(
    x: Array,
    *,
    kernel: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    channels_last: bool = False,
) -> Array:
    """Take each window's maximum. Padding never wins, and the first of equals gets the gradient.

    >>> max_pool2d([[[[1.0, 2.0], [4.0, 3.0]]]], kernel=2).tolist()
    [[[[4.0]]]]
    """
    window = Window(kernel, kernel if stride is None else stride, padding)
    return _slide(partial(kernels.max_pool2d, kernel=window.kernel), x, window, channels_last)


@op("cnn.avg_pool2d")
def avg_pool2d(
    x: Array,
    *,
    kernel: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    count_padding: bool = False,
    channels_last: bool = False,
) -> Array:
    """Take each window's mean. Cells of padding join the divisor only if `count_padding`."""
    window = Window(kernel, kernel if stride is None else stride, padding)
    pool = partial(kernels.avg_pool2d, kernel=window.kernel, count_padding=count_padding)
    return _slide(pool, x, window, channels_last)
