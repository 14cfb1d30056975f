"""Operations on the bits of integers. The inputs broadcast against each other."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.ops.axes import Axes, check_paired
from samediff.ops.checks import require
from samediff.ops.table import op

__all__ = [
    "and_",
    "hamming_distance",
    "invert",
    "left_shift",
    "or_",
    "right_shift",
    "rotate_left",
    "rotate_right",
    "xor",
]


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
    """`x << shift`. Bits that leave the type are lost."""
    require(shift >= 0, "bitwise.left_shift got a negative shift. Use right_shift for that.")
    return jnp.left_shift(x, shift)


@op("bitwise.right_shift")
def right_shift(x: Array, shift: Array) -> Array:
    """`x >> shift`. A signed type keeps its sign, and an unsigned one is filled with zeros."""
    require(shift >= 0, "bitwise.right_shift got a negative shift. Use left_shift for that.")
    return jnp.right_shift(x, shift)


@op("bitwise.rotate_left")
def rotate_left(x: Array, shift: Array) -> Array:
    """Shift to the left, within the type of `x`. The bits that leave come back on the right.

    >>> import numpy as np
    >>> rotate_left(np.uint8(0b10000001), 1).item() == 0b00000011
    True
    """
    return _rotated(x, shift)


@op("bitwise.rotate_right")
def rotate_right(x: Array, shift: Array) -> Array:
    """Undo `rotate_left`."""
    return _rotated(x, -shift)


@op("bitwise.hamming_distance")
def hamming_distance(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The number of bits in which `x` and `y` differ, along `axis` or in all."""
    check_paired(x, y, axis)
    return jnp.sum(jax.lax.population_count(x ^ y), axis, int, keepdims=keepdims)


def _rotated(x: Array, shift: Array) -> Array:
    width = 8 * x.dtype.itemsize
    x, left = jnp.broadcast_arrays(x, (shift & (width - 1)).astype(x.dtype))
    return (x << left) | jax.lax.shift_right_logical(x, width - left)
