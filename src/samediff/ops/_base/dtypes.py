"""The `dtype` attribute."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

from samediff.config import one_of

_NAMES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
)
DTYPE = one_of("the name of a type", _NAMES)
_WIDE = ("int64", "uint64", "float64", "complex128")


@contextmanager
def making(dtype: str, name: str) -> Iterator[str]:
    """Check the `dtype` of the op `name`, and let JAX make it even where 64-bit types are off."""
    dtype = DTYPE.check(dtype, f"`dtype` of {name}")
    with jax.enable_x64(dtype in _WIDE or jax.enable_x64.value):
        yield dtype
