"""Truth values. A number is true unless it is zero."""

import jax.numpy as jnp
from jax import Array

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
