"""Training runs that DL4J's own integration tests recorded."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import DataSet
from samediff.formats.dl4j.binary import Reader


def recorded(path):
    return Reader(path.read_bytes()).array()


@pytest.mark.parametrize(
    ("case", "l1", "l2", "atol"),
    [
        ("MLPMoon", 0, 0, 1e-6),
        ("MLPMnist", 1e-3, 1e-3, 1e-4),
        ("LenetMnist", 0, 5e-4, 1e-5),
        ("RnnCsvSequenceClassification1", 1e-3, 1e-3, 1e-4),
        pytest.param("RnnCsvSequenceClassification2", 1e-3, 1e-3, 1e-4, marks=pytest.mark.thorough),
        pytest.param("Cnn3dSynthetic", 0, 0, 1e-5, marks=pytest.mark.thorough),
    ],
)
def test_replay(fixtures, case, l1, l2, atol):
    folder = fixtures / "replay" / case
    net = samediff.load(folder / "Model_RANDOM_INIT_UNTRAINED.zip")
    with np.load(folder / "inputs.npz") as file:
        inputs = dict(file)

    def batch(name):
        return DataSet(inputs[f"{name}_features_0"], inputs[f"{name}_labels_0"])

    predictions = sorted(folder.glob("predictions/output_*_0.bin"))
    assert predictions
    for number, path in enumerate(predictions):
        assert_allclose(
            net.output(inputs[f"predict_{number}_features_0"]), recorded(path), atol=1e-6
        )

    # DL4J records the gradient summed over the batch, and without the penalty.
    weights = samediff.load(folder / "Model_RANDOM_INIT_UNTRAINED.zip")
    for key in weights.param_table:
        weights.param_table[key] *= not key.endswith("_b")
    penalty = l1 * np.sign(weights.params()) + l2 * weights.params()
    summed = (net.gradient(batch("grad")) - penalty) * len(batch("grad"))
    assert_allclose(summed, recorded(folder / "flattenedGradients.bin")[0], atol=10 * atol)
    weights.set_params(summed)
    for key, gradient in weights.param_table.items():
        expected = recorded(folder / "gradients" / f"{key}.bin")
        assert_allclose(gradient, expected[0] if gradient.ndim == 1 else expected, atol=10 * atol)

    curve = np.loadtxt(folder / "trainingCurve.csv", delimiter=",")
    history = net.fit(batch(f"train_{step}") for step in range(len(curve)))
    assert_allclose(history.scores, curve, atol=atol)
    missed = ~np.isclose(net.params(), recorded(folder / "paramsPostTrain.bin")[0], 1e-7, atol)
    # A few of MLPMnist's weights pass so near 0 that rounding decides the sign of their L1 term.
    assert missed.sum() <= (10 if case == "MLPMnist" else 0)

    counts = json.loads((folder / "evaluation" / "0.Evaluation.json").read_text())
    confusion = net.evaluate(batch("eval")).confusion
    hits = confusion.diagonal()
    for name, ours in {"truePositives": hits, "falsePositives": confusion.sum(0) - hits}.items():
        assert [counts[name]["map"].get(str(k), 0) for k in range(len(ours))] == list(ours)
