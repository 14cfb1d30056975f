"""Truth values. A number is true unless it is zero."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.axes import Axes, axes_of, merged
from samediff.ops.table import op


@op("math.logical_and")
def logical_and(x: Array, y: Array) -> Array:
    """Whether both are true."""
    return jnp.logical_and(x, y)


@op("math.logical_or")
def logical_or(x: Array, y: Array) -> Array:
    """Whether either is true."""
    return jnp.logical_or(x, y)


@op("math.logical_xor")
def logical_xor(x: Array, y: Array) -> Array:
    """Whether exactly one is true."""
    return jnp.logical_xor(x, y)


@op("math.logical_not")
def logical_not(x: Array) -> Array:
    """Whether `x` is false."""
    return jnp.logical_not(x)


@op("math.isfinite")
def isfinite(x: Array) -> Array:
    """Whether each value is neither infinite nor NaN."""
    return jnp.isfinite(x)


@op("math.isinf")
def isinf(x: Array) -> Array:
    """Whether each value is infinite, with either sign."""
    return jnp.isinf(x)


@op("math.isnan")
def isnan(x: Array) -> Array:
    """Whether each value is NaN."""
    return jnp.isnan(x)


@op("math.is_max")
def is_max(x: Array, *, axis: Axes = None) -> Array:
    """Mark the first greatest value along `axis`, or of all, in a tensor of the shape of `x`."""
    axes, lines = axes_of(x, axis), merged(x, axis)
    places = jnp.arange(lines.shape[-1])
    places = places.reshape([size if i in axes else 1 for i, size in enumerate(x.shape)])
    return places == jnp.expand_dims(lines.argmax(-1), axes)


@op("math.is_non_decreasing")
def is_non_decreasing(x: Array) -> Array:
    """Whether each value is at least the one before it, in row-major order."""
    return jnp.all(x.ravel()[1:] >= x.ravel()[:-1])


@op("math.is_strictly_increasing")
def is_strictly_increasing(x: Array) -> Array:
    """Whether each value is above the one before it, in row-major order."""
    return jnp.all(x.ravel()[1:] > x.ravel()[:-1])
