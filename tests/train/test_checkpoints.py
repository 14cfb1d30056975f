"""Checkpoints, and training that is resumed from them."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataSet, NumericalError, SameDiff, SameDiffError, ops, train
from tests.train.test_fit import ONE, X, one_weight

SCRIPT = """
import os, signal, sys
import numpy as np
import samediff
from samediff import nn, train

class Crash(train.Listener):
    def on_iteration(self, model, iteration):
        if iteration.number == crash_at:
            os.kill(os.getpid(), signal.SIGKILL)

def run(folder):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 4)), rng.integers(3, size=50)
    checkpoints = train.CheckpointListener(folder, every_iterations=4, keep_last=2)
    if checkpoints.latest:
        net = samediff.load(checkpoints.latest)
    else:
        rate = train.RampSchedule(train.ExponentialSchedule(0.05, 0.5, by="epoch"), 20)
        layers = [nn.Dense(5), nn.BatchNorm(), nn.Dropout(rate=0.3), nn.Output(3)]
        updater = train.Adam(rate)
        net = samediff.MultiLayerNetwork(nn.VectorInput(4), layers, updater=updater, seed=1)
    listeners = [checkpoints, Crash()]
    return net, net.fit(x, y, epochs=4, batch_size=10, listeners=listeners, resume=True)

crash_at = None
if __name__ == "__main__":
    crash_at = 13
    run(sys.argv[1])
"""


def iterations(checkpoints):
    return [samediff.load(path).iteration for path in checkpoints.paths]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_training_killed_in_mid_epoch_resumes_bit_for_bit(tmp_path):
    killed = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "killed"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert iterations(train.CheckpointListener(tmp_path / "killed")) == [8, 12]

    exec(SCRIPT, script := {"__name__": "script"})
    resumed, rest = script["run"](tmp_path / "killed")
    unbroken, whole = script["run"](tmp_path / "unbroken")
    assert rest.scores == whole.scores[12:]
    assert (resumed.iteration, resumed.epoch) == (20, 4)
    assert resumed.params().tobytes() == unbroken.params().tobytes()
    assert resumed.updater_state().tobytes() == unbroken.updater_state().tobytes()


def test_a_graph_resumes_from_any_step_of_an_epoch(tmp_path):
    sd = SameDiff(seed=0)
    x, w = sd.placeholder("x", shape=(None, 4)), sd.var("w", np.ones(4, "float32"))
    (ops.nn.dropout(x * w, rate=0.5) ** 2).mean().mark_as_loss()
    updater = train.Nesterovs(train.StepSchedule(0.1, 0.5, 1, by="epoch"))
    call = {"features": ["x"], "updater": updater, "epochs": 2, "batch_size": 25}
    checkpoints = train.CheckpointListener(tmp_path, every_iterations=1)
    sd.fit(DataSet(X), listeners=[checkpoints], **call)
    assert len(checkpoints.paths) == 4
    for path in checkpoints.paths:
        (resumed := samediff.load(path)).fit(DataSet(X), resume=True, **call)
        assert (resumed.iteration, resumed.epoch) == (4, 2)
        assert_array_equal(resumed.output({}, "w")["w"], sd.output({}, "w")["w"])


def test_resuming_counts_epochs_as_a_total():
    class StopAtFour(train.Listener):
        def on_iteration(self, model, iteration):
            if iteration.number == 3:
                raise train.StopTraining

    net = one_weight(train.Sgd(0.1))
    assert len(net.fit(ONE, epochs=2, resume=True).scores) == 2
    assert len(net.fit(ONE, epochs=3, resume=True).scores) == 1
    batches = [DataSet([[x]], [0.0]) for x in (1.0, 2.0, 0.5)]
    assert len(net.fit(batches, epochs=2, resume=True, listeners=[StopAtFour()]).scores) == 1
    assert len(net.fit(batches, epochs=2, resume=True).scores) == 5
    assert_allclose(net.params(), 0.8**3 * (0.8 * 0.2 * 0.95) ** 2, rtol=1e-5)
    assert net.fit(batches, epochs=1, resume=True, progress=True).scores == []

    with pytest.raises(ConfigError, match="9 steps in 2 epochs"):
        net.fit(ONE, epochs=9, resume=True)
    with pytest.raises(ConfigError, match="`resume` must be True or False"):
        net.fit(batches, resume="checkpoints")
    assert len(net.fit([ONE] * 4, epochs=3, resume=True).scores) == 4  # It was between epochs.

    stopped = one_weight(train.Sgd(0.1))
    stopped.fit(batches, epochs=2, listeners=[StopAtFour()])
    for data in ([ONE] * 4, [ONE], iter(batches)):
        with pytest.raises(ConfigError, match="4 steps in 1 epochs"):
            stopped.fit(data, resume=True)


def test_retention_goes_on_across_listeners_and_spares_other_files(tmp_path):
    (notes := tmp_path / "checkpoint-notes.samediff").write_text("mine")
    net = one_weight(train.Sgd(0.1))
    for _ in range(2):
        checkpoints = train.CheckpointListener(tmp_path, keep_last=2, keep_every=3)
        net.fit([ONE] * 2, epochs=4, listeners=[checkpoints])
    assert iterations(checkpoints) == [6, 12, 14, 16]
    assert checkpoints.latest.name == "checkpoint-000008-iteration-16.samediff"
    assert notes.read_text() == "mine"

    with pytest.raises(ConfigError, match=r"iteration 16, but the model is at iteration 0"):
        one_weight(train.Sgd()).fit(ONE, listeners=[checkpoints])
    with pytest.raises(SameDiffError, match="Cannot make the folder"):
        net.fit(ONE, listeners=[train.CheckpointListener(notes)])


def test_intervals(tmp_path):
    both = train.CheckpointListener(tmp_path / "both", every_iterations=4, every_epochs=2)
    timed = train.CheckpointListener(tmp_path / "timed", every_seconds=1e-9, keep_last=2)
    never = train.CheckpointListener(tmp_path / "never", every_seconds=1e9)
    (net := one_weight(train.Sgd(0.1))).fit([ONE] * 3, epochs=4, listeners=[both, timed, never])
    assert [iterations(x) for x in (both, timed, never)] == [[4, 6, 8, 12], [11, 12], []]
    assert samediff.load(both.latest).epoch == 4

    passes = train.CheckpointListener(tmp_path / "passes", every_epochs=5)
    net.fit(ONE, epochs=9, listeners=[passes])
    assert iterations(passes) == [15, 20]


def test_a_failed_step_is_not_saved(tmp_path):
    checkpoints = train.CheckpointListener(tmp_path, every_iterations=2)
    batches = [ONE] * 3 + [DataSet([[1e30]], [0.0])] + [ONE] * 3
    with pytest.raises(NumericalError):
        one_weight(train.Sgd(0.1)).fit(batches, listeners=[checkpoints])
    assert iterations(checkpoints) == [2]


@pytest.mark.parametrize(
    "settings",
    [{"keep_last": 0}, {"keep_every": 2}, {"every_seconds": 0}, {"every_epochs": 1.5}],
    ids=str,
)
def test_bad_settings_are_named(tmp_path, settings):
    with pytest.raises(ConfigError, match=f"`{next(iter(settings))}` of CheckpointListener"):
        train.CheckpointListener(tmp_path, **settings)
