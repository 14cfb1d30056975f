"""Recurrent and attention layers against real DL4J, beyond the shared networks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, UnsupportedError, nn, train
from tests.jvm.compare import TOLERANCE, assert_same_as_dl4j
from tests.networks import data_for
from tests.ops.case import normal

GAPS = np.array([[0, 1, 0, 1, 0], [1, 1, 0, 0, 1]])


def side_by_side(inputs, layers):
    """Each layer is an output. It reads "x", unless it comes with its sources."""
    layers = {name: x if isinstance(x, tuple) else (x, "x") for name, x in layers.items()}
    net = ComputationGraph(inputs, layers, [*layers], seed=0)
    net.set_params(net.params() + 0.3 * normal(net.num_params))
    return net


def assert_same_outputs(dl4j, tmp_path, net, data):
    net.save(tmp_path / "model.zip")
    assert samediff.load(tmp_path / "model.zip").layers.keys() == net.layers.keys()
    theirs = dl4j.run(tmp_path / "model.zip", net, data).outputs
    for name, ours, expected in zip(net.outputs, net.output(data), theirs, strict=True):
        assert_allclose(ours, expected, **TOLERANCE["float32"], err_msg=name)


def built(dl4j, tmp_path, name):
    dl4j.build(name, tmp_path / "built.zip", "Sequences")
    return samediff.load(tmp_path / "built.zip")


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "steps"), [("graves", 3), ("attention", 0)])
def test_we_run_what_dl4j_builds(dl4j, tmp_path, name, steps):
    net = built(dl4j, tmp_path, name)
    data = data_for(net, masked=name == "attention")
    assert_same_as_dl4j(dl4j, net, tmp_path / "built.zip", data, steps)


def test_the_settings_of_dl4js_builders_are_read(dl4j, tmp_path):
    first, *_, both, _ = built(dl4j, tmp_path, "graves").layers.values()
    assert (first.value, first.layer.forget_bias, both.dropout) == (-1, 0.5, None)
    assert first.layer.recurrent_weight_init == "relu"
    with pytest.raises(UnsupportedError, match="MaskZeroLayer around LastTimeStep on NWC"):
        built(dl4j, tmp_path, "mask_zero_across_time")


def test_layer_norm_is_read_although_dl4j_cannot_run_it(dl4j, tmp_path):
    net = built(dl4j, tmp_path, "layer_norm")
    assert net.layers["0"].gain_init == 0.75
    assert net.param_table["0_g"].tolist() == [0.75] * 6
    with pytest.raises(AssertionError, match="Indices are out of range"):
        dl4j.run(tmp_path / "built.zip", net, DataSet(normal(2, 3, 5)))


def test_attention_starts_with_the_spread_of_dl4js(dl4j, tmp_path):
    theirs = built(dl4j, tmp_path, "wide_attention")
    layers = {name: (layer, "x") for name, layer in theirs.layers.items()}
    layers["cross"] += ("x", "x")
    ours = ComputationGraph(theirs.inputs, layers, theirs.outputs, seed=0)
    for name, expected in theirs.param_table.items():
        assert ours.param_table[name].std() == pytest.approx(expected.std(), rel=0.1), name
    with pytest.raises(AssertionError, match="scatter_update"):  # In the learned queries.
        dl4j.run(tmp_path / "built.zip", theirs, DataSet(normal(1, 120, 2)))


@pytest.mark.thorough
def test_dl4j_trains_attention_as_we_do_but_for_doubling_its_gradient(dl4j, tmp_path):
    def network(factor):
        own = {"updater": train.Sgd(0.1 * factor), "l1": 0.01 / factor, "l2": 0.02 / factor}
        layers = {
            "self": (nn.SelfAttention(2, **own), "x"),
            "recurrent": (nn.RecurrentAttention(2, heads=2, **own), "x"),
            "cross": (nn.Attention(2, **own), "x", "x", "x"),
            "all": (nn.Merge(), "self", "recurrent", "cross"),
            "out": (nn.RnnOutput(2), "all"),
        }
        inputs = {"x": nn.SequenceInput(3)}
        return ComputationGraph(inputs, layers, ["out"], seed=0, dtype="float64")

    network(1).save(tmp_path / "model.zip")
    net = network(2)
    data = DataSet(normal(2, 3, 5), np.eye(2)[GAPS].mT)
    theirs = dl4j.run(tmp_path / "model.zip", net, data, steps=3)
    assert_allclose(net.fit(data, epochs=3).scores, theirs.scores, **TOLERANCE["float64"])
    assert_allclose(net.params(), theirs.params, **TOLERANCE["float64"])


@pytest.mark.filterwarnings("ignore:.*through masked steps")
def test_the_wrappers_treat_a_mask_with_gaps_as_dl4j_does(dl4j, tmp_path):
    layers = {
        "graves": nn.GravesLSTM(2),
        "both": nn.GravesBidirectionalLSTM(2),
        "last": nn.LastTimeStep(nn.MaskZero(nn.GravesLSTM(2))),
        "zero": nn.MaskZero(nn.Bidirectional(nn.LSTM(3))),
        "pool": (nn.GlobalPool("avg"), "zero"),
        "conv": nn.MaskZero(nn.Conv1D(2, 2, stride=2)),
        "self": nn.MaskZero(nn.SelfAttention()),
    }
    x = normal(2, 3, 5) * np.array([[1, 0, 0, 0, 1], [0, 1, 1, 1, 0]])[:, None]
    net = side_by_side({"x": nn.SequenceInput(3)}, layers)
    assert_same_outputs(dl4j, tmp_path, net, DataSet(x, features_mask=GAPS))


def test_attention_treats_masks_with_gaps_as_dl4j_does(dl4j, tmp_path):
    layers = {
        "self": nn.SelfAttention(),
        "recurrent": nn.RecurrentAttention(activation="softmax", bias=False),
        "cross": (nn.Attention(), "queries", "x", "values"),
    }
    net = side_by_side(dict.fromkeys(["queries", "x", "values"], nn.SequenceInput(3)), layers)
    features = [normal(2, 3, 2), normal(2, 3, 5), normal(2, 3, 5, seed=1)]
    masks = [np.array([[1, 0], [1, 1]]), GAPS, np.array([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])]
    assert_same_outputs(dl4j, tmp_path, net, DataSet(features, features_mask=masks))


def test_dl4j_gives_time_distributed_the_mask_in_the_wrong_order(dl4j, tmp_path):
    net = MultiLayerNetwork(nn.SequenceInput(3), [nn.TimeDistributed(nn.Dense(1))], seed=0)
    net.save(tmp_path / "model.zip")
    data = DataSet(normal(2, 3, 5), features_mask=GAPS)
    (theirs,) = dl4j.run(tmp_path / "model.zip", net, data).outputs
    assert ((net.output(data)[:, 0] != 0) == GAPS).all()
    assert ((theirs[:, 0] != 0) == GAPS.T.reshape(2, 5)).all()
