import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff.data._npz import read_npz
from samediff.errors import DataError

X, Y = np.arange(6.0).reshape(3, 2), np.array([0, 1, 0])


def saved(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("x", "y", "label"),
    [
        ("features", "labels", None),
        ("X", "y", None),
        ("X_train", "Y_train", None),
        ("arr_0", "arr_1", None),
        ("images", "Digit", "digit"),
    ],
)
def test_the_usual_keys(x, y, label):
    (part,) = read_npz(saved(**{y: Y, x: X}), "d.npz", label=label)
    assert_array_equal(part.features, X)
    assert_array_equal(part.labels, Y)


def test_test_examples_masks_and_text():
    train, test = read_npz(saved(x_test=X[:1], y_test=Y[:1], x_train=X, y_train=Y), "d.npz")
    assert (len(train.labels), len(test.labels)) == (3, 1)
    (part,) = read_npz(saved(x=X, y=[b"a", b"b", b"a"], features_mask=X > 1), "d.npz")
    assert (part.labels.tolist(), part.labels_mask) == (["a", "b", "a"], None)
    assert_array_equal(part.features_mask, X > 1)
    assert read_npz(saved(anything=X), "d.npz")[0].labels is None


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def test_objects_are_never_unpickled():
    objects = np.array([Bomb()] * 3)
    with pytest.raises(DataError, match="array 'y' holds Python objects"):
        read_npz(saved(x=X, y=objects), "d.npz")
    assert len(read_npz(saved(x=X, y=Y, unused=objects), "d.npz")) == 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": Y}, "has the arrays a, b, and none is named as the features"),
        ({"x": X, "X": X}, "differ only in case"),
        ({"x": X, "y": Y[:2]}, "3 examples in 'x', but 2 in 'y'"),
        ({"x": np.where(X == 3, np.nan, X)}, r"array 'x' has nan at \[1, 1\]"),
        ({"x": np.float16([np.inf])}, "has inf at"),
        ({"x": X.astype(str)}, "must hold real numbers"),
        ({"x": X[:0]}, "no examples"),
    ],
)
def test_a_fault_is_named(arrays, message):
    with pytest.raises(DataError, match=message):
        read_npz(saved(**arrays), "d.npz")


def test_damaged_and_foreign_files_are_named():
    content = saved(x=X, y=Y)
    for damaged in (content[:-30], content[:70] + bytes(20) + content[90:]):
        with pytest.raises(DataError, match=r"d\.npz is damaged"):
            read_npz(damaged, "d.npz")
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(DataError, match="without arrays"):
        read_npz(workbook.getvalue(), "d.xlsx")


def test_test_examples_are_left_out_when_another_label_is_chosen():
    content, remarks = saved(x_train=X, y_train=Y, x_test=X, y_test=Y, other=Y + 1), []
    (part,) = read_npz(content, "d.npz", label="other", remark=remarks.append)
    assert part.labels_key == "other"
    assert remarks == ["Not using the arrays y_train, x_test, y_test of d.npz."]
    assert len(read_npz(content, "d.npz", label="Y_train", remark=remarks.append)) == 2
