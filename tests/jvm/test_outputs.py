"""Losses, output layers and box decoding against real DL4J."""

import json

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, nn, train
from samediff.formats.dl4j.losses import read_loss, write_loss
from samediff.nn.losses import example_losses, loss_function
from tests.jvm.compare import assert_same_as_dl4j
from tests.networks import outputs, perturbed

WEIGHTS = (0.5, 2, 3)
RNG = np.random.default_rng(0)
LOGITS = 2 * RNG.normal(size=(4, 3))
INDICES = np.array([[2.0], [0], [1], [2]])
ONE_HOT = np.eye(3)[INDICES[:, 0].astype(int)]
FLAGS = np.array([[1.0, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]])
AMOUNTS = RNG.uniform(0.5, 3, (4, 3))
ROWS, SINGLES = np.array([[1.0], [1], [0], [1]]), RNG.integers(2, size=(4, 3)) * 1.0

SCORED = {
    "mcxent clipped": (nn.Loss("mcxent", weights=WEIGHTS, clip_eps=0.2), "softmax", ONE_HOT),
    "mcxent unclipped": (nn.Loss("mcxent", clip_eps=0), "softmax", ONE_HOT),
    "mcxent after sigmoid": (nn.Loss("mcxent", clip_eps=0.4), "sigmoid", ONE_HOT),
    "nll": (nn.Loss("negativeloglikelihood", weights=WEIGHTS, clip_eps=0.2), "softmax", ONE_HOT),
    "sparse": (nn.Loss("sparse_mcxent", weights=WEIGHTS, clip_eps=0.2), "softmax", ONE_HOT),
    "xent": (nn.Loss("xent", weights=WEIGHTS, clip_eps=0.2), "sigmoid", FLAGS),
    "xent after softmax": (nn.Loss("xent", clip_eps=0.2), "softmax", FLAGS),
    "xent after identity": ("xent", "identity", FLAGS),
    **{
        name: (nn.Loss(name, weights=WEIGHTS), "softplus", AMOUNTS)
        for name in ("mse", "l2", "mae", "l1", "mape", "msle")
    },
    "kld": ("kld", "softmax", ONE_HOT),
    "kld after tanh": ("kld", "tanh", AMOUNTS - 0.6),
    "poisson": ("poisson", "softplus", AMOUNTS.round() - 1),
    "hinge": ("hinge", "identity", 2 * FLAGS - 1),
    "squared_hinge": ("squared_hinge", "identity", 2 * FLAGS - 1),
    "wasserstein": ("wasserstein", "tanh", 2 * FLAGS - 1),
    "cosine_proximity": ("cosine_proximity", "tanh", FLAGS),
    "multilabel": ("multilabel", "tanh", FLAGS),
    "fmeasure of one": (nn.FMeasureLoss(beta=2), "sigmoid", FLAGS[:, :1]),
    "fmeasure of two": ("fmeasure", "softmax", np.eye(2)[[0, 1, 1, 0]]),
    "mixture": (nn.MixtureDensityLoss(mixtures=1, label_width=1), "tanh", AMOUNTS[:, :1]),
}


@pytest.mark.parametrize("name", SCORED)
def test_each_loss_has_dl4js_score_under_each_mask(dl4j, name):
    loss, activation, labels = SCORED[name]
    logits = LOGITS[:, : labels.shape[1]] if name.startswith("fmeasure") else LOGITS
    masks = [None, ROWS, SINGLES] if loss_function(loss)._is_separable() else [None, ROWS]

    def scores(logits):
        hidden = [labels if mask is None else np.where(mask, labels, np.nan) for mask in masks]
        pairs = zip(hidden, masks, strict=True)
        each = [example_losses(loss, y, logits, activation, None, m).sum() for y, m in pairs]
        return sum(each), each

    with jax.enable_x64():
        slopes, ours = jax.jit(jax.grad(scores, has_aux=True))(logits)
    assert np.isfinite(slopes).all()
    assert read_loss(write_loss(loss)) == loss
    for mask, score in zip(masks, ours, strict=True):
        arrays = [INDICES if name == "sparse" else labels, logits, mask]
        theirs = dl4j.ask(
            "Outputs", what="score", loss=write_loss(loss), activation=activation, arrays=arrays
        )
        assert_allclose(score, theirs["score"], rtol=1e-9)


def test_we_read_the_losses_that_dl4j_makes(dl4j):
    read = {k: read_loss(json.loads(v)) for k, v in dl4j.ask("Outputs", what="losses").items()}
    weights = np.float32([0.1, 2, 3])
    assert read.pop("weighted mcxent") == nn.Loss("mcxent", weights=weights, clip_eps=0.2)
    assert read.pop("weighted xent") == nn.Loss("xent", weights=weights, clip_eps=0.3)
    assert read.pop("weighted mape") == nn.Loss("mape", weights=weights)
    assert read.pop("beta") == nn.FMeasureLoss(beta=2)
    assert read.pop("mixture") == nn.MixtureDensityLoss(mixtures=2, label_width=3)
    assert len(read) == 20
    assert read == {constant: nn.Output(2, loss=constant).loss for constant in read}


