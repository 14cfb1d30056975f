import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff.errors import ConfigError, DataError, ShapeError
from samediff.evaluation import Evaluation


def sample(classes, *shape):
    rng = np.random.default_rng(0)
    return rng.integers(classes, size=shape), rng.random((shape[0], classes, *shape[1:]))


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("classes", [2, 5])
def test_batches_match_scikit_learn(metrics, classes, one_hot):
    actual, scores = sample(classes, 203)
    labels = np.eye(classes)[actual] if one_hot else actual
    result = Evaluation()
    for start in range(0, 203, 50):
        result.add(labels[start : start + 50], scores[start : start + 50])

    predicted = scores.argmax(1)
    assert result.count == 203
    assert result.accuracy == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert_array_equal(result.confusion, metrics.confusion_matrix(actual, predicted))
    for ours, theirs in [
        (result.precision, metrics.precision_score),
        (result.recall, metrics.recall_score),
        (result.f1, metrics.f1_score),
    ]:
        usual = "binary" if classes == 2 else "macro"
        assert ours() == pytest.approx(theirs(actual, predicted, average=usual))
        for average in ("macro", "micro"):
            expected = theirs(actual, predicted, average=average)
            assert ours(average=average) == pytest.approx(expected)
        by_class = [ours(index) for index in range(classes)]
        assert by_class == pytest.approx(theirs(actual, predicted, average=None))


@pytest.mark.parametrize("one_hot", [False, True])
def test_masked_steps_do_not_count_whatever_they_hold(metrics, one_hot):
    actual, scores = sample(3, 11, 7)
    mask = np.arange(7) < np.arange(11)[:, None]
    expected = metrics.confusion_matrix(actual[mask], scores.argmax(1)[mask])
    labels = np.eye(3)[actual].transpose(0, 2, 1) * mask[:, None] if one_hot else actual
    scores = np.where(mask[:, None], scores, np.nan)
    assert_array_equal(Evaluation().add(labels, scores, mask=mask).confusion, expected)


def test_two_classes_report_class_one_unless_asked():
    actual = [1] * 3 + [0] + [1] * 2 + [0] * 4
    result = Evaluation(["no", "yes"]).add(actual, np.eye(2)[[1] * 4 + [0] * 6])
    assert (result.precision(), result.recall(), result.accuracy) == (0.75, 0.6, 0.7)
    assert result.f1() == result.f1("yes") == pytest.approx(2 / 3)
    assert result.precision(average="macro") == pytest.approx(0.7083, abs=1e-4)
    assert result.recall(average="macro") == pytest.approx(0.7)
    assert str(result).startswith(
        "Examples   10\n"
        "Accuracy   0.7000\n"
        "Precision  0.7500  (class yes)\n"
        "Recall     0.6000  (class yes)\n"
        "F1         0.6667  (class yes)\n"
    )
    assert str(result).endswith("     no  yes\nno    4    1\nyes   2    3")


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_one_column_is_positive_above_a_half(shape):
    result = Evaluation().add([0, 1, 1, 0.9], np.reshape([0.5, 0.5, 0.51, 1.0], shape))
    assert result.confusion.tolist() == [[1, 0], [1, 2]]


def test_macro_averages_skip_undefined_classes():
    # Class 2 is never predicted, and class 3 never appears at all.
    result = Evaluation().add([0, 0, 1, 2], np.eye(4)[[0, 1, 1, 0]])
    assert result.precision() == pytest.approx((1 / 2 + 1 / 2) / 2)
    assert result.recall() == pytest.approx((1 / 2 + 1 + 0) / 3)
    assert result.f1() == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert result.precision(2) == result.f1(3) == 0
    assert "leaving out 2" in str(result)


@pytest.mark.parametrize(
    ("labels", "predictions", "error", "message"),
    [
        ([[1, 0, 0], [1, 0, 1]], np.eye(3)[:2], DataError, "Example 1 has several 1s"),
        ([[1, 0, 0], [0, 0, 0]], np.eye(3)[:2], DataError, "Example 1 has no 1"),
        ([0, 3], np.eye(3)[:2], DataError, "Example 1 has the label 3.* 0 to 2"),
        ([-1, 0], np.eye(3)[:2], DataError, "Example 0 has the label -1"),
        ([0, 0.5], np.eye(3)[:2], DataError, "the label 0.5"),
        ([0, 1], [[1, 0, 0], [np.nan, 0, 0]], DataError, "Example 1 has a prediction that is NaN"),
        ([[0, np.nan]], np.ones((1, 3, 2)), DataError, "Example 0, step 1 has a label"),
        (["cat", "dog"], np.eye(3)[:2], DataError, "array of numbers"),
        ([0, 1, 2], np.eye(3)[:2], ShapeError, r"\(2, 3\).*\(3,\)"),
        ([0, 1], np.eye(2), ShapeError, "has 3 classes, but the predictions have 2"),
    ],
)
def test_a_bad_batch_is_named_and_not_counted(labels, predictions, error, message):
    result = Evaluation().add([0], [[1, 0, 0]])
    with pytest.raises(error, match=message):
        result.add(labels, predictions)
    assert result.count == 1


