"""Networks that are trained into each kind of trouble, and one that is well."""

import numpy as np
import pytest

from samediff import DataSet, MultiLayerNetwork, nn, train, ui
from tests.ui.parts import DATA, X, Y, mlp, overview


def findings(path, net, data=DATA, epochs=10, **options):
    listener = ui.StatsListener(path, 4, **options)
    net.fit(data, epochs=epochs, batch_size=32, listeners=[listener])
    return {finding["title"]: finding["text"] for finding in overview(path)["findings"]}


def test_a_sound_run_has_none(path):
    assert findings(path, mlp(), epochs=50, validation=DATA) == {}


def test_dead_relus_are_counted(path):
    net = mlp()
    net.param_table["0_b"] = np.where(np.arange(40) < 30, -100, 1)
    found = findings(path, net)
    assert [*found] == ["Dead ReLUs"]
    assert "Dense 0 (75%)" in found["Dead ReLUs"]


def test_a_rate_that_is_too_high(path):
    found = findings(path, mlp(50.0), epochs=2)
    assert {"Exploding updates", "The score is growing"} <= {*found}
    assert "Output 1" in found["Exploding updates"]


def test_a_rate_that_is_too_low_unless_it_is_zero(path):
    assert "Raise the learning rate" in findings(path, mlp(1e-7))["Vanishing updates"]
    assert findings(path, mlp(0.0)) == {}


@pytest.mark.thorough
def test_a_gradient_that_dies_on_its_way_back(path):
    layers = [*[nn.Dense(4, activation="sigmoid")] * 9, nn.Output(3)]
    net = MultiLayerNetwork(nn.VectorInput(4), layers, updater=train.Sgd(0.1), seed=1)
    text = findings(path, net, epochs=4)["Vanishing updates"]
    assert "Dense 0" in text
    assert "Output" not in text
    assert "Little of the gradient gets there" in text


@pytest.mark.thorough
def test_a_solvers_long_steps_are_no_trouble(path):
    net = mlp()
    net.solver = train.LBFGS()
    net.fit(DATA, epochs=3, listeners=[ui.StatsListener(path, 1)])
    run = overview(path)
    assert max(np.median(ratio["y"][1:]) for ratio in run["ratios"]) > 0.1
    assert run["findings"] == []


def test_learning_random_labels_by_heart_is_overfitting(path):
    noise = DataSet(X[:32], Y[32:64])
    found = findings(path, mlp(0.3), noise, epochs=400, validation=DATA, validate_every=40)
    held_out = next(x for x in overview(path)["points"] if x["name"] == "validation score")
    assert held_out["x"] == [*range(0, 401, 40)]
    assert f"best at iteration {held_out['x'][np.argmin(held_out['y'])]} " in found["Overfitting"]
