"""Indexing and `put`, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as strategies
from numpy.testing import assert_array_equal

from samediff import ConfigError, DataError, SameDiff, ShapeError

X = np.arange(60.0).reshape(3, 4, 5)
WEIGHTS = np.random.default_rng(0).integers(1, 9, X.shape).astype(float)


def check(index, symbolic=lambda sd, index: index, feeds=None):
    """Values and gradients of reading and of writing. `index` picks no place twice."""
    sd = SameDiff()
    x, values = (
        sd.placeholder("x", (None, 4, 5), "float64"),
        sd.var("values", -np.asarray(X[index])),
    )
    ours = symbolic(sd, index)
    got, put = x[ours], x.put(ours, values)
    by_get = sd.differentiate(got * np.asarray(WEIGHTS[index]), x)
    by_put = sd.differentiate(put * WEIGHTS, [x, values])
    picked = np.zeros(X.shape, bool)
    picked[index] = True
    expected = (
        X[index],
        np.where(picked, -X, X),
        WEIGHTS * picked,
        WEIGHTS * ~picked,
        WEIGHTS[index],
    )
    results = sd.output({"x": X, **(feeds or {})}, got, put, by_get, *by_put)
    for result, value in zip(results.values(), expected, strict=True):
        assert_array_equal(result, value, strict=True)


@settings(max_examples=25)
@given(strategies.basic_indices(X.shape, allow_newaxis=True))
def test_points_slices_and_new_axes(index):
    check(index)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[[2, 0]],
        np.s_[[0, 1], :, [4, -2]],
        np.s_[..., np.array([[1], [2]]), [0, 3]],
        np.s_[X % 7 < 2],
        np.s_[1, X[0, :, 0] > 5, None],
    ],
)
@pytest.mark.parametrize("as_variables", [False, True])
def test_index_arrays_and_masks(index, as_variables):
    def symbolic(sd, index):
        items = enumerate(index if isinstance(index, tuple) else (index,))
        is_array = lambda item: as_variables and isinstance(item, list | np.ndarray)  # noqa: E731
        return tuple(sd.constant(f"i{n}", x) if is_array(x) else x for n, x in items)

    check(index, symbolic)


@pytest.mark.parametrize(("start", "step"), [(0, 2), (3, -1)])
def test_bounds_that_are_variables(start, step):
    def symbolic(sd, _):
        a, b = (sd.placeholder(name, (), "int32") for name in "ab")
        return np.s_[b, a::b, : a + 1]

    check(np.s_[step, start::step, : start + 1], symbolic, {"a": start, "b": step})


def test_repeated_indices_add_their_gradients():
    x = SameDiff().var("x", np.ones(3))
    x[[0, 2, 0]].mark_as_loss()
    assert_array_equal(x.gradient.eval(), [2, 0, 1])


def test_mistakes():
    sd = SameDiff()
    x, i = sd.placeholder("x", (None, 4)), sd.placeholder("i", (None,), "uint8")
    for index, message in [((0, 4), "4 is outside axis 1"), ((0, 0, 0), "3 axes")]:
        with pytest.raises(ShapeError, match=message):
            x[index]
    with pytest.raises(ShapeError, match="size 4, but its mask 2"):
        x[:, [True, False]]
    with pytest.raises(ConfigError, match="integer type"):
        x[x]
    with pytest.raises(ConfigError, match="put"):
        x[0] = 1
    with pytest.raises(ShapeError, match="lose digits"):
        i.put(0, 0.5)
    for y in (x[i], x.put(i, 0)):
        with pytest.raises(DataError, match=rf"'{y.name}'.*outside axis 0, of size 2"):
            y.eval({"x": np.ones((2, 4)), "i": [1, 2]})
    with pytest.raises(DataError, match=r"uint8 for 'i', but got -1 at \[1\]"):
        i.eval({"i": [1, -1]})