def test_bad_requests_are_named():
    result = Evaluation(["cat", "dog"]).add([0], [[1, 0]])
    with pytest.raises(ConfigError, match="Did you mean 'dog'"):
        result.recall("dgo")
    with pytest.raises(ConfigError, match="no class 2"):
        result.recall(2)
    with pytest.raises(ConfigError, match="Unknown average"):
        result.recall(average="weighted")
    with pytest.raises(ConfigError, match="not for both"):
        result.recall(0, average="macro")
    with pytest.raises(ShapeError, match=r"mask of shape \(1,\)"):
        result.add([0], [[1, 0]], mask=[1, 1])


def test_nothing_added_is_not_a_score():
    result = Evaluation().add([0], [[1, 0]], mask=[0])
    assert np.isnan([result.accuracy, result.f1()]).all()
    assert str(result) == "No examples were evaluated."


@pytest.mark.parametrize("classes", [12, 20, 1000])
def test_the_report_stays_readable_with_many_classes(classes):
    names = [f"a rather long name {index}" for index in range(classes)]
    lines = str(Evaluation(names).add(*sample(classes, 3000))).splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) <= 100


def test_further_metrics_match_scikit_learn(metrics):
    actual, scores = sample(5, 203)
    result, predicted = Evaluation(top_n=3).add(actual, scores), scores.argmax(1)
    assert result.top_n_accuracy == pytest.approx(metrics.top_k_accuracy_score(actual, scores, k=3))
    assert f"Top 3      {result.top_n_accuracy:.4f}" in str(result)
    for average in ("macro", "micro"):
        expected = metrics.fbeta_score(actual, predicted, beta=0.5, average=average)
        assert result.f_beta(0.5, average=average) == pytest.approx(expected)
    for i, ((tn, fp), (fn, tp)) in enumerate(
        metrics.multilabel_confusion_matrix(actual, predicted)
    ):
        assert result.outcomes(i) == (tp, fp, fn, tn)
        expected = metrics.matthews_corrcoef(actual == i, predicted == i)
        assert result.matthews_correlation(i) == pytest.approx(expected)


def test_rates_by_hand():
    # For class 1: 3 true positives, 1 false positive, 2 false negatives, 4 true negatives.
    result = Evaluation().add([1] * 3 + [0] + [1] * 2 + [0] * 4, [1] * 4 + [0] * 6)
    assert (result.false_positive_rate(), result.false_negative_rate()) == (0.2, 0.4)
    assert result.false_alarm_rate() == pytest.approx(0.3)
    assert result.g_measure() == pytest.approx((0.75 * 0.6) ** 0.5)
    assert result.top_n_accuracy == 0.7


def test_a_tie_counts_for_the_top_n():
    result = Evaluation(top_n=2).add([2, 2], [[0.4, 0.3, 0.3], [0.4, 0.4, 0.2]])
    assert result.top_n_accuracy == 0.5


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("columns", [1, 2])
def test_a_threshold_must_be_exceeded(columns, dtype):
    scores = np.array([[0.8, 0.2], [0.7, 0.3], [0.6, 0.4], [0.1, 0.9]], dtype)[:, -columns:]
    result = Evaluation(threshold=0.3, positive_class=0).add([0, 1, 1, 1], scores)
    assert result.confusion.tolist() == [[1, 0], [1, 2]]
    assert (result.precision(), result.recall()) == (0.5, 1)
    assert "0.5000  (class 0)" in str(result)


def test_costs_weigh_the_probabilities():
    result = Evaluation(costs=[1, 1, 3]).add([2, 0], [[0.5, 0.3, 0.2], [0.7, 0.1, 0.2]])
    assert result.accuracy == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_names": 3}, "list of names first, but got 3"),
        ({"top_n": 0}, "`top_n` of Evaluation must be a whole number"),
        ({"threshold": 2}, "from 0 to 1, but got 2"),
        ({"threshold": 0.3}, "for two classes, but there are 3"),
        ({"positive_class": 1}, "for two classes, but there are 3"),
        ({"positive_class": 2}, "0 or 1"),
        ({"costs": [1, 2]}, "2 `costs`, but 3 classes"),
        ({"costs": [1, -2, 1]}, "at least 0, but got -2"),
        ({"costs": 2}, "flat list"),
        ({"costs": [1, 2], "threshold": 0.3}, "only one"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        Evaluation(**settings).add([0], [[1, 0, 0]])


def test_single_classes_cannot_be_masked():
    with pytest.raises(ShapeError, match=r"mask of shape \(2,\), but"):
        Evaluation().add([0, 1], np.eye(2), mask=np.eye(2))
