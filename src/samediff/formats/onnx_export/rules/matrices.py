"""Linear systems. ONNX has no operator for them, so they are loops over the columns."""

from typing import Any

import jax
import jax.numpy as jnp

from samediff.formats.onnx_export.rules.table import Call, Results, rule
from samediff.formats.onnx_export.tracing import traced
from samediff.formats.onnx_export.wires import Wire


def _eliminate(a: Any, b: Any) -> tuple[Any, Any, Any]:
    """Gauss-Jordan with pivoting: the solution, and the sign and log of the determinant."""
    n = a.shape[-1]
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    both = jnp.concatenate([jnp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)], -1)
    rows = jnp.arange(n).reshape(*[1] * len(batch), n, 1)

    def clear(m: Any, k: Any) -> tuple[Any, Any]:
        best = jnp.where(rows >= k, abs(_column(m, k)), -1).argmax(-2, keepdims=True)
        m = jnp.take_along_axis(m, jnp.where(rows == k, best, jnp.where(rows == best, k, rows)), -2)
        row = _column(m.mT, k).mT
        pivot = _column(row, k)
        row /= jnp.where(pivot == 0, 1, pivot)
        factor = jnp.where(best == k, pivot, -pivot)[..., 0, 0]
        return jnp.where(rows == k, row, m - _column(m, k) * row), factor

    both, factors = jax.lax.scan(clear, both, jnp.arange(n))
    return both[..., n:], jnp.sign(factors).prod(0), jnp.log(abs(factors)).sum(0)


def _column(m: Any, k: Any) -> Any:
    return jax.lax.dynamic_slice_in_dim(m, k, 1, m.ndim - 1)


def _solve(a: Any, b: Any, *, adjoint: bool, lower: bool | None = None) -> Any:
    a = a if lower is None else jnp.tril(a) if lower else jnp.triu(a)
    x = _eliminate(a.mT if adjoint else a, b[:, None] if b.ndim == 1 else b)[0]
    return x[..., 0] if b.ndim == 1 else x


def _slogdet(x: Any) -> tuple[Any, Any]:
    return _eliminate(x, x[..., :1])[1:]


def _det(x: Any) -> Any:
    sign, log = _slogdet(x)
    return sign * jnp.exp(log)


def _cholesky(x: Any) -> Any:
    rows = jnp.arange(x.shape[-1]).reshape(*[1] * (x.ndim - 2), -1, 1)

    def take_column(rest: Any, k: Any) -> tuple[Any, Any]:
        column = _column(rest, k)
        column = jnp.where(rows >= k, column / jnp.sqrt(_column(column.mT, k)), 0)
        return rest - column * column.mT, column[..., 0]

    return jnp.moveaxis(jax.lax.scan(take_column, (x + x.mT) / 2, rows.ravel())[1], 0, -1)


_DEFINITIONS: dict[str, Any] = {
    "linalg.cholesky": _cholesky,
    "linalg.det": _det,
    "linalg.inv": lambda x: _eliminate(x, jnp.eye(x.shape[-1], dtype=x.dtype))[0],
    "linalg.logdet": lambda x: _slogdet(x)[1],
    "linalg.slogdet": _slogdet,
    "linalg.solve": _solve,
    "linalg.triangular_solve": _solve,
}


@rule(*_DEFINITIONS, promotes=True)
def _by_loop(c: Call, *xs: Wire, **settings: Any) -> Results:
    return traced(c.g, _DEFINITIONS[c.op], xs, **settings)
