"""Output layers and losses, by arithmetic. tests/jvm/test_outputs.py compares them with DL4J."""

import json
import zipfile
from dataclasses import dataclass

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import (
    ConfigError,
    DataError,
    DataSet,
    MultiLayerNetwork,
    ShapeError,
    UnsupportedError,
    nn,
    ops,
    train,
)
from samediff.formats.dl4j.losses import read_loss
from samediff.nn.losses import example_losses

MIXTURE = nn.MixtureDensityLoss(mixtures=2, label_width=1)
YOLO = nn.Yolo2Output([(1, 1)])
VECTOR, IMAGE = nn.VectorInput(2), nn.ImageInput(1, 2, 6)


def net(kind, *layers, **settings):
    return MultiLayerNetwork(kind, layers, seed=0, dtype="float64", **settings)


def test_rl4js_loss_rewards_advantage_and_entropy():
    loss = read_loss({"@class": "org.deeplearning4j.rl4j.network.ac.ActorCriticLoss"})
    p = np.array([0.25, 0.75]) + 1e-5
    score = net(VECTOR, nn.LossLayer(loss=loss)).score(np.log([[1, 3]]), [[-2, 0]])
    assert_allclose(score, 2 * np.log(p[0]) + 0.01 * (p * np.log(p)).sum())


@pytest.mark.parametrize("loss", ["mcxent", "xent", "kld", "poisson", "msle"])
def test_padding_of_zeros_has_a_finite_slope(loss):
    def total(outputs):
        labels, mask = np.float32([[1, 0], [np.nan, np.nan]]), np.array([[1], [0]])
        return example_losses(loss, labels, outputs, "identity", None, mask).sum()

    slopes = jax.jit(jax.grad(total))(np.float32([[0.5, 0.5], [0, -1]]))
    assert np.isfinite(slopes).all()
    assert not slopes[1].any()


def test_a_mixture_predicts_its_mean_and_survives_far_labels():
    model = net(nn.VectorInput(6), nn.LossLayer(loss=MIXTURE))
    x = [[0, np.log(3), 0, 0, 4, 8]]
    assert_allclose(model.predict(x), [[7]])
    assert_allclose(model.evaluate(x, [[9]]).mse(), 4)
    assert_allclose(model.score(x, [[108]]), 100**2 / 2 + np.log(2 * np.pi) / 2 - np.log(0.75))


@pytest.mark.parametrize("last", [False, True], ids=["channels first", "channels last"])
def test_pixels_take_class_indices_and_masks(last):
    model = net(nn.ImageInput(1, 3, 2, channels_last=last), nn.CnnLossLayer())
    p = np.array([[[[0.2, 0.8], [0.6, 0.4], [0.9, 0.1]]]] * 2)
    x = np.log(p if last else np.moveaxis(p, -1, 1))
    assert model.predict(x).tolist() == [[[1, 0, 0]]] * 2
    data = DataSet(x, [[[1, 1, 255]], [[0, 0, 0]]], labels_mask=[[[1, 1, 0]], [[0, 0, 1]]])
    assert_allclose(model.score_examples(data), -np.log([0.8 * 0.4, 0.9]))
    assert model.evaluate(data).accuracy == pytest.approx(2 / 3)
    assert model.evaluate(DataSet(x, data.labels[[1, 1]], labels_mask=[0, 1])).accuracy == 2 / 3


def test_a_mask_of_single_outputs_goes_with_class_indices():
    data = DataSet(
        np.log([[1, 3], [1, 1], [1, 1]]), [1, 0, -1], labels_mask=[[0, 1], [0, 1], [0, 0]]
    )
    assert_allclose(net(VECTOR, nn.LossLayer()).score_examples(data), [-np.log(0.75), 0, 0])


def test_a_mask_hides_single_outputs_in_the_users_layout():
    model = net(nn.SequenceInput(2, channels_last=True), nn.RnnLossLayer(loss="xent"))
    x = np.log([[[4, 1 / 4], [9, 1], [1 / 9, 1]]])  # The odds.
    mask = [[[1, 1], [0, 0], [1, 0]]]
    data = DataSet(x, np.where(mask, 1, np.nan), labels_mask=mask)
    assert_allclose(model.score(data), -np.log(0.8 * 0.2 * 0.1))
    assert [model.evaluate(data).accuracy(column) for column in (0, 1)] == [0.5, 0]


