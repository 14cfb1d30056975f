"""Diagonals and triangles. Diagonal `k` lies above the main one if `k` is positive."""

import math

import jax.numpy as jnp
from jax import Array, lax

from samediff.config import Accepts, is_whole, whole
from samediff.errors import ShapeError
from samediff.ops.base.dtypes import making
from samediff.ops.linalg.checks import matrices
from samediff.ops.table import op

_COUNT = whole(0)
_OFFSET = Accepts("an integer", lambda v: type(v) is int)
_SHAPE = Accepts(
    "a tuple of whole numbers", lambda v: isinstance(v, tuple) and all(is_whole(n, 0) for n in v)
)


@op("linalg.eye")
def eye(
    *,
    rows: int,
    columns: int | None = None,
    k: int = 0,
    batch_shape: tuple[int, ...] = (),
    dtype: str = "float32",
) -> Array:
    """Ones on diagonal `k`, in the shape `(*batch_shape, rows, columns)`; square by default."""
    shape = _shape(rows, columns)
    with making(dtype, "linalg.eye") as dtype:
        matrix = jnp.eye(*shape, _OFFSET.check(k, "`k`"), dtype)
        return jnp.broadcast_to(matrix, _SHAPE.check(batch_shape, "`batch_shape`") + shape)


@op("linalg.tri")
def tri(*, rows: int, columns: int | None = None, k: int = 0, dtype: str = "float32") -> Array:
    """A matrix with ones on and below diagonal `k`; square by default."""
    with making(dtype, "linalg.tri") as dtype:
        return jnp.tri(*_shape(rows, columns), _OFFSET.check(k, "`k`"), dtype)


def _shape(rows: int, columns: int | None) -> tuple[int, int]:
    columns = rows if columns is None else columns
    return _COUNT.check(rows, "`rows`"), _COUNT.check(columns, "`columns`")


@op("linalg.triu")
def triu(x: Array, *, k: int = 0) -> Array:
    """Zero what lies below diagonal `k`."""
    return jnp.triu(matrices(x), _OFFSET.check(k, "`k`"))


@op("linalg.tril")
def tril(x: Array, *, k: int = 0) -> Array:
    """Zero what lies above diagonal `k`."""
    return jnp.tril(matrices(x), _OFFSET.check(k, "`k`"))


@op("linalg.band_part")
def band_part(x: Array, *, lower: int, upper: int) -> Array:
    """Keep the main diagonal, `lower` diagonals below it and `upper` above. Negative means all."""
    x = matrices(x)
    x = x if _OFFSET.check(lower, "`lower`") < 0 else jnp.triu(x, -lower)
    return x if _OFFSET.check(upper, "`upper`") < 0 else jnp.tril(x, upper)


@op("linalg.diag")
def diag(x: Array, *, batch_axes: int = 0) -> Array:
    """Put `x` on a diagonal: `(n,) -> (n, n)`, and `(m, n) -> (m, n, m, n)`.

    The first `batch_axes` are not doubled. To read a diagonal, use `diag_part`.

    >>> diag([[1, 2]], batch_axes=1).tolist()
    [[[1, 0], [0, 2]]]
    """
    if x.ndim <= _COUNT.check(batch_axes, "`batch_axes`"):
        raise ShapeError(f"Expected at least one axis after {batch_axes} of the batch.")
    flat = lax.collapse(x, batch_axes)
    empty = jnp.zeros(flat.shape + flat.shape[-1:], x.dtype)
    return _with_diagonal(empty, flat).reshape(x.shape + x.shape[batch_axes:])


@op("linalg.diag_part")
def diag_part(x: Array, *, batch_axes: int = 0) -> Array:
    """The inverse of `diag`. After the first `batch_axes`, a matrix need not be square."""
    half, odd = divmod(x.ndim - _COUNT.check(batch_axes, "`batch_axes`"), 2)
    batch, first = x.shape[:batch_axes], x.shape[batch_axes : batch_axes + half]
    if half == 1 and not odd:
        return x.diagonal(0, -2, -1)
    if half < 1 or x.shape != batch + first + first:
        raise ShapeError(
            f"Expected a matrix, or the same sizes twice over, but got {x.shape[batch_axes:]}. "
            "For a batch of matrices, set `batch_axes`."
        )
    flat = x.reshape(*batch, math.prod(first), math.prod(first))
    return flat.diagonal(0, -2, -1).reshape(batch + first)


@op("linalg.set_diag")
def set_diag(x: Array, diagonal: Array) -> Array:
    """Replace each matrix's main diagonal by its row of `diagonal`, by one row, or by a number."""
    shape = (*x.shape[:-2], min(matrices(x).shape[-2:]))
    if diagonal.shape not in (shape, shape[-1:], ()):
        raise ShapeError(f"Expected `diagonal` of the shape {shape}, but got {diagonal.shape}.")
    return _with_diagonal(x.astype(jnp.result_type(x, diagonal)), diagonal)


def _with_diagonal(x: Array, diagonal: Array) -> Array:
    index = jnp.arange(min(x.shape[-2:]))
    return x.at[..., index, index].set(diagonal)


@op("linalg.trace")
def trace(x: Array) -> Array:
    """The sum of each matrix's main diagonal: `(..., m, n) -> (...)`."""
    return jnp.trace(matrices(x), 0, -2, -1)


@op("linalg.cross")
def cross(a: Array, b: Array) -> Array:
    """The cross product along the last axis, which has the size 3. The other axes broadcast."""
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise ShapeError("Expected vectors of size 3 along the last axis of both.")
    a, b = jnp.broadcast_arrays(a, b)
    y: Array = jnp.cross(a, b)
    return y
