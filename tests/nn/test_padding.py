"""Ragged data compiles few shapes, and gives what it would unpadded."""

import gc
import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import DataSet, MultiLayerNetwork, nn, train


def running_sum(*more, **settings):
    layers = [nn.SimpleRnn(1, activation="identity"), *more]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers, updater=train.Sgd(0), **settings)
    net.set_params([1, 1, 0])
    return net


def test_200_lengths_compile_at_most_10_steps(compilations):
    rng = np.random.default_rng(0)
    xs = [rng.normal(size=(2, 1, n)) for n in rng.integers(1, 201, size=200)]
    layers = [nn.SimpleRnn(1, activation="identity"), nn.RnnOutput(1, loss="l2")]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers, updater=train.Sgd(0), dtype="float64")
    net.set_params([1, 1, 0, 1, 0])  # It adds up its input.
    scores = net.fit(DataSet(x, 0 * x) for x in xs[:100]).scores
    scores += [net.fit(x, 0 * x).scores[0] for x in xs[100:]]
    assert len(compilations) <= 10
    assert_allclose(scores, [(x.cumsum(2) ** 2).sum() / 2 for x in xs], rtol=1e-10)


def test_prediction_compiles_few_lengths_and_batch_sizes(compilations):
    net, rng = running_sum(dtype="float64"), np.random.default_rng(0)
    for shape in [(n, 1, 3) for n in range(1, 17)] + [(1, 1, n) for n in range(1, 33)]:
        assert_allclose(net.output(x := rng.normal(size=shape)), x.cumsum(2))
    assert len(compilations) <= 8


def test_a_layer_that_would_read_the_filler_is_not_padded():
    net = running_sum(nn.AvgPool1D(3, stride=1, padding="same"))
    for steps in (3, 4, 5):
        assert net.output(np.ones((1, 1, steps)))[0, 0, -1] == steps - 0.5


def test_large_batches_are_predicted_in_parts():
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Dense(1 << 20, bias=False)])
    net.set_params(np.ones(1 << 20))
    assert net.output(np.arange(11.0)[:, None])[:, -1].tolist() == [*range(11)]


@pytest.mark.thorough
def test_memory_is_flat_over_100_000_steps():
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(2)], seed=0)
    data = DataSet(np.ones((1000, 2)), np.zeros(1000, int))
    net.fit(data, batch_size=1, epochs=99)
    gc.collect()
    arrays = len(jax.live_arrays())
    tracemalloc.start()
    net.fit(data, batch_size=1, epochs=2)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert net.iteration > 100_000
    assert len(jax.live_arrays()) == arrays
    assert kept < 30_000


def test_a_usual_text_classifier_compiles_a_length_once_with_or_without_masks(compilations):
    layers = [
        nn.EmbeddingSequence(5, 2),
        nn.Dropout(rate=0.5),
        nn.LSTM(2),
        nn.Bidirectional(nn.LastTimeStep(nn.SimpleRnn(2))),
        nn.Output(2),
    ]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers, seed=0)
    ids = np.arange(16)[None] % 5
    unpadded = net.output(ids[:, :3])
    net.output(ids[:, :4])
    net.output(ids[:, :5])
    before = len(compilations)
    for steps in range(6, 17):
        net.output(ids[:, :steps])
        assert_allclose(
            net.output(ids[:, :steps], masks=np.arange(steps)[None] < 3), unpadded, rtol=1e-5
        )
    assert len(compilations) == before
