"""A network as a graph gives the network's numbers, which other tests compare with DL4J's."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ComputationGraph, DataSet, MultiLayerNetwork, nn, train
from tests.networks import case, data_for, perturbed

MASKED = ["tagger", "sequences_max"]
PLAIN = ["activations", "cnn", "residual", "normalized_gradients", "constrained", "frozen"]


def assert_same_training(net, sd, data):
    assert_allclose(sd.fit(data, epochs=2).scores, net.fit(data, epochs=2).scores, rtol=1e-9)
    for key, expected in net.param_table.items():
        assert_allclose(sd[key].value, expected, rtol=1e-7, atol=1e-9)
    assert sd.iteration == net.iteration


@pytest.mark.parametrize("name", [case(name) for name in PLAIN + MASKED])
def test_training_goes_on_as_the_networks_would(name):
    net, masked = perturbed(name), name in MASKED
    data = data_for(net, masked=masked)
    net.fit(data)
    sd = net.to_samediff(features_mask=masked, labels_mask=data.labels_mask is not None)
    assert_same_training(net, copy.deepcopy(sd), data)


def test_dropout_draws_the_same():
    layers = [nn.Dropout(rate=0.5), nn.Dense(4), nn.Output(2, dropout=nn.Dropout(rate=0.25))]
    net = MultiLayerNetwork(nn.VectorInput(3), layers, seed=1, dtype="float64")
    assert_same_training(net, net.to_samediff(), data_for(net))


def test_the_users_names_win_and_layers_can_be_read():
    net = ComputationGraph(
        {"labels": nn.VectorInput(2)},
        {"add_1": (nn.Shift(1), "labels"), "loss": (nn.Output(2, loss="mse"), "add_1")},
        ["loss"],
        updater=train.Sgd(0.1),
        dtype="float64",
    )
    sd = net.to_samediff()
    assert_allclose(sd["add_1"].eval({"labels": [[1, 2]]}), [[2, 3]])
    assert_same_training(net, sd, DataSet(np.ones((1, 2)), np.ones((1, 2))))
