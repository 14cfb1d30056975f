"""Element-wise mathematics."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.table import op

__all__ = ["abs", "clip", "exp", "log", "maximum"]


@op("math.abs")
def abs(x: Array) -> Array:
    """The absolute value. Its slope at 0 is 0."""
    return x * jnp.sign(x)


@op("math.exp")
def exp(x: Array) -> Array:
    """`e` to the power `x`."""
    return jnp.exp(x)


@op("math.log")
def log(x: Array) -> Array:
    """The natural logarithm."""
    return jnp.log(x)


@op("math.clip")
def clip(x: Array, *, low: float, high: float) -> Array:
    """Limit `x` to the range from `low` to `high`. The slope at both ends is 1."""
    return jnp.where(x < low, low, jnp.where(x > high, high, x))


@op("math.maximum")
def maximum(x: Array, y: Array) -> Array:
    """The larger of each pair. In a tie the whole gradient goes to `x`."""
    return jnp.where((y > x) | jnp.isnan(y), y, x)
