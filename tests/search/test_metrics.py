"""Scores by name, against scikit-learn."""

from functools import partial

import numpy as np
import pytest

from samediff import DataSet, MultiLayerNetwork, nn, search
from samediff.errors import ConfigError
from samediff.search._metrics import Metric

metrics = pytest.importorskip("sklearn.metrics")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 3)).astype("float32")
TASKS = {
    "two": (nn.Output(2), RANDOM.integers(2, size=600)),
    "three": (nn.Output(3), RANDOM.integers(3, size=600)),
    "tags": (nn.Output(2, activation="sigmoid", loss="xent"), RANDOM.integers(2, size=(600, 2))),
    "value": (nn.Output(1, loss="mse"), RANDOM.normal(size=(600, 1))),
}


def network(task):
    return MultiLayerNetwork(nn.VectorInput(3), [TASKS[task][0]], l2=1.0, seed=0)


def decided(measure, **options):
    return lambda y, p: measure(y, p.argmax(1), **options)


@pytest.fixture(scope="module")
def networks():
    return {task: network(task) for task in TASKS}


@pytest.mark.parametrize(
    ("task", "name", "maximize", "reference"),
    [
        ("three", "loss", False, metrics.log_loss),
        ("three", "Accuracy", True, decided(metrics.accuracy_score)),
        ("three", "f1", True, decided(metrics.f1_score, average="macro")),
        ("three", "auc", True, partial(metrics.roc_auc_score, multi_class="ovr")),
        ("two", "precision", True, decided(metrics.precision_score)),
        ("two", "recall", True, decided(metrics.recall_score)),
        ("two", "matthews_correlation", True, decided(metrics.matthews_corrcoef)),
        ("two", "false_positive_rate", False, lambda y, p: p.argmax(1)[y == 0].mean()),
        ("two", "auc", True, lambda y, p: metrics.roc_auc_score(y, p[:, 1])),
        ("tags", "auc", True, metrics.roc_auc_score),
        ("tags", "accuracy", True, lambda y, p: np.mean(y == (p > 0.5))),
        ("value", "mse", False, metrics.mean_squared_error),
        ("value", "mae", False, metrics.mean_absolute_error),
        ("value", "rmse", False, metrics.root_mean_squared_error),
        ("value", "r2", True, metrics.r2_score),
    ],
)
def test_a_metric_is_scikit_learns(networks, task, name, maximize, reference):
    net, data, metric = networks[task], DataSet(X, TASKS[task][1]), Metric(name, None)
    expected = pytest.approx(reference(TASKS[task][1], net.output(X)), rel=1e-5)
    assert metric.maximize is maximize
    assert metric(net, data) == expected
    assert metric(net, [data[:512], data[512:]]) == expected


@pytest.mark.parametrize("task", TASKS)
def test_each_metric_that_is_offered_for_an_output_works(networks, task):
    with pytest.raises(ConfigError, match="does not suit") as caught:
        Metric("f1" if task == "value" else "mse", None).check(networks[task])
    for name in str(caught.value).partition("Use one of: ")[2].rstrip(".").split(", "):
        assert np.isfinite(Metric(name, None)(networks[task], DataSet(X, TASKS[task][1])))


def test_the_best_score_is_that_of_the_saved_model_on_the_validation_data(study):
    labels = TASKS["three"][1]
    data = DataSet(X, labels)
    result = search.run(
        lambda _: network("three"),
        [data[:44], data[44:88]],
        data[88:],
        epochs=3,
        trials=1,
        metric="accuracy",
        study=study,
    )
    right = result.best_model.output(X[88:]).argmax(1) == labels[88:]
    assert result.best_score == pytest.approx(right.mean())
    assert result.study.direction.name == "MAXIMIZE"
