"""The ops that go to cuDNN, against PyTorch in float64.

Without a GPU, the XLA forms that JAX keeps beside its two cuDNN functions stand in for those.
"""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import rnn

from samediff import ComputationGraph, DataSet, kernels, nn, ops, train
from samediff.kernels import cudnn, lstm, runtime
from tests.kernels.checks import assert_same, by_torch, draws, with_gradients
from tests.kernels.test_attention import torch, torch_attention
from tests.kernels.test_layers import lstm_operands, our_lstm, torch_lstm

ATTENTION = jax.nn.dot_product_attention


def lstm_by_xla(x, h, c, weights, lengths, inputs, units, layers, dropout, both_ways, precision):
    assert precision == jax.lax.Precision.HIGHEST
    assert weights.shape == (rnn.get_num_params_in_lstm(inputs, units, layers, both_ways),)
    unpacked = rnn.unpack_lstm_weights(weights, inputs, units, layers, both_ways)
    return rnn.lstm_ref(x, h, c, *unpacked, lengths, inputs, units, layers, dropout, both_ways)


def attention_by_xla(*arrays, implementation, mask=None, **settings):
    assert (implementation, {x.dtype for x in arrays}) == ("cudnn", {jnp.dtype("bfloat16")})
    assert mask is None or mask.shape[2:] == (arrays[0].shape[1], arrays[1].shape[1])
    rounded = (x.astype("float32") for x in arrays)
    bias = None if mask is None else jnp.where(mask, 0, np.float32(-1e12))  # As JAX does for cuDNN
    return ATTENTION(*rounded, bias=bias, **settings).astype("bfloat16")


@pytest.fixture
def served(monkeypatch):
    """Gives the names of the ops that have passed a trial."""
    if not runtime.cudnn_in_use():
        monkeypatch.setattr(runtime, "cudnn_in_use", lambda: True)
        monkeypatch.setattr(runtime, "active_library", lambda: None)
        monkeypatch.setattr(lstm, "_CUDNN_KNOWS_LAYOUTS", True)
        monkeypatch.setattr(rnn, "lstm", lstm_by_xla)
        monkeypatch.setattr(jax.nn, "dot_product_attention", attention_by_xla)
    for op in cudnn.OPS.values():
        monkeypatch.setattr(op, "_verdicts", {})
    jax.clear_caches()
    yield lambda: {op.name for op in cudnn.OPS.values() if any(op._verdicts.values())}
    jax.clear_caches()


def test_lstm(served):
    operands = lstm_operands(3, 5, 6)[:6]
    ours = kernels.jit(lambda mask: with_gradients(partial(our_lstm, mask=mask))(*operands))
    ending = np.tri(3, 5, 2, "float32")
    for mask in None, ending, ending * [[0], [1], [1]], ending[:, ::-1], ending / 2:
        mask = None if mask is None else mask.astype("float32")
        assert_same(ours(mask), by_torch(torch, partial(torch_lstm, mask=mask), *operands), 1e-4)
    assert served() == {"lstm"}


def test_other_derivatives_of_an_lstm(served):
    operands = *lstm_operands(2, 3, 4)[:6], np.tri(2, 3, 1, "float32")

    def total(lstm, *x):
        return (lstm(*x[:-1], mask=x[-1])[0] ** 2).sum()

    def derivatives(*x):
        gradient = jax.grad(partial(total, our_lstm), range(len(x)))
        but_for_mask = jax.grad(lambda *y: total(our_lstm, *y, x[-1]), range(len(x) - 1))
        return gradient(*x), jax.jvp(but_for_mask, x[:-1], x[:-1])[1]

    *tensors, mask = (torch.tensor(x, dtype=torch.float64) for x in operands)
    functional, theirs = torch.autograd.functional, partial(total, torch_lstm)
    curvature = functional.hvp(lambda *y: theirs(*y, mask), (*tensors,), (*tensors,))[1]
    wanted = jax.tree.map(np.asarray, (functional.vjp(theirs, (*tensors, mask))[1], curvature))
    assert_same(kernels.jit(derivatives)(*operands), wanted, 1e-4)


@pytest.mark.parametrize(
    ("queries", "keys", "mask", "causal"),
    [
        (8, 12, None, False),
        (8, 8, None, True),
        (12, 8, None, True),  # The first queries see no key.
        (8, 12, (2, 1, 1, 12), True),
        (8, 12, (1, 3, 8, 1), False),
    ],
)
def test_attention_in_bfloat16_only(served, queries, keys, mask, causal):
    q, k, v = draws(*((2, 3, steps, 16) for steps in (queries, keys, keys)))
    mask = mask and np.random.default_rng(0).random(mask) < 0.6
    visible = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    visible = visible if mask is None else visible & mask

    @with_gradients
    def ours(*x):
        return ops.nn.dot_product_attention(*x, mask, causal=causal, channels_last=True)

    wanted = by_torch(torch, lambda *x: torch_attention(*x, visible), q, k, v)
    assert_same(kernels.jit(ours)(q, k, v), wanted)
    assert not served()
    assert_same(kernels.jit(ours, bfloat16=True)(q, k, v), wanted, 0.03)
    assert served() == {"causal_attention" if causal else "attention"}


