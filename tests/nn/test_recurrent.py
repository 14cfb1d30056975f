"""Recurrent layers, wrappers and attention. Most are called eagerly on channels-last arrays."""

import os

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import (
    ComputationGraph,
    DataError,
    MultiLayerNetwork,
    SameDiffError,
    UnsupportedError,
    nn,
)
from samediff.nn.layers.base import Context
from tests.ops.case import normal
from tests.ops.peer import torch

KIND = nn.SequenceInput(4, channels_last=True)
X = normal(3, 6, 4)
GAPS = np.array([[1, 1, 0, 1, 0, 0], [0, 1, 1, 1, 1, 1], [1, 0, 0, 0, 0, 0]], float)
needs_torch = pytest.mark.skipif(torch is None, reason="needs PyTorch, which `make setup` installs")


def each(*layers):
    return pytest.mark.parametrize("layer", layers, ids=lambda layer: type(layer).__name__)


def params_of(layer):
    specs = layer.param_specs(KIND).items()
    return {name: normal(*p.computed_shape, seed=n) for n, (name, p) in enumerate(specs)}


def run(layer, x, mask=None, memory=None):
    ctx = Context((mask,), {}, None, {})
    ctx._memory = memory
    return layer.forward(params_of(layer), x, ctx=ctx)


def net(*layers, kind=KIND, **settings):
    return MultiLayerNetwork(kind, layers, seed=0, **settings)


@each(nn.LSTM(2), nn.MaskZero(nn.GravesLSTM(2)), nn.GRU(2), nn.SimpleRnn(3, layer_norm=True))
def test_a_sequence_in_pieces_gives_what_the_whole_does(layer):
    memory = {name: np.zeros((3, width)) for name, width in layer._memory(KIND).items()}
    pieces = zip(np.split(X, 2, axis=1), np.split(GAPS, 2, axis=1), strict=True)
    outputs = [run(layer, x, mask, memory) for x, mask in pieces]
    assert_allclose(np.concatenate(outputs, axis=1), run(layer, X, GAPS), rtol=1e-9)


@each(nn.LastTimeStep(nn.Bidirectional(nn.LSTM(2))), nn.GravesBidirectionalLSTM(2))
def test_a_bidirectional_layer_needs_the_whole_sequence(layer):
    with pytest.raises(UnsupportedError, match="backward half"):
        layer._memory(KIND)


@pytest.mark.thorough
@each(
    nn.Bidirectional(nn.LSTM(2)),
    nn.Bidirectional(nn.GRU(2)),
    nn.LastTimeStep(nn.Bidirectional(nn.LSTM(2))),
    nn.LastTimeStep(nn.MaskZero(nn.LSTM(2))),
    nn.GravesBidirectionalLSTM(2),
    nn.RecurrentAttention(2),
)
def test_a_layer_is_causal_if_padding_at_the_end_changes_nothing(layer):
    short, padded = run(layer, X[:, :3]), run(layer, X, np.ones((3, 1)) * (np.arange(6) < 3))
    assert np.allclose(short, padded[:, :3] if padded.ndim == 3 else padded) == layer._is_causal()


@needs_torch
def test_gru_is_pytorchs():
    theirs = torch.nn.GRU(4, 2, batch_first=True).double()
    names = {"W": "weight_ih_l0", "RW": "weight_hh_l0", "b": "bias_ih_l0", "Rb": "bias_hh_l0"}
    theirs.load_state_dict({names[k]: torch.tensor(v.T) for k, v in params_of(nn.GRU(2)).items()})
    assert_allclose(run(nn.GRU(2), X), theirs(torch.tensor(X))[0].detach(), rtol=1e-9)


@pytest.mark.thorough
@pytest.mark.parametrize("reset_after", [True, False])
def test_a_masked_gru_is_that_of_keras(reset_after):
    os.environ.setdefault("KERAS_BACKEND", "jax")
    keras = pytest.importorskip("keras")
    layer = nn.GRU(2, reset_after=reset_after)
    # Keras has the update gate first.
    w, rw, *biases = (p[..., [2, 3, 0, 1, 4, 5]] for p in params_of(layer).values())
    theirs = keras.layers.GRU(2, reset_after=reset_after, return_sequences=True)
    theirs.build(X.shape)
    theirs.set_weights([w, rw, np.squeeze(biases)])
    expected = np.asarray(theirs.call(X.astype("float32"), mask=GAPS != 0)) * GAPS[..., None]
    assert_allclose(run(layer, X, GAPS), expected, atol=1e-5)


@needs_torch
def test_learned_queries_attend_as_in_pytorch():
    layer = nn.LearnedSelfAttention(4, heads=2, queries=3)
    p = {name: torch.tensor(value) for name, value in params_of(layer).items()}
    theirs = torch.nn.MultiheadAttention(4, 2, bias=False, batch_first=True).double()
    inward = torch.cat([p["Wq"], p["Wk"], p["Wv"]]).reshape(12, 4)
    theirs.load_state_dict({"in_proj_weight": inward, "out_proj.weight": p["Wo"].T})
    x, hidden = torch.tensor(X), torch.tensor(GAPS == 0)
    expected = theirs(p["Q"].expand(3, 3, 4), x, x, key_padding_mask=hidden)[0]
    assert_allclose(run(layer, X, GAPS), expected.detach(), rtol=1e-9)


