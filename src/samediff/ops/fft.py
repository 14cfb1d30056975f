"""Fourier transforms with NumPy's conventions, and the ways into and out of complex numbers.

`norm` says which direction divides by the length: "backward", "forward", or with "ortho" both, by
its root. Input is cut or padded with zeros to the length `n`, or the lengths `s`. For magnitudes
use `math.abs`.
"""

import jax.numpy as jnp
from jax import Array, lax

from samediff.config import one_of
from samediff.errors import ShapeError
from samediff.ops.table import op

__all__ = [
    "angle",
    "complex",
    "conj",
    "fft",
    "fftn",
    "ifft",
    "ifftn",
    "imag",
    "irfft",
    "irfftn",
    "real",
    "rfft",
    "rfftn",
]

_NORM = one_of("a way to scale", ("backward", "forward", "ortho"))


def _norm(norm: str) -> str:
    return str(_NORM.check(norm, "`norm`"))


@op("fft.fft")
def fft(x: Array, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The discrete Fourier transform along `axis`.

    >>> real(fft([1.0, 2.0, 3.0, 2.0])).tolist()
    [8.0, -2.0, 0.0, -2.0]
    """
    return jnp.fft.fft(x, n, axis, _norm(norm))


@op("fft.ifft")
def ifft(x: Array, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The inverse of `fft`."""
    return jnp.fft.ifft(x, n, axis, _norm(norm))


@op("fft.rfft")
def rfft(x: Array, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The first `n // 2 + 1` terms of the `fft` of real numbers, which determine the others."""
    return jnp.fft.rfft(x, n, axis, _norm(norm))


@op("fft.irfft")
def irfft(x: Array, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The inverse of `rfft`. Give `n` for an odd length: by default it is `2 * (terms - 1)`."""
    return jnp.fft.irfft(x, n, axis, _norm(norm))


@op("fft.fftn")
def fftn(
    x: Array,
    *,
    s: tuple[int, ...] | None = None,
    axes: tuple[int, ...] | None = None,
    norm: str = "backward",
) -> Array:
    """`fft` along several `axes`: by default all, or the last `len(s)`."""
    return jnp.fft.fftn(x, s, axes, _norm(norm))


@op("fft.ifftn")
def ifftn(
    x: Array,
    *,
    s: tuple[int, ...] | None = None,
    axes: tuple[int, ...] | None = None,
    norm: str = "backward",
) -> Array:
    """The inverse of `fftn`."""
    return jnp.fft.ifftn(x, s, axes, _norm(norm))


@op("fft.rfftn")
def rfftn(
    x: Array,
    *,
    s: tuple[int, ...] | None = None,
    axes: tuple[int, ...] | None = None,
    norm: str = "backward",
) -> Array:
    """`rfft` along the last of `axes`, then `fft` along the others."""
    return jnp.fft.rfftn(x, s, axes, _norm(norm))


@op("fft.irfftn")
def irfftn(
    x: Array,
    *,
    s: tuple[int, ...] | None = None,
    axes: tuple[int, ...] | None = None,
    norm: str = "backward",
) -> Array:
    """The inverse of `rfftn`. Give `s` if the last of `axes` had an odd length."""
    return jnp.fft.irfftn(x, s, axes, _norm(norm))


@op("fft.complex")
def complex(real: Array, imag: Array) -> Array:
    """`real + i * imag`, with broadcasting: complex128 from float64, and otherwise complex64."""
    dtype = jnp.result_type(real, imag)
    if jnp.issubdtype(dtype, jnp.complexfloating):
        raise ShapeError("Both parts must be real. Take `fft.real` or `fft.imag` of them.")
    parts = jnp.broadcast_arrays(real, imag)
    return lax.complex(*(x.astype(dtype if dtype.name == "float64" else "float32") for x in parts))


@op("fft.real")
def real(x: Array) -> Array:
    """The real part."""
    return jnp.real(x)


@op("fft.imag")
def imag(x: Array) -> Array:
    """The imaginary part, which is 0 for real numbers."""
    return jnp.imag(x)


@op("fft.conj")
def conj(x: Array) -> Array:
    """The complex conjugate."""
    return jnp.conj(x)


@op("fft.angle")
def angle(x: Array) -> Array:
    """The angle from the positive real axis, from -π to π. At 0 it and its gradient are 0."""
    return jnp.angle(jnp.where(x == 0, 1, x))
