"""The metrics against real DL4J, where scikit-learn has none or has other rules."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff.evaluation import (
    ROC,
    Evaluation,
    EvaluationBinary,
    EvaluationCalibration,
    RegressionEvaluation,
    ROCBinary,
    ROCMultiClass,
)
from tests.jvm.oracle import classpath

pytestmark = pytest.mark.thorough


def arrays():
    rng = np.random.default_rng(0)
    tenths = rng.integers(11, size=90) / 10  # On the thresholds and on the edges of the bins.
    # Class 3 is never predicted, and class 4 is not actual either.
    scores = rng.uniform(0.1, 1, (90, 5)) * [1, 1, 1, 0.05, 0.05]
    found = {
        "classes": scores / scores.sum(1, keepdims=True),
        "classes_labels": np.eye(5)[rng.integers(4, size=90)],
        "costs": [[1, 2, 0.5, 20, 1]],
        "tenths": np.stack([1 - tenths, tenths], axis=1),
        "tenths_labels": np.eye(2)[rng.integers(2, size=90)],
        "outputs": rng.random((90, 3)),
        "outputs_labels": rng.integers(2, size=(90, 3)),
        "mask": rng.random((90, 3)) < 0.7,
        "thresholds": [[0.3, 0.5, 1]],
    }
    return {name: np.asarray(array, np.float32) for name, array in found.items()}


DATA = arrays()


def fed(result, name):
    mask = DATA["mask"] if name == "outputs" else None
    return result.add(DATA[f"{name}_labels"], DATA[name], mask=mask)


def check(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-7)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    given, answer = (tmp_path_factory.mktemp("metrics") / name for name in ("in.json", "out.json"))
    given.write_text(json.dumps({name: array.tolist() for name, array in DATA.items()}))
    source = Path(__file__).with_name("Metrics.java")
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath(), source, given, answer]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return json.loads(answer.read_text())


def test_classification(java):
    e = fed(Evaluation(top_n=2), "classes")
    check([e.top_n_accuracy, e.false_alarm_rate()], [java["top_n"], java["false_alarms"]])
    check([e.matthews_correlation(0), e.matthews_correlation(average="micro")], java["matthews"])
    for average in ("macro", "micro"):
        metrics = [e.precision, e.recall, e.f1, lambda average: e.f_beta(2, average=average)]
        metrics += [e.g_measure, e.false_positive_rate, e.false_negative_rate]
        expected = java[average]
        if average == "micro":  # DL4J's micro miss rate divides by FN + TN instead of FN + TP.
            expected = [*expected[:-1], 1 - expected[1]]
        check([metric(average=average) for metric in metrics], expected)
    check(fed(Evaluation(costs=DATA["costs"][0]), "classes").confusion.sum(0), java["costs"])
    two = fed(Evaluation(threshold=0.3, positive_class=0), "tenths")
    check([two.accuracy, two.precision(), two.recall(), two.f1()], java["threshold"])


def test_binary(java):
    e = fed(EvaluationBinary(threshold=DATA["thresholds"][0]), "outputs")
    check([e.outcomes(column) for column in range(3)], java["binary"])
    check([e.accuracy(), e.recall(), e.f1(), e.false_alarm_rate()], java["binary_means"])


def test_regression(java):
    e = fed(RegressionEvaluation(), "outputs")
    metrics = (e.mse, e.mae, e.rmse, e.rse, e.pearson_correlation, e.r2)
    check([metric() for metric in metrics], java["regression"])


@pytest.mark.parametrize("steps", [0, 10])
def test_areas(java, steps):
    e = fed(ROCBinary(steps=steps), "outputs")
    check([(e.auc(i), e.auprc(i)) for i in range(3)], java[f"roc_binary_{steps}"])
    e = fed(ROCMultiClass(steps=steps), "classes")
    check([(e.auc(i), e.auprc(i)) for i in range(4)], java[f"roc_classes_{steps}"])


def test_scores_on_the_steps(java):
    curve = fed(ROC(steps=10), "tenths").curve()
    check(np.fliplr([curve.false_positive_rate, curve.recall, curve.precision]), java["edges"])


def test_calibration(java):
    e = fed(EvaluationCalibration(histogram_bins=7), "classes")
    for i in range(5):
        check(e.reliability(i)[:2], java["reliability"][i])
        check([e.probability_histogram(i), e.residual_histogram(i)], java["own_histograms"][i])
    check([e.probability_histogram(), e.residual_histogram()], java["histograms"])
    check([e.label_counts, e.prediction_counts], java["counts"])