def test_last_time_step_follows_the_mask_through_a_layer_that_shortens_it():
    x = np.array([[1.0, 3, 7, 5, 90, 90]])[..., None]
    mask = np.array([[1.0, 1, 1, 1, 0, 0]])
    assert run(nn.LastTimeStep(nn.MaxPool1D(2)), x, mask).tolist() == [[7]]


def test_time_distributed_batch_norm_keeps_the_statistics_of_all_steps():
    layers = nn.TimeDistributed(nn.BatchNorm(decay=0)), nn.RnnOutput(4, loss="mse")
    (model := net(*layers)).fit(samediff.DataSet(X, X))
    assert_allclose(model.param_table["0_mean"], X.mean((0, 1)), atol=1e-6)


def test_the_ids_of_a_wrapped_embedding_are_checked():
    model = net(nn.TimeDistributed(nn.Embedding(4, 2)), kind=nn.SequenceInput(1))
    assert_allclose(model.output([[[3, 1]]])[0].T, model.param_table["0_W"][[3, 1]])
    with pytest.raises(DataError, match="has id 4"):
        model.output([[[1, 4]]])


def test_first_values():
    own = {"weight_init": "uniform", "recurrent_weight_init": "relu"}
    table = net(nn.GravesLSTM(50, forget_bias=-2, **own)).param_table
    assert table["0_b"].tolist() == [0] * 50 + [-2] * 50 + [0] * 100
    assert table["0_W"].var() == pytest.approx(1 / 150, rel=0.1)
    assert table["0_RW"].var() == pytest.approx(2 / 50, rel=0.1)


def test_repeat_vector_drops_values_before_it_repeats_them(tmp_path):
    layer = nn.RepeatVector(3, dropout=nn.Dropout(keep=0.5))
    y = layer.forward({}, np.ones((1, 50)), ctx=Context((None,), {}, jax.random.key(0), {}))
    assert set(np.ravel(y).tolist()) == {0, 2}
    assert (y == y[:, :1]).all()
    net(layer, kind=nn.VectorInput(2)).save(tmp_path / "model.zip")
    assert samediff.load(tmp_path / "model.zip").layers["0"] == layer


def attention(*kinds, **settings):
    inputs = dict(zip("qkv", kinds, strict=False))
    return ComputationGraph(inputs, {"a": (nn.Attention(**settings), *inputs)}, ["a"])


def steps(features, count):
    return nn.SequenceInput(features, count, channels_last=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.SimpleRnn(2, gain_init=2), "layer_norm=True"),
        (lambda: nn.SelfAttention(heads=2), "Give it `n_out`"),
        (lambda: nn.SelfAttention(5, heads=2), "Give `head_size`"),
        (lambda: nn.MaskZero(nn.LSTM), "must be a built-in layer"),
        (lambda: net(nn.LastTimeStep(nn.GlobalPool("max"))), "must give sequences"),
        (lambda: net(nn.TimeDistributed(nn.LSTM(2))), "gets each step as a vector"),
        (lambda: net(nn.TimeDistributed(nn.RepeatVector(2))), "must give vectors"),
        (lambda: net(nn.MaskZero(nn.Dense(2)), kind=nn.VectorInput(2)), "takes sequences"),
        (lambda: net(nn.Bidirectional(nn.MaskZero(nn.BatchNorm()))), "state of BatchNorm"),
        (lambda: net(nn.SelfAttention()).output(X, masks=0 * GAPS), "is all 0"),
        (lambda: attention(KIND, KIND), "three sources"),
        (lambda: attention(KIND, KIND, nn.SequenceInput(4)), "one layout"),
        (lambda: attention(KIND, steps(4, 2), steps(4, 3)), "a value for each key"),
        (lambda: attention(KIND, steps(3, 2), KIND), "the same features"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(SameDiffError, match=message):
        make()


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.LastTimeStep(nn.GRU(2)), r"a GRU.*\.fb"),
        (nn.SimpleRnn(2, layer_norm=True), "`layer_norm`"),
        (nn.GravesBidirectionalLSTM(2, dropout=nn.Dropout(rate=0.1)), "`dropout`"),
        (nn.LastTimeStep(nn.TimeDistributed(nn.Dense(2))), "a TimeDistributed inside"),
        (nn.Bidirectional(nn.MaskZero(nn.LSTM(2))), "a MaskZero inside"),
        (nn.MaskZero(nn.Dense(2)), "a Dense inside"),
        (nn.MaskZero(nn.LastTimeStep(nn.LSTM(2))), "a channels-last LastTimeStep inside"),
        (nn.LearnedSelfAttention(), "LearnedSelfAttentionLayer"),
        (nn.RecurrentAttention(activation="selu"), 'activation="selu"'),
    ],
)
def test_a_zip_refuses_what_dl4j_cannot_run(tmp_path, layer, message):
    with pytest.raises(UnsupportedError, match=message):
        net(layer).save(tmp_path / "model.zip")
