"""The draws that dropout and its kin are made of."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.ops.keys import as_key
from samediff.ops.table import op


@op("noise.like")
def noise_like(x: Array, key: Array | None = None, *, normal: bool = False) -> Array:
    """A draw for each value of `x`: uniform from 0 to 1, or standard normal, in at least float32.

    Three axes are `(batch, time, features)`. Each step then has a key of its own, so that more
    steps at the end change no earlier draw.
    """
    key = as_key(key, "noise.like")
    sample = jax.random.normal if normal else jax.random.uniform

    def step(time: Array) -> Array:
        return sample(jax.random.fold_in(key, time), x.shape[::2], jnp.float32)

    if x.ndim == 3:
        draws = jax.vmap(step, out_axes=1)(jnp.arange(x.shape[1], dtype=jnp.uint32))
    else:
        draws = sample(key, x.shape, jnp.float32)
    return draws.astype(jnp.float64) if x.dtype == jnp.float64 else draws
