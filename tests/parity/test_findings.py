"""Small cases of the faults that random networks have shown."""

import json

import numpy as np
import pytest

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, UnsupportedError, nn, train
from tests.formats.test_bad_files import entries_of, zipped
from tests.jvm.compare import assert_same_as_dl4j


def as_from_dl4j(net, folder, edit=lambda config: None):
    """`net`, loaded from a zip that has no input types."""
    net.save(folder / "ours.zip")
    entries = entries_of(folder / "ours.zip")
    del entries["samediff.json"]
    edit(config := json.loads(entries["configuration.json"]))
    entries["configuration.json"] = json.dumps(config)
    return samediff.load(zipped(folder / "theirs.zip", entries))


def test_a_size_that_pooling_rounds_and_upsampling_restores_stays_free(tmp_path):
    layers = [nn.Conv2D(2, 1), nn.MaxPool2D((2, 1)), nn.Upsampling2D((2, 1)), nn.Output(2)]
    net = MultiLayerNetwork(nn.ImageInput(5, 3, 2, channels_last=True), layers)
    assert as_from_dl4j(net, tmp_path).inputs["input"].shape == (None, 3, 2)


def test_an_input_has_the_layout_of_what_it_is_merged_with(tmp_path):
    volume = nn.VolumeInput(2, 2, 2, 2, channels_last=True)
    layers = {
        "conv": (nn.Conv3D(2, 1), "a"),
        "sum": (nn.ElementWise(), "conv", "b"),
        "out-pre": (nn.Reshape((4, 4)), "sum"),
        "out": (nn.RnnOutput(2), "out-pre"),
    }
    net = ComputationGraph({"a": volume, "b": volume}, layers, ["out"])
    assert as_from_dl4j(net, tmp_path).inputs["b"].channels_last


def test_an_input_has_the_form_of_what_its_distance_is_taken_from(tmp_path):
    def drop_copies(config):
        config["vertexInputs"]["apart"] = ["conv", "b"]
        for name in [name for name in config["vertices"] if "copied" in name]:
            del config["vertices"][name], config["vertexInputs"][name]

    layers = {
        "conv": (nn.Conv2D(2, 1), "a"),
        "apart": (nn.L2Distance(), "conv", "b"),
        "out": (nn.Output(2), "apart"),
    }
    net = ComputationGraph(dict.fromkeys("ab", nn.ImageInput(2, 2, 2)), layers, ["out"])
    assert isinstance(as_from_dl4j(net, tmp_path, drop_copies).inputs["b"], nn.ImageInput)


def test_a_constraint_may_name_what_the_layer_does_not_train(tmp_path):
    def bind_all(config):
        config["confs"][0]["layer"]["constraints"][0]["params"] = ["gamma", "var", "W"]

    norm = nn.BatchNorm(constraints=[train.NonNegative(params="all")])
    net = MultiLayerNetwork(nn.VectorInput(3), [norm, nn.Output(2)])
    (constraint,) = as_from_dl4j(net, tmp_path, bind_all).layers["0"].constraints
    assert constraint.params == ("gamma",)


def test_a_loss_layer_opens_though_no_layer_states_its_size(tmp_path):
    layers = [nn.PReLU(shared_axes=[1]), nn.LossLayer(loss="mse")]
    net = as_from_dl4j(MultiLayerNetwork(nn.VectorInput(3), layers), tmp_path)
    assert net.score(np.array([[-1.0, 1, 2]]), np.zeros((1, 3))) == pytest.approx(5 / 3)


def test_a_prelu_tells_how_many_axes_its_input_has(tmp_path):
    def pool_by_default(config):
        config["confs"][1]["layer"]["poolingDimensions"] = None

    layers = [nn.PReLU(shared_axes=[1, 2]), nn.GlobalPool(), nn.Output(2)]
    net = MultiLayerNetwork(nn.ImageInput(4, 6, 3), layers)
    assert as_from_dl4j(net, tmp_path, pool_by_default).inputs["input"].shape[2] == 6


def test_the_one_class_layer_has_no_biases():
    plain, other = (
        MultiLayerNetwork(nn.VectorInput(3), [nn.OCNNOutput(2)], seed=0, **settings)
        for settings in ({}, {"bias_l2": 1.0, "bias_updater": train.Sgd()})
    )
    assert len(other.updater_state()) == len(plain.updater_state()) > 0
    assert other.score(DataSet(np.ones((2, 3)))) == plain.score(DataSet(np.ones((2, 3))))


def test_a_zip_cannot_hold_a_frozen_autoencoder(tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(3), [nn.AutoEncoder(2, frozen=True), nn.Output(2)])
    with pytest.raises(UnsupportedError, match="frozen AutoEncoder"):
        net.save(tmp_path / "model.zip")


