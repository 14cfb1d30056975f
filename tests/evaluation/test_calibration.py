import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff.errors import ConfigError, DataError
from samediff.evaluation import EvaluationCalibration


def test_masked_batches_match_scikit_learn():
    calibration = pytest.importorskip("sklearn.calibration")
    rng = np.random.default_rng(0)
    actual, scores = rng.integers(3, size=200), rng.dirichlet([3, 3, 3], 200)
    mask = rng.random(200) < 0.8
    result = EvaluationCalibration(histogram_bins=7)
    for part in np.split(np.arange(200), 4):
        result.add(actual[part], scores[part], mask=mask[part])

    def histogram(values):
        return np.histogram(values, 7, (0, 1))[0]

    actual, scores = actual[mask], scores[mask]
    assert_allclose(result.probability_histogram(), histogram(scores))
    assert_allclose(result.residual_histogram(), histogram(abs(np.eye(3)[actual] - scores)))
    for label, column in enumerate(scores.T):
        observed, predicted = calibration.calibration_curve(
            actual == label, column, n_bins=10, strategy="uniform"
        )
        assert_allclose(result.reliability(label)[:2], [predicted, observed])
        assert_allclose(result.probability_histogram(label), histogram(column[actual == label]))
        assert_allclose(result.residual_histogram(label), histogram(1 - column[actual == label]))


def test_one_column_by_hand():
    result = EvaluationCalibration(["no", "yes"], bins=2).add([0, 1, 1, 0], [0.1, 0.5, 0.9, 1])
    assert_allclose(result.reliability("yes"), [[0.1, 0.8], [0, 2 / 3], [1, 3]])
    assert str(result).endswith(
        "Class   Calibration error  Examples  Predicted\n"
        "no                 0.3250         2          2\n"
        "yes                0.1250         2          2\n"
        "(mean)             0.2250"
    )


def test_a_row_may_have_several_labels():
    result = EvaluationCalibration().add([[1, 1], [0, 1]], [[0.95, 0.85], [0.15, 0.85]])
    assert result.label_counts.tolist() == [1, 2]
    assert result.calibration_error(1) == pytest.approx(0.15)


def test_bad_input_is_named():
    with pytest.raises(DataError, match=r"Example 0 has the prediction -2.*softmax"):
        EvaluationCalibration().add([0], [[-2, 3]])
    with pytest.raises(ConfigError, match="`bins` of EvaluationCalibration"):
        EvaluationCalibration(bins=0)
