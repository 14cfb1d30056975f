"""Each layer's output, each example's loss, and the gradient by the features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataSet, MultiLayerNetwork, nn
from samediff.evaluation import RegressionEvaluation
from tests.networks import data_for, perturbed

IMAGES = np.arange(-8.0, 8).reshape(2, 2, 2, 2)


def small():
    layers = [nn.Activation("relu"), nn.GlobalPool("sum"), nn.Output(1, loss="mse", bias=False)]
    net = MultiLayerNetwork(nn.ImageInput(2, 2, 2), layers, l2=0.5)
    net.set_params([1, -1])
    return net


def test_every_layers_output_is_in_the_users_layout():
    outputs = small().feed_forward(IMAGES)
    assert [*outputs] == ["0", "1", "2"]
    assert_allclose(outputs["0"], np.maximum(IMAGES, 0))
    assert outputs["1"].tolist() == [[0, 0], [6, 22]]
    assert outputs["2"].tolist() == [[0], [-16]]


def test_the_input_gradient_has_the_shape_that_the_features_came_in():
    rows, labels = IMAGES.reshape(2, 8), [1.0, -13.0]
    assert small().score_examples(rows, labels).tolist() == [1, 9]
    assert small().input_gradient(rows, labels).tolist() == [[0] * 8, [0, -3, -3, -3, 3, 3, 3, 3]]


@pytest.mark.parametrize("name", ["residual", "tagger"])
def test_the_examples_scores_are_dl4js(name, dl4j, tmp_path):
    net = perturbed(name)
    data = data_for(net, masked=True)
    net.save(tmp_path / "model.zip")
    theirs = dl4j.run(tmp_path / "model.zip", net, data)
    assert_allclose(net.score_examples(data), theirs.example_scores, rtol=1e-9)


def test_evaluate_adds_to_an_evaluation_that_it_is_given():
    net, mine = small(), RegressionEvaluation(["height"])
    for labels in ([1.0, -13.0], [0.0, -16.0]):
        assert net.evaluate(DataSet(IMAGES, labels), evaluation=mine) is mine
    assert (mine.count, mine.mse("height")) == (4, 2.5)
    with pytest.raises(ConfigError, match="for each of the 1 outputs"):
        net.evaluate(IMAGES, [0.0, 0.0], evaluation=RegressionEvaluation)
