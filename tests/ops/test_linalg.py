"""Bad input to the ops of linear algebra, and what only an invariant can check."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import linalg
from tests.ops.case import normal

SINGULAR, TALL = np.array([[1.0, 2.0], [2.0, 4.0]]), normal(5, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: linalg.inv(SINGULAR), DataError, "singular. Try linalg.pinv"),
        (lambda: linalg.solve(SINGULAR, [1.0, 1.0]), DataError, "singular"),
        (lambda: linalg.triangular_solve(np.tri(2, k=-1), [1.0, 1.0]), DataError, "0 on its diag"),
        (lambda: linalg.cholesky(-np.eye(2)), DataError, "not positive definite"),
        (lambda: linalg.logdet(-np.eye(3)), DataError, "negative determinant"),
        (lambda: linalg.det(TALL), ShapeError, "square matrices"),
        (lambda: linalg.triu(np.ones(3)), ShapeError, "Expected matrices"),
        (lambda: linalg.solve(normal(4, 3, 3), normal(4, 3)), ShapeError, "batch of vectors"),
        (lambda: linalg.diag_part(normal(4, 3, 3)), ShapeError, "set `batch_axes`"),
        (lambda: linalg.set_diag(TALL, np.ones(5)), ShapeError, r"shape \(3,\)"),
        (lambda: linalg.cross(SINGULAR, SINGULAR), ShapeError, "size 3"),
        (lambda: linalg.eye(rows=2, dtype="flaot32"), ConfigError, "'float32'"),
        (lambda: linalg.lstsq(TALL, TALL, l2=-1), ConfigError, "`l2`"),
        (lambda: linalg.qr(TALL, mode="full"), ConfigError, "complete"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_nan_in_the_input_is_not_blamed_on_the_matrix():
    assert np.isnan(linalg.solve(np.eye(2), [np.nan, 1.0])).any()


def test_least_squares_with_dependent_columns_gives_the_shortest_solution():
    a = np.c_[TALL, TALL[:, 0] + TALL[:, 1]]
    assert_allclose(linalg.lstsq(a, normal(5)), np.linalg.lstsq(a, normal(5))[0])


def test_least_squares_keeps_a_small_column_of_many_float32_rows():
    a = np.float32(normal(50_000, 2) * [1, 0.01])
    assert_allclose(linalg.lstsq(a, a @ np.float32([2, 3])), [2, 3], rtol=1e-3)


def test_qr_is_dl4js_but_for_signs(dl4j):
    q, r = dl4j.op("linalg.qr", TALL)
    signs = np.sign(np.diag(r))
    assert_allclose(linalg.qr(TALL)[0], q * signs)
    assert_allclose(linalg.qr(TALL)[1], r * signs[:, None], atol=1e-12)


def test_complex_factors_multiply_back():
    x = TALL + 1j * normal(5, 3, seed=1)
    u, s, vh = linalg.svd(x)
    assert_allclose(u * s @ vh, x)
    assert_allclose(np.matmul(*linalg.qr(x)), x)
    values, vectors = linalg.eigh(x.conj().T @ x)
    assert_allclose(vectors * values @ vectors.conj().T, x.conj().T @ x, atol=1e-12)


def test_eig_has_the_gradient_of_finite_differences():
    x, direction = normal(4, 4), normal(4, 4, seed=1)

    def loss(x):
        values, vectors = linalg.eig(x)
        return (values.real * normal(4)).sum() + ((vectors.real + vectors.imag) * direction).sum()

    assert linalg.eig(x)[0].imag.any()
    with jax.enable_x64():
        slope = float((jax.jit(jax.grad(loss))(x) * direction).sum())
    assert slope == pytest.approx((loss(x + 1e-6 * direction) - loss(x - 1e-6 * direction)) / 2e-6)


def test_equal_eigenvalues_have_a_gradient():
    gradient = jax.grad(lambda x: linalg.eigh(x)[0].sum())(np.eye(3, dtype="float32"))
    assert_allclose(gradient, np.eye(3))