@pytest.mark.parametrize(
    "name",
    [
        "heads",
        *(pytest.param(x, marks=pytest.mark.thorough) for x in ("maps", "maps_channels_last")),
    ],
)
def test_we_run_and_train_the_output_layers_that_dl4j_builds(dl4j, tmp_path, name):
    dl4j.build(name, tmp_path / "built.zip", "Outputs")
    net = samediff.load(tmp_path / "built.zip")
    if name == "heads":
        data = outputs.data(net, masked=True)
    else:
        shapes = [(2, 3, 4), (2, 2, 3, 4)] if name == "maps" else [(3, 4, 2), (2, 3, 4, 2)]
        data = outputs.data(net, shapes=shapes)
    assert_same_as_dl4j(dl4j, net, tmp_path / "built.zip", data)


@pytest.mark.thorough
def test_masks_of_images_and_volumes_have_dl4js_shapes(dl4j, tmp_path):
    net, rng = perturbed("maps"), np.random.default_rng(3)
    net.save(tmp_path / "model.zip")
    data = outputs.data(net)
    for image, volume in [
        ((5, 1), (5, 1, 1, 1, 1)),
        ((5, 3, 4), (5, 1, 2, 1, 4)),
        ((5, 1, 3, 4), (5, 3, 2, 3, 4)),
    ]:
        masks = [rng.integers(2, size=image), np.ones((5, 1)), rng.integers(2, size=volume)]
        masked = DataSet(data.features, data.labels, labels_mask=masks)
        theirs = dl4j.run(tmp_path / "model.zip", net, masked, steps=1)
        assert_allclose(net.score(masked), theirs.score, rtol=1e-9)


@pytest.mark.thorough
def test_the_losses_train_as_in_dl4j(dl4j, tmp_path):
    """In float32, as DL4J has some of these gradients in no other type."""
    names = ["mape", "msle", "poisson", "hinge", "squared_hinge", "wasserstein", "cosine_proximity"]
    heads = {name: (nn.Output(3, loss=name), SCORED[name][2]) for name in [*names, "multilabel"]}
    heads["kld"] = nn.Output(3, loss="kld"), AMOUNTS / 4
    heads["fmeasure"] = nn.Output(2, loss=nn.FMeasureLoss(beta=2)), np.eye(2)[[0, 1, 1, 0]]
    heads["mixture"] = nn.Output(8, loss=outputs.MIXTURE), AMOUNTS[:, :2]
    layers = {name: (layer, "x") for name, (layer, _) in heads.items()}
    net = ComputationGraph(
        {"x": nn.VectorInput(3)}, layers, [*heads], updater=train.Sgd(0.1), seed=1
    )
    net.save(tmp_path / "model.zip")
    data = DataSet(LOGITS / 4, [labels for _, labels in heads.values()])
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data)


@pytest.mark.thorough
def test_without_a_labels_mask_the_loss_of_steps_goes_by_the_features_mask(dl4j, tmp_path):
    layers = [nn.SimpleRnn(2), nn.RnnLossLayer()]
    net = MultiLayerNetwork(nn.SequenceInput(3), layers, seed=1, dtype="float64")
    net.save(tmp_path / "model.zip")
    data = outputs.data(net, masked=True)
    data = DataSet(data.features, data.labels, data.features_mask)
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", data)


@pytest.mark.thorough
def test_a_mask_hides_single_outputs_of_a_sequence(dl4j, tmp_path):
    layers = [nn.RnnOutput(2, loss="mape")]
    net = MultiLayerNetwork(nn.SequenceInput(3), layers, seed=1, dtype="float64")
    net.save(tmp_path / "model.zip")
    rng = np.random.default_rng(0)
    x, y, mask = rng.random((4, 3, 5)), rng.random((4, 2, 5)), rng.integers(2, size=(4, 2, 5))
    assert_same_as_dl4j(dl4j, net, tmp_path / "model.zip", DataSet(x, y, labels_mask=mask))


@pytest.mark.parametrize(
    "window_size", [7, pytest.param(16, marks=pytest.mark.thorough)], ids=["full", "half empty"]
)
def test_each_epoch_resets_the_radius_as_in_dl4j(dl4j, tmp_path, window_size):
    layer = nn.OCNNOutput(3, activation="tanh", nu=0.3, window_size=window_size)
    net = MultiLayerNetwork(
        nn.VectorInput(2), [layer], updater=train.Adam(0.05), seed=1, dtype="float64"
    )
    net.save(tmp_path / "model.zip")
    batches = list(np.random.default_rng(0).normal(size=(3, 3, 2)))
    theirs = dl4j.ask(
        "Outputs", what="epochs", model=str(tmp_path / "model.zip"), batches=batches, epochs=4
    )
    history = net.fit([DataSet(x) for x in batches], epochs=4)
    assert_allclose(history.scores, theirs["scores"], rtol=1e-9)
    assert_allclose(net.params(), theirs["params"].ravel(), rtol=1e-9)


@pytest.mark.parametrize("iou", [None, 0.1])
def test_we_find_the_objects_that_dl4j_finds(dl4j, iou):
    output = np.random.default_rng(0).random((1, 2, 7, 3, 4))
    output[:, :, 2:4] *= 4
    output = output.reshape(1, 14, 3, 4)
    priors = np.array(outputs.PRIORS)
    theirs = dl4j.ask(
        "Outputs", what="objects", priors=priors, output=output, threshold=0.3, iou=iou or 0
    )
    layer, settings = nn.Yolo2Output(priors), {"threshold": 0.3, "iou_threshold": iou}
    found = layer.detect(output, **settings)
    rows = [
        (x.example, *x.top_left, *x.bottom_right, x.confidence, x.predicted_class) for x in found
    ]
    assert_allclose(rows, theirs["objects"], rtol=1e-12)
    assert layer.detect(np.moveaxis(output, 1, -1), channels_last=True, **settings) == found
