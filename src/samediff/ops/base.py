"""Shapes, selection and reductions."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.ops.table import op

__all__ = [
    "concat",
    "expand_dims",
    "one_hot",
    "permute",
    "reshape",
    "stop_gradient",
    "sum",
    "where",
]


@op("base.reshape")
def reshape(x: Array, *, shape: tuple[int, ...]) -> Array:
    """Give `x` a new shape, in row-major order. One size may be -1."""
    return jnp.reshape(x, shape)


@op("base.permute")
def permute(x: Array, *, axes: tuple[int, ...]) -> Array:
    """Reorder the axes: axis `i` of the result is axis `axes[i]` of `x`."""
    return jnp.transpose(x, axes)


@op("base.expand_dims")
def expand_dims(x: Array, *, axis: int) -> Array:
    """Insert an axis of size 1."""
    return jnp.expand_dims(x, axis)


@op("base.concat")
def concat(*xs: Array, axis: int = 0) -> Array:
    """Join arrays along an axis that they have.

    >>> concat([1, 2], [3]).tolist()
    [1, 2, 3]
    """
    return jnp.concatenate(xs, axis)


@op("base.where")
def where(condition: Array, x: Array | float, y: Array | float) -> Array:
    """Take `x` where `condition` is not zero, and `y` elsewhere."""
    return jnp.where(condition, x, y)


@op("base.one_hot")
def one_hot(indices: Array, *, depth: int, dtype: str = "float32") -> Array:
    """Add a last axis of size `depth` that holds 1 at each index. One out of range gives zeros."""
    with jax.enable_x64(True if dtype.endswith("64") else jax.enable_x64.value):
        return jax.nn.one_hot(indices, depth, dtype=dtype)


@op("base.sum")
def sum(x: Array, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Array:
    """Add up along `axis`, or along all axes."""
    return jnp.sum(x, axis, keepdims=keepdims)


@op("base.stop_gradient")
def stop_gradient(x: Array) -> Array:
    """Return `x`, as a constant for differentiation."""
    return jax.lax.stop_gradient(x)
