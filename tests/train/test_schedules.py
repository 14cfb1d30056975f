"""Schedules and updaters by hand. tests/jvm/test_updaters.py compares them with DL4J."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataSet, MultiLayerNetwork, NumericalError, SameDiff, nn, train
from samediff.train import bundle
from tests.train.test_fit import ONE, X, Y, one_weight


def test_a_schedule_goes_on_after_loading_in_a_new_process(tmp_path):
    net = one_weight(train.Sgd(train.MapSchedule({0: 0.1, 2: 0.01})))
    net.fit(ONE, epochs=2)
    assert_allclose(net.params(), 0.64, rtol=1e-6)
    paths = [tmp_path / "model.samediff", tmp_path / "model.zip"]
    for path in paths:
        net.save(path)
    script = """if True:
        import sys, samediff
        for net in map(samediff.load, sys.argv[1:]):
            net.fit(samediff.DataSet([[1.0]], [0.0]))
            print(net.params()[0])
    """
    printed = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert_allclose([float(line) for line in printed.split()], [0.6272] * 2, rtol=1e-6)


@pytest.mark.parametrize("bundled", [True, False])
def test_the_rate_changes_exactly_between_epochs_without_compiling(
    monkeypatch, no_compiling, bundled
):
    monkeypatch.setattr(bundle, "limits", lambda *_: bundle.OF_SMALL if bundled else None)
    net = one_weight(train.Sgd(train.ExponentialSchedule(0.1, 0.5, by="epoch")))
    net.fit([ONE] * 3)
    with no_compiling():
        net.fit([ONE] * 3, epochs=3)
    assert_allclose(net.params(), (0.8 * 0.9 * 0.95 * 0.975) ** 3, rtol=1e-5)


def test_a_graph_follows_a_schedule_and_saves_it(tmp_path):
    sd = SameDiff()
    x, w = sd.placeholder("x", shape=(None, 1)), sd.var("w", np.ones(1, "float32"))
    ((x * w) ** 2).sum().mark_as_loss()
    rate = train.RampSchedule(train.MapSchedule({0: 0.1, 1: 0.01}, by="epoch"), 2)
    batches = [DataSet([[1.0]])] * 2
    sd.fit(batches, features=["x"], updater=train.Sgd(rate))
    sd.save(tmp_path / "graph.samediff")
    (sd := samediff.load(tmp_path / "graph.samediff")).fit(batches)
    assert_allclose(sd.output({}, "w")["w"], 0.9 * 0.8 * 0.98**2, rtol=1e-6)


def test_the_native_file_keeps_every_updater_and_schedule(tmp_path):
    updaters = [
        train.NoOp(),
        train.AdaDelta(rho=0.5),
        train.AMSGrad(train.RampSchedule(train.FixedSchedule(0.1), 4)),
        train.AdaMax(train.MapSchedule({10: 0.1, 0: 0.2}, by="epoch")),
        train.Nadam(train.StepSchedule(0.1, 0.5, 2)),
        train.AdaBelief(train.InverseSchedule(0.1, 0.5, 2)),
        train.AdaGrad(train.PolySchedule(0.1, -2, 9)),
        train.RmsProp(train.CycleSchedule(0.1, 0.2, 10, annealing=2)),
        train.Nesterovs(
            train.ExponentialSchedule(0.1, 0.9), momentum=train.SigmoidSchedule(0.9, 1, 5)
        ),
    ]
    layers = [nn.Dense(2, activation="tanh", updater=updater) for updater in updaters]
    net = MultiLayerNetwork(nn.VectorInput(4), [*layers, nn.Output(3)], seed=0)
    net.fit(DataSet(X, Y), epochs=2)
    net.save(tmp_path / "model.samediff")
    back = samediff.load(tmp_path / "model.samediff")
    assert [layer.updater for layer in back.layers.values()][:-1] == updaters
    assert_array_equal(back.updater_state(), net.updater_state())


def test_float32_keeps_a_slow_decay_accurate():
    net = one_weight(train.Sgd(train.ExponentialSchedule(0.5, 0.9999999)))
    net.__setstate__(dataclasses.replace(net.__getstate__(), iteration=10_000_000))
    net.fit(ONE)
    assert_allclose(net.params(), 1 - np.exp(-1), rtol=1e-5)


def test_a_rate_that_overflows_stops_training_before_it_does_harm():
    net = one_weight(train.Sgd(train.ExponentialSchedule(0.1, 1e40)))
    with pytest.raises(NumericalError, match="iteration 1"):
        net.fit(ONE, epochs=3)
    assert_allclose(net.params(), 0.8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: train.MapSchedule({1: 0.1}), "`values` of MapSchedule.*starts at 0"),
        (lambda: train.MapSchedule({0: -0.1}), "`values` of MapSchedule"),
        (lambda: train.MapSchedule([0.1, 0.01]), "`values` of MapSchedule"),
        (lambda: train.StepSchedule(0.1, 0.5, 0), "`step` of StepSchedule"),
        (lambda: train.StepSchedule(0.1, 0.5, 2, by="epochs"), "Did you mean 'epoch'"),
        (lambda: train.CycleSchedule(0.1, 1, 5, annealing=4), "`length` of CycleSchedule"),
        (lambda: train.Adam(lambda step: 0.1), "`lr` of Adam.*or a schedule"),
        (lambda: train.Nesterovs(momentum=1), "`momentum` of Nesterovs"),
        (lambda: train.FixedSchedule(0.1).value_at(-1), "`iteration`"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ConfigError, match=message):
        make()
