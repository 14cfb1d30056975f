"""What the ops that reduce along axes share."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from numpy.lib.array_utils import normalize_axis_tuple

from samediff.errors import ShapeError

Axes: TypeAlias = int | tuple[int, ...] | None
"""One axis, several, or None for all."""


def axes_of(x: Array, axis: Axes) -> tuple[int, ...]:
    """The axes of `x` that `axis` names, counted from 0, in rising order."""
    return tuple(range(x.ndim) if axis is None else sorted(normalize_axis_tuple(axis, x.ndim)))


def merged(x: Array, axis: Axes) -> Array:
    """Move the axes that `axis` names to the end, and make one axis of them."""
    axes = axes_of(x, axis)
    kept = x.ndim - len(axes)
    return jax.lax.collapse(jnp.moveaxis(x, axes, range(kept, x.ndim)), kept)


def float_type(*xs: Array) -> DTypeLike:
    """The type of a quotient of `xs`: integers give float32, unless they have 64 bits."""
    dtype = jnp.result_type(*xs)
    if jnp.issubdtype(dtype, jnp.inexact):
        return dtype
    return "float64" if dtype.itemsize == 8 else "float32"


def root(squares: Array) -> Array:
    """The square root, with slope 0 at 0, where that of a norm would come out as NaN."""
    zero = squares == 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, squares)))


def ratio(x: Array, divisor: Array) -> Array:
    """`x / divisor`, but 0, with slope 0, where the divisor is 0."""
    zero = divisor == 0
    return jnp.where(zero, 0, x / jnp.where(zero, 1, divisor))


def check_paired(x: Array, y: Array, axis: Axes) -> None:
    """Refuse to broadcast along an axis that is reduced, as between `(n,)` and `(n, 1)`."""
    rank = max(x.ndim, y.ndim)
    first, second = (jax.lax.broadcast_to_rank(item, rank) for item in (x, y))
    for i in axes_of(first, axis):
        if first.shape[i] != second.shape[i]:
            raise ShapeError(
                f"both need the same size along the reduced axis {i}, but they have "
                f"{first.shape[i]} and {second.shape[i]}. Reshape one, or choose another `axis`."
            )
