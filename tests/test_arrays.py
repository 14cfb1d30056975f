import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import DataError, ShapeError, arrays

BLOCK = np.arange(120.0).reshape(2, 3, 4, 5)
SERIES = np.arange(24.0).reshape(3, 2, 4)
MASK = np.array([[1.0, 1, 0, 0], [0, 1, 1, 1], [1, 0, 1, 0]])


def test_the_helpers_give_what_dl4j_gives(dl4j):
    every = [[0], [2], [1, 3], [3, 0], [0, 1, 2]]
    java = dl4j.ask("ArrayHelpers", block=BLOCK, axes=every, series=SERIES, mask=MASK)
    for axes, tensors in zip(every, java["tensors"], strict=True):
        assert_array_equal(arrays.tensors_along_dimension(BLOCK, *axes), tensors)
        for index, tensor in enumerate(tensors):
            assert_array_equal(arrays.tensor_along_dimension(BLOCK, index, *axes), tensor)
    assert_array_equal(arrays.time_series_to_rows(SERIES), java["rows"])
    assert_array_equal(arrays.time_series_to_rows(MASK), java["column"])
    assert_array_equal(arrays.rows_to_time_series(java["rows"], 3), SERIES)
    assert_array_equal(arrays.last_time_step(SERIES, MASK), java["last"])
    assert_array_equal(arrays.reverse_time_series(SERIES), java["reversed"])


def test_a_tensor_along_a_dimension_is_a_view():
    block = np.zeros((2, 3, 4))
    arrays.tensor_along_dimension(block, -1, -2)[:] = 1
    assert block[1, :, 3].sum() == block.sum() == 3


def test_reversing_leaves_the_padding_in_place():
    expected = [[1, 0, 2, 3], [8, 11, 10, 9], [18, 17, 16, 19]]
    assert arrays.reverse_time_series(SERIES, MASK)[:, 0].tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_tsv_reads_back_exactly(dtype):
    values = (np.random.default_rng(0).normal(size=(4, 2, 3)) * 1e17).astype(dtype)
    read = np.loadtxt(io.StringIO(arrays.to_tsv(values)), dtype, delimiter="\t")
    assert_array_equal(read, values.reshape(4, 6))
    assert arrays.to_tsv([True, False]) == "1\n0\n"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: arrays.tensor_along_dimension(SERIES, 6, 2), ShapeError, "below 6"),
        (lambda: arrays.tensors_along_dimension(SERIES, 1, 1), ShapeError, "different axes"),
        (lambda: arrays.tensors_along_dimension(SERIES, 3), ShapeError, r"\(3, 2, 4\)"),
        (lambda: arrays.time_series_to_rows(BLOCK), ShapeError, "batch, features, time"),
        (lambda: arrays.rows_to_time_series(MASK, 2), ShapeError, "batch of 2"),
        (lambda: arrays.last_time_step(SERIES, MASK.T), ShapeError, "mask"),
        (lambda: arrays.last_time_step(SERIES, MASK * [[1], [0], [1]]), DataError, "Example 1"),
    ],
)
def test_wrong_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
