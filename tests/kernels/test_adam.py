"""The fused update against Adam's formula in NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff.kernels import adam
from tests.kernels.checks import assert_same, draws

SETTINGS = adam.Settings(0.01, 0.9, 0.1, 0.99, 0.01, 1e-6, 0.2, 0.03, True)


def by_formula(param, m, v, grad):
    grad = grad.astype("float64") + 0.2 * param
    m, v = 0.9 * m + 0.1 * grad, 0.99 * v + 0.01 * grad**2
    return param - 0.01 * m / (np.sqrt(v) + 1e-6) - 0.03 * param, m, v


def state(shape):
    param, m, v = draws(shape, shape, shape)
    return param, m, v**2


@pytest.mark.parametrize("shape", [(), (3,), (257, 131)])
def test_a_dense_gradient(on_each_library, shape):
    def step(param, m, v, grad):
        unwanted = adam.adam(param, m, v, grad * np.nan, SETTINGS._replace(wanted=False))
        return adam.adam(param, m, v, grad, SETTINGS), adam.sum_of_squares(grad), unwanted

    before = [*map(np.asarray, state(shape))]
    grad = np.asarray(np.cos(before[0]))
    for *got, kept in on_each_library(step, *before, grad, handlers=["adam", "sum_of_squares"]):
        assert_same(got, [by_formula(*before, grad), (grad.astype("float64") ** 2).sum()])
        assert_array_equal(kept, before)


def test_the_gradient_of_an_embedding_stays_in_its_rows(on_each_library):
    ids = np.random.default_rng(0).integers(3000, size=(20, 7))
    ids[0, :6] = 0, 2999, 5, 5, -1, 3000  # Both ends, one twice, one from the end, one outside
    before, (errors,) = state((3000, 19)), draws((20, 7, 19))
    grad = np.zeros((3001, 19))
    np.add.at(grad, np.where(ids < 0, ids + 3000, ids), errors)

    def step(param, m, v):
        rows = jax.grad(lambda x: (x.at[ids].get(mode="fill", fill_value=0) * errors).sum())(param)
        return adam.adam(param, m, v, rows, SETTINGS), adam.sum_of_squares(rows)

    for got in on_each_library(step, *before, handlers=["adam", "gather_rows", "sum_of_squares"]):
        assert_same(got, [by_formula(*before, grad[:3000]), (grad[:3000] ** 2).sum()])
