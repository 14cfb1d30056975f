"""Colour spaces and adjustments, for any number of leading axes. A hue runs from 0 to 1."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from samediff.errors import ShapeError
from samediff.ops.spatial import floats
from samediff.ops.table import op

# A row for each new channel.
_YUV = np.array(
    [
        [0.299, 0.587, 0.114],
        [-0.14714119, -0.28886916, 0.43601035],
        [0.61497538, -0.51496512, -0.10001026],
    ]
)
_YIQ = np.array(
    [
        [0.299, 0.587, 0.114],
        [0.59590059, -0.27455667, -0.32134392],
        [0.2115, -0.52273617, 0.31119955],
    ]
)
# DL4J's and TensorFlow's, which is the inverse only to four digits.
_FROM_YIQ = np.array(
    [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]]
)


@op("image.rgb_to_hsv")
def rgb_to_hsv(x: Array, *, channels_last: bool = True) -> Array:
    """Hue, saturation and value. Grey has the hue 0.

    >>> rgb_to_hsv([0.25, 0.5, 0.5]).tolist()
    [0.5, 0.5, 0.5]
    """
    hue, chroma, value = _hue_chroma_value(*_split(x, channels_last))
    return _stack([hue, _ratio(chroma, value), value], channels_last)


@op("image.hsv_to_rgb")
def hsv_to_rgb(x: Array, *, channels_last: bool = True) -> Array:
    """The inverse of `rgb_to_hsv`. Hues wrap around."""
    hue, saturation, value = _split(x, channels_last)
    return _stack(_rgb(hue, saturation * value, value), channels_last)


@op("image.rgb_to_yuv")
def rgb_to_yuv(x: Array, *, channels_last: bool = True) -> Array:
    """Brightness, and the two colour differences of PAL television."""
    return _mix(x, _YUV, channels_last)


@op("image.yuv_to_rgb")
def yuv_to_rgb(x: Array, *, channels_last: bool = True) -> Array:
    """The inverse of `rgb_to_yuv`."""
    return _mix(x, np.linalg.inv(_YUV), channels_last)


@op("image.rgb_to_yiq")
def rgb_to_yiq(x: Array, *, channels_last: bool = True) -> Array:
    """Brightness, and the two colour differences of NTSC television."""
    return _mix(x, _YIQ, channels_last)


@op("image.yiq_to_rgb")
def yiq_to_rgb(x: Array, *, channels_last: bool = True) -> Array:
    """The inverse of `rgb_to_yiq`, to four digits."""
    return _mix(x, _FROM_YIQ, channels_last)


@op("image.adjust_hue")
def adjust_hue(x: Array, delta: Array, *, channels_last: bool = True) -> Array:
    """Turn the hue of RGB images by `delta` of the circle: one number, or one for each image."""
    hue, chroma, value = _hue_chroma_value(*_split(x, channels_last))
    return _stack(_rgb(hue + _per_image(delta, hue, 2), chroma, value), channels_last)


@op("image.adjust_saturation")
def adjust_saturation(x: Array, factor: Array, *, channels_last: bool = True) -> Array:
    """Scale the saturation of RGB images, up to 1, by one `factor` or one for each image."""
    channels = _split(x, channels_last)
    _, chroma, value = _hue_chroma_value(*channels)
    factor = jnp.maximum(_per_image(factor, value, 2), 0)
    # Scaling each channel's distance from the value keeps the hue, and the true gradient at grey.
    gain = jnp.where(factor * _ratio(chroma, value) > 1, _ratio(value, chroma), factor)
    return _stack([value - gain * (value - channel) for channel in channels], channels_last)


@op("image.adjust_contrast")
def adjust_contrast(x: Array, factor: Array, *, channels_last: bool = True) -> Array:
    """Scale each channel about its mean in its image, by one `factor` or one for each image."""
    if x.ndim < 3:
        raise ShapeError(f"Expected axes for height, width and channels, but got {x.shape}.")
    x = floats(x)
    mean = x.mean((-3, -2) if channels_last else (-2, -1), keepdims=True)
    return mean + (x - mean) * _per_image(factor, x, 3)


def _split(x: Array, channels_last: bool) -> tuple[Array, ...]:
    axis = -1 if channels_last else -3
    if x.ndim < -axis or x.shape[axis] != 3:
        raise ShapeError(
            f"Expected 3 channels on axis {axis}, but got the shape {x.shape}. "
            "Check `channels_last`."
        )
    return jnp.unstack(floats(x), axis=axis)


def _stack(channels: list[Array], channels_last: bool) -> Array:
    return jnp.stack(channels, -1 if channels_last else -3)


def _mix(x: Array, matrix: NDArray[Any], channels_last: bool) -> Array:
    a, b, c = _split(x, channels_last)
    return _stack([p * a + q * b + r * c for p, q, r in matrix.tolist()], channels_last)


def _per_image(amount: Array, x: Array, axes: int) -> Array:
    """Shape `amount` to broadcast over the last `axes` of `x`, which make one image."""
    if amount.shape not in ((), x.shape[:-axes]):
        raise ShapeError(
            f"Expected one amount, or one for each image in the shape {x.shape[:-axes]}, "
            f"but got the shape {amount.shape}."
        )
    return amount.astype(x.dtype).reshape(amount.shape + (1,) * (x.ndim - amount.ndim))


def _ratio(a: Array, b: Array) -> Array:
    """`a / b`, and 0 where `b` is 0."""
    return jnp.where(b == 0, 0, a / jnp.where(b == 0, 1, b))


def _hue_chroma_value(r: Array, g: Array, b: Array) -> tuple[Array, Array, Array]:
    value = jnp.maximum(r, jnp.maximum(g, b))
    chroma = value - jnp.minimum(r, jnp.minimum(g, b))
    sixths = jnp.where(
        r == value, g - b, jnp.where(g == value, b - r + 2 * chroma, r - g + 4 * chroma)
    )
    return _ratio(sixths, 6 * chroma) % 1, chroma, value


def _rgb(hue: Array, chroma: Array, value: Array) -> list[Array]:
    """A channel is full within a sixth of the circle from its own hue, and least beyond two."""
    distances = (jnp.abs((6 * hue - own + 3) % 6 - 3) for own in (0, 2, 4))
    return [value - chroma * jnp.clip(distance - 1, 0, 1) for distance in distances]