def test_nan_in_a_hidden_key_reaches_nothing(served):
    (q, k, v), mask = draws(*[(2, 3, 8, 16)] * 3), np.tri(2, 8, 5, bool)
    wanted = torch_attention(*map(torch.tensor, (q, k, v)), mask[:, None, None]).numpy()
    k[:, :, -1] = np.nan
    attend = partial(ops.nn.dot_product_attention, channels_last=True)
    assert_same(kernels.jit(attend, bfloat16=True)(q, k, v, mask), wanted, 0.03)
    assert served() == {"attention"}


def test_the_lstm_goes_to_cudnn_where_jax_states_its_layouts():
    assert ("ffi_lowering" in inspect.getsource(rnn)) == lstm._CUDNN_KNOWS_LAYOUTS


def test_an_lstm_in_bfloat16_stays_with_xla(served):
    step = kernels.jit(with_gradients(partial(our_lstm, mask=None)), bfloat16=True)
    text = step.trace(*lstm_operands(3, 5, 6)[:6]).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "stablehlo.dot" in line]
    assert products
    assert all("bf16" in line for line in products)
    assert not served()


def _crashing(*_):
    raise RuntimeError("CUDNN_STATUS_EXECUTION_FAILED")


def _with_a_wrong_gradient(x, *others):
    return lstm_by_xla(2 * x - jax.lax.stop_gradient(x), *others)


def _with_nan(x, *others):
    return lstm_by_xla(x * np.nan, *others)


@pytest.mark.parametrize(
    ("fault", "message", "passes"),
    [
        (_crashing, "EXECUTION_FAILED", 2),
        (_with_a_wrong_gradient, "differ", 1),
        (_with_nan, "differ", 2),
    ],
)
def test_a_faulty_cudnn_is_reported_and_left_out(served, monkeypatch, fault, message, passes):
    monkeypatch.setattr(rnn, "lstm", fault)
    operands = lstm_operands(3, 5, 6)[:6]
    with pytest.warns(RuntimeWarning, match=f"trial of lstm.*{message}") as warned:
        got = kernels.jit(with_gradients(partial(our_lstm, mask=None)))(*operands)
    assert_same(got, by_torch(torch, partial(torch_lstm, mask=None), *operands))
    assert len(warned) == passes


def test_shapes_that_cudnn_does_not_serve_are_no_fault(served, monkeypatch):
    def refusing(*_, **__):
        raise NotImplementedError("The head dim must be <= 128")

    monkeypatch.setattr(jax.nn, "dot_product_attention", refusing)
    (x,) = draws((2, 1, 8, 8))
    attend = partial(ops.nn.dot_product_attention, channels_last=True)
    wanted = torch_attention(*[torch.tensor(x)] * 3, True).numpy()
    assert_same(kernels.jit(attend, bfloat16=True)(x, x, x), wanted, 0.03)
    assert not served()


@pytest.mark.parametrize(("precision", "op"), [("full", "lstm"), ("bfloat16", "attention")])
def test_a_network_trains_and_predicts_as_on_xla(served, monkeypatch, precision, op):
    def trained():
        layers = {
            "lstm": (nn.LSTM(8), "x"),
            "attention": (nn.MultiHeadAttention(2, 8), *["lstm"] * 3),
            "y": (nn.RnnOutput(3), "attention"),
        }
        inputs = {"x": nn.SequenceInput(4, 6)}
        net = ComputationGraph(inputs, layers, ["y"], updater=train.Sgd(0.1), seed=0)
        history = net.fit(data, batch_size=4, epochs=2, precision=precision, progress=False)
        return history.scores, served(), net.output(x, masks=mask)

    (x,), mask = draws((4, 4, 6)), np.tri(4, 6, 2, "float32")
    data = DataSet(x, np.arange(24).reshape(4, 6) % 3, features_mask=mask, labels_mask=mask)
    scores, in_training, outputs = trained()
    assert (in_training, served()) == ({op}, {op, "lstm"})
    monkeypatch.setattr(runtime, "cudnn_in_use", lambda: False)
    jax.clear_caches()
    assert_same((scores, outputs), trained()[::2], 1e-4 if precision == "full" else 0.02)
