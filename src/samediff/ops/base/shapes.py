"""Reading and changing shapes."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from samediff.ops.axes import Axes, axes_of
from samediff.ops.table import op


@op("base.shape", reads_shapes=True)
def shape(x: Array) -> NDArray[Any]:
    """The sizes of the axes, as a vector."""
    return np.array(x.shape, int)


@op("base.rank", reads_shapes=True)
def rank(x: Array) -> NDArray[Any]:
    """The number of axes."""
    return np.array(x.ndim)


@op("base.size", reads_shapes=True)
def size(x: Array, *, axis: Axes = None) -> NDArray[Any]:
    """The number of values along `axis`, or in all."""
    return np.array(np.prod([x.shape[i] for i in axes_of(x, axis)], dtype=int))


@op("base.reshape")
def reshape(x: Array, *, shape: tuple[int, ...]) -> Array:
    """Give `x` a new shape, in row-major order. One size may be -1."""
    return jnp.reshape(x, shape)


@op("base.permute")
def permute(x: Array, *, axes: tuple[int, ...]) -> Array:
    """Reorder the axes: axis `i` of the result is axis `axes[i]` of `x`."""
    return jnp.transpose(x, axes)


@op("base.transpose")
def transpose(x: Array) -> Array:
    """Reverse the order of all axes."""
    return x.T


@op("base.expand_dims")
def expand_dims(x: Array, *, axis: int | tuple[int, ...]) -> Array:
    """Insert an axis of size 1, or several. `axis` counts in the result."""
    return jnp.expand_dims(x, axis)


@op("base.squeeze")
def squeeze(x: Array, *, axis: Axes = None) -> Array:
    """Remove `axis`, which must have size 1, or all axes of size 1."""
    return jnp.squeeze(x, axis)


@op("base.broadcast_to")
def broadcast_to(x: Array, *, shape: tuple[int, ...]) -> Array:
    """Repeat `x` along new leading axes, and along its axes of size 1, until it has `shape`."""
    return jnp.broadcast_to(x, shape)


@op("base.flip")
def flip(x: Array, *, axis: Axes = None) -> Array:
    """Reverse the order along `axis`, or along all axes."""
    return jnp.flip(x, axes_of(x, axis))
