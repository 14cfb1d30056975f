"""Operations on the bits of integers. The inputs broadcast against each other."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.table import op

__all__ = ["and_", "invert", "left_shift", "or_", "right_shift", "xor"]


@op("bitwise.and_")
def and_(x: Array, y: Array) -> Array:
    """`x & y`, of integers or booleans."""
    return jnp.bitwise_and(x, y)


@op("bitwise.or_")
def or_(x: Array, y: Array) -> Array:
    """`x | y`, of integers or booleans."""
    return jnp.bitwise_or(x, y)


@op("bitwise.xor")
def xor(x: Array, y: Array) -> Array:
    """`x ^ y`, of integers or booleans."""
    return jnp.bitwise_xor(x, y)


@op("bitwise.invert")
def invert(x: Array) -> Array:
    """`~x`, of integers or booleans."""
    return jnp.invert(x)


@op("bitwise.left_shift")
def left_shift(x: Array, shift: Array) -> Array:
    """`x << shift`."""
    return jnp.left_shift(x, shift)


@op("bitwise.right_shift")
def right_shift(x: Array, shift: Array) -> Array:
    """`x >> shift`."""
    return jnp.right_shift(x, shift)
