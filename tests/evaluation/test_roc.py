import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff.errors import ConfigError, DataError, ShapeError
from samediff.evaluation import ROC, ROCBinary, ROCMultiClass


def test_a_merge_changes_an_area_that_was_read_before():
    result = ROC().add([1, 0], [0.9, 0.2])
    assert result.auc() == 1
    assert result.merge(ROC().add([1, 0], [0.3, 0.6])).auc() == 0.75


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "distinct"])
def test_exact_curves_match_scikit_learn(metrics, decimals):
    rng = np.random.default_rng(0)
    actual = rng.integers(2, size=301)
    logits = rng.normal(actual).round(decimals)
    result = ROC()
    for start in range(0, 301, 20):
        result.add(actual[start : start + 20], logits[start : start + 20])

    curve = result.curve()
    expected = metrics.roc_curve(actual, logits, drop_intermediate=False)
    assert_allclose([curve.false_positive_rate, curve.recall, curve.thresholds], expected)
    precision, recall, _ = metrics.precision_recall_curve(actual, logits)
    assert_allclose([curve.precision, curve.recall], [precision[::-1], recall[::-1]])
    assert result.auc() == pytest.approx(metrics.roc_auc_score(actual, logits))
    assert result.auprc() == pytest.approx(metrics.auc(recall, precision))


def test_a_binned_curve_by_hand():
    scores = np.array([1, 0.8, 0.5, 0.6, 0.1])
    result = ROC(steps=4).add(np.eye(2)[[1, 0, 1, 1, 0]], np.stack([1 - scores, scores], axis=1))
    curve = result.curve()
    assert curve.thresholds.tolist() == [np.inf, 0.75, 0.5, 0.25, 0]
    assert curve.true_positives.tolist() == [0, 1, 3, 3, 3]
    assert curve.false_positives.tolist() == [0, 1, 1, 1, 2]
    assert str(result) == "Examples  5\nSteps     4\nAUC       0.5833\nAUPRC     0.6667"


def test_a_binned_curve_does_not_grow():
    result, rng = ROC(steps=10), np.random.default_rng(0)
    for _ in range(100):
        result.add(rng.integers(2, size=50), rng.random(50))
    assert len(result.to_json()) < 600
    assert result._state._size <= 20


@pytest.mark.parametrize("steps", [0, 8])
def test_classes_of_masked_sequences_match_scikit_learn(metrics, steps):
    rng = np.random.default_rng(0)
    actual, mask = rng.integers(3, size=(20, 6)), rng.random((20, 6)) < 0.7
    scores = rng.dirichlet([1, 1, 1], (20, 6))
    result = ROCMultiClass(steps=steps).add(actual, scores.swapaxes(1, 2), mask=mask)
    seen = np.floor(scores * steps) if steps else scores
    expected = metrics.roc_auc_score(np.eye(3)[actual[mask]], seen[mask], average=None)
    assert [result.auc(label) for label in range(3)] == pytest.approx(expected)
    assert result.auc() == pytest.approx(expected.mean())


def test_masked_outputs_match_scikit_learn(metrics):
    actual, scores, mask = np.random.default_rng(0).random((3, 50, 2))
    actual, mask = actual > 0.5, mask > 0.3
    result = ROCBinary().add(actual, np.where(mask, scores, np.nan), mask=mask)
    for column, kept in enumerate(mask.T):
        expected = metrics.roc_auc_score(actual[kept, column], scores[kept, column])
        assert result.auc(column) == pytest.approx(expected)


def test_a_class_that_never_occurs_has_no_area():
    result = ROCMultiClass(["a", "b", "c"]).add([0, 1], [[0.5, 0.4, 0.1], [0.6, 0.4, 0]])
    assert np.isnan([result.auc("c"), result.auprc("c"), ROC().auc(), ROCBinary().auc()]).all()
    assert str(result).endswith(
        "Class      AUC   AUPRC  Positive  Negative\n"
        "a       0.0000  0.2500         1         1\n"
        "b       0.5000  0.7500         1         1\n"
        "c            -       -         0         2\n"
        "(mean)  0.2500  0.5000"
    )


def test_choosing_a_threshold():
    curve = ROC().add([1, 0, 1, 1, 0], [0.9, 0.8, 0.7, 0.4, 0.1]).curve()
    assert curve.at_threshold(0.5) == (0.7, 2 / 3, 2 / 3, (2, 1, 1, 1))
    assert curve.at_threshold(0.95) == (np.inf, 1, 0, (0, 0, 3, 2))
    assert [curve.at_precision(least).threshold for least in (0.75, 0.8)] == [0.4, 0.9]
    assert [curve.at_recall(least).threshold for least in (0.3, 1)] == [0.9, 0.4]
    with pytest.raises(ConfigError, match="from 0 to 1, but got 95"):
        curve.at_recall(95)


def test_bad_input_is_named():
    with pytest.raises(ShapeError, match="Use ROCMultiClass"):
        ROC().add([0, 1, 2], np.eye(3))
    with pytest.raises(DataError, match=r"Example 1 has the prediction 1\.5, but ROC with `steps`"):
        ROC(steps=10).add([0, 1], [0.5, 1.5])
    with pytest.raises(DataError, match=r"several 1s.*ROCBinary"):
        ROCMultiClass().add([[1, 1]], [[0.5, 0.5]])
    with pytest.raises(ConfigError, match="pass settings by keyword"):
        ROCMultiClass(100)
    with pytest.raises(ConfigError, match="`steps` of ROC must be a whole number"):
        ROC(steps=-1)
    with pytest.raises(ConfigError, match="no examples yet"):
        ROC().curve()
