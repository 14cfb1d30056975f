"""Every form of pooling, in terms of the two-dimensional kernels. The channels are last."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from samediff import kernels
from samediff.config import number
from samediff.kernels.pool import max_pool
from samediff.kernels.window import Window as KernelWindow
from samediff.ops.spatial import floats, lowest, patches
from samediff.ops.windows import Window, pair

_POWER = number("of at least 1", lambda v: v >= 1)


def maxima(x: Array, window: Window) -> Array:
    """The largest cell of each window."""
    return _pool(kernels.max_pool2d, *_without_gaps(x, window, lowest(x.dtype)))


def maxima_and_places(x: Array, window: Window) -> tuple[Array, Array]:
    """The maxima of images, and the number of the pixel that each came from."""
    cells, dense = _without_gaps(x, window, lowest(x.dtype))
    margins: Any = dense.margins(*cells.shape[1:3])
    placed = KernelWindow.over(cells, pair(dense.kernel), pair(dense.stride), margins)
    y, places = max_pool(cells, window=placed)
    if dense is not window:
        pixels = jnp.arange(math.prod(x.shape[1:3]), dtype=jnp.int32).reshape(1, *x.shape[1:3], 1)
        places = patches(pixels, window).ravel()[places]
    return y, places


def means(x: Array, window: Window, count_padding: bool) -> Array:
    """The mean of each window."""
    x = floats(x)
    if not window.ceil_mode and (count_padding or max(window.dilation) == 1):
        pool = partial(kernels.avg_pool2d, count_padding=count_padding)
        return _pool(pool, *_without_gaps(x, window, 0))
    # The kernel cannot tell which cells count, so pool ones to learn their share of each window.
    ones, over_ones = jnp.ones((1, *x.shape[1:-1], 1), x.dtype), window
    if count_padding and not isinstance(window.padding, str):
        ones = jnp.pad(ones, ((0, 0), *window.padding, (0, 0)), constant_values=1)
        ends = zip(window.margins(*x.shape[1:-1]), window.padding, strict=True)
        overhang = tuple((0, whole[1] - given[1]) for whole, given in ends)
        over_ones = Window(
            window.kernel, window.stride, overhang, window.dilation, axes=window.axes
        )
    share = _padded_means(ones, over_ones)
    return _padded_means(x, window) / jnp.where(share == 0, 1, share)


def norms(x: Array, window: Window, p: float) -> Array:
    """The `p`-norm of each window."""
    p = _POWER.check(p, "`p`")
    x = floats(x)
    # Unlike `abs`, this has the slope 0 at 0.
    powers = (x * jnp.sign(x)) ** (int(p) if p.is_integer() else p)
    total = _padded_means(powers, window) * math.prod(window.kernel)
    return jnp.where(total == 0, 0, jnp.where(total == 0, 1, total) ** (1 / p))


def _padded_means(x: Array, window: Window) -> Array:
    return _pool(partial(kernels.avg_pool2d, count_padding=True), *_without_gaps(x, window, 0))


def _without_gaps(x: Array, window: Window, fill: float) -> tuple[Array, Window]:
    """The kernels know no dilation, so lay the cells of dilated windows side by side."""
    if max(window.dilation) == 1:
        return x, window
    x = patches(x, window, fill)
    for axis in range(1, window.axes + 1):
        x = lax.collapse(x, axis, axis + 2)
    return x, Window(window.kernel, window.kernel, 0, axes=window.axes)


def _pool(pool2d: Callable[..., Array], x: Array, window: Window) -> Array:
    kernel, stride, margins = window.kernel, window.stride, window.margins(*x.shape[1:-1])
    if window.axes == 2:
        return pool2d(x, kernel=kernel, stride=stride, padding=margins)
    if window.axes == 1:
        row = pool2d(
            x[:, None], kernel=(1, *kernel), stride=(1, *stride), padding=((0, 0), *margins)
        )
        return row[:, 0]
    # Planes before depth, so that the first of equal maxima is the first in row-major order.
    planes = pool2d(
        lax.collapse(x, 0, 2), kernel=kernel[1:], stride=stride[1:], padding=margins[1:]
    )
    columns = planes.reshape(*x.shape[:2], planes.shape[1] * planes.shape[2], x.shape[-1])
    y = pool2d(columns, kernel=(kernel[0], 1), stride=(stride[0], 1), padding=(margins[0], (0, 0)))
    return y.reshape(*y.shape[:2], *planes.shape[1:])
