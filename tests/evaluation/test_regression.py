import numpy as np
import pytest

from samediff.errors import DataError, ShapeError
from samediff.evaluation import RegressionEvaluation


@pytest.fixture
def metrics():
    return pytest.importorskip("sklearn.metrics")


@pytest.mark.parametrize("offset", [0, 1e9])
def test_batches_match_scikit_learn(metrics, offset):
    labels, noise = np.random.default_rng(0).normal(size=(2, 101, 3)) * [1, 5, 0.1]
    labels = np.sort(labels, axis=0) + offset  # Sorted, so that the batches' means differ.
    predictions = labels + noise / 2
    result = RegressionEvaluation(["a", "b", "c"])
    for start in range(0, 101, 20):
        result.add(labels[start : start + 20], predictions[start : start + 20])

    assert result.count == 101
    for ours, theirs in [
        (result.mse, metrics.mean_squared_error),
        (result.mae, metrics.mean_absolute_error),
        (result.rmse, metrics.root_mean_squared_error),
        (result.r2, metrics.r2_score),
    ]:
        assert ours() == pytest.approx(theirs(labels, predictions))
        by_column = theirs(labels, predictions, multioutput="raw_values")
        assert [ours(0), ours("b"), ours(2)] == pytest.approx(by_column)


def test_masked_steps_do_not_count(metrics):
    labels, predictions = np.random.default_rng(0).normal(size=(2, 5, 2, 4))
    mask = np.arange(4) < np.arange(5)[:, None]
    expected = metrics.r2_score(labels.swapaxes(1, 2)[mask], predictions.swapaxes(1, 2)[mask])
    result = RegressionEvaluation().add(
        np.where(mask[:, None], labels, np.nan), predictions, mask=mask
    )
    assert (result.count, result.r2()) == (10, pytest.approx(expected))


def test_a_constant_column_scores_one_or_zero():
    result = RegressionEvaluation().add([[0.1, 0.1]] * 3, [[0.1, 0.2]] * 3)
    assert (result.r2(0), result.r2(1)) == (1, 0)


def test_flat_labels_do_not_broadcast_against_a_column():
    result = RegressionEvaluation(["price"]).add([1, 5], [[3], [3]])
    assert str(result).splitlines()[-1].split() == ["price", "4", "2", "2", "0.0000"]


def test_bad_batches_are_named():
    with pytest.raises(ShapeError, match="labels have 1 and the predictions 2"):
        RegressionEvaluation().add([1, 2], np.eye(2))
    with pytest.raises(ShapeError, match="has 1 columns"):
        RegressionEvaluation(["price"]).add(np.eye(2), np.eye(2))
    with pytest.raises(DataError, match="Example 1 has a prediction"):
        RegressionEvaluation().add([1, 2], [1, np.inf])
    assert np.isnan(RegressionEvaluation().mse())
