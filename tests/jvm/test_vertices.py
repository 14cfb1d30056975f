"""Vertices and preprocessors that DL4J's own builders put together, with no input type."""

import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, UnsupportedError, nn
from tests.jvm.compare import TOLERANCE, assert_same_as_dl4j
from tests.networks import data_for

_SEQUENCES = nn.SequenceInput(3)


def _built(dl4j, tmp_path, name):
    dl4j.build(name, path := tmp_path / "built.zip", "Vertices")
    return samediff.load(path), path


def _assert_same_outputs(dl4j, net, path, data):
    ours = net.output(data)
    theirs = dl4j.run(path, net, data).outputs
    for y, expected in zip(ours if isinstance(ours, list) else [ours], theirs, strict=True):
        assert_allclose(y, expected, **TOLERANCE[net.dtype])


@pytest.mark.parametrize(
    ("name", "inputs", "masked"),
    [
        ("video", [nn.SequenceInput(24)], True),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                ("reshapes", [nn.VectorInput(4)], False),
                ("words", [nn.SequenceInput(1)], True),
                ("translator", [_SEQUENCES, nn.SequenceInput(None)], True),
                ("siamese", [_SEQUENCES, _SEQUENCES], True),
                ("tiles", [nn.VectorInput(32)], False),
            ]
        ),
    ],
)
def test_we_train_and_save_again_what_dl4j_builds(dl4j, tmp_path, name, inputs, masked):
    net, path = _built(dl4j, tmp_path, name)
    assert [*net.inputs.values()] == inputs
    data = data_for(net, masked=masked, shapes=[(3, 6), (2, 6)] if name == "translator" else None)
    assert_same_as_dl4j(dl4j, net, path, data)

    net.save(tmp_path / "again.samediff")
    samediff.load(tmp_path / "again.samediff").save(tmp_path / "again.zip")
    assert_same_as_dl4j(dl4j, net, tmp_path / "again.zip", data)
    assert [*samediff.load(tmp_path / "again.zip").param_table] == [*net.param_table]


def test_preprocessors_leave_the_layers_their_indices(dl4j, tmp_path):
    net, _ = _built(dl4j, tmp_path, "video")
    assert [*net.layers] == ["0-pre", "0", "1-pre", "1", "2", "3"]
    assert {key.partition("_")[0] for key in net.param_table} == {"0", "1", "2", "3"}
    assert [*MultiLayerNetwork(net.inputs["input"], net.layers.values()).layers] == [*net.layers]


def test_a_network_may_end_in_rows_of_time_steps(dl4j, tmp_path):
    net, path = _built(dl4j, tmp_path, "headless")
    data = DataSet(np.random.default_rng(0).normal(size=(2, 3, 5)))
    _assert_same_outputs(dl4j, net, path, data)
    net.save(tmp_path / "again.zip")
    _assert_same_outputs(dl4j, net, tmp_path / "again.zip", data)


def test_dl4j_gives_our_outputs_for_gaps_and_unequal_lengths(dl4j, tmp_path):
    layers = {
        "back": (nn.ReverseTimeSeries(), "a"),
        "twice": (nn.Scale(2), "a"),
        "last": (nn.LastStep(), "twice"),
        "pair": (nn.Stack(), "a", "b"),
        "second": (nn.Unstack(1, 2), "pair"),
        "mean": (nn.GlobalPool("avg"), "second"),
        "unit": (nn.L2Normalize(eps=4.0), "a"),
    }
    outputs = ["back", "last", "pair", "mean", "unit"]
    net = ComputationGraph({"a": _SEQUENCES, "b": _SEQUENCES}, layers, outputs)
    net.save(path := tmp_path / "model.zip")
    rng = np.random.default_rng(0)
    masks = [np.array([[1, 0, 1, 1, 0], [1, 1, 0, 0, 1]]), np.array([[1, 1, 0], [1, 1, 1]])]
    data = DataSet([rng.normal(size=(2, 3, 5)), rng.normal(size=(2, 3, 3))], features_mask=masks)
    _assert_same_outputs(dl4j, net, path, data)


def test_old_keras_imports_flatten_with_the_channels_last(dl4j, tmp_path):
    net = MultiLayerNetwork(nn.ImageInput(2, 3, 4), [nn.Dense(5)], dtype="float64", seed=0)
    net.save(tmp_path / "plain.zip")
    with zipfile.ZipFile(tmp_path / "plain.zip") as plain:
        config, params = (
            json.loads(plain.read("configuration.json")),
            plain.read("coefficients.bin"),
        )
    package = "org.deeplearning4j.nn.modelimport.keras.preprocessors"
    config["inputPreProcessors"]["0"]["@class"] = (
        f"{package}.TensorFlowCnnToFeedForwardPreProcessor"
    )
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as old:
        old.writestr("configuration.json", json.dumps(config))
        old.writestr("coefficients.bin", params)

    loaded, x = samediff.load(tmp_path / "old.zip"), np.random.default_rng(0).random((2, 4, 2, 3))
    expected = x.transpose(0, 2, 3, 1).reshape(2, -1) @ net.param_table["0_W"]
    assert_allclose(loaded.output(x), expected)
    loaded.save(tmp_path / "again.zip")
    assert_allclose(dl4j.run(tmp_path / "again.zip", loaded, DataSet(x)).outputs[0], expected)


_IMAGES, _LAST = nn.ImageInput(2, 3, 4), nn.SequenceInput(3, channels_last=True)


@pytest.mark.parametrize(
    ("kind", "layers", "message"),
    [
        (_IMAGES, [nn.Subset(0, 1, axis="width")], "only the axis after the batch"),
        (_IMAGES, [nn.L2Normalize(axis="channels")], "axis='channels'"),
        (nn.VolumeInput(2, 2, 2, 2), [nn.Unstack(0, 1)], "volumes"),
        (_SEQUENCES, [nn.Flatten()], "state every size"),
        (_SEQUENCES, [nn.Reshape((1, -1))], "a size that is free"),
        (_SEQUENCES, [nn.LastStep(masked=False)], "must name an input"),
        (_SEQUENCES, [nn.Permute((2, 1)), nn.ReverseTimeSeries()], "reads that of an input"),
        (_LAST, [nn.Unstack(0, 2), nn.Dense(2), nn.GlobalPool()], "1/2 for each example"),
    ],
)
def test_a_zip_refuses_what_dl4j_would_not_compute(tmp_path, kind, layers, message):
    wired = {f"v{i + 1}": (layer, f"v{i}") for i, layer in enumerate(layers)}
    with pytest.raises(UnsupportedError, match=rf"Layer 'v\d' .*{message}"):
        ComputationGraph({"v0": kind}, wired, [*wired][-1:]).save(tmp_path / "model.zip")


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([nn.LSTM(2), nn.Permute((2, 1))], "a reshape at the end"),
        ([nn.LastStep(), nn.Output(2)], "only a ComputationGraph"),
        ([nn.LSTM(2), nn.Permute((2, 1), channels_last=True), nn.LSTM(2)], "transposes once more"),
        ([nn.SplitFrames(nn.VectorInput(3)), nn.JoinFrames(), nn.LSTM(2)], "masks at another"),
    ],
)
def test_a_zip_refuses_what_a_chain_would_not_compute(tmp_path, layers, message):
    with pytest.raises(UnsupportedError, match=message):
        MultiLayerNetwork(_SEQUENCES, layers).save(tmp_path / "model.zip")
