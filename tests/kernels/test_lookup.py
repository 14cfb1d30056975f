"""Rows of a table, against NumPy."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(("shape", "width"), [((1, 1), 16), ((3, 50, 7), 37), ((2, 90), 300)])
def test_rows_and_their_sums(on_each_library, shape, width):
    rng = np.random.default_rng(0)
    table = rng.integers(-9, 9, (100, width)).astype("float32")
    ids = rng.integers(-100, 103, shape, np.int32)

    def rows(table, ids):
        shared = jnp.take(table + 1, ids, 0, fill_value=2)
        alone = jnp.take(table, ids, 0, fill_value=0).sum(-2)
        return jnp.take(table, ids, 0), alone, shared, shared.sum(-2), table[ids % 100].sum(0)

    def filled(table, value):
        return np.where((ids < 100)[..., None], table[ids % 100], value)

    shared = filled(table + 1, 2)
    wanted = filled(table, np.nan), filled(table, 0).sum(-2), shared, shared.sum(-2)
    for got in on_each_library(rows, table, ids, handlers=["lookup"]):
        for a, b in zip(got, [*wanted, table[ids % 100].sum(0)], strict=True):
            assert_array_equal(a, b)


def test_ids_of_64_bits_are_not_cut_short(on_each_library):
    table = np.arange(160, dtype="float32").reshape(10, 16)
    ids = np.int64([3, -1, 2**32 + 3, -(2**32) + 3, 10])
    wanted = np.vstack([table[[3, -1]], np.zeros((3, 16))])
    with jax.enable_x64():
        take = partial(jnp.take, axis=0, fill_value=0)
        for got in on_each_library(take, table, ids, handlers=["lookup"]):
            assert_array_equal(got, wanted)
