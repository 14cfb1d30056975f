"""Run by test_mode.py in a process of its own, since JAX counts its devices once."""

import copy

import jax
import numpy as np
from numpy.testing import assert_allclose

from samediff import DataSet, MultiLayerNetwork, nn, train

rng = np.random.default_rng(0)


class Spy(train.Listener):
    def on_iteration(self, model, iteration):
        self.devices = len(model._store.trainer._state.iteration.devices())
        self.score = model.score(self.data[:3])


def compare(net, data, devices, **settings):
    alone, spy = copy.deepcopy(net), Spy()
    spy.data = data
    wanted = alone.fit(data, epochs=2, **settings).scores
    got = net.fit(data, epochs=2, devices=devices, listeners=[spy], **settings).scores
    assert spy.devices == (4 if devices == "all" else devices)
    assert_allclose(got, wanted, rtol=1e-5)
    assert_allclose(net.params(), alone.params(), atol=1e-5)
    assert_allclose(net.updater_state(), alone.updater_state(), atol=1e-5)
    assert_allclose(spy.score, alone.score(data[:3]), rtol=1e-5)
    assert_allclose(net.output(data), alone.output(data), atol=1e-5)


def main():
    layers = [
        nn.Conv2D(8, 3, bias=False),
        nn.BatchNorm(),
        nn.MaxPool2D(2),
        nn.Dropout(rate=0.3),
        nn.Output(3),
    ]
    net = MultiLayerNetwork(nn.ImageInput(8, 8, 2), layers, updater=train.Nesterovs(0.01), seed=1)
    # The last batch, of 3, leaves a device without an example.
    compare(
        net, DataSet(rng.normal(size=(19, 2, 8, 8)), rng.integers(3, size=19)), "all", batch_size=8
    )

    mask = np.arange(5) < rng.integers(1, 6, (6, 1))
    sequences = DataSet(rng.normal(size=(6, 2, 5)), rng.integers(3, size=(6, 5)), mask, mask)
    compare(
        MultiLayerNetwork(nn.SequenceInput(2), [nn.LSTM(8), nn.RnnOutput(3)], seed=1), sequences, 2
    )

    graph = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(3)], seed=1).to_samediff()
    rows, alone = (
        DataSet(rng.normal(size=(8, 2)), np.eye(3)[np.arange(8) % 3]),
        copy.deepcopy(graph),
    )
    scores = graph.fit(rows, epochs=3, devices=jax.devices()[1:3]).scores
    assert_allclose(scores, alone.fit(rows, epochs=3).scores, rtol=1e-5)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    main()
