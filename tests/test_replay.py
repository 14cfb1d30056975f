"""Training runs that DL4J's own integration tests recorded."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import DataSet
from samediff.formats.dl4j.binary import Reader

slow = pytest.mark.thorough


def recorded(path):
    return Reader(path.read_bytes()).array()


class Replay:
    def __init__(self, folder):
        self.folder = folder
        self.net = samediff.load(folder / "Model_RANDOM_INIT_UNTRAINED.zip")
        self.curve = np.loadtxt(folder / "trainingCurve.csv", delimiter=",", ndmin=1)
        with np.load(folder / "inputs.npz") as file:
            self.inputs = dict(file)

    def batch(self, name):
        return DataSet(self.inputs[f"{name}_features_0"], self.inputs[f"{name}_labels_0"])

    def check_predictions(self):
        paths = sorted(self.folder.glob("predictions/output_*_0.bin"))
        assert paths
        for number, path in enumerate(paths):
            ours = self.net.output(self.inputs[f"predict_{number}_features_0"])
            assert_allclose(ours, recorded(path), atol=1e-6)

    def check_gradient(self, atol):
        """DL4J records it summed over the batch, and without the penalty."""
        bare = self.net.transfer(l1=0, l2=0, weight_decay=0)
        summed = bare.gradient(self.batch("grad")) * len(self.batch("grad"))
        assert_allclose(summed, recorded(self.folder / "flattenedGradients.bin")[0], atol=atol)
        bare.set_params(summed)
        for key, gradient in bare.param_table.items():
            expected = recorded(self.folder / "gradients" / f"{key}.bin")
            assert_allclose(gradient, expected[0] if gradient.ndim == 1 else expected, atol=atol)


@pytest.mark.parametrize(
    ("case", "atol"),
    [
        ("MLPMoon", 1e-6),
        ("MLPMnist", 1e-4),
        ("LenetMnist", 1e-5),
        pytest.param("RnnCsvSequenceClassification1", 1e-4, marks=slow),
        pytest.param("RnnCsvSequenceClassification2", 1e-4, marks=slow),
        pytest.param("Cnn3dSynthetic", 1e-5, marks=slow),
    ],
)
def test_a_whole_run(fixtures, case, atol):
    replay = Replay(folder := fixtures / "replay" / case)
    replay.check_predictions()
    replay.check_gradient(10 * atol)

    net = replay.net
    history = net.fit(replay.batch(f"train_{step}") for step in range(len(replay.curve)))
    # A few of MLPMnist's weights pass so near 0 that rounding decides the sign of their L1 term.
    assert_allclose(history.scores, replay.curve, atol=1e-3 if case == "MLPMnist" else atol)
    missed = ~np.isclose(net.params(), recorded(folder / "paramsPostTrain.bin")[0], 1e-7, atol)
    assert missed.sum() <= (10 if case == "MLPMnist" else 0)

    counts = json.loads((folder / "evaluation" / "0.Evaluation.json").read_text())
    confusion = net.evaluate(replay.batch("eval")).confusion
    hits = confusion.diagonal()
    for name, ours in {"truePositives": hits, "falsePositives": confusion.sum(0) - hits}.items():
        assert [counts[name]["map"].get(str(k), 0) for k in range(len(ours))] == list(ours)


@slow
@pytest.mark.parametrize(
    ("case", "steps", "same"), [("RnnCharacterTestCase", 4, 2), ("CNN1dCharacterTestCase", 1, 1)]
)
def test_the_first_scores_on_characters(fixtures, case, steps, same):
    """After the first piece of a sequence, DL4J's gradient forgets the state it starts in."""
    replay = Replay(fixtures / "replay" / case)
    replay.check_predictions()
    scores = replay.net.fit(replay.batch("train_0")).scores
    assert len(scores) == steps
    assert_allclose(scores[:same], replay.curve[:same], rtol=1e-5)
