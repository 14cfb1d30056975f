"""Norms, windows, global pools and capsules. tests/jvm/test_spatial.py has what DL4J can check."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataError, MultiLayerNetwork, ShapeError, UnsupportedError, nn
from samediff.nn.layers.base import Context

IMAGE, SEQUENCE, VECTOR = nn.ImageInput(5, 4, 2), nn.SequenceInput(2), nn.VectorInput(3)
FIXED = nn.SequenceInput(2, 6)


def net(kind, *layers):
    return MultiLayerNetwork(kind, layers, seed=0, dtype="float64")


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("kind", [VECTOR, nn.SequenceInput(3, 4), nn.ImageInput(2, 4, 3)], ids=str)
def test_layer_norm_is_pytorchs_over_the_channels(kind):
    torch = pytest.importorskip("torch")
    model, x = net(kind, nn.LayerNorm(eps=0.01)), normal(2, *kind.shape)
    assert_array_equal(model.params(), [1, 1, 1, 0, 0, 0])
    model.set_params(normal(6))
    gamma, beta = torch.tensor(normal(2, 3))
    expected = torch.nn.functional.layer_norm(
        torch.tensor(x).movedim(1, -1), [3], gamma, beta, 0.01
    )
    assert_allclose(model.output(x), expected.movedim(-1, 1), rtol=1e-9)


def test_norms_start_where_they_are_told():
    norms = nn.Dense(2, layer_norm=True, gain_init=3), nn.BatchNorm(gamma_init=2, beta_init=-1)
    assert_array_equal(net(VECTOR, *norms).params()[6:], [0, 0, 3, 3, 2, 2, -1, -1, 0, 0, 1, 1])


def test_a_locked_gamma_applies_without_a_beta():
    model = net(VECTOR, nn.BatchNorm(gamma_init=2, lock_gamma_beta=True, eps=3))
    assert list(model.param_table) == ["0_mean", "0_var"]
    assert_allclose(model.output([[1.0, 2.0, 3.0]]), [[1, 2, 3]])


@pytest.mark.parametrize(
    ("kind", "layer", "key", "fans"),
    [
        (nn.ImageInput(8, 8, 4), nn.LocallyConnected2D(12, 2, stride=2), "W", 16 + 12),
        (nn.SequenceInput(8, 30), nn.LocallyConnected1D(6, 3, stride=2), "W", 24 + 9),
        (nn.ImageInput(9, 9, 2), nn.PrimaryCapsules(4, 8), "weight", 162 + 32 * 81 / 4),
        (nn.SequenceInput(20, 4), nn.Capsule(5, 8), "weight", 80 + 40),
    ],
    ids=["local2d", "local1d", "primary", "capsule"],
)
def test_first_weights_have_dl4js_fans(kind, layer, key, fans):
    assert net(kind, layer).param_table[f"0_{key}"].var() == pytest.approx(2 / fans, rel=0.1)


def test_a_locally_connected_layer_with_one_filter_everywhere_is_a_convolution():
    window = {"stride": (2, 1), "padding": "same", "dilation": (1, 2)}
    shared = net(IMAGE, nn.Conv2D(3, (3, 2), **window))
    local = net(IMAGE, nn.LocallyConnected2D(3, (3, 2), by_column=False, **window))
    local.param_table["0_W"] = np.tile(shared.param_table["0_W"].reshape(3, -1).T, (12, 1, 1))
    assert_allclose(local.output(x := normal(2, 2, 5, 4)), shared.output(x), atol=1e-12)


def test_a_causal_dilated_locally_connected_layer_by_hand():
    model = net(nn.SequenceInput(1, 3), nn.LocallyConnected1D(1, 2, padding="causal", dilation=2))
    model.set_params([1, 2, 3, 4, 5, 6, 0.5])
    assert_allclose(model.output([[[1.0, 10.0, 100.0]]]), [[[2.5, 40.5, 605.5]]])


def test_zeros_after_a_short_sequence_cover_its_padding():
    model = net(nn.SequenceInput(1), nn.ZeroPadding1D((0, 1)), nn.GlobalPool("avg"))
    assert_allclose(model.output([[[3.0, 6.0, 90.0]]], masks=[[1, 1, 0]]), [[3]])


def test_global_pools_keep_the_axes_of_channels_last_images():
    kind, x = nn.ImageInput(5, 4, 2, channels_last=True), normal(3, 5, 4, 2)
    pools = nn.GlobalPool("sum", over="height", keepdims=True), nn.GlobalPool(keepdims=True)
    expected = x.sum(1, keepdims=True).max(2, keepdims=True)
    assert_allclose(net(kind, *pools).output(x), expected, strict=True)


@pytest.mark.parametrize(
    "layer",
    [
        nn.Upsampling1D(1, dropout=nn.Dropout(keep=0.5)),
        nn.Upsampling2D(1, dropout=nn.Dropout(keep=0.5)),
        nn.MaxPool3D(1, dropout=nn.Dropout(keep=0.5)),
        nn.AvgPool3D(1, dropout=nn.Dropout(keep=0.5)),
        nn.SpaceToDepth(1, dropout=nn.Dropout(keep=0.5)),
        nn.SpaceToBatch(1, dropout=nn.Dropout(keep=0.5)),
        nn.ElementWiseMultiplication(dropout=nn.Dropout(keep=0.5)),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_input_dropout_acts_in_training(layer):
    x = np.ones((2, *[2] * getattr(layer, "_axes", 0), 8), "float32")
    ctx = Context((None,), {}, jax.random.key(0), {})
    assert set(np.ravel(layer.forward({"W": 1, "b": 0}, x, ctx=ctx))) == {0, 2}


def _real_steps(layer, params, x, length):
    """What the layer gives, channels last, for the first `length` steps of `x`."""
    mask = (np.arange(x.shape[1]) < length).astype("float32")[None]
    y = np.asarray(layer.forward(params, x, ctx=Context((mask,), {}, None, {})))
    kept = layer.output_mask(mask)
    return y if kept is None else y[np.asarray(kept) > 0]


@pytest.mark.parametrize(
    "layer",
    [
        nn.Conv1D(1, 3, padding="causal"),
        nn.Conv1D(1, 3, padding="causal", stride=2),
        nn.Conv1D(1, 3, padding="same"),
        nn.Conv1D(1, 3),
        nn.AvgPool1D(1, stride=2),
        nn.AvgPool1D(2),
        nn.MaxPool1D(3, stride=1, padding="causal"),
        nn.Upsampling1D(),
        nn.ZeroPadding1D(),
        nn.Cropping1D(),
        nn.GlobalPool("avg"),
        nn.GlobalPool("avg", over="features"),
    ],
    ids=lambda layer: type(layer).__name__,
)
@pytest.mark.thorough
def test_a_layer_is_causal_exactly_if_masked_steps_at_the_end_change_nothing(layer):
    params = {"W": np.ones((1, 1, 3, 1), "float32"), "b": np.zeros(1, "float32")}
    x = np.arange(1, 8, dtype="float32").reshape(1, 7, 1)
    results = [[_real_steps(layer, params, x[:, :end], n) for end in (n, 7)] for n in (4, 5)]
    assert layer._is_causal() == all(np.array_equal(*pair) for pair in results)


def test_strict_is_kept_in_a_zip(tmp_path):
    net(SEQUENCE, nn.MaxPool1D(2, strict=True)).save(tmp_path / "model.zip")
    model = samediff.load(tmp_path / "model.zip")
    assert_array_equal(model.output(np.arange(8).reshape(1, 2, 4)), [[[1, 3], [5, 7]]])
    with pytest.raises(ShapeError, match=r"'0'.*strict.*misses 1 of the length of 5"):
        model.output(np.zeros((1, 2, 5)))


BAD = [
    (ConfigError, lambda: nn.Dense(2, gain_init=2), "Add layer_norm=True"),
    (ConfigError, lambda: nn.Conv2D(2, 3, padding="same", strict=True), "Leave one of them out"),
    (ConfigError, lambda: nn.GlobalPool(over="time"), "name of an axis.*steps"),
    (ConfigError, lambda: nn.PrimaryCapsules(4, leak=0.1), "Add relu=True"),
    (ShapeError, lambda: net(IMAGE, nn.Conv2D(1, 2, stride=2, strict=True)), "1 of the height"),
    (ShapeError, lambda: net(IMAGE, nn.GlobalPool(over="steps")), "some, but not all, of.*height"),
    (ShapeError, lambda: net(FIXED, nn.GlobalPool(over=("steps", "features"))), "but not all"),
    (ShapeError, lambda: net(IMAGE, nn.SpaceToBatch()), r"\(5, 4\).*multiples of \(2, 2\)"),
    (ShapeError, lambda: net(SEQUENCE, nn.LocallyConnected1D(2, 2)), "State every size"),
    (ShapeError, lambda: net(IMAGE, nn.Capsule(2, 2)), "Put a PrimaryCapsules"),
    (ShapeError, lambda: net(SEQUENCE, nn.Capsule(2, 2)), "State `steps`"),
    (ShapeError, lambda: net(IMAGE, nn.PrimaryCapsules(2, 1, kernel=2, capsules=9)), "makes 4"),
    (
        DataError,
        lambda: net(FIXED, nn.CapsuleStrength()).output(normal(1, 2, 6), masks=np.ones((1, 6))),
        "capsules have no padding",
    ),
    (
        DataError,
        lambda: net(FIXED, nn.GlobalPool(over="features")).output(
            normal(1, 2, 6), masks=np.ones((1, 6))
        ),
        "leave out the mask, or `over`",
    ),
]


@pytest.mark.parametrize(("error", "attempt", "message"), BAD, ids=[row[2] for row in BAD])
def test_bad_input_is_named_with_its_fix(error, attempt, message):
    with pytest.raises(error, match=message):
        attempt()


LAST = nn.ImageInput(5, 4, 2, channels_last=True)
NO_ZIP = [
    (VECTOR, nn.LayerNorm(), r"Dense\(layer_norm=True\)"),
    (VECTOR, nn.BatchNorm(gamma_init=2, lock_gamma_beta=True), "gamma locked at 2"),
    (LAST, nn.GlobalPool(keepdims=True), "keepdims=True"),
    (IMAGE, nn.GlobalPool(over="width", keepdims=True), "keepdims=True for"),
    (IMAGE, nn.LocallyConnected2D(2, 2, dilation=2), "dilation"),
    (IMAGE, nn.LocallyConnected2D(2, 2, by_column=False), "by_column=False"),
    (IMAGE, nn.LocallyConnected2D(2, 2, activation="leakyrelu"), "leakyrelu"),
    (IMAGE, nn.LocallyConnected2D(2, 2, dropout=nn.Dropout(keep=0.5)), "dropout"),
    (FIXED, nn.LocallyConnected1D(2, 2, padding="causal"), "causal"),
    (LAST, nn.PrimaryCapsules(2, kernel=2), "channels-last"),
    (nn.ImageInput(None, 4, 2), nn.PrimaryCapsules(2, kernel=2), "free number of capsules"),
]


@pytest.mark.parametrize(("kind", "layer", "message"), NO_ZIP, ids=[row[2] for row in NO_ZIP])
def test_a_zip_refuses_what_dl4j_would_compute_otherwise(tmp_path, kind, layer, message):
    with pytest.raises(UnsupportedError, match=f"Layer '0'.*{message}"):
        net(kind, layer).save(tmp_path / "model.zip")


def test_an_embedding_reads_layers_and_checks_the_ids_that_they_make():
    model = net(nn.SequenceInput(1), nn.Cropping1D((1, 0)), nn.EmbeddingSequence(3, 1))
    model.param_table["1_W"] = [[10], [20], [30]]
    assert_array_equal(model.output([[[9, 2, 0, 9]]], masks=[[1, 1, 1, 0]]), [[[30, 10, 0]]])
    with pytest.raises(DataError, match=r"'1'.*has id 3"):
        model.output([[[9, 3]]])
    with pytest.raises(ConfigError, match=r"ids through Layer '0' \(Dense\)"):
        net(VECTOR, nn.Dense(1), nn.Embedding(3, 1))


def test_masks_of_images_by_hand_and_their_errors():
    kind, x = nn.ImageInput(2, 2, 1, channels_last=True), np.arange(4.0).reshape(1, 2, 2, 1)
    mask = np.array([[[1, 1], [1, 0]]])
    assert_allclose(net(kind, nn.GlobalPool("avg")).output(x, masks=mask[..., None]), [[1]])
    with pytest.raises(ShapeError, match=r"mask of shape \(batch, 2, 2\), but got \(1, 2\)"):
        net(kind, nn.GlobalPool()).output(x, masks=mask[:, 0])
    with pytest.raises(DataError, match="only a GlobalPool"):
        net(kind, nn.Dense(2)).output(x, masks=mask)
    with pytest.raises(ShapeError, match="Only convolutions and pools resize"):
        net(kind, nn.Upsampling2D(), nn.GlobalPool()).output(x, masks=mask)
