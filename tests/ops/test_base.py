"""What the `base` ops refuse, and their edges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import base
from samediff.ops.checks import collecting

X = np.arange(12.0).reshape(4, 3)

MISTAKES = {
    DataError: {
        "size 4, must be from 0 to 3, but got 4": lambda: base.gather(X, [1, 4]),
        "from 0 to 3, but got -1": lambda: base.gather(X, [-1]),
        "gather_nd for axis 1 must be from 0 to 2": lambda: base.gather_nd(X, [[3, 3]]),
        "from -3 to 2, but got -4": lambda: base.take_along_axis(X, [[-4]] * 4),
        "start of base.slice.*from 0 to 2, but got 3": lambda: base.slice(X, 3, size=2),
        "lengths.*from 0 to 3, but got 4": lambda: base.reverse_sequence(X, [1, 2, 3, 4]),
        "each index once": lambda: base.invert_permutation([0, 0, 2]),
        "partitions.*but got 2": lambda: base.dynamic_partition(X, [0, 1, 2, 0], parts=2),
        "dynamic_stitch.*but got -1": lambda: base.dynamic_stitch([-1], X[:1]),
        "scatter must be from 0 to 3": lambda: base.scatter(X, [4], 0.0),
        "ids.*but got 2": lambda: base.segment_reduce(X, [0, 1, 2, 0], segments=2),
        "sparse_to_dense for axis 0": lambda: base.sparse_to_dense([[2]], 1, shape=(2,)),
        "at least 0": lambda: base.sequence_mask([-1], steps=2),
        "^Too small.$": lambda: base.assert_true(X > 0, message="Too small."),
    },
    ShapeError: {
        "must be integers, but got float64": lambda: base.gather(X, [0.5]),
        "axis 2 is out of bounds": lambda: base.gather(X, [0], axis=2),
        "from 1 to 2 coordinates": lambda: base.gather_nd(X, [[0, 0, 0]]),
        "one entry for each": lambda: base.slice(X, [0], size=(1, 1)),
        "at most 4 on axis 0": lambda: base.slice(X, 0, size=5),
        r"shape \(4,\)": lambda: base.reverse_sequence(X, [1]),
        r"a number or of shape \(2, 3\)": lambda: base.scatter(X, [0, 1], X[0]),
        "one index for each row": lambda: base.segment_reduce(X, [0, 1], segments=2),
        r"shape \(n, 2\)": lambda: base.sparse_to_dense([0, 1], 1, shape=(2, 2)),
        "the indices first": lambda: base.dynamic_stitch([0]),
        "reduced axis 0": lambda: base.dot(X[0], X[0][:, None]),
        "add up to 4": lambda: base.split(X, parts=3),
        "add up to 3": lambda: base.split(X, parts=(4, -1), axis=1),
        "each of the 2 axes": lambda: base.pad(X, padding=(1, 1)),
        "must be a vector": lambda: base.list_diff(X, X),
        "base.top_k cannot take": lambda: base.top_k(X, k=4),
        "base.assign cannot take": lambda: base.assign(X[0], X),
    },
    ConfigError: {
        "Did you mean 'float32'": lambda: base.cast(X, dtype="flaot32"),
        "`step` of base.arange": lambda: base.arange(stop=3, step=0),
        "`size` of base.slice, unless None": lambda: base.slice(X, 0, size=-1),
        "must differ": lambda: base.reverse_sequence(X, [1] * 4, axis=-2),
        "Did you mean 'multiply'": lambda: base.scatter(X, [0], 1.0, mode="multi"),
        "Only one size": lambda: base.split(X, parts=(-1, -1)),
        "`repeats` of base.repeat": lambda: base.repeat(X[0], repeats=(1, -1, 1)),
        "`padding` of base.pad": lambda: base.pad(X[0], padding=[(-1, 0)]),
        "`value` of base.pad": lambda: base.pad(X[0], padding=[(1, 0)], mode="edge", value=1),
    },
}


@pytest.mark.parametrize(
    ("error", "message"), [(error, text) for error, calls in MISTAKES.items() for text in calls]
)
def test_mistakes_are_explained(error, message):
    with pytest.raises(error, match=message):
        MISTAKES[error][message]()


def test_compiled_code_carries_the_check_of_an_index():
    @jax.jit
    def look_up(ids):
        with collecting() as checks:
            return base.gather(X, ids), checks[0][0]

    assert look_up(jnp.array([3]))[1]
    rows, ok = look_up(jnp.array([4]))
    assert not ok
    assert np.isnan(rows).all()


def test_narrow_indices_reach_a_long_axis():
    assert base.gather(np.arange(300), np.uint8([255])) == 255


def test_slice_takes_a_start_that_changes_in_a_loop():
    rows = jax.lax.map(lambda start: base.slice(X, start, size=2), jnp.arange(3))
    assert_array_equal(rows, [X[:2], X[1:3], X[2:]])


@pytest.mark.parametrize("reduce", [base.norm1, base.norm2, base.normmax, base.std])
def test_norms_have_a_zero_gradient_at_zero(reduce):
    assert_array_equal(jax.grad(reduce)(jnp.zeros(3)), 0)


def test_segment_products_have_a_gradient_at_zero():
    def product(x):
        return base.segment_reduce(x, [0, 0, 0], segments=1, mode="prod")[0]

    assert_array_equal(jax.jit(jax.grad(product))(jnp.array([2.0, 0, 3])), [0, 6, 0])


def test_empty_inputs_give_empty_or_neutral_results():
    none, ids = X[:0], np.zeros(0, int)
    assert base.gather(X, []).shape == (0, 3)
    assert_array_equal(base.scatter(X, ids, none), X)
    assert_array_equal(base.segment_reduce(none, ids, segments=2, mode="prod"), np.ones((2, 3)))
    assert base.cumsum(none, axis=0, exclusive=True).shape == (0, 3)
    assert base.first_index(none) == base.last_index(none) == -1
    assert base.unique(none).shape == base.arange(stop=-1).shape == (0,)


def test_floats_from_nothing_are_float32():
    made = [base.fill(0.5, shape=(2,)), base.arange(stop=1.5), base.linspace(0, 1, count=3)]
    assert {x.dtype.name for x in made} == {"float32"}


def test_norms_of_small_integers_do_not_wrap_around():
    assert base.norm2(np.uint8([30, 40])) == 50
