import functools

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from samediff.kernels import avg_pool2d, max_pool2d, pool
from samediff.kernels.window import Window

KERNELS = pool.max_pool, pool.unpool, pool.sum_pool, pool.spread
SETTINGS = {"kernel": (3, 2), "stride": (2, 1), "padding": ((1, 2), (1, 0))}


def apply_all(functions, window, x, dy):
    max_pool, unpool, sum_pool, spread = (functools.partial(f, window=window) for f in functions)
    y, positions = max_pool(x)
    return y, positions, unpool(dy, positions), sum_pool(x), spread(dy)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@settings(max_examples=12)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 20), st.integers(1, 40)),
    kernel=pairs(1, 5),
    stride=pairs(1, 4),
    padding=st.tuples(pairs(0, 3), pairs(0, 3)),
)
@example(shape=(0, 4, 4, 3), kernel=(2, 2), stride=(2, 2), padding=((0, 0), (0, 0)))
@example(shape=(2, 0, 4, 3), kernel=(2, 2), stride=(2, 2), padding=((1, 1), (0, 0)))
@example(shape=(2, 4, 4, 0), kernel=(2, 2), stride=(2, 2), padding=((0, 0), (0, 0)))
@example(shape=(64, 24, 24, 20), kernel=(2, 2), stride=(2, 2), padding=((0, 0), (0, 0)))
def test_native_matches_twin(libraries, shape, kernel, stride, padding):
    window = Window(shape[1:3], kernel, stride, padding, (1, 1))
    rng = np.random.default_rng(0)
    values, odds = [-np.inf, -2, -1, 3, np.inf, np.nan], [0.3, 0.3, 0.3, 0.06, 0.02, 0.02]
    x = rng.choice(values, shape, p=odds).astype("float32")
    dy = rng.integers(-4, 5, (shape[0], *window.output_size, shape[3])).astype("float32")

    lowerings = [[k.twin for k in KERNELS]]
    lowerings += [[functools.partial(k.native, library) for k in KERNELS] for library in libraries]
    run = jax.jit(lambda x, dy: [apply_all(functions, window, x, dy) for functions in lowerings])
    expected, *native = run(x, dy)
    for library, results in zip(libraries, native, strict=True):
        for got, wanted in zip(results, expected, strict=True):
            assert_array_equal(got, wanted, err_msg=library.instruction_set, strict=True)


def pool_by_loop(x, dy, weigh):
    """Pool with SETTINGS, where `weigh` gives each real pixel's share of its window."""
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for n, i, j, c in np.ndindex(dy.shape):
        place = n, slice(max(2 * i - 1, 0), 2 * i + 2), slice(max(j - 1, 0), j + 1), c
        weights = weigh(x[place])
        y[n, i, j, c] = (weights * x[place])[weights != 0].sum()
        dx[place] += weights * dy[n, i, j, c]
    return y, dx


def first_maximum(values):
    return np.arange(values.size).reshape(values.shape) == values.argmax()


POOLS = {
    "max": (max_pool2d, first_maximum),
    "mean": (
        functools.partial(avg_pool2d, count_padding=False),
        lambda v: np.full(v.shape, 1 / v.size),
    ),
    "padded mean": (
        functools.partial(avg_pool2d, count_padding=True),
        lambda v: np.full(v.shape, 1 / 6),
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", POOLS)
def test_matches_a_loop(name, dtype):
    function, weigh = POOLS[name]
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 0, (2, 6, 5, 9)).astype(dtype)  # Ties, and all below the padding's zero.
    x[0, 2, 2, 1] = x[0, 3, 2, 1] = np.nan
    dy = rng.normal(size=(2, 4, 5, 9)).astype(dtype)

    with jax.enable_x64():
        y, pullback = jax.vjp(functools.partial(function, **SETTINGS), x)
        results = y, *pullback(dy)
    for got, wanted in zip(results, pool_by_loop(x, dy, weigh), strict=True):
        assert_allclose(got, wanted, atol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", ["int32", "uint8", "float16", "bfloat16"])
def test_max_pool_keeps_other_dtypes(dtype):
    x = np.random.default_rng(0).integers(0, 9, (2, 6, 5, 3))
    y = max_pool2d(jax.numpy.asarray(x, dtype), **SETTINGS)
    assert y.dtype == dtype
    assert_array_equal(y.astype("float32"), max_pool2d(x.astype("float32"), **SETTINGS))
