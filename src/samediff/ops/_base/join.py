"""Joining, splitting and extending tensors."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.table import op


@op("base.concat")
def concat(*xs: Array, axis: int = 0) -> Array:
    """Join arrays along an axis that they have.

    >>> concat([1, 2], [3]).tolist()
    [1, 2, 3]
    """
    return jnp.concatenate(xs, axis)


@op("base.stack")
def stack(*xs: Array, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    return jnp.stack(xs, axis)