def test_centers_move_toward_the_examples_that_count():
    layer = nn.CenterLossOutput(2, alpha=0.9, lambda_=2)
    model = net(VECTOR, layer, updater=train.Sgd(0.1))
    model.set_params(np.zeros(model.num_params))
    graph = model.to_samediff(labels_mask=True)
    labels = [[1, 0], [1, 0], [np.nan, np.nan]]
    data = DataSet([[1, 2], [3, 0], [50, 50]], labels, labels_mask=[1, 1, 0])
    for trained in (model, graph):
        assert_allclose(trained.fit(data).scores, [(2 * np.log(2) + 5 + 9) / 3])
    # The sum of the offsets, over one more than their count, and over the size of the batch.
    assert_allclose(model.param_table["0_cL"], [[0.4, 0.2], [0, 0]])
    assert_allclose(graph["0_cL"].value, [[0.4, 0.2], [0, 0]])


@dataclass(frozen=True)
class Tally(nn.LayerWithLoss):
    """Adds up its labels. It has no name, so a file holds only its ops."""

    def param_specs(self, x):
        return {"seen": nn.Param((1,), 0, trainable=False)}

    def forward(self, params, x, *, ctx):
        return x

    def losses(self, params, x, labels, *, ctx):
        if ctx.training:
            ctx.update(seen=ctx.state["seen"] + ops.base.sum(labels))
        return ops.base.sum(x * labels, axis=1)


def test_a_custom_loss_keeps_state_with_and_without_its_class(tmp_path):
    model = net(VECTOR, nn.Dense(2), Tally())
    model.save(tmp_path / "tally.samediff")
    loaded, graph = samediff.load(tmp_path / "tally.samediff"), model.to_samediff()
    for trained in (model, loaded, graph):
        trained.fit(DataSet([[1, 1]], [[2, 3]]), epochs=2)
    seen = model.param_table["1_seen"], loaded.param_table["1_seen"], graph["1_seen"].value
    assert_array_equal(seen, [[10]] * 3)


def test_the_window_of_a_one_class_layer_is_saved_but_is_no_parameter(tmp_path):
    model = net(VECTOR, nn.OCNNOutput(2, nu=0.5, window_size=3))
    assert (list(model.param_table), model.num_params) == (["0_w", "0_v", "0_r"], 7)
    batches = [DataSet(x) for x in np.random.default_rng(0).normal(size=(2, 2, 2))]
    model.fit(batches)
    model.save(tmp_path / "model.samediff")
    resumed = samediff.load(tmp_path / "model.samediff")
    assert_array_equal(resumed.fit(batches).scores, model.fit(batches).scores)


def test_boxes_suppress_only_those_of_their_image_and_class():
    def box(x, confidence, example=0, classes=(0.9, 0.1)):
        place = {"example": example, "center_x": x, "center_y": 0, "width": 2, "height": 2}
        return nn.DetectedObject(**place, confidence=confidence, class_probabilities=classes)

    best, others = box(0, 0.9), [box(1, 0.5, example=1), box(1, 0.5, classes=(0, 1)), box(5, 0.5)]
    assert best.iou(box(1, 0.5)) == pytest.approx(2 / 6)
    found = nn.non_max_suppression([box(1, 0.5), best, *others], iou_threshold=0.3)
    assert found == [best, *others]


def test_a_zip_opens_with_an_activation_that_fits_no_loss(tmp_path):
    for layer in (nn.Output(2, activation="relu", loss="xent", validate=False), nn.Output(2)):
        net(VECTOR, layer).save(tmp_path / "model.zip")
        assert samediff.load(tmp_path / "model.zip").layers["0"].validate == layer.validate
    net(VECTOR, nn.Output(1, validate=False)).save(tmp_path / "model.zip")
    assert samediff.load(tmp_path / "model.zip").output([[1, 2]]).tolist() == [[1]]


def test_dl4j_is_not_told_to_reset_a_trained_radius(tmp_path):
    net(VECTOR, nn.OCNNOutput(2)).save(tmp_path / "model.zip")
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        (conf,) = json.loads(archive.read("configuration.json"))["confs"]
    assert (conf["layer"]["configureR"], conf["variables"]) == (False, ["w", "v", "r"])


