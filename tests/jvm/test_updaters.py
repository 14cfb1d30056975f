"""Every updater and schedule against real DL4J, a layer for each."""

import json
import subprocess
import zipfile

import jax
import numpy as np
import pytest

import samediff
from samediff import MultiLayerNetwork, nn, train
from samediff.formats.dl4j.updaters import read_updater
from tests.jvm.oracle import PROJECT, classpath
from tests.jvm.test_parity import assert_same_as_dl4j
from tests.networks import data_for

UPDATERS = [
    train.NoOp(),
    train.AMSGrad(0.02, beta1=0.8, beta2=0.3, eps=1e-3),
    train.AdaMax(0.02, beta1=0.8, beta2=0.7),
    train.Nadam(0.02, beta1=0.8, beta2=0.7, eps=1e-3),
    train.AdaGrad(0.02, eps=1e-3),
    train.RmsProp(0.02, decay=0.7, eps=1e-3),
    train.AdaDelta(rho=0.7, eps=1e-3),
]


def chain(updaters):
    layers = [nn.Dense(3, activation="tanh", updater=updater) for updater in updaters]
    return MultiLayerNetwork(
        nn.VectorInput(4),
        [*layers, nn.Output(2)],
        updater=updaters[-1],  # The last two layers share a block of state.
        weight_decay=0.01,
        seed=0,
        dtype="float64",
    )


def rewritten(path, change, without=None):
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist() if name != without}
    change(config := json.loads(entries["configuration.json"]))
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (entries | {"configuration.json": json.dumps(config)}).items():
            file.writestr(name, content)
    return path


def assert_dl4j_keeps(updaters, folder):
    layers = samediff.load(folder / "trained-by-dl4j.zip").layers.values()
    assert [layer.updater or updaters[-1] for layer in layers][:-1] == updaters


def test_updaters_start_and_go_on_as_in_dl4j(dl4j, tmp_path):
    net, path = chain(UPDATERS), tmp_path / "model.zip"
    data = data_for(net)
    net.save(path)
    rewritten(path, lambda _: None, without="updaterState.bin")  # DL4J makes its own first state.
    assert_same_as_dl4j(dl4j, net, path, data)
    net.save(path)
    assert_same_as_dl4j(dl4j, net, path, data)
    assert_dl4j_keeps(UPDATERS, tmp_path)


def scheduled(by):
    with pytest.warns(UserWarning, match="grows"):
        poly = train.PolySchedule(0.01, 2, 5, by=by)
    with pytest.warns(UserWarning, match="jumps"):
        odd = train.CycleSchedule(0.01, 0.05, 7, annealing=2, annealing_decay=0.5, by=by)
    table = train.MapSchedule({0: 0.03, 2: 0.01, 7: 0.02}, by=by)
    return [
        train.Sgd(poly),
        train.Sgd(odd),
        train.AdaGrad(table),
        train.RmsProp(train.StepSchedule(0.02, 0.5, 3, by=by)),
        train.Nadam(train.InverseSchedule(0.02, 0.3, 1.5, by=by)),
        train.AdaMax(train.SigmoidSchedule(0.02, -0.7, 3, by=by)),
        train.Nesterovs(train.FixedSchedule(0.02), momentum=train.MapSchedule({0: 0.5, 4: 0.9})),
        train.Nesterovs(0.02, momentum=train.ExponentialSchedule(0.9, 0.8, by=by)),
        train.Adam(train.CycleSchedule(0.01, 0.03, 4, by=by)),
    ]


@pytest.mark.filterwarnings("ignore:As in DL4J")
@pytest.mark.parametrize("by", ["iteration", pytest.param("epoch", marks=pytest.mark.thorough)])
def test_schedules_go_on_as_in_dl4j(dl4j, tmp_path, by):
    net = chain(updaters := scheduled(by))
    data = data_for(net)
    for epochs in (0, 0, 0) if by == "iteration" else (1, 3, 2):
        if epochs:
            net.fit([data], epochs=epochs)
        net.save(tmp_path / "model.zip")
        assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data)
    assert_dl4j_keeps(updaters, tmp_path)


def test_dl4j_cannot_read_a_ramp_so_the_zip_refuses_it(dl4j, tmp_path):
    path = tmp_path / "model.zip"
    with pytest.raises(samediff.UnsupportedError, match=r"'0'.*RampSchedule"):
        chain([train.Sgd(train.RampSchedule(0.1, 5)), train.Sgd()]).save(path)

    def ramp(config):
        updater = config["confs"][0]["layer"]["iupdater"]
        updater["learningRateSchedule"] = {
            "@class": "org.nd4j.linalg.schedule.RampSchedule",
            "baseSchedule": updater["learningRateSchedule"],
            "numIter": 5,
        }

    net = chain([train.Sgd(train.FixedSchedule(0.1))])
    net.save(path)
    with pytest.raises(AssertionError, match=r"(?s)DL4J threw.*RampSchedule"):
        dl4j.run(rewritten(path, ramp), net, data_for(net))


def test_dl4j_cannot_train_a_network_with_adabelief_so_the_zip_refuses_it(dl4j, tmp_path):
    path = tmp_path / "model.zip"
    with pytest.raises(samediff.UnsupportedError, match=r"'0'.*AdaBelief"):
        chain([train.AdaBelief(), train.Sgd()]).save(path)

    def believe(config):
        updater = config["confs"][0]["layer"]["iupdater"]
        updater["@class"] = updater["@class"].replace("Adam", "AdaBelief")

    chain([train.Adam(), train.Sgd()]).save(path)
    net = samediff.load(rewritten(path, believe))
    assert net.layers["0"].updater == train.AdaBelief(eps=1e-8)
    with pytest.raises(AssertionError, match=r"(?s)DL4J threw.*AdaBelief.instantiate"):
        dl4j.run(path, net, data_for(net))


@pytest.mark.thorough
def test_adabelief_a_ramp_and_the_defaults_outside_a_network():
    gradients = [0.5, -2.0, 0.25, 0.25, 3.0]
    command = ["java", "-cp", classpath(), PROJECT / "Updaters.java", *map(str, gradients)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    updates, rates, defaults = json.loads(printed.splitlines()[-1])

    updater = train.AdaBelief(0.02, beta1=0.8, beta2=0.7, eps=1e-3)
    state = updater.init(np.zeros(()))
    ramp = train.RampSchedule(train.ExponentialSchedule(0.1, 0.5, by="epoch"), 3)
    for i, gradient in enumerate(gradients):
        with jax.enable_x64():
            change, state = updater.update(np.float64(gradient), state, np.float64(i + 1))
        assert float(change) == pytest.approx(updates[i], rel=1e-9)
        assert ramp.value_at(i, epoch=2) == pytest.approx(rates[i], rel=1e-9)
    for updater in map(read_updater, defaults):
        assert updater == type(updater)()
