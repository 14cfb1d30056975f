"""What every evaluation does: stream, merge, convert to and from JSON, and plot."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from samediff import evaluation
from samediff.errors import ConfigError, DataError, FormatError, ShapeError, UnsupportedError
from samediff.evaluation import (
    ROC,
    Evaluation,
    EvaluationBinary,
    EvaluationCalibration,
    RegressionEvaluation,
    ROCBinary,
    ROCMultiClass,
)

NAMES = ["no", "yes"]
# Those of samples/version-1.jsonl, in its order.
MAKERS = [
    partial(Evaluation, NAMES, top_n=2, threshold=0.3, positive_class=0),
    partial(EvaluationBinary, NAMES, threshold=[0.5, 0.3]),
    partial(RegressionEvaluation, NAMES),
    partial(ROC),
    partial(ROCBinary, NAMES, steps=2),
    partial(ROCMultiClass, NAMES),
    partial(EvaluationCalibration, NAMES, bins=2, histogram_bins=4),
]
SAMPLES = (Path(__file__).parent / "samples" / "version-1.jsonl").read_text().splitlines()
LABELS = np.eye(2)[[1, 0, 1, 0]]
SCORES = np.array([[0.125, 0.875], [0.75, 0.25], [0.625, 0.375], [0.375, 0.625]])

every_kind = pytest.mark.parametrize("make", MAKERS, ids=lambda make: make.func.__name__)


def test_every_class_is_covered():
    assert sorted(make.func.__name__ for make in MAKERS) == sorted(evaluation.__all__)


@every_kind
def test_parts_merge_to_the_whole_through_json(make):
    whole = make().add(LABELS, SCORES)
    first, second = make().add(LABELS[:1], SCORES[:1]), make().add(LABELS[1:3], SCORES[1:3])
    before = first.to_json()
    total = make.func.from_json(make().to_json())
    total.merge(first).merge(make()).merge(make.func.from_json(second.to_json()))
    total.add(LABELS, SCORES, mask=[0, 0, 0, 1]).add(LABELS, SCORES, mask=[0] * 4)
    assert (total.count, str(total), repr(total)) == (4, str(whole), repr(whole))
    assert first.to_json() == before
    assert total.merge(total).count == 8
    assert str(total) == str(whole.add(LABELS, SCORES))


@every_kind
def test_version_one_keeps_opening(make):
    sample = SAMPLES[MAKERS.index(make)]
    assert make.func.from_json(sample).to_json() == make().add(LABELS, SCORES).to_json()


@every_kind
def test_a_refused_batch_leaves_no_trace(make):
    result = make()
    with pytest.raises(DataError, match="Example 0 has a prediction that is NaN"):
        result.add(LABELS, SCORES * np.nan)
    assert result.to_json() == make().to_json()
    assert (str(result), repr(result)[-4:]) == ("No examples were evaluated.", "nan>")
    with pytest.raises(ConfigError, match="no examples yet"):
        result.plot()


@every_kind
def test_the_callers_arrays_are_not_kept(make):
    labels, scores = LABELS.copy(), SCORES.copy()
    result = make().add(labels, scores).add(labels[:1], scores[:1])
    labels[:], scores[:] = 0, 0
    assert result.to_json() == make().add(LABELS, SCORES).add(LABELS[:1], SCORES[:1]).to_json()


def test_a_merge_takes_names_that_are_missing():
    named = Evaluation(NAMES).add(LABELS, SCORES)
    assert Evaluation().merge(named).outcomes("yes") == (1, 1, 1, 1)
    assert Evaluation().add(LABELS, SCORES).merge(named).outcomes("yes") == (2, 2, 2, 2)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (ROCBinary(NAMES), ConfigError, "ROCMultiClass: expected another, but got ROCBinary"),
        (ROCMultiClass(steps=5), ConfigError, "steps=0, but the other has steps=5"),
        (ROCMultiClass(["a", "b", "c"]), ShapeError, "2 classes, but the other has 3"),
        (ROCMultiClass(NAMES[::-1]), ConfigError, "'no' where the other has 'yes'"),
    ],
)
def test_unlike_results_do_not_merge(other, error, message):
    with pytest.raises(error, match=message):
        ROCMultiClass(NAMES).merge(other)


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("}}", "", FormatError, "not JSON"),
        ('"format"', '"@class"', UnsupportedError, "DL4J's JSON"),
        ("samediff.evaluation", "other", FormatError, "no evaluation"),
        ('"version": 1', '"version": 2', UnsupportedError, "version 2.*Upgrade"),
        ('"Evaluation"', '"ROC"', FormatError, r"Use ROC\.from_json"),
        ('"in_top_n"', '"other"', FormatError, "lacks 'in_top_n'"),
        ("[1, 1, 2]", "[1, 2, 2]", FormatError, "a class beyond the 2"),
        ("[1, 1, 2]", "[1, 1, -2]", FormatError, "`confusion` should hold counts"),
        ('"count": 4', '"count": 5', FormatError, "`count` is 5, but the state has 4"),
    ],
)
def test_bad_json_is_named(old, new, error, message):
    with pytest.raises(error, match=message):
        Evaluation.from_json(SAMPLES[0].replace(old, new))


@every_kind
def test_any_damaged_field_is_a_format_error(make):
    def damaged(data):
        yield from ("text", {"key": 1}, [[[[]]]], float("nan"))
        if isinstance(data, dict):
            yield from ({**data, key: bad} for key in data for bad in damaged(data[key]))
        elif isinstance(data, list) and not isinstance(data[0], str):
            yield from ([bad, *data[1:]] for bad in damaged(data[0]))

    for document in damaged(json.loads(SAMPLES[MAKERS.index(make)])):
        with pytest.raises(FormatError):
            make.func.from_json(json.dumps(document))


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().add_subplot()


def test_the_confusion_plot_has_actual_classes_down(ax):
    Evaluation(["$1_$", "b"]).add([0, 0, 0, 1], [0, 1, 1, 1]).plot(ax=ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "1", (1, 0): "2", (0, 1): "0", (1, 1): "1"}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted", "Actual")
    ax.figure.draw_without_rendering()  # The first name is no valid formula.


def test_a_large_confusion_plot_draws_only_what_occurred(ax):
    Evaluation().add([7], np.eye(1, 50_000, 9)).plot(ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [[9, 7]]


@pytest.mark.parametrize(
    ("make", "method", "x", "y"),
    [
        (ROC, "plot", [0, 0, 0.5, 0.5, 1], [0, 0.5, 0.5, 1, 1]),
        (ROCBinary, "plot", [0, 0, 0.5, 0.5, 1], [0, 0.5, 0.5, 1, 1]),
        (ROC, "plot_precision_recall", [0, 0.5, 0.5, 1, 1], [1, 1, 0.5, 2 / 3, 0.5]),
        (ROCMultiClass, "plot_precision_recall", [0, 0.5, 0.5, 1, 1], [1, 1, 0.5, 2 / 3, 0.5]),
        (MAKERS[-1], "plot", [0.25, 0.6875], [0.5, 0.5]),
    ],
)
def test_curves_are_drawn(ax, make, method, x, y):
    assert getattr(make().add(LABELS, SCORES), method)(ax=ax) is ax
    assert ax.lines[0].get_xydata().T.tolist() == [x, y]


def test_bars_and_histograms_are_drawn(ax):
    RegressionEvaluation().add([0, 0], [1, -7]).plot(ax=ax)
    EvaluationBinary().add([1, 1, 1, 1], [1, 0, 0, 0]).plot(ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [4, 5, 1, 0.25, 0.4]
    calibration = MAKERS[-1]().add(LABELS, SCORES)
    calibration.plot_probabilities(ax=calibration.plot_residuals("yes", ax=ax))
    assert [p.get_data().values.tolist() for p in ax.patches[5:]] == [[1, 0, 1, 0], [1, 3, 2, 2]]
    with pytest.raises(ConfigError, match="one Matplotlib Axes, but got Figure"):
        calibration.plot(ax=ax.figure)


def test_matplotlib_is_needed_only_to_plot(monkeypatch):
    code = "import sys, samediff.evaluation; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    with pytest.raises(UnsupportedError, match=r"pip install 'samediff\[plots\]'"):
        ROC().add(LABELS, SCORES).plot()
