"""Splitting, shuffling and merging."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import ConfigError, DataError, DataSet, ShapeError
from samediff.data import DataSetIterator, SequenceIterator

CLASSES = np.repeat([0, 1, 2], [12, 6, 2])
IDS = np.arange(20)


@pytest.mark.parametrize(
    ("examples", "train", "expected"), [(150, 0.65, 97), (100, 0.29, 29), (3, 0.99, 2), (9, 1, 1)]
)
def test_a_share_is_rounded_down(examples, train, expected):
    first, rest = DataSet(np.arange(examples)).split(train)
    assert first.features.tolist() == [*range(expected)]
    assert rest.features.tolist() == [*range(expected, examples)]


def test_masks_are_split_with_their_sequences():
    batches = SequenceIterator([np.ones((n, 2)) for n in (1, 2, 3, 4)], [[1]] * 4, align="end")
    train, test = DataSet.merge(batches).split(3)
    assert (train.features_mask.sum(1).tolist(), test.features_mask.sum()) == ([1, 2, 3], 4)
    assert_array_equal(train.labels_mask, np.eye(4)[:3])
    assert_array_equal(test.labels_mask, np.eye(4)[3:])


def at_one_step(channels_last):
    """As many steps as classes."""
    mask = np.eye(3)[IDS % 3]
    labels = np.eye(3)[CLASSES][:, :, None] * mask[:, None]
    return {"labels": labels.swapaxes(1, 2) if channels_last else labels, "labels_mask": mask}


@pytest.mark.parametrize(
    "labels",
    [
        {"labels": CLASSES},
        {"labels": CLASSES[:, None] * 1.0},
        {"labels": [np.eye(3)[CLASSES]]},
        at_one_step(False),
        at_one_step(True),
    ],
    ids=["indices", "column", "one-hot", "steps", "channels last"],
)
def test_a_stratified_split_keeps_the_shares(labels):
    data = DataSet(IDS, **labels)
    drawn = DataSetIterator(data, shuffle=True).split(0.5, stratify=True)
    for parts in (data.split(0.5, stratify=True), [*map(DataSet.merge, drawn)]):
        assert [np.bincount(CLASSES[x.features]).tolist() for x in parts] == [[6, 3, 1]] * 2
        assert sorted(DataSet.merge(parts).features) == [*IDS]
    assert np.bincount(CLASSES[data.split(13, stratify=True)[0].features]).tolist() == [8, 4, 1]


def test_the_first_folds_take_the_rest():
    tests = [[0, 1, 2], [3, 4], [5, 6]]
    data = DataSet(np.arange(7))
    for (train, test), expected in zip(data.folds(3), tests, strict=True):
        assert test.features.tolist() == expected
        assert train.features.tolist() == [x for x in range(7) if x not in expected]


def test_stratified_folds_of_a_split():
    batches = DataSetIterator(DataSet(IDS, CLASSES), batch_size=4, shuffle=True, drop_last=True)
    train, _ = batches.split(0.5, stratify=True)
    tests = [DataSet.merge(test) for _, test in train.folds(3, stratify=True)]
    assert [np.bincount(test.labels)[:2].tolist() for test in tests] == [[2, 1]] * 3
    assert sorted(DataSet.merge(tests).features) == train.indices.tolist()


def test_shuffling_carries_the_masks():
    shuffled = DataSet(IDS, IDS + 1, IDS + 2, IDS + 3).shuffled(seed=4)
    assert sorted(shuffled.features) == [*IDS] != [*shuffled.features]
    assert_array_equal(shuffled.labels_mask, shuffled.features + 3)


@pytest.mark.parametrize("channels_last", [False, True])
def test_merging_pads_and_masks(channels_last):
    def sequence(*steps):
        return np.array(steps, float).reshape((1, -1, 1) if channels_last else (1, 1, -1))

    short = DataSet([sequence(1, 2), np.array([[7]])], np.array([[1, 1]]))
    long = DataSet(
        [sequence(3, 4, 5), np.array([[8]])], np.array([[2, 2, 2]]), None, np.array([[0, 0, 1]])
    )
    merged = DataSet.merge([short, long], channels_last=channels_last)
    assert_array_equal(merged.features[0], np.concatenate([sequence(1, 2, 0), sequence(3, 4, 5)]))
    assert merged.features[1].tolist() == [[7], [8]]
    assert merged.features_mask[0].tolist() == [[1, 1, 0], [1, 1, 1]]
    assert merged.features_mask[1] is None
    assert merged.labels.tolist() == [[1, 1, 0], [2, 2, 2]]
    assert merged.labels_mask.tolist() == [[1, 1, 0], [0, 0, 1]]


def test_merging_masks_of_single_outputs():
    rows = DataSet.merge([DataSet([[1]], [[1.0, 2]], None, [[0, 1]]), DataSet([[2]], [[3.0, 4]])])
    assert rows.labels_mask.tolist() == [[0, 1], [1, 1]]
    one, two = np.ones((1, 2, 1)), np.ones((1, 2, 2))
    steps = DataSet.merge([DataSet(one, one), DataSet(two, two, None, np.eye(2)[None])])
    assert steps.labels_mask.tolist() == [[[1, 0], [1, 0]], [[1, 0], [0, 1]]]


def test_mistakes_are_named():
    data, merge = DataSet(IDS, IDS / 3), DataSet.merge
    for call, error, message in [
        (lambda: data.split(1.0), ConfigError, "between 0 and 1, or a count"),
        (lambda: data.split(0.01), DataError, "leaves one part empty"),
        (lambda: data.split(5, stratify=True), DataError, "one class for each example"),
        (lambda: data.folds(21), DataError, "21 folds of 20"),
        (lambda: merge([]), DataError, "nothing to merge"),
        (lambda: merge([data, DataSet(IDS)]), ShapeError, "1 has 0 arrays of labels"),
        (lambda: merge([DataSet([[1]]), DataSet([[1, 2]])]), ShapeError, r"shape \(1, 2\)"),
    ]:
        with pytest.raises(error, match=message):
            call()
