"""Checks on tensors of indices, which JAX would clamp or drop without a word."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.errors import ShapeError
from samediff.ops.checks import CAME, require


def within(indices: Array, low: int, high: int, what: str) -> Array:
    """Require integers from `low` to `high`, both included, and give them JAX's default type."""
    if indices.size and not jnp.issubdtype(indices.dtype, jnp.integer):
        raise ShapeError(f"{what} must be integers, but got {indices.dtype}. Use base.cast.")
    indices = indices.astype(int)  # A narrow type could not hold the bounds.
    ok = (low <= indices) & (indices <= high)
    problem = f"{what[0].upper()}{what[1:]} must be from {low} to {high}, but got {CAME}."
    require(ok, problem, indices)
    return indices


def coordinates(indices: Array, shape: tuple[int, ...], name: str) -> tuple[Array, ...]:
    """Split the last axis of `indices` into checked indices for the first axes of `shape`."""
    if not (indices.ndim and 1 <= indices.shape[-1] <= len(shape)):
        raise ShapeError(
            f"the last axis of the indices must hold from 1 to {len(shape)} coordinates. "
            "For single indices, add a last axis of size 1."
        )
    return tuple(
        within(column, 0, shape[i] - 1, f"the indices of {name} for axis {i}")
        for i, column in enumerate(jnp.unstack(indices, axis=-1))
    )


def as_rows(x: Array, indices: Array) -> tuple[Array, Array]:
    """Flatten `indices`, and the leading axes of `x` that they label."""
    if x.shape[: indices.ndim] != indices.shape:
        raise ShapeError(
            f"the values' shape {x.shape} must begin with that of their indices, {indices.shape}. "
            "Give one index for each row."
        )
    return x.reshape(indices.size, *x.shape[indices.ndim :]), indices.ravel()


def true_indices(x: Array) -> tuple[Array, ...]:
    """`jnp.nonzero` as one program. By itself it compiles a dozen for each new size."""
    indices: tuple[Array, ...] = _nonzero(x, size=int(jnp.count_nonzero(x)))
    return indices


_nonzero = jax.jit(jnp.nonzero, static_argnames="size")
