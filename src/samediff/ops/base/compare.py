"""Comparisons, and choices by them. The inputs broadcast against each other."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.table import op


@op("base.equal")
def equal(x: Array, y: Array) -> Array:
    """`x == y`. NaN equals nothing."""
    return jnp.equal(x, y)


@op("base.not_equal")
def not_equal(x: Array, y: Array) -> Array:
    """`x != y`."""
    return jnp.not_equal(x, y)


@op("base.less")
def less(x: Array, y: Array) -> Array:
    """`x < y`."""
    return jnp.less(x, y)


@op("base.less_equal")
def less_equal(x: Array, y: Array) -> Array:
    """`x <= y`."""
    return jnp.less_equal(x, y)


@op("base.greater")
def greater(x: Array, y: Array) -> Array:
    """`x > y`."""
    return jnp.greater(x, y)


@op("base.greater_equal")
def greater_equal(x: Array, y: Array) -> Array:
    """`x >= y`."""
    return jnp.greater_equal(x, y)


@op("base.where")
def where(condition: Array, x: Array, y: Array) -> Array:
    """Take `x` where `condition` is not zero, and `y` elsewhere."""
    return jnp.where(condition, x, y)
