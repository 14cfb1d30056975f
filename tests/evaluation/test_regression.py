import numpy as np
import pytest

from samediff.errors import DataError, ShapeError
from samediff.evaluation import RegressionEvaluation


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


@pytest.mark.parametrize("offset", [0, 1e9])
def test_each_output_has_its_own_mask_across_merges(metrics, offset):
    rng = np.random.default_rng(0)
    labels, noise = rng.normal(size=(2, 60, 3))
    labels, mask = np.sort(labels, axis=0) + offset, rng.random((60, 3)) < 0.6
    predictions = labels + noise
    mask[:20, 1] = mask[40:, 2] = False
    result = RegressionEvaluation()
    for part in np.split(np.arange(60), 3):
        hidden = np.where(mask, labels, np.nan)[part]
        result.merge(RegressionEvaluation().add(hidden, predictions[part], mask=mask[part]))

    for column, kept in enumerate(mask.T):
        y, guess = labels[kept, column] - offset, predictions[kept, column] - offset
        assert result.mae(column) == pytest.approx(metrics.mean_absolute_error(y, guess))
        assert result.rse(column) == pytest.approx(1 - metrics.r2_score(y, guess))
        assert result.pearson_correlation(column) == pytest.approx(np.corrcoef(y, guess)[0, 1])


def test_undefined_metrics():
    result = RegressionEvaluation().add([[0.1, 5]] * 3, [[1, 0], [2, 0], [3, 0]], mask=[[1, 0]] * 3)
    assert result.rse(0) == np.inf
    assert np.isnan([result.pearson_correlation(0), result.mae(1), result.r2(1)]).all()
    assert result.mae() == pytest.approx(1.9)
