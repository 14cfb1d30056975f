"""What the ops of `linalg` ask of their matrices."""

import jax.numpy as jnp
from jax import Array

from samediff.errors import ShapeError
from samediff.ops.checks import require


def matrices(x: Array) -> Array:
    """`x`, if it is a matrix or a batch of them."""
    if x.ndim < 2:
        raise ShapeError(f"Expected matrices, (..., rows, columns), but got the shape {x.shape}.")
    return x


def square(x: Array) -> Array:
    """`x`, if it is a square matrix or a batch of them."""
    if x.ndim < 2 or x.shape[-2] != x.shape[-1]:
        raise ShapeError(f"Expected square matrices, (..., n, n), but got the shape {x.shape}.")
    return x


def finite(result: Array, problem: str, *inputs: Array) -> Array:
    """`result`, unless finite `inputs` led to NaN or infinity, which is how XLA reports failure."""
    sound = jnp.array([jnp.isfinite(x).all() for x in inputs]).all()
    require(jnp.isfinite(result).all() | ~sound, problem)
    return result
