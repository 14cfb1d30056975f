import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import random
from samediff.ops.keys import as_key


@pytest.mark.parametrize("x64", [False, True])
def test_every_form_of_a_key_means_the_same(x64):
    def words(key):
        return jax.random.key_data(as_key(key, "test")).tolist()

    with jax.enable_x64(x64):
        for key in (7, np.int8(7), np.uint32([0, 7]), jax.random.key(7), jax.random.PRNGKey(7)):
            assert words(key) == [0, 7]
        assert words(-1) == [0, 2**32 - 1]
        assert words(jax.random.key(1, impl="rbg")) != words(jax.random.key(2, impl="rbg"))


def test_large_seeds_keep_their_high_bits():
    assert random.uniform(2**32 + 1) != random.uniform(1)


@pytest.mark.parametrize("name", sorted(set(random.__all__) - {"fold_in"}))
def test_draws_depend_on_the_key_and_not_on_x64(name):
    # From 10 expected successes on, binomial draws take another method.
    parameters = [np.int32([[5], [1000]])] if name == "binomial" else []
    draw = jax.jit(lambda seed: getattr(random, name)(seed, *parameters, shape=(2, 50)))
    with jax.enable_x64():
        expected = draw(1)
    assert_array_equal(draw(1), expected, strict=True)
    assert (draw(2) != expected).any()


def test_draws_are_differentiable_in_their_parameters():
    slopes = jax.grad(lambda *ps: random.normal(1, *ps, shape=4).sum(), (0, 1))(2.0, 3.0)
    assert_allclose(slopes, [4, random.normal(1, shape=4).sum()], rtol=1e-6)


def test_uniform_never_rounds_up_to_its_upper_end():
    assert random.uniform(0, shape=10_000, dtype=jnp.bfloat16).max() < 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: random.normal(shape=3), ConfigError, r"random.normal .*seed.*sd.key\(\)"),
        (lambda: random.uniform(0.0, 1.0), ConfigError, "`key` of random.uniform"),
        (lambda: random.normal(jax.random.split(jax.random.key(0))), ConfigError, "one key"),
        (lambda: random.normal(0, shape=(2, -1)), ConfigError, "`shape` of random.normal"),
        (lambda: random.normal(0, dtype="int32"), ConfigError, "`dtype` of random.normal"),
        (lambda: random.normal(0, np.ones((2, 3)), shape=3), ShapeError, "do not broadcast"),
        (lambda: random.normal(0, 0, -1), DataError, "`scale` of at least 0"),
        (lambda: random.uniform(0, 2, 1), DataError, "`low` of at most `high`"),
        (lambda: random.bernoulli(0, 1.5), DataError, "`p` from 0 to 1"),
        (lambda: random.binomial(0, 2.5), DataError, "whole `n`"),
        (lambda: random.binomial(0, 300, dtype="uint8"), DataError, "fits uint8"),
        (lambda: random.fold_in(0, 0.5), ShapeError, "one whole number"),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
