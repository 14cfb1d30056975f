"""Ops that repeat cells or move them between axes."""

import math

import jax.numpy as jnp
from jax import Array, lax

from samediff.errors import ShapeError
from samediff.ops.spatial import floats, from_last, patches, to_last, transposed
from samediff.ops.table import op
from samediff.ops.windows import PAIR, Border, Sizes, Window, border, sizes


@op("cnn.upsampling1d")
def upsampling1d(x: Array, *, scale: Sizes = 2, channels_last: bool = False) -> Array:
    """Repeat each step `scale` times.

    >>> upsampling1d([[[1, 2]]]).tolist()
    [[[1, 1, 2, 2]]]
    """
    return _repeat(x, 1, scale, channels_last)


@op("cnn.upsampling2d")
def upsampling2d(x: Array, *, scale: Sizes = 2, channels_last: bool = False) -> Array:
    """Repeat each row and column `scale` times. To interpolate, use `image.resize`."""
    return _repeat(x, 2, scale, channels_last)


@op("cnn.upsampling3d")
def upsampling3d(x: Array, *, scale: Sizes = 2, channels_last: bool = False) -> Array:
    """Repeat each plane, row and column `scale` times."""
    return _repeat(x, 3, scale, channels_last)


def _repeat(x: Array, axes: int, scale: Sizes, channels_last: bool) -> Array:
    x = to_last(x, axes, channels_last)
    for axis, times in enumerate(sizes(axes).check(scale, "`scale`"), 1):
        x = jnp.repeat(x, times, axis)
    return from_last(x, channels_last)


@op("cnn.space_to_depth")
def space_to_depth(x: Array, *, block: Sizes, channels_last: bool = False) -> Array:
    """Make each `block` of pixels one pixel, whose channels run by row, column and old channel."""
    blocks = _split(to_last(x, 2, channels_last), block)
    return from_last(lax.collapse(blocks.swapaxes(2, 3), 3, 6), channels_last)


@op("cnn.depth_to_space")
def depth_to_space(x: Array, *, block: Sizes, channels_last: bool = False) -> Array:
    """Spread each pixel's channels over a `block` of pixels: the inverse of `space_to_depth`."""
    x, shape = to_last(x, 2, channels_last), PAIR.check(block, "`block`")
    blocks = x.reshape(*x.shape[:3], *shape, _share(x.shape[3], shape, "number of channels"))
    return from_last(_join(blocks.swapaxes(2, 3)), channels_last)


@op("cnn.space_to_batch")
def space_to_batch(
    x: Array, *, block: Sizes, padding: Border = 0, channels_last: bool = False
) -> Array:
    """Pad with zeros, then make an image of the pixels at each place in a `block`.

    The new batch runs by row in the block, column in the block and old image.
    """
    margins = border(2).check(padding, "`padding`")
    blocks = _split(jnp.pad(to_last(x, 2, channels_last), ((0, 0), *margins, (0, 0))), block)
    return from_last(lax.collapse(blocks.transpose(2, 4, 0, 1, 3, 5), 0, 3), channels_last)


@op("cnn.batch_to_space")
def batch_to_space(
    x: Array, *, block: Sizes, crop: Border = 0, channels_last: bool = False
) -> Array:
    """Interleave images, then cut `crop` off the edges: the inverse of `space_to_batch`."""
    x, shape = to_last(x, 2, channels_last), PAIR.check(block, "`block`")
    (top, bottom), (left, right) = border(2).check(crop, "`crop`")
    blocks = x.reshape(*shape, _share(len(x), shape, "batch size"), *x.shape[1:])
    y = _join(blocks.transpose(2, 3, 0, 4, 1, 5))
    height, width = y.shape[1:3]
    if top + bottom > height or left + right > width:
        raise ShapeError(f"crop={crop} is more than the {height} x {width} pixels. Crop less.")
    return from_last(y[:, top : height - bottom, left : width - right], channels_last)


def _split(x: Array, block: Sizes) -> Array:
    """Make each axis of space two: the block, and the place within it."""
    (batch, height, width, channels), (rows, columns) = x.shape, PAIR.check(block, "`block`")
    if height % rows or width % columns:
        raise ShapeError(
            f"Blocks of {rows} x {columns} do not tile {height} x {width} pixels. Pad the images."
        )
    return x.reshape(batch, height // rows, rows, width // columns, columns, channels)


def _join(blocks: Array) -> Array:
    return lax.collapse(lax.collapse(blocks, 3, 5), 1, 3)


def _share(size: int, block: tuple[int, int], what: str) -> int:
    share, rest = divmod(size, math.prod(block))
    if rest:
        raise ShapeError(
            f"The {what} must be a multiple of the block's {math.prod(block)} pixels, "
            f"but it is {size}."
        )
    return share


@op("cnn.im2col")
def im2col(
    x: Array, *, kernel: Sizes, stride: Sizes = 1, padding: Border = 0, dilation: Sizes = 1
) -> Array:
    """Copy out every window, padded with zeros.

    `(batch, channels, height, width) -> (batch, channels, *kernel, windows down, windows across)`
    """
    return _columns(x, Window(kernel, stride, padding, dilation))


@op("cnn.col2im")
def col2im(
    x: Array, *, size: Sizes, stride: Sizes = 1, padding: Border = 0, dilation: Sizes = 1
) -> Array:
    """Add windows back into images of `size`, `(height, width)`: the transpose of `im2col`."""
    if x.ndim != 6:
        raise ShapeError(f"Expected the 6 axes that im2col gives, but got the shape {x.shape}.")
    window, space = Window(x.shape[2:4], stride, padding, dilation), PAIR.check(size, "`size`")
    fit = tuple(window.positions(axis, length) for axis, length in enumerate(space))
    if fit != x.shape[4:]:
        raise ShapeError(
            f"Images of the size {space} hold {fit} windows, but got {x.shape[4:]}. "
            "Use the settings that im2col had."
        )
    return transposed(lambda images: _columns(images, window), floats(x), (*x.shape[:2], *space))


def _columns(x: Array, window: Window) -> Array:
    return patches(to_last(x, 2, False), window).transpose(0, 5, 2, 4, 1, 3)
