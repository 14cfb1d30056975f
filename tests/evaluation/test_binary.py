import numpy as np
import pytest

from samediff.errors import ConfigError, DataError, ShapeError
from samediff.evaluation import EvaluationBinary


@pytest.mark.parametrize("threshold", [0.5, [0.2, 0.5, 0.7]])
def test_batches_match_scikit_learn(metrics, threshold):
    rng = np.random.default_rng(0)
    actual, scores = rng.integers(2, size=(101, 3)), rng.random((101, 3))
    result = EvaluationBinary(threshold=threshold)
    for start in range(0, 101, 20):
        result.add(actual[start : start + 20], scores[start : start + 20])

    said = scores > threshold
    assert result.accuracy() == pytest.approx(1 - metrics.hamming_loss(actual, said))
    for ours, theirs in [
        (result.precision, metrics.precision_score),
        (result.recall, metrics.recall_score),
        (result.f1, metrics.f1_score),
    ]:
        assert ours() == pytest.approx(theirs(actual, said, average="macro"))
        assert ours(average="micro") == pytest.approx(theirs(actual, said, average="micro"))
        assert list(map(ours, range(3))) == pytest.approx(theirs(actual, said, average=None))


def test_each_output_of_each_step_can_be_masked(metrics):
    actual, scores, mask = np.random.default_rng(0).random((3, 9, 2, 5))
    actual, mask = actual > 0.5, mask > 0.3
    result = EvaluationBinary().add(np.where(mask, actual, -1), scores, mask=mask)
    for column in range(2):
        y, said = (x[:, column][mask[:, column]] for x in (actual, scores > 0.5))
        (tn, fp), (fn, tp) = metrics.confusion_matrix(y, said)
        assert result.outcomes(column) == (tp, fp, fn, tn)


def test_the_report_marks_what_is_undefined():
    result = EvaluationBinary(["red", "round"]).add([[1, 1], [1, 0]], [[0.9, 0.5], [0.4, 0.1]])
    assert str(result) == (
        "Examples  2\n\n"
        "Column  Accuracy  Precision  Recall      F1  TP  FP  FN  TN\n"
        "red       0.5000     1.0000  0.5000  0.6667   1   0   1   0\n"
        "round     0.5000          -  0.0000  0.0000   0   0   1   1\n"
        "(mean)    0.5000     1.0000  0.2500  0.3333"
    )


def test_bad_input_is_named():
    with pytest.raises(DataError, match=r"Example 1 has the label -1, but it must be 0 \(no\)"):
        EvaluationBinary().add([[0, 1], [1, -1]], np.eye(2))
    with pytest.raises(ShapeError, match="labels have 1 and the predictions 2"):
        EvaluationBinary().add([0, 1], np.eye(2))
    with pytest.raises(ShapeError, match="or of their own shape"):
        EvaluationBinary().add(np.eye(2), np.eye(2), mask=[1, 1, 1])
    with pytest.raises(ConfigError, match="3 thresholds, but 2 columns"):
        EvaluationBinary(threshold=[0.5] * 3).add(np.eye(2), np.eye(2))
    with pytest.raises(ConfigError, match="from 0 to 1, but got 'high'"):
        EvaluationBinary(threshold="high")
