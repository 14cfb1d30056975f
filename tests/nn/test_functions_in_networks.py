"""Activations, initializers and noise, as networks, graphs and files take them."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataSet, MultiLayerNetwork, SameDiff, UnsupportedError, nn
from tests.jvm.compare import assert_same_as_dl4j
from tests.networks import data_for, perturbed


def test_a_graphs_variable_takes_an_initializer_with_the_outputs_last():
    sd = SameDiff(seed=0)
    assert (sd.var("u", shape=(9,), init=nn.UniformDistribution(5, 6)).value // 1 == 5).all()
    filters = sd.var("f", shape=(3, 1, 2, 2), init=nn.ScaledIdentity(4)).value
    assert_array_equal(filters[:, 0], [np.zeros((2, 2)), 4 * np.eye(2), np.zeros((2, 2))])


def test_an_initializer_that_does_not_fit_names_the_layer():
    with pytest.raises(ConfigError, match=r"Layer '0' \(Dense\) cannot draw 'W'.*\(4, 3\)"):
        MultiLayerNetwork(nn.VectorInput(4), [nn.Dense(3)], weight_init="identity")


def test_a_custom_layer_is_saved_with_its_parameters_initializer(tmp_path):
    @dataclass(frozen=True)
    class Offset(nn.Layer):
        def param_specs(self, x):
            return {"b": nn.Param((2,), nn.NormalDistribution(5, 1))}

        def forward(self, params, x, *, ctx):
            return x + params["b"]

    MultiLayerNetwork(nn.VectorInput(2), [Offset()]).save(tmp_path / "model.samediff")
    stored = samediff.load(tmp_path / "model.samediff").layers["0"]
    assert stored.params["b"].init == nn.NormalDistribution(5, 1)


def test_a_recurrent_layer_refuses_to_train_with_rrelu():
    layers = [nn.LastTimeStep(nn.SimpleRnn(2, activation="rrelu")), nn.Output(2)]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers)
    with pytest.raises(UnsupportedError, match=r"Layer '0'.*cannot train with activation='rrelu'"):
        net.fit(DataSet(np.ones((1, 1, 3)), [[0, 1]]))


@pytest.mark.parametrize(
    ("kind", "layers", "message"),
    [
        (nn.ImageInput(2, 2, 2, channels_last=True), [nn.SpatialDropout(keep=0.5)], "on NHWC"),
        (nn.VectorInput(2), [nn.SpatialDropout(keep=0.5)], "on vectors"),
        (nn.SequenceInput(2), [nn.Dense(2, dropout=nn.SpatialDropout(keep=0.5))], "on rows"),
        (nn.VectorInput(2), [nn.GaussianNoise(1), nn.Activation("relu")], "DL4J throws"),
    ],
)
def test_a_zip_refuses_noise_that_dl4j_would_misplace(tmp_path, kind, layers, message):
    with pytest.raises(UnsupportedError, match=message):
        MultiLayerNetwork(kind, layers).save(tmp_path / "model.zip")


@pytest.mark.thorough
def test_dl4j_gets_sequences_channels_first_for_spatial_dropout(dl4j, tmp_path):
    layers = [nn.Dense(3), nn.SpatialDropout(keep=1), nn.RnnOutput(2)]
    net = MultiLayerNetwork(nn.SequenceInput(2), layers, seed=0, dtype="float64")
    net.save(tmp_path / "model.zip")
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data_for(net), steps=1)


@pytest.mark.thorough
def test_a_graph_draws_the_same_noise_as_its_network():
    net = perturbed("noisy_steps_channels_last")
    sd, data = net.to_samediff(), data_for(net)
    assert_allclose(sd.fit(data, epochs=2).scores, net.fit(data, epochs=2).scores, rtol=1e-9)
