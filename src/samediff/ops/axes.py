"""What the ops that reduce along axes share."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from numpy.lib.array_utils import normalize_axis_tuple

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


def root(squares: Array) -> Array:
    """The square root, with slope 0 at 0, where that of a norm would come out as NaN."""
    zero = squares == 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, squares)))