@pytest.mark.parametrize(
    ("kind", "layer", "message"),
    [
        (VECTOR, nn.CenterLossOutput(2, loss="sparse_mcxent"), "center loss throws"),
        (nn.SequenceInput(2, channels_last=True), nn.RnnLossLayer(), "channels-last sequences"),
    ],
    ids=["center loss", "sequences"],
)
def test_a_zip_refuses_what_dl4j_throws_on(tmp_path, kind, layer, message):
    with pytest.raises(UnsupportedError, match=f"Layer '0'.*{message}"):
        net(kind, layer).save(tmp_path / "model.zip")


X, GRID = np.ones((2, 2)), np.ones((1, 6, 1, 2))
BAD_SETTINGS = [
    (lambda: nn.Output(2, activation="sigmoid", loss="mcxent"), "'softmax'.*validate=False"),
    (lambda: nn.CnnLossLayer(activation="softmax", loss=nn.Loss("xent")), "needs.*'sigmoid'"),
    (lambda: nn.Loss("hinge", weights=[1, 2]), "takes no `weights`.*mcxent"),
    (lambda: nn.Loss("mse", clip_eps=0.1), "takes no `clip_eps`"),
    (lambda: nn.Loss("mse", weights=[[1, 2]]), "`weights` of Loss"),
    (lambda: nn.Yolo2Output([1, 2]), r"`priors`.*\(width, height\)"),
    (lambda: nn.OCNNOutput(2, l2=0.1), "penalty of its own"),
    (lambda: nn.CenterLossOutput(6, loss=MIXTURE), "needs classes"),
    (lambda: net(IMAGE, YOLO).evaluate(GRID, GRID[:, :5]), "nothing to compare"),
    (lambda: YOLO.detect(GRID, threshold=50), "`threshold`"),
]
BAD_SHAPES = [
    (lambda: net(VECTOR, nn.Output(3, loss=nn.Loss("l1", weights=[1, 2]))), "2 weights for 3"),
    (lambda: net(VECTOR, nn.Output(3, loss="fmeasure")), "1 or 2 outputs"),
    (lambda: net(VECTOR, nn.Output(5, loss=MIXTURE)), "needs 6 outputs, but got 5"),
    (lambda: net(VECTOR, nn.Output(6, loss=MIXTURE)).score(X, X), r"\(2, 1\), but got \(2, 2\)"),
    (lambda: net(VECTOR, nn.CnnLossLayer()), "takes images"),
    (lambda: net(VECTOR, nn.RnnLossLayer()), "Use LossLayer"),
    (lambda: net(nn.ImageInput(2, 2, 1), nn.CnnLossLayer()), "always give 1"),
    (lambda: net(IMAGE, nn.Yolo2Output([(1, 1), (2, 2)])), r"2 \* \(5 \+ classes\).*got 6"),
    (lambda: net(IMAGE, YOLO).score(GRID, GRID), r"shape \(1, 5, 1, 2\)"),
    (lambda: YOLO.detect(GRID, channels_last=True), "Check `channels_last`"),
    (
        lambda: net(VECTOR, nn.LossLayer(loss="multilabel")).score(DataSet(X, X, labels_mask=X)),
        r"single outputs.*shape \(2,\)",
    ),
    (
        lambda: net(IMAGE, nn.CnnLossLayer()).score(DataSet(GRID, GRID, labels_mask=[[[1], [1]]])),
        r"mask of shape \(1, 1, 2\).*each pixel",
    ),
]
BAD_VALUES = [
    (lambda: net(IMAGE, nn.CnnLossLayer()).score(GRID, [[[0, 6]]]), "0 to 5, but example 0 has 6"),
    (lambda: net(IMAGE, YOLO).score(GRID, -GRID[:, :5].cumsum(1)), "two corners"),
    (lambda: net(VECTOR, nn.LossLayer()).score(DataSet(X, X, labels_mask=X / 2)), "has 0.5"),
]
MISTAKES = {ConfigError: BAD_SETTINGS, ShapeError: BAD_SHAPES, DataError: BAD_VALUES}


@pytest.mark.parametrize(
    ("error", "mistake", "message"),
    [
        pytest.param(error, *case, id=f"{error.__name__}-{number}")
        for error, cases in MISTAKES.items()
        for number, case in enumerate(cases)
    ],
)
def test_mistakes_are_named(error, mistake, message):
    with pytest.raises(error, match=message):
        mistake()
