"""The fused update against Adam's formula in NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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


def test_the_step_is_right_for_any_size_of_the_second_moment(on_each_library):
    v = np.float32([0, np.inf, np.nan, 3e38, *np.logspace(-36, 38, 60)])
    zeros, m = np.zeros_like(v), np.full_like(v, 3)
    settings = adam.Settings(1, 1, 0, 1, 0, 1e-20, 0, 0, True)
    wanted = -3 / (np.sqrt(v.astype("float64")) + 1e-20)
    for got, *_ in on_each_library(
        lambda *state: adam.adam(*state, settings), zeros, m, v, zeros, handlers=["adam"]
    ):
        assert_allclose(got, wanted, rtol=4e-7, atol=1e-37)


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


def test_the_gradient_of_a_wide_layer_is_never_stored(on_each_library):
    before, (x, dy) = state((371, 403)), draws((13, 371), (13, 403))
    # Its input is huge, but it adds nothing to the gradient.
    huge, silent = x.copy(), dy.copy()
    huge[0], silent[0] = 1e30, 0

    def step(param, m, v, x, dy, wanted):
        grad = jax.grad(lambda w: ((x @ w) * dy).sum())(param)
        new = adam.adam(param, m, v, grad, SETTINGS._replace(wanted=wanted))
        return new, adam.sum_of_squares(grad)

    def steps(*before):
        lessons = (x, dy, True), (huge, silent, True), (huge, dy, False)
        return [step(*before, *lesson) for lesson in lessons]

    grad, rest = (x[n:].T.astype("float64") @ dy[n:] for n in (0, 1))
    handlers = ["adam_of_product", "pack", "product", "sum_of_squares"]
    for usual, near, overflowing in on_each_library(steps, *before, handlers=handlers):
        assert_same(usual[0], by_formula(*before, grad))
        assert (grad**2).sum() <= usual[1] <= 1e18
        assert_same(near, [by_formula(*before, rest), (rest**2).sum()])
        assert_array_equal(overflowing[0], before)
        assert np.isinf(overflowing[1])
