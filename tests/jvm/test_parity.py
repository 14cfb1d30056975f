"""Both directions against real DL4J: outputs, scores, and three steps of training."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, nn
from samediff.data import Standardizer
from tests.jvm.compare import TOLERANCE, assert_same_as_dl4j
from tests.networks import (
    MASKED,
    MASKED_IN_FLOAT32,
    NATIVE_ONLY,
    NETWORKS,
    NOT_TRAINED_ALIKE,
    case,
    data_for,
    perturbed,
)


@pytest.mark.parametrize(
    ("name", "dtype", "masked"),
    [case(name, "float64", False) for name in NETWORKS if name not in NATIVE_ONLY]
    + [case(name, "float64", True) for name in MASKED]
    + [case(name, "float32", True) for name in MASKED_IN_FLOAT32]
    + [case(name, "float32", False) for name in ("residual", "tagger")],
)
def test_dl4j_runs_and_goes_on_training_what_we_write(dl4j, tmp_path, name, dtype, masked):
    net = perturbed(name, dtype)
    data = data_for(net, name, masked=masked)
    if name.startswith("words"):  # DL4J takes ids as (batch, steps) in either layout.
        data.features[0] = data.features[0].squeeze()
    net.fit(data, epochs=2)  # So that the updater state and the iteration count matter.
    net.save(tmp_path / "model.zip")
    steps = 0 if name in NOT_TRAINED_ALIKE else 3
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data, steps)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("cnn", [(2, 9, 8)]),
        ("cnn_flat", [(144,)]),
        ("cnn_channels_last", [(9, 8, 2)]),
        ("rnn", None),
        ("residual", [(2, 6, 5), (4,)]),
        ("wide", None),
        *(
            pytest.param(name, shapes, marks=pytest.mark.thorough)
            for name, shapes in {
                "resampled": [(3, 6, 4)],
                "words": None,
                "encoder": None,
                "volumes": [(2, 3, 4, 5)],
                "volumes_channels_last": [(3, 4, 5, 2)],
            }.items()
        ),
    ],
)
def test_we_run_and_train_what_dl4j_builds(dl4j, tmp_path, name, shapes):
    dl4j.build(name, tmp_path / "built.zip")
    net = samediff.load(tmp_path / "built.zip")
    data = data_for(net, shapes=shapes, masked=name == "rnn")
    assert_same_as_dl4j(dl4j, net, tmp_path / "built.zip", data)

    net.save(tmp_path / "again.samediff")
    samediff.load(tmp_path / "again.samediff").save(tmp_path / "again.zip")
    assert_same_as_dl4j(dl4j, net, tmp_path / "again.zip", data)


def test_a_graph_built_here_has_the_flat_order_that_dl4j_gives_it(dl4j, tmp_path):
    dl4j.build("wide", tmp_path / "built.zip")
    layers = {f"d{i}": (nn.Dense(4), f"d{min(i - 1, 14)}") for i in range(1, 18)}
    layers |= {"all": (nn.Merge(), "d15", "d16", "d17"), "out": (nn.Output(3), "all")}
    ours = ComputationGraph({"d0": nn.VectorInput(4)}, layers, ["out"])
    order = list(samediff.load(tmp_path / "built.zip").layers)
    assert order[14:17] == ["d16", "d17", "d15"]
    assert list(ours.layers) == order


def test_dropout_and_names_cross_in_both_directions(dl4j, tmp_path):
    dl4j.build("dropout", tmp_path / "built.zip")
    net = samediff.load(tmp_path / "built.zip")
    net.save(tmp_path / "ours.zip")
    theirs = dl4j.run(tmp_path / "ours.zip", net, data := data_for(net), steps=1)
    assert_allclose(net.output(data), theirs.outputs[0], atol=1e-12)
    assert theirs.scores[0] != pytest.approx(theirs.score)  # DL4J did drop values.
    for model in (net, samediff.load(theirs.trained)):
        hidden, dropout, _ = model.layers.values()
        assert (hidden.name, hidden.dropout.keep, dropout.keep) == ("hidden", 0.8, 0.6)


@pytest.mark.parametrize("first", [nn.LSTM(4), nn.Dense(4)], ids=["lstm", "dense"])
def test_a_features_mask_alone_leaves_padding_in_the_score(dl4j, tmp_path, first):
    net = MultiLayerNetwork(nn.SequenceInput(3), [first, nn.RnnOutput(2)], dtype="float64", seed=0)
    net.save(tmp_path / "model.zip")
    full = data_for(net, masked=True)
    data = DataSet(full.features, full.labels, full.features_mask)
    with pytest.warns(UserWarning, match="no labels mask"):
        assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data)


def test_an_lstm_runs_through_padding_at_the_front(dl4j, tmp_path):
    net = perturbed("tagger")
    net.save(tmp_path / "model.zip")
    full = data_for(net, masked=True)
    mask = full.features_mask[0][:, ::-1]
    with pytest.warns(UserWarning, match=r"\(LSTM\).*Pad at the end"):
        assert_same_as_dl4j(
            dl4j, net, tmp_path / "model.zip", DataSet(full.features, full.labels, [mask], [mask])
        )


def test_which_recurrent_layers_heed_a_mask_with_gaps(dl4j, tmp_path):
    layers = {
        "plain": (nn.SimpleRnn(2), "x"),
        "both": (nn.Bidirectional(nn.LSTM(2)), "x"),
        "last": (nn.LastTimeStep(nn.Bidirectional(nn.LSTM(2))), "x"),
    }
    net = ComputationGraph({"x": nn.SequenceInput(3)}, layers, [*layers], seed=0)
    net.save(tmp_path / "model.zip")
    x = np.random.default_rng(0).normal(size=(2, 3, 5))
    data = DataSet(x, features_mask=np.array([[0, 1, 0, 1, 0], [1, 1, 0, 0, 1]]))
    with pytest.warns(UserWarning, match=r"'both'.*padding reaches the real steps"):
        outputs = net.output(data)
    theirs = dl4j.run(tmp_path / "model.zip", net, data)
    for ours, expected in zip(outputs, theirs.outputs, strict=True):
        assert_allclose(ours, expected, **TOLERANCE["float32"])


@pytest.mark.parametrize("loss", ["mcxent", "xent"])
def test_saturated_outputs_score_and_learn_as_in_dl4j(dl4j, tmp_path, loss):
    net = MultiLayerNetwork(nn.VectorInput(4), [nn.Output(3, loss=loss)], seed=0, dtype="float64")
    net.set_params(net.params() * (60 if loss == "mcxent" else 14))
    net.save(tmp_path / "model.zip")
    data = data_for(net)
    assert net.output(data).min() < (1e-10 if loss == "mcxent" else 1e-5)
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data)


@pytest.mark.parametrize("kind", [nn.VectorInput(4), nn.ImageInput(3, 2, 4)], ids=str)
def test_dl4j_applies_the_saved_normalizer(dl4j, tmp_path, kind):
    rng = np.random.default_rng(0)
    x, y = rng.normal(50, 9, (7, *kind.shape)), rng.normal(-20, 4, (7, 2))
    net = MultiLayerNetwork(kind, [nn.Output(2, loss="mse")], seed=0)
    net.normalizer = Standardizer(labels=True).fit(DataSet(x, y))
    net.save(tmp_path / "model.zip")
    theirs = dl4j.run(tmp_path / "model.zip", net, DataSet(x))
    assert_allclose(net.predict(x), theirs.outputs[0], rtol=1e-5)
