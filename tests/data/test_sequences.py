"""Reading sequences, and aligning them in batches."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ConfigError, DataError, DataSet, ShapeError
from samediff.data import SequenceIterator, Standardizer, read_sequences

EXAMPLE = Path(__file__).parents[2] / "examples" / "sequence_classification.py"
FEATURES, LABELS = [[1.0, 2, 3], [4.0]], [[5.0], [6.0, 7]]


def listed(sequences):
    return [x.tolist() for x in sequences]


@pytest.mark.parametrize(
    ("align", "features", "labels"),
    [
        ("start", [[1, 2, 3], [4, 0, 0]], [[5, 0, 0], [6, 7, 0]]),
        ("end", [[1, 2, 3], [0, 4, 0]], [[0, 0, 5], [6, 7, 0]]),
    ],
)
def test_alignment_is_within_each_example(align, features, labels):
    (batch,) = SequenceIterator(FEATURES, LABELS, align=align)
    assert (batch.features[:, 0].tolist(), batch.labels[:, 0].tolist()) == (features, labels)
    assert batch.features_mask.tolist() == np.sign(features).tolist()
    assert batch.labels_mask.tolist() == np.sign(labels).tolist()


def test_several_inputs_and_outputs():
    tokens, rows = pl.Series([[7, 8, 9], [3]]), np.eye(2)
    (batch,) = SequenceIterator(
        (FEATURES, tokens, rows), ([1, -1], FEATURES), classes=([-1, 1], None), channels_last=True
    )
    assert listed(batch.features) == [
        [[[1], [2], [3]], [[4], [0], [0]]],
        [[7, 8, 9], [3, 0, 0]],
        [[1, 0], [0, 1]],
    ]
    assert batch.labels[0].tolist() == [[0, 1], [1, 0]]
    masks = batch.features_mask + batch.labels_mask
    assert [mask is None for mask in masks] == [False, False, True, True, False]


def test_a_standardizer_skips_the_padding():
    scaler = Standardizer().fit(SequenceIterator([[1.0, 2, 3], [4.0], [5.0]], batch_size=2))
    assert_allclose([scaler.mean, scaler.std], [[3], [2**0.5]])


def test_the_sequences_of_datavec(fixtures):
    folder, first = fixtures / "datavec", np.arange(0, 40, 10)[:, None] + np.arange(3)
    numbered = read_sequences(folder / "csvsequence_%d.txt", numbers=range(3), skip=1)
    assert listed(numbered) == listed([first, first + 100, first + 200])
    assert DataSet.merge(SequenceIterator(numbered)).features.shape == (3, 3, 4)
    with_a_space = read_sequences(folder / "csvsequence test.txt", skip=1, columns=["3", "1"])
    assert listed(with_a_space) == listed([first[:, [2, 0]] + 100])


def test_files_match_by_column_name_and_a_bad_cell_is_named(tmp_path):
    texts = {"2": "t,a,b\n2,1,2\n1,3,4\n", "10": "B;t;a\n0,5;1;7\n", "11": "t,a,b\n1,2,3\n2,,4\n"}
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    sequences = read_sequences(tmp_path, order_by="t")
    assert listed(sequences[:2]) == [[[3, 4], [1, 2]], [[7, 0.5]]]
    with pytest.raises(DataError, match=r"11\.csv, line 3, column 'a'"):
        [*SequenceIterator(sequences).prefetch()]


def test_rows_are_grouped_by_key(tmp_path):
    path = tmp_path / "visits.csv"
    path.write_text("who,day,x,y\nbo,2024-02-01,1,0\nal,2024-03-01,2,1\nbo,2024-01-15,3,1\n")
    sequences = read_sequences(path, by="who", order_by="day")
    assert (sequences.names, listed(sequences)) == (["al", "bo"], [[[2, 1]], [[3, 1], [1, 0]]])
    assert read_sequences(path, by=["y", "who"], columns="x").names[0] == (0, "bo")

    labels = read_sequences(pl.DataFrame({"who": ["bo", "al"], "ill": [0, 1]}), by="who")
    (batch,) = SequenceIterator(sequences, labels, classes=2, align="end")
    assert batch.labels.tolist() == [[[0, 0], [1, 0]], [[0, 1], [0, 0]]]
    others = read_sequences(pl.DataFrame({"who": ["cy", "al"], "ill": [0, 1]}), by="who")
    with pytest.raises(DataError, match=r"features \(bo\) with example 1 of the labels \(cy\)"):
        SequenceIterator(sequences, others)


def test_what_is_in_doubt_is_logged_once(tmp_path, caplog):
    assert len(read_sequences(pl.DataFrame({"who": ["Bo", "bo"], "x": [1, 2]}), by="who")) == 2
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text("1,2\n3,4\n")
    assert listed(read_sequences(tmp_path)) == [[[1, 2], [3, 4]]] * 3
    keys, header = caplog.messages
    assert "the keys 'Bo' and 'bo'" in keys
    assert "a.csv has no header" in header


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((FEATURES, LABELS), {}, ShapeError, r"2 steps in example 1 of the features.*align="),
        ((FEATURES, [0]), {}, ShapeError, "have 2 examples, but the labels have 1"),
        ((FEATURES, [0, 2]), {"classes": 2}, DataError, "example 1 of the labels is the label 2"),
        ((FEATURES,), {"classes": 2}, ConfigError, "each of the 0 outputs"),
        (([[1.0], []],), {}, ShapeError, "example 1 of the features to be"),
        (([np.ones((2, 3)), np.ones((2, 4))],), {}, ShapeError, r"\(3,\).* got \(4,\)"),
        (("*.csv",), {}, ConfigError, "pass read_sequences"),
    ],
    ids=["unequal", "counts", "label", "no labels", "empty", "widths", "path"],
)
def test_mistakes_are_named(arguments, options, error, message):
    with pytest.raises(error, match=message):
        [*SequenceIterator(*arguments, **options)]


def test_an_unknown_option_is_named():
    with pytest.raises(ConfigError, match=r"no option `seperator`\. Did you mean 'separator'"):
        read_sequences("steps", seperator=";")


def test_the_example_learns_the_charts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])
    runpy.run_path(str(EXAMPLE))
    accuracies = re.findall(r"Epoch \d+: accuracy (\S+)", capsys.readouterr().out)
    assert len(accuracies) == 20
    assert float(accuracies[-1]) > 0.85
    assert samediff.load("charts.samediff").normalizer.mean == pytest.approx(30, abs=1.5)


def test_the_name_of_a_key_is_no_pattern(tmp_path):
    (path := tmp_path / "steps.csv").write_text("^a$,*,a\n2,2,10\n1,1,20\n2,1,30\n")
    found = read_sequences(path, by="^a$", order_by="*")
    assert [x.ravel().tolist() for x in found] == [[20], [30, 10]]
