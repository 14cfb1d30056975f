"""Random keys, in the forms that ops take them."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.errors import ConfigError
from samediff.ops.table import describe

_GENERATOR = "threefry2x32"


def as_key(key: Array | int | None, name: str) -> Array:
    """A typed key for the op `name`, from a typed key, raw `uint32[2]` key data or a seed.

    A seed gives the same key whether x64 is on or off.

    >>> jax.random.key_data(as_key(7, "random.normal")).tolist()
    [0, 7]
    """
    fix = "Pass a whole number as a seed, a JAX key or `sd.key()`."
    if key is None:
        raise ConfigError(f"{name} draws random numbers, so it needs a `key`. {fix}")
    key = jnp.asarray(key)
    if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) and not key.shape:
        if jax.random.key_impl(key) == _GENERATOR:
            return key
        data = jax.random.bits(key, (2,), jnp.uint32)
    elif key.dtype == jnp.uint32 and key.shape == (2,):
        data = key
    elif jnp.issubdtype(key.dtype, jnp.integer) and not key.shape:
        data = _words(key)
    else:
        came = describe(key.dtype, key.shape)
        raise ConfigError(f"`key` of {name} must be one key, but got {came}. {fix}")
    typed: Array = jax.random.wrap_key_data(data, impl=_GENERATOR)
    return typed


def _words(seed: Array) -> Array:
    """The high and the low half of a seed."""
    high = jnp.zeros_like(seed)
    if seed.dtype.itemsize == 8:
        # The sign of a small negative seed must not spread, as it cannot with x64 off.
        high = jnp.where(seed == seed.astype(jnp.int32).astype(seed.dtype), 0, seed >> 32)
    return jnp.stack([high, seed]).astype(jnp.uint32)
