"""Two-dimensional pooling."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Pair = tuple[int, int]


def max_pool2d(x: Array, *, kernel: Pair, stride: Pair, padding: tuple[Pair, Pair]) -> Array:
    """Take the maximum of each window of NHWC images."""
    window = (1, *kernel, 1), (1, *stride, 1), ((0, 0), *padding, (0, 0))
    y: Array = lax.reduce_window(x, -np.inf, lax.max, *window)
    return y


def avg_pool2d(
    x: Array, *, kernel: Pair, stride: Pair, padding: tuple[Pair, Pair], count_padding: bool
) -> Array:
    """Take the mean of each window of NHWC images."""
    window = (1, *kernel, 1), (1, *stride, 1), ((0, 0), *padding, (0, 0))
    total: Array = lax.reduce_window(x, 0.0, lax.add, *window)
    if count_padding:
        return total / (kernel[0] * kernel[1])
    count: Array = lax.reduce_window(jnp.ones_like(x[:1, :, :, :1]), 0.0, lax.add, *window)
    return total / count
