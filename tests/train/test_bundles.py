"""Which steps share a dispatch, and that it changes no bit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import DataSet, MultiLayerNetwork, kernels, nn, train
from samediff.train.trainer import Trainer

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=70)
MODELS = {
    "convolution": (
        nn.ImageInput(8, 8, 2),
        [nn.Conv2D(5, 3, activation="relu"), nn.BatchNorm(), nn.Dropout(rate=0.2)],
        RNG.normal(size=(70, 2, 8, 8)),
    ),
    "wide": (nn.VectorInput(300), [nn.Dense(400)], RNG.normal(size=(70, 300))),
    "embedding": (
        nn.VectorInput(1),
        [nn.Embedding(9000, 16)],
        RNG.integers(100, size=(70, 1)),
    ),
}


@pytest.fixture
def dispatches(monkeypatch):
    """The number of steps in each dispatch, or None for a step outside a loop."""
    if kernels.status().instruction_set is None:
        pytest.skip("needs the kernels")
    found, dispatch = [], Trainer._dispatch

    def spy(trainer, *arguments, bundled=False):
        found.append(int(arguments[1]) if bundled else None)
        dispatch(trainer, *arguments, bundled=bundled)

    monkeypatch.setattr(Trainer, "_dispatch", spy)
    monkeypatch.setattr("samediff.train.loop._SECONDS_BETWEEN_READS", 1e6)
    return found


def network(kind, layers):
    return MultiLayerNetwork(kind, [*layers, nn.Output(3)], updater=train.Adam(0.01), seed=1)


class Reader(train.Listener):
    def on_iteration(self, model, iteration):
        assert iteration.score > 0


@pytest.mark.parametrize("name", MODELS)
def test_steps_give_the_same_bits_together_and_alone(dispatches, name):
    kind, layers, x = MODELS[name]
    together, alone = network(kind, layers), network(kind, layers)
    together.fit(x, LABELS, batch_size=4, shuffle=False)
    assert sum(dispatches) == 18
    assert max(dispatches) >= 16

    dispatches.clear()
    batches = [DataSet(x[n : n + 4], LABELS[n : n + 4]) for n in range(0, 70, 4)]
    alone.fit(batches, listeners=[Reader()])
    assert dispatches == [1] * 18
    assert_array_equal(together.params(), alone.params())
    assert_array_equal(together.updater_state(), alone.updater_state())


def test_slow_steps_get_a_dispatch_each(dispatches, monkeypatch):
    monkeypatch.setattr("samediff.train.loop._SECONDS_BETWEEN_READS", 0)
    kind, layers, x = MODELS["embedding"]
    network(kind, layers).fit(x, LABELS, batch_size=7)
    assert dispatches == [1] * 10


def test_a_medium_step_does_not_wait_for_an_iterator(dispatches):
    kind, layers, x = MODELS["wide"]
    network(kind, layers).fit(DataSet(x[:4], LABELS[:4]) for _ in range(5))
    assert dispatches == [1] * 5


def test_a_convolution_of_xla_stays_out_of_the_loop(dispatches):
    x = RNG.normal(size=(70, 20, 4, 4))
    net = network(nn.ImageInput(4, 4, 20), [nn.Conv2D(2, 3)])  # The kernel needs more outputs.
    net.fit(x, LABELS, batch_size=14)
    assert dispatches == [None] * 5
