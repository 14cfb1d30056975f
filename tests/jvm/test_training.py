"""Settings of training, in networks that DL4J's own builders make."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import MultiLayerNetwork, nn
from tests.jvm.compare import assert_same_as_dl4j
from tests.networks import data_for

pytestmark = pytest.mark.thorough


@pytest.mark.parametrize("name", ["constrained", "frozen"])
def test_we_train_as_dl4j_does(dl4j, tmp_path, name):
    dl4j.build(name, built := tmp_path / "built.zip", "Trained")
    net = samediff.load(built)
    assert [layer.frozen for layer in net.layers.values()].count(True) == 3 * (name == "frozen")
    theirs = dl4j.run(built, net, data := data_for(net), steps=3)
    assert_allclose(net.fit(data, epochs=3).scores, theirs.scores, rtol=1e-9)
    assert_allclose(net.params(), theirs.params, atol=1e-9)
    assert_allclose(net.updater_state(), samediff.load(theirs.trained).updater_state(), atol=1e-9)
    net.save(tmp_path / "again.zip")
    assert_same_as_dl4j(dl4j, net, tmp_path / "again.zip", data)


def test_dl4j_starts_afresh_from_a_zip_without_updater_state(dl4j, tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(3), [nn.Output(2)], seed=0, dtype="float64")
    net.fit(data := data_for(net))
    net.save(path := tmp_path / "net.zip", updater=False)
    net.set_updater_state(np.zeros_like(net.updater_state()))
    net.fit(data, epochs=2)
    assert_allclose(net.params(), dl4j.run(path, net, data, steps=2).params, atol=1e-9)


def test_the_second_piece_starts_from_the_state_that_the_first_left(dl4j, tmp_path):
    dl4j.build("truncated", tmp_path / "built.zip", "Trained")
    net = samediff.load(tmp_path / "built.zip")
    net.save(tmp_path / "again.zip")
    theirs = dl4j.run(tmp_path / "again.zip", net, data := data_for(net, masked=True), steps=1)
    assert_allclose(net.fit(data).scores[1:], theirs.scores, rtol=1e-9)
    assert net.iteration == samediff.load(theirs.trained).iteration == 2
