"""What the `math` ops refuse, and their edges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import math

X = np.array([1.0, 2.0, 3.0])

MISTAKES = {
    DataError: {
        "floor_divide cannot divide an integer by 0": lambda: math.floor_divide([1], [0]),
        "truncate_divide cannot divide": lambda: math.truncate_divide([1], [0]),
        "math.mod cannot divide": lambda: math.mod([1], 0),
        "math.fmod cannot divide": lambda: math.fmod([1], 0),
        "negative power": lambda: math.power([2], -1),
        "predictions.*from 0 to 1, but got 2": lambda: math.confusion_matrix([0], [2], classes=2),
    },
    ShapeError: {
        "base.argmax": lambda: math.confusion_matrix([0], [[0.2, 0.8]], classes=2),
        "reduced axis 0": lambda: math.euclidean_distance(X, X[:, None]),
        "math.merge_add cannot take": lambda: math.merge_add(X, X[:1]),
    },
    ConfigError: {
        "rising order": lambda: math.clip(X, low=1, high=0),
        "use math.maximum": lambda: math.clip(X, low=X, high=9),
        "`base` of math.log": lambda: math.log(X, base=1),
        "`halves` of math.round": lambda: math.round(X, halves="up"),
        "`limit` of math.clip_by_norm": lambda: math.clip_by_norm(X, limit=-1),
        "`eps` of math.standardize": lambda: math.standardize(X, eps=-1),
    },
}


@pytest.mark.parametrize(
    ("error", "message"), [(error, text) for error, calls in MISTAKES.items() for text in calls]
)
def test_mistakes_are_explained(error, message):
    with pytest.raises(error, match=message):
        MISTAKES[error][message]()


AT_ZERO = {
    "euclidean_distance": (lambda x: math.euclidean_distance(x, 0 * X), 0),
    "cosine_similarity": (lambda x: math.cosine_similarity(x, X), 0),
    "jaccard_distance": (lambda x: math.jaccard_distance(x, x), 0),
    "entropy": (math.entropy, 0),
    "standardize": (lambda x: math.standardize(x)[0], 0),
    "clip_by_norm": (lambda x: math.clip_by_norm(x, limit=1).sum(), 1),
    "rational_tanh": (lambda x: math.rational_tanh(x).sum(), 1.7159 * 2 / 3),
    "maximum": (lambda x: math.maximum(x, 0).sum(), 1),
    "minimum": (lambda x: math.minimum(x, 0).sum(), 1),
    "clip": (lambda x: math.clip(x, low=0, high=1).sum(), 1),
}


@pytest.mark.parametrize("name", AT_ZERO)
def test_values_and_slopes_at_zero(name):
    function, slope = AT_ZERO[name]
    value, gradient = jax.jit(jax.value_and_grad(function))(jnp.zeros(3))
    assert value == 0
    assert_allclose(gradient, slope, rtol=1e-6)


def test_equal_values_standardize_to_zero_despite_rounding():
    assert_array_equal(math.standardize(np.full(7, 0.1)), 0)


def test_distances_between_pixels_do_not_wrap_around():
    distance = math.manhattan_distance(np.uint8([0, 200]), np.uint8([200, 0]))
    assert (distance, distance.dtype) == (400, np.float32)


def test_abs_takes_complex_numbers():
    assert math.abs(np.array([3 + 4j])) == 5
