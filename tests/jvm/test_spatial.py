"""Layers along time and space, norms and embeddings, against real DL4J."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, nn, train
from tests.jvm.compare import assert_same_as_dl4j
from tests.networks import data_for


def built(dl4j, tmp_path, name):
    dl4j.build(name, path := tmp_path / "built.zip", "Spatial")
    return samediff.load(path), path


def assert_same_outputs(dl4j, net, path, data):
    ours = net.output(data)
    theirs = dl4j.run(path, net, data).outputs
    for output, expected in zip(ours if isinstance(ours, list) else [ours], theirs, strict=True):
        assert_allclose(output, expected, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("name", "shapes", "steps"),
    [
        ("norms", None, 3),
        pytest.param("causal", None, 3, marks=pytest.mark.thorough),
        pytest.param("local", None, 0, marks=pytest.mark.thorough),
        pytest.param("capsules", [(2, 6, 5)], 0, marks=pytest.mark.thorough),
    ],
)
def test_we_run_and_train_what_dl4j_builds(dl4j, tmp_path, name, shapes, steps):
    net, path = built(dl4j, tmp_path, name)
    assert_same_as_dl4j(dl4j, net, path, data := data_for(net, shapes=shapes), steps)

    net.save(tmp_path / "again.samediff")
    samediff.load(tmp_path / "again.samediff").save(tmp_path / "again.zip")
    assert_same_outputs(dl4j, net, tmp_path / "again.zip", DataSet(data.features))


def test_space_to_batch_and_a_network_wide_dropout_cross_in_both_directions(dl4j, tmp_path):
    net, path = built(dl4j, tmp_path, "dropped")
    data = DataSet(np.random.default_rng(0).normal(size=(3, 2, 2, 3)))
    assert len(net.output(data)) == 12
    assert_same_outputs(dl4j, net, path, data)
    net.save(tmp_path / "again.zip")
    assert_same_outputs(dl4j, net, tmp_path / "again.zip", data)
    for model in (net, samediff.load(tmp_path / "again.zip")):
        assert [layer.dropout.keep for layer in model.layers.values()] == [0.75] * 6


@pytest.mark.parametrize("channels_last", [False, True])
def test_dl4j_pools_the_axes_that_we_name(dl4j, tmp_path, channels_last):
    layers = {
        "rows": (nn.GlobalPool("max", over="width"), "x"),
        "pixels": (nn.GlobalPool("pnorm", over="channels", p=3), "x"),
        "columns": (nn.GlobalPool("avg", over=("channels", "height")), "x"),
        "steps": (nn.GlobalPool("sum", over="features"), "rows"),
        "blocks": (nn.SpaceToBatch((3, 2), padding=(0, (0, 1))), "x"),
    }
    if not channels_last:
        layers["pixel"] = (nn.GlobalPool("avg", keepdims=True), "x")
        layers["step"] = (nn.GlobalPool("max", keepdims=True), "rows")
    kind = nn.ImageInput(3, 5, 4, channels_last=channels_last)
    net = ComputationGraph({"x": kind}, layers, [*layers], dtype="float64")
    net.save(tmp_path / "model.zip")
    x = np.random.default_rng(0).normal(size=(2, *kind.shape))
    assert_same_outputs(dl4j, net, tmp_path / "model.zip", DataSet(x))


@pytest.mark.thorough
def test_each_samediff_layer_of_dl4j_doubles_the_gradient_and_scores_no_penalty(dl4j, tmp_path):
    layers = [
        nn.LocallyConnected2D(2, 2, padding="same", l2=0.5),
        nn.PrimaryCapsules(3, 1, kernel=2),
        nn.Capsule(2, 3, bias=True),
        nn.LocallyConnected1D(2, 2),
        nn.CapsuleStrength(),
        nn.Output(2),
    ]
    kind = nn.ImageInput(4, 3, 1)
    net = MultiLayerNetwork(kind, layers, updater=train.Sgd(1.0), dtype="float64", seed=0)
    net.save(tmp_path / "model.zip")
    theirs = dl4j.run(tmp_path / "model.zip", net, data := data_for(net), steps=1)

    first = net.param_table["0_W"].ravel()
    slope = np.pad(0.5 * first, (0, net.num_params - first.size))
    factors = [np.full(x.size, 2 ** (5 - int(key[0]))) for key, x in net.param_table.items()]
    doubled = np.concatenate(factors) * net.gradient(data)
    assert_allclose(net.params() - theirs.params, doubled + slope, atol=1e-9)
    assert net.score(data) == pytest.approx(theirs.score)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "builder", "shape"),
    [
        ("pool_over_features", "Built", (2, 4, 3)),
        ("pooled_steps", "Spatial", (2, 6, 3)),
        ("pooled_width", "Spatial", (2, 2, 6, 3)),
        ("embedded_steps", "Spatial", (2, 1, 4)),
    ],
)
def test_we_read_what_depends_on_the_form_of_the_data(dl4j, tmp_path, name, builder, shape):
    dl4j.build(name, path := tmp_path / "built.zip", builder)
    net, data = samediff.load(path), DataSet(np.random.default_rng(0).integers(7, size=shape))
    assert_same_outputs(dl4j, net, path, data)
    net.save(tmp_path / "again.zip")
    assert_same_outputs(dl4j, net, tmp_path / "again.zip", data)
    assert_allclose(samediff.load(tmp_path / "again.zip").output(data), net.output(data))


@pytest.mark.parametrize(
    ("mode", "shape"),
    [
        ("avg", (3, 1, 9, 1)),
        pytest.param("max", (3, 1, 9, 7), marks=pytest.mark.thorough),
        pytest.param("pnorm", (3, 1, 1, 7), marks=pytest.mark.thorough),
    ],
)
def test_masked_images_pool_as_in_dl4j(dl4j, tmp_path, mode, shape):
    layers = [nn.Conv2D(2, (2, 3), padding=(1, 0)), nn.AvgPool2D(2), nn.GlobalPool(mode)]
    net = MultiLayerNetwork(
        nn.ImageInput(9, 7, 1), [*layers, nn.Output(3)], seed=0, dtype="float64"
    )
    net.save(tmp_path / "model.zip")
    reach = np.add.outer(np.arange(shape[2]), np.arange(shape[3]))
    mask = (reach < np.array([1, 20, 4])[:, None, None])[:, None]
    data = data_for(net)[:3]
    assert_same_as_dl4j(
        dl4j, net, tmp_path / "model.zip", DataSet(data.features, data.labels, mask)
    )


def test_the_images_of_space_to_batch_share_their_examples_label(dl4j, tmp_path):
    layers = [nn.SpaceToBatch((2, 1)), nn.Output(3)]
    net = MultiLayerNetwork(nn.ImageInput(4, 3, 2), layers, seed=0, dtype="float64")
    net.save(tmp_path / "model.zip")
    x, y = np.random.default_rng(0).normal(size=(3, 2, 4, 3)), np.eye(3)
    tiled = SimpleNamespace(
        features=[x], labels=[np.tile(y, (2, 1))], features_mask=None, labels_mask=None
    )
    theirs = dl4j.run(tmp_path / "model.zip", net, tiled)
    assert net.score(DataSet(x, y)) == pytest.approx(theirs.score)
    right = theirs.outputs[0].argmax(1) == [0, 1, 2] * 2
    assert net.evaluate(DataSet(x, y)).accuracy == right.mean()
