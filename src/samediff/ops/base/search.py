"""Sorting and searching."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import whole
from samediff.errors import ShapeError
from samediff.ops.axes import Axes, axes_of, merged
from samediff.ops.base.indices import true_indices
from samediff.ops.table import op


@op("base.nonzero", dynamic=True)
def nonzero(x: Array) -> tuple[Array, ...]:
    """Where `x` is not zero, in row-major order: a vector of indices for each axis."""
    return true_indices(x)


@op("base.first_index")
def first_index(condition: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The first index along `axis` where `condition` is not zero, or -1 if there is none.

    Several axes count as one, in row-major order.
    """
    met = merged(condition != 0, axis)
    size = met.shape[-1]
    index = jnp.where(met, jnp.arange(size), size).min(-1, initial=size)
    index = jnp.where(index < size, index, -1)
    return jnp.expand_dims(index, axes_of(condition, axis)) if keepdims else index


@op("base.last_index")
def last_index(condition: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Like `first_index`, for the last.

    >>> last_index([[1, 1, 0], [0, 0, 0]], axis=1).tolist()
    [1, -1]
    """
    met = merged(condition != 0, axis)
    index = jnp.where(met, jnp.arange(met.shape[-1]), -1).max(-1, initial=-1)
    return jnp.expand_dims(index, axes_of(condition, axis)) if keepdims else index


@op("base.sort")
def sort(x: Array, *, axis: int = -1, descending: bool = False) -> Array:
    """Sort each line along `axis`. NaN counts as the greatest value."""
    return jnp.sort(x, axis, descending=descending)


@op("base.argsort")
def argsort(x: Array, *, axis: int = -1, descending: bool = False) -> Array:
    """The indices that sort each line along `axis`. Equal values keep their order."""
    return jnp.argsort(x, axis, descending=descending)


@op("base.top_k")
def top_k(x: Array, *, k: int, axis: int = -1) -> tuple[Array, Array]:
    """The `k` greatest values along `axis`, from the greatest down, and their indices.

    Of equal values, the earlier comes first.
    """
    k = whole(0).check(k, "`k` of base.top_k")
    values, indices = jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)
    return jnp.moveaxis(values, -1, axis), jnp.moveaxis(indices, -1, axis)


@op("base.unique", dynamic=True)
def unique(
    x: Array,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Array | tuple[Array, ...]:
    """The distinct values of the flattened `x`, in rising order.

    On request, vectors follow: where each first occurs, which of them each value of `x` is, and
    how often each occurs.

    >>> [part.tolist() for part in unique([7, 3, 7], return_counts=True)]
    [[3, 7], [1, 2]]
    """
    x = x.ravel()
    found = jnp.unique_all(jax.lax.stop_gradient(x))
    extras = [
        *[found.indices] * return_index,
        *[found.inverse_indices] * return_inverse,
        *[found.counts] * return_counts,
    ]
    return (x[found.indices], *extras) if extras else x[found.indices]


@op("base.list_diff", dynamic=True)
def list_diff(x: Array, y: Array) -> tuple[Array, Array]:
    """The values of the vector `x` that are not in `y`, in order, and their indices.

    Repeated values stay.
    """
    if x.ndim != 1:
        raise ShapeError("`x` must be a vector. Flatten it first.")
    (indices,) = true_indices(jnp.isin(x, y, invert=True))
    return x[indices], indices
