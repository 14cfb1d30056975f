"""`devices` and `precision` of `fit`."""

import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataSet, MultiLayerNetwork, nn, train


def test_several_devices_train_as_one_does():
    subprocess.run([sys.executable, Path(__file__).with_name("on_four_devices.py")], check=True)


def linear(first, kind, **settings):
    layers = [first, nn.LossLayer(activation="identity", loss="l2")]
    return MultiLayerNetwork(kind, layers, updater=train.Sgd(0.5), seed=0, **settings)


@pytest.mark.parametrize("as_convolution", [False, True])
def test_bfloat16_rounds_the_factors_and_keeps_the_parameters(as_convolution):
    def rounded(a):
        return a.astype(jnp.bfloat16).astype("float64")

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 6)), rng.normal(size=(8, 5))
    if as_convolution:
        net = linear(nn.Conv2D(5, 1, bias=False), nn.ImageInput(1, 1, 6))
    else:
        net = linear(nn.Dense(5, bias=False), nn.VectorInput(6))

    def weights():
        w = net.param_table["0_W"]
        return w[..., 0, 0].T if as_convolution else w

    w = weights()
    error = rounded(x) @ rounded(w) - y
    (score,) = net.fit(DataSet(x, y), precision="bfloat16").scores
    assert_allclose(score, (error**2).sum() / 8, rtol=1e-6)
    assert_allclose(weights(), w - 0.5 * rounded(x).T @ rounded(error / 4), atol=1e-6)
    assert weights().dtype == np.float32
    assert_allclose(net.output(x), x @ weights(), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"devices": 0}, "a count from 1 to"),
        ({"devices": "gpu"}, "but got 'gpu'"),
        ({"devices": []}, r"but got \[\]"),
        ({"precision": "half"}, '"full" or "bfloat16"'),
        ({"precision": "bfloat16"}, "is in float64"),
    ],
)
def test_a_setting_that_cannot_be_met_is_named(settings, message):
    net = linear(nn.Dense(1), nn.VectorInput(1), dtype="float64")
    with pytest.raises(ConfigError, match=message):
        net.fit([[1.0]], [[1.0]], **settings)


def test_bfloat16_trains_on_sequences():
    rng = np.random.default_rng(0)
    data = DataSet(rng.normal(size=(8, 32, 16)), rng.integers(5, size=(8, 16)))
    layers = [nn.Dense(32, activation="tanh"), nn.RnnOutput(5)]
    full, mixed = (MultiLayerNetwork(nn.SequenceInput(32), layers, seed=0) for _ in range(2))
    scores = mixed.fit(data, epochs=3, precision="bfloat16").scores
    assert_allclose(scores, full.fit(data, epochs=3).scores, rtol=1e-2)
