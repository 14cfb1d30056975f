"""Sorting and searching."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.table import op


@op("base.nonzero", dynamic=True)
def nonzero(x: Array) -> tuple[Array, ...]:
    """Where `x` is not zero, in row-major order: a vector of indices for each axis."""
    return jnp.nonzero(x)
