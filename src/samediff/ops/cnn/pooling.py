"""Pooling over windows. The stride is the kernel's size unless it is given."""

from jax import Array

from samediff.ops.cnn.pools import maxima, maxima_and_places, means, norms
from samediff.ops.spatial import from_last, to_last
from samediff.ops.table import op
from samediff.ops.windows import Border, Sizes, Window


@op("cnn.max_pool1d")
def max_pool1d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Array:
    """`max_pool2d` for sequences."""
    window = _window(1, kernel, stride, padding, dilation, ceil_mode)
    return from_last(maxima(to_last(x, 1, channels_last), window), channels_last)


@op("cnn.max_pool2d")
def max_pool2d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Array:
    """Take each window's maximum. Padding never wins, and the first of equals gets the gradient.

    >>> max_pool2d([[[[1.0, 2.0], [4.0, 3.0]]]], kernel=2).tolist()
    [[[[4.0]]]]
    """
    window = _window(2, kernel, stride, padding, dilation, ceil_mode)
    return from_last(maxima(to_last(x, 2, channels_last), window), channels_last)


@op("cnn.max_pool3d")
def max_pool3d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Array:
    """`max_pool2d` for volumes."""
    window = _window(3, kernel, stride, padding, dilation, ceil_mode)
    return from_last(maxima(to_last(x, 3, channels_last), window), channels_last)


@op("cnn.max_pool2d_with_argmax")
def max_pool2d_with_argmax(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> tuple[Array, Array]:
    """`max_pool2d`, and where in its channel each maximum lies, as `row * width + column`."""
    window = _window(2, kernel, stride, padding, dilation, ceil_mode)
    y, places = maxima_and_places(to_last(x, 2, channels_last), window)
    return from_last(y, channels_last), from_last(places, channels_last)


@op("cnn.avg_pool1d")
def avg_pool1d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
    channels_last: bool = False,
) -> Array:
    """`avg_pool2d` for sequences."""
    window = _window(1, kernel, stride, padding, dilation, ceil_mode)
    return from_last(means(to_last(x, 1, channels_last), window, count_padding), channels_last)


@op("cnn.avg_pool2d")
def avg_pool2d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
    channels_last: bool = False,
) -> Array:
    """Take each window's mean. Cells of padding join the divisor only if `count_padding`.

    Cells that `ceil_mode` adds never do.
    """
    window = _window(2, kernel, stride, padding, dilation, ceil_mode)
    return from_last(means(to_last(x, 2, channels_last), window, count_padding), channels_last)


@op("cnn.avg_pool3d")
def avg_pool3d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
    channels_last: bool = False,
) -> Array:
    """`avg_pool2d` for volumes."""
    window = _window(3, kernel, stride, padding, dilation, ceil_mode)
    return from_last(means(to_last(x, 3, channels_last), window, count_padding), channels_last)


@op("cnn.pnorm_pool1d")
def pnorm_pool1d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    p: float = 2,
    channels_last: bool = False,
) -> Array:
    """`pnorm_pool2d` for sequences."""
    window = _window(1, kernel, stride, padding, dilation, ceil_mode)
    return from_last(norms(to_last(x, 1, channels_last), window, p), channels_last)


@op("cnn.pnorm_pool2d")
def pnorm_pool2d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    p: float = 2,
    channels_last: bool = False,
) -> Array:
    """Take each window's `sum(abs(x) ** p) ** (1 / p)`. A window of zeros has the gradient 0."""
    window = _window(2, kernel, stride, padding, dilation, ceil_mode)
    return from_last(norms(to_last(x, 2, channels_last), window, p), channels_last)


@op("cnn.pnorm_pool3d")
def pnorm_pool3d(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Border = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    p: float = 2,
    channels_last: bool = False,
) -> Array:
    """`pnorm_pool2d` for volumes."""
    window = _window(3, kernel, stride, padding, dilation, ceil_mode)
    return from_last(norms(to_last(x, 3, channels_last), window, p), channels_last)


def _window(
    axes: int,
    kernel: Sizes,
    stride: Sizes | None,
    padding: Border,
    dilation: Sizes,
    ceil_mode: bool,
) -> Window:
    stride = kernel if stride is None else stride
    return Window(kernel, stride, padding, dilation, axes=axes, ceil_mode=ceil_mode)
