"""Linear systems, inverses and determinants."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from samediff.config import number
from samediff.errors import ShapeError
from samediff.ops.checks import require
from samediff.ops.linalg.checks import finite, matrices, square
from samediff.ops.table import op

_NOT_NEGATIVE = number("of at least 0", lambda v: v >= 0)


@op("linalg.solve")
def solve(a: Array, b: Array, *, adjoint: bool = False) -> Array:
    """The `x` for which `a @ x == b`; with `adjoint`, for the conjugate transpose of `a`.

    `a` is `(..., n, n)`, and `b` is `(..., n, k)` or one vector. A singular `a` is an error.

    >>> solve([[2.0, 0.0], [1.0, 1.0]], [4.0, 5.0]).tolist()
    [2.0, 3.0]
    """
    a = square(a).mT.conj() if adjoint else square(a)
    x = _by_columns(jnp.linalg.solve, a, b)
    return finite(x, "A matrix given to linalg.solve is singular. Try linalg.lstsq.", a, b)


@op("linalg.triangular_solve")
def triangular_solve(a: Array, b: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    """`solve`, reading only the `lower` triangle of `a`, or else the upper."""
    x = _by_columns(
        lambda a, b: solve_triangular(a, b, "C" if adjoint else "N", lower), square(a), b
    )
    return finite(x, "A matrix given to linalg.triangular_solve has 0 on its diagonal.", a, b)


@op("linalg.lstsq")
def lstsq(a: Array, b: Array, *, l2: float = 0.0, rtol: float | None = None) -> Array:
    """The `x` that minimizes `|a @ x - b|² + l2 * |x|²`, and the shortest if several do.

    `a` is `(..., m, n)`, and `b` is `(..., m, k)` or one vector. `rtol` is that of `pinv`.
    """
    l2 = _NOT_NEGATIVE.check(l2, "`l2`")

    def fit(a: Array, b: Array) -> Array:
        return (_ridge(a, l2, rtol) if l2 else _pinv(a, rtol)) @ b

    return _by_columns(fit, matrices(a), b)


def _ridge(a: Array, l2: float, rtol: float | None) -> Array:
    """Add the penalty as rows: `a.T @ a` would square the condition number."""
    rows, columns = a.shape[-2:]
    if rows < columns:
        return _ridge(a.mT, l2, rtol).mT
    identity = jnp.broadcast_to(jnp.eye(columns, dtype=a.dtype), (*a.shape[:-2], columns, columns))
    return _pinv(jnp.concatenate([a, math.sqrt(l2) * identity], -2), rtol)[..., :rows]


def _by_columns(solver: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """Give `solver` matrices with the same number of axes, even if `b` is a vector."""
    columns = b[:, None] if b.ndim == 1 else b
    if columns.shape[-2:-1] != a.shape[-2:-1]:
        rows = a.shape[-2]
        raise ShapeError(
            f"Expected `b` of the shape ({rows},) or (..., {rows}, k), but got {b.shape}. "
            "Give a batch of vectors as b[..., None]."
        )
    ndim = max(a.ndim, columns.ndim)
    x = solver(jnp.array(a, ndmin=ndim), jnp.array(columns, ndmin=ndim))
    return x[..., 0] if b.ndim == 1 else x


@op("linalg.inv")
def inv(x: Array) -> Array:
    """The inverse. An exactly singular matrix is an error."""
    problem = "A matrix given to linalg.inv is singular. Try linalg.pinv."
    return finite(jnp.linalg.inv(square(x)), problem, x)


@op("linalg.pinv")
def pinv(x: Array, *, rtol: float | None = None) -> Array:
    """The pseudo-inverse: `(..., m, n) -> (..., n, m)`.

    Singular values up to `rtol` times the largest count as 0. By default it is
    `10 * sqrt(max(m, n))` times the type's precision.
    """
    return _pinv(matrices(x), rtol)


def _pinv(x: Array, rtol: float | None) -> Array:
    x = x.astype(jnp.result_type(x, 0.0))
    if rtol is None:
        # JAX's default grows with the size itself: for 100,000 rows of float32 it is 0.12.
        precision = float(jnp.finfo(x.dtype).eps)  # type: ignore[no-untyped-call]
        rtol = 10 * math.sqrt(max(x.shape[-2:])) * precision
    return jnp.linalg.pinv(x, _NOT_NEGATIVE.check(rtol, "`rtol`"))


@op("linalg.det")
def det(x: Array) -> Array:
    """The determinant: `(..., n, n) -> (...)`."""
    y: Array = jnp.linalg.det(square(x))
    return y


@op("linalg.slogdet")
def slogdet(x: Array) -> tuple[Array, Array]:
    """The determinant's sign and the logarithm of its size; `(0, -inf)` for a singular matrix."""
    sign, log = jnp.linalg.slogdet(square(x))
    return sign, log


@op("linalg.logdet")
def logdet(x: Array) -> Array:
    """The logarithm of the determinant, without overflow. A negative determinant is an error."""
    if jnp.iscomplexobj(x):
        raise ShapeError("Expected real matrices. Use linalg.slogdet for complex ones.")
    sign, log = jnp.linalg.slogdet(square(x))
    require(
        ~(sign < 0),
        "A matrix given to linalg.logdet has a negative determinant. Use linalg.slogdet.",
    )
    y: Array = log
    return y
