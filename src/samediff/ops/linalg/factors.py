"""Decompositions.

An eigenvector or singular vector is free in its sign. Ours have their largest entry real and
positive, so that a model gives the same on every device. They have no gradient where two of their
values are equal.
"""

import jax.numpy as jnp
from jax import Array, lax

from samediff.config import one_of
from samediff.errors import ConfigError
from samediff.ops.linalg.checks import finite, matrices, square
from samediff.ops.table import op

_MODE = one_of("a form of the factors", ("reduced", "complete"))


@op("linalg.cholesky")
def cholesky(x: Array) -> Array:
    """The lower triangular `l` with `l @ l.T == x`, which must be positive definite.

    `x` is first averaged with its conjugate transpose, so its gradient is symmetric.
    """
    problem = (
        "A matrix given to linalg.cholesky is not positive definite. "
        "Try adding a small number to its diagonal."
    )
    return finite(jnp.linalg.cholesky(square(x)), problem, x)


@op("linalg.lu")
def lu(x: Array) -> tuple[Array, Array]:
    """Both triangular factors in one matrix, and the `order` of rows with `x[order] == l @ u`.

    `l` lies below the diagonal; its own diagonal of ones is not stored.
    """
    factors, _, order = lax.linalg.lu(_inexact(matrices(x)))
    return factors, order


@op("linalg.qr")
def qr(x: Array, *, mode: str = "reduced") -> tuple[Array, Array]:
    """`q` with orthonormal columns, and upper triangular `r`, with `q @ r == x`.

    `q` has `min(m, n)` columns, or is square if `mode` is "complete". No entry on the diagonal of
    `r` is negative, which makes the reduced factors of a matrix of full rank unique.
    """
    q, r = jnp.linalg.qr(matrices(x), _MODE.check(mode, "`mode`"))
    signs = jnp.where(r.diagonal(0, -2, -1).real < 0, -1, 1).astype(r.dtype)
    count = signs.shape[-1]
    return (
        q.at[..., :count].set(q[..., :count] * signs[..., None, :]),
        r.at[..., :count, :].set(r[..., :count, :] * signs[..., None]),
    )


@op("linalg.svd")
def svd(
    x: Array, *, full_matrices: bool = False, compute_uv: bool = True
) -> Array | tuple[Array, Array, Array]:
    """`u`, the falling singular values `s`, and `vh`, with `u @ diag(s) @ vh == x`.

    Without `compute_uv`, only `s`. With `full_matrices`, which unlike NumPy's is off by default,
    `u` and `vh` are square, and there is a gradient only if `x` is square too.
    """
    if not compute_uv:
        if full_matrices:
            raise ConfigError("`full_matrices` of linalg.svd needs `compute_uv`. Leave one out.")
        return jnp.linalg.svdvals(matrices(x))
    u, s, vh = jnp.linalg.svd(matrices(x), full_matrices and x.shape[-2] != x.shape[-1])
    phases, count = _phases(u), s.shape[-1]
    return u / phases, s, vh.at[..., :count, :].set(vh[..., :count, :] * phases.mT[..., :count, :])


@op("linalg.eigh")
def eigh(x: Array) -> tuple[Array, Array]:
    """The rising eigenvalues of a symmetric or Hermitian matrix, and unit eigenvectors as columns.

    `x` is first averaged with its conjugate transpose, so its gradient is symmetric.

    >>> eigh([[2.0, 1.0], [1.0, 2.0]])[0].tolist()
    [1.0, 3.0]
    """
    values, vectors = jnp.linalg.eigh(square(x))
    return values, vectors / _phases(vectors)


@op("linalg.eig")
def eig(x: Array) -> tuple[Array, Array]:
    """The eigenvalues, and unit eigenvectors as columns. Both are always complex.

    They are in rising order of the real part, and then of the imaginary part.
    """
    values, vectors = lax.linalg.eig(
        _inexact(square(x)), compute_left_eigenvectors=False, enable_eigvec_derivs=True
    )
    order = jnp.lexsort((values.imag, values.real))
    vectors = jnp.take_along_axis(vectors, order[..., None, :], -1)
    return jnp.take_along_axis(values, order, -1), vectors / _phases(vectors)


def _inexact(x: Array) -> Array:
    return x.astype(jnp.result_type(x, 0.0))


def _phases(vectors: Array) -> Array:
    """The sign, or the complex phase, of each column's largest entry, as a row."""
    if not vectors.size:
        return jnp.ones((*vectors.shape[:-2], 1, vectors.shape[-1]), vectors.dtype)
    sizes = jnp.abs(vectors)
    # Entries that are equal but for rounding are common, and the first of them must always win.
    first = (sizes >= 0.999 * sizes.max(-2, keepdims=True)).argmax(-2, keepdims=True)
    largest = jnp.take_along_axis(vectors, first, -2)
    return largest / jnp.abs(largest).astype(largest.dtype)
