import numpy as np
import pytest

from samediff import DataError, DataSet, ShapeError


def test_a_split_takes_the_masks_along():
    steps, lengths = np.arange(4), np.arange(1, 5)[:, None]
    data = DataSet(np.zeros((4, 1, 4)), np.zeros((4, 2, 4)), steps < lengths, steps == lengths - 1)
    training, test = data[:3], data[3]
    assert training.features_mask.sum(1).tolist() == [1, 2, 3]
    assert training.labels_mask.argmax(1).tolist() == [0, 1, 2]
    assert (len(test), test.features_mask.sum(), test.labels_mask.argmax()) == (1, 4, 3)


def test_a_list_of_arrays_is_several_inputs_and_nested_lists_are_one():
    data = DataSet([np.zeros((3, 2)), np.ones((3, 5, 4))], [[1], [2], [3]], [None, np.ones((3, 4))])
    assert repr(data[[0, 2]]) == (
        "DataSet(features=[(2, 2), (2, 5, 4)], labels=(2, 1), features_mask=[None, (2, 4)])"
    )


def test_parts_that_do_not_belong_together_are_refused():
    with pytest.raises(ShapeError, match="3 examples, but the labels_mask have 2"):
        DataSet(np.zeros((3, 2)), [1, 2, 3], labels_mask=[1, 1])
    with pytest.raises(ShapeError, match="single value"):
        DataSet(np.zeros((1, 2)), 1)
    with pytest.raises(DataError, match="needs features"):
        DataSet(None)
    with pytest.raises(DataError, match="complex"):
        DataSet(np.zeros((1, 2), complex))
