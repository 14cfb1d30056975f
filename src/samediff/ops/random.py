"""Random draws."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.errors import ShapeError
from samediff.ops.keys import as_key
from samediff.ops.table import op

__all__ = ["fold_in"]


@op("random.fold_in")
def fold_in(key: Array, number: Array) -> Array:
    """A new key, as `uint32[2]`, whose draws are independent of those for any other `number`."""
    if number.shape or not jnp.issubdtype(number.dtype, jnp.integer):
        raise ShapeError("`number` must be one whole number.")
    return jax.random.key_data(jax.random.fold_in(as_key(key, "random.fold_in"), number))
