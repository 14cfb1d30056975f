"""SVMLight, NumPy's files, and a file for each batch."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataError, DataSet, FileError
from samediff.data import FileIterator, SVMLightIterator, read_npy, read_npz

ROWS = [[0, 1, 0, 2, 0, 3, 0, 4, 0, 5], [0.1, 2, 0, 0, 0, 6.6, 0, 80, 0, 0], [0] * 10]


def svmlight(path, **options):
    return DataSet.merge(SVMLightIterator(path, batch_size=2, **options))


@pytest.mark.parametrize(
    "name", ["iris.libsvm", "iris_zero_indexed.libsvm", "libsvm_with_multiple_missing.libsvm"]
)
def test_svmlight_is_read_as_scikit_learn_reads_it(fixtures, name):
    path = fixtures / "datavec" / name
    x, y = pytest.importorskip("sklearn.datasets").load_svmlight_file(path)
    ours = svmlight(path, zero_based="zero" in name)
    assert_allclose(ours.features, x.toarray(), rtol=1e-6)
    assert_array_equal(ours.labels, y[:, None])


def test_each_kind_of_svmlight_labels(fixtures):
    folder = fixtures / "datavec" / "svmlight"
    basic = svmlight(folder / "basic.txt", classes=[33, 7, 2])
    assert_allclose(basic.features, ROWS)
    assert basic.labels.argmax(1).tolist() == [1, 2, 0]
    outputs = svmlight(folder / "multioutput.txt", features=12)
    assert outputs.features.shape == (3, 12)
    assert outputs.labels.tolist() == [[7, 2.45, 9], [2, 3, 4], [33, 32, 31.9]]
    with pytest.warns(UserWarning, match="line 10, is empty"):
        several = svmlight(folder / "multilabel.txt", classes=[1, 2, 3, 4], multilabel=True)
    assert several.labels.tolist() == [[1, 0, 1, 0], [0, 1, 0, 0], [1, 1, 0, 1], [0] * 4, [0] * 4]
    with pytest.warns(UserWarning, match="line 9, is empty"):
        none = svmlight(folder / "noLabels.txt")
    assert_allclose(none.features, [*ROWS[:2], np.eye(10)[0], ROWS[2]])
    assert none.labels is None
    assert svmlight(folder / "zeroIndexFeature.txt", zero_based=True).features.tolist() == [[1]]
    assert svmlight(folder / "zeroIndexLabel.txt", classes=2).labels.tolist() == [[1, 0]]
    with pytest.raises(DataError, match="line 2, has 2 labels, but each needs 1"):
        svmlight(folder / "inconsistentNumLabels.txt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_svmlight_as_windows_saves_it_and_gzipped(tmp_path, encoding):
    text = "# Café\r\n+1\t2:1e1  1:-.5\r\n\r\n  -1 2:3\r\n\r\n"
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode(encoding)))
    data = svmlight(tmp_path / "a.gz", classes=[-1, 1])
    assert data.features.tolist() == [[-0.5, 10], [0, 3]]
    assert data.labels.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:0,5", "'2:0,5', where an index"),
        ("1 2", "'2', where an index"),
        ("1 2:nan", "'2:nan', where an index"),
        ("1 0:1", "Pass zero_based=True"),
        ("1 4:1", "the last index is 3"),
        ("1 2:1 2:3", "'2:3', whose index comes twice"),
        ("cat 1:1", "'cat', where a label belongs"),
        ("2 1:1", r"the label 2, but the classes are \[0, 1\]"),
    ],
)
def test_a_bad_line_of_svmlight_is_named(tmp_path, line, message):
    (tmp_path / "a.txt").write_text(f"0 1:1\n\n{line}\n")
    with pytest.raises(DataError, match=f"a.txt, line 3, .*{message}"):
        svmlight(tmp_path / "a.txt", features=3, classes=2)


def test_npy_files_are_mapped(tmp_path):
    paths = [tmp_path / "x.npy", tmp_path / "y.npy"]
    for path in paths:
        np.save(path, np.zeros((3, 2)))
    data = read_npy(paths, paths[1])
    np.load(paths[0], mmap_mode="r+")[2] = 5
    assert data[[2]].features[0].tolist() == [[5, 5]]
    assert data.labels.shape == (3, 2)


def test_bad_numpy_files_are_named(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(short := tmp_path / "short.npy", np.zeros(99))
    short.write_bytes(short.read_bytes()[:-8])
    np.savez(tmp_path / "a.npz", x=[1])
    for name in ("objects.npy", "short.npy", "a.npz"):
        with pytest.raises(DataError, match=name):
            read_npy(tmp_path / name)
    with pytest.raises(DataError, match="read_npy reads"):
        read_npz(short)
    with pytest.raises(DataError, match="no `x_test`"):
        read_npz(tmp_path / "a.npz", test=True)


def test_both_parts_of_an_npz(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=[1, 2], y_train=[3, 4], x_test=[5], y_test=[6])
    assert read_npz(tmp_path / "a.npz").labels.tolist() == [3, 4]
    assert read_npz(tmp_path / "a.npz", test=True).labels.tolist() == [6]


def test_files_come_in_the_order_of_their_numbers(tmp_path):
    for number in (2, 9, 10):
        samediff.save(DataSet([[float(number)]]), tmp_path / f"{number}.bin")
    (tmp_path / ".DS_Store").touch()
    for files, numbers in [(".", None), ("*.bin", None), ("%d.bin", [2, 9, 10])]:
        batches = FileIterator(tmp_path / files, samediff.load, numbers=numbers)
        assert [batch.features.item() for batch in batches] == [2, 9, 10]
    with pytest.raises(FileError, match=r"002\.bin: there is no such file"):
        FileIterator(tmp_path / "%03d.bin", samediff.load, numbers=range(2, 10**12))
    with pytest.raises(FileError, match="needs `numbers`"):
        FileIterator(tmp_path / "%d.bin", samediff.load)


def test_the_data_sets_that_dl4j_saved(fixtures):
    batches = FileIterator(fixtures / "mnist", samediff.load)
    eleventh = samediff.load(fixtures / "mnist" / "mnist-train-10.bin")
    assert_array_equal(next(batches.epoch(0, 10)).features, eleventh.features)
    assert [*map(len, batches.split(0.5))] == [13, 13]
