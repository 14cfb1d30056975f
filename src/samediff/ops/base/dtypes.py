"""The `dtype` attribute."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
from jax import Array

from samediff.config import one_of
from samediff.ops.table import is_float
from samediff.ops.type_names import ALL

DTYPE = one_of("the name of a type", ALL)
_WIDE = ("int64", "uint64", "float64", "complex128")


@contextmanager
def making(dtype: str, name: str) -> Iterator[str]:
    """Check the `dtype` of the op `name`, and let JAX make it even where 64-bit types are off."""
    dtype = DTYPE.check(dtype, f"`dtype` of {name}")
    with jax.enable_x64(dtype in _WIDE or jax.enable_x64.value):
        yield dtype


def dtype_of(value: Array) -> str:
    """The type for a tensor that is made from `value` alone. A Python float gives float32."""
    plain_float = jax.typeof(value).weak_type and is_float(value.dtype)
    return "float32" if plain_float else value.dtype.name