def test_a_chain_that_sums_its_losses_cannot_reshape_steps_in_a_zip(tmp_path):
    net = MultiLayerNetwork(nn.SequenceInput(3), [nn.Dense(2), nn.RnnOutput(2)], reduction="sum")
    with pytest.raises(UnsupportedError, match=r"'0'.*takes the batch for one example"):
        net.save(tmp_path / "model.zip")


def test_dl4j_measures_the_distance_between_arrays_that_lie_differently(dl4j, tmp_path):
    layers = {
        "conv": (nn.Conv2D(2, 1), "x"),
        "apart": (nn.L2Distance(), "x", "conv"),
        "out": (nn.Output(1, loss="mse"), "apart"),
    }
    net = ComputationGraph({"x": nn.ImageInput(4, 3, 2)}, layers, ["out"], seed=0)
    net.save(tmp_path / "model.zip")
    data = DataSet(np.random.default_rng(0).normal(size=(3, 2, 4, 3)), np.ones((3, 1)))
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", DataSet([data.features], [data.labels]))
    assert [*samediff.load(tmp_path / "model.zip").layers] == [*layers]


def test_a_volume_is_flattened_as_it_lies_whatever_layout_is_stated(tmp_path):
    def misstate(config):
        config["inputPreProcessors"]["2"]["isNCDHW"] = False

    layers = [nn.Conv3D(3, 1), nn.Upsampling3D((2, 1, 1)), nn.Output(2)]
    net = MultiLayerNetwork(nn.VolumeInput(3, 4, 3, 2), layers)
    x = np.random.default_rng(0).normal(size=(2, 2, 3, 4, 3))
    assert as_from_dl4j(net, tmp_path, misstate).output(x) == pytest.approx(net.output(x))


def test_a_summed_score_counts_each_image_of_space_to_batch():
    layers = [nn.SpaceToBatch(2), nn.Output(2)]
    net = MultiLayerNetwork(nn.ImageInput(2, 2, 1), layers, reduction="sum", weight_init="zero")
    assert net.score(np.ones((3, 1, 2, 2)), [0, 1, 0]) == pytest.approx(3 * 4 * np.log(2))


_STEPS = nn.SequenceInput(2, 6, channels_last=True)
_NEIGHBOURS = {
    "in a row": {"a": (nn.LSTM(3), "x"), "b": (nn.Conv1D(3, 1), "a"), "c": (nn.LSTM(3), "b")},
    "side by side": {
        "a": (nn.LSTM(3), "x"),
        "b": (nn.Conv1D(3, 1), "x"),
        "c": (nn.Merge(), "a", "b"),
    },
    "an embedding": {
        "a": (nn.Conv1D(3, 1), "x"),
        "b": (nn.EmbeddingSequence(4, 3), "ids"),
        "c": (nn.Merge(), "a", "b"),
    },
}


@pytest.mark.parametrize("layers", _NEIGHBOURS.values(), ids=_NEIGHBOURS)
def test_dl4j_runs_a_graph_whose_layers_need_different_layouts(dl4j, tmp_path, layers):
    random = np.random.default_rng(0)
    inputs, features = {"x": _STEPS}, [random.normal(size=(3, 6, 2))]
    if "ids" in layers["b"]:
        inputs["ids"] = nn.SequenceInput(1, 6, channels_last=True)
        features.append(random.integers(4, size=(3, 6)).astype(float))
    head = {"out": (nn.RnnOutput(1, loss="mse"), "c")}
    net = ComputationGraph(inputs, layers | head, ["out"], seed=0)
    net.save(tmp_path / "model.zip")
    data = DataSet(features, [np.ones((3, 6, 1))])
    assert samediff.load(tmp_path / "model.zip").output(data) == pytest.approx(net.output(data))
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data)


def test_a_graph_that_dl4j_would_transpose_is_refused(tmp_path):
    def join(config):
        (copy,) = (name for name in config["vertices"] if "copied" in name)
        del config["vertices"][copy], config["vertexInputs"][copy]
        config["vertexInputs"]["b"] = ["a"]
        config["topologicalOrder"] = config["topologicalOrderStr"] = None

    turn = nn.Permute((2, 1), channels_last=False)
    layers = {"a": (nn.LSTM(2), "x"), "b-pre": (turn, "a"), "b": (nn.LSTM(2), "b-pre")}
    with pytest.raises(UnsupportedError, match="transposes once more"):
        as_from_dl4j(ComputationGraph({"x": _STEPS}, layers, ["b"]), tmp_path, join)


def test_an_adagrad_whose_schedule_dl4j_has_dropped_opens_with_the_default_rate(tmp_path):
    def drop(config):
        config["confs"][0]["layer"]["iupdater"]["learningRate"] = "NaN"

    net = MultiLayerNetwork(nn.VectorInput(3), [nn.Output(2)], updater=train.AdaGrad(0.5))
    with pytest.warns(UserWarning, match="drops the schedule of an AdaGrad"):
        loaded = as_from_dl4j(net, tmp_path, drop)
    assert "AdaGrad(lr=0.1," in repr(loaded._architecture.rules)
