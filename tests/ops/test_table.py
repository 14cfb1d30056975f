"""One contract for every op in the table: PyTorch's values and gradients, and a graph node."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, ShapeError, ops
from samediff.ops.table import OPS, op
from tests.symbols import Symbol

try:
    import torch
    from torch.nn import functional as f
except ImportError:
    torch = None

RNG = np.random.default_rng(0)
X, Y = 4 * RNG.normal(size=(2, 3, 4, 5))
IMAGES = RNG.normal(size=(2, 3, 7, 6))
MASK = np.array([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1], [1, 0, 0, 0, 0]])
ROW = RNG.uniform(0.5, 2, size=(4, 4))


def torch_lstm(x, w, rw, b, mask):
    """PyTorch's cell, whose blocks are input, forget, candidate and output."""
    order = torch.arange(8).reshape(4, 2)[[3, 1, 0, 2]].ravel()
    state, outputs = (torch.zeros(3, 2, dtype=x.dtype),) * 2, []
    for t in range(x.shape[2]):
        state = torch.lstm_cell(x[..., t], state, w.T[order], rw.T[order], b[order], 0 * b)
        state = tuple(part * mask[:, t, None] for part in state)
        outputs.append(state[0])
    return torch.stack(outputs, -1)


def torch_batch_norm(x, gamma, beta):
    y = f.batch_norm(x, None, None, gamma, beta, training=True, eps=0.1)
    return y, x.mean((0, 2)), x.var((0, 2), correction=0)


# name: (inputs, attributes, the same in PyTorch)
CASES = {
    "base.reshape": ([X], {"shape": (-1, 10)}, lambda x: x.reshape(-1, 10)),
    "base.permute": ([X], {"axes": (2, 0, 1)}, lambda x: x.permute(2, 0, 1)),
    "base.expand_dims": ([X], {"axis": 1}, lambda x: x.unsqueeze(1)),
    "base.concat": ([X, Y], {"axis": 1}, lambda *xs: torch.cat(xs, 1)),
    "base.where": ([X > 1, X, Y], {}, lambda *xs: torch.where(*xs)),
    "base.one_hot": ([MASK], {"depth": 3, "dtype": "float64"}, lambda i: f.one_hot(i, 3).double()),
    "base.sum": ([X], {"axis": 1, "keepdims": True}, lambda x: x.sum(1, keepdim=True)),
    "base.stop_gradient": ([X], {}, lambda x: x.detach() + 0 * x),
    "math.abs": ([X.round()], {}, lambda x: x.abs()),
    "math.exp": ([X], {}, lambda x: x.exp()),
    "math.log": ([ROW], {}, lambda x: x.log()),
    "math.clip": ([X], {"low": -1, "high": 2}, lambda x: x.clamp(-1, 2)),
    "math.maximum": ([X, Y], {}, lambda x, y: x.maximum(y)),
    "nn.relu": ([X.round()], {}, lambda x: f.relu(x)),
    "nn.relu6": ([X], {}, lambda x: f.relu6(x)),
    "nn.leaky_relu": ([X], {"alpha": 0.2}, lambda x: f.leaky_relu(x, 0.2)),
    "nn.elu": ([X], {"alpha": 0.5}, lambda x: f.elu(x, 0.5)),
    "nn.selu": ([X], {}, lambda x: f.selu(x)),
    "nn.sigmoid": ([X], {}, lambda x: x.sigmoid()),
    "nn.hard_sigmoid": ([X], {}, lambda x: (0.2 * x + 0.5).clamp(0, 1)),
    "nn.tanh": ([X], {}, lambda x: x.tanh()),
    "nn.hard_tanh": ([X], {}, lambda x: f.hardtanh(x)),
    "nn.softplus": ([X], {}, lambda x: f.softplus(x)),
    "nn.softsign": ([X], {}, lambda x: f.softsign(x)),
    "nn.swish": ([X], {}, lambda x: f.silu(x)),
    "nn.softmax": ([X], {"axis": 1}, lambda x: x.softmax(1)),
    "nn.log_softmax": ([X], {}, lambda x: x.log_softmax(-1)),
    "nn.batch_norm": (
        [X, *ROW],
        {"eps": 0.1},
        lambda x, m, v, g, b: ((x.mT - m) / (v + 0.1).sqrt() * g + b).mT,
    ),
    "nn.batch_norm_training": ([X, *ROW[:2]], {"eps": 0.1}, torch_batch_norm),
    # Rounding makes ties, in which PyTorch too takes the first.
    "nn.global_pool": (
        [(X / 4).round(), MASK],
        {"mode": "max"},
        lambda x, mask: x.masked_fill(mask[:, None] == 0, -np.inf).max(2).values,
    ),
    "cnn.conv2d": (
        [IMAGES, RNG.normal(size=(2, 3, 3, 4)), ROW[0]],
        {"stride": (2, 1), "padding": "same", "dilation": (1, 2)},
        lambda x, w, b: f.conv2d(
            f.pad(x, (2, 2, 0, 1)), w.permute(3, 2, 0, 1), b, (2, 1), 0, (1, 2)
        ),
    ),
    "cnn.max_pool2d": (
        [IMAGES],
        {"kernel": 3, "stride": 2, "padding": 1},
        lambda x: f.max_pool2d(x, 3, 2, 1),
    ),
    "cnn.avg_pool2d": (
        [IMAGES],
        {"kernel": (3, 2), "padding": 1},
        lambda x: f.avg_pool2d(x, (3, 2), padding=1, count_include_pad=False),
    ),
    "rnn.lstm": (
        [X / 4, RNG.normal(size=(4, 8)), RNG.normal(size=(2, 8)), RNG.normal(size=8), MASK],
        {},
        torch_lstm,
    ),
}


def exported(name):
    namespace, function = name.split(".")
    assert function in getattr(ops, namespace).__all__
    return getattr(getattr(ops, namespace), function)


def test_every_op_has_a_case():
    assert set(OPS) == {*CASES, "nn.dropout"}


@pytest.mark.skipif(torch is None, reason="needs PyTorch, which `make setup` installs")
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_are_pytorchs(name):
    inputs, attributes, reference = CASES[name]
    tensors = [torch.tensor(x, requires_grad=x.dtype == np.float64) for x in inputs]
    expected = jax.tree.leaves(reference(*tensors))
    for got, want in zip(
        jax.tree.leaves(exported(name)(*inputs, **attributes)), expected, strict=True
    ):
        assert isinstance(got, np.ndarray)
        assert got.flags.writeable
        assert_allclose(got, want.detach(), rtol=1e-9, atol=1e-12, strict=True)

    if not (floats := [i for i, tensor in enumerate(tensors) if tensor.requires_grad]):
        return
    upstream = [np.random.default_rng(1).normal(size=y.shape) for y in expected]
    torch.autograd.backward(expected, [torch.tensor(dy) for dy in upstream])

    def weighted(*xs):
        results = jax.tree.leaves(exported(name)(*xs, **attributes))
        return sum((y * dy).sum() for y, dy in zip(results, upstream, strict=True))

    with jax.enable_x64():
        grads = jax.jit(jax.grad(weighted, floats))(*inputs)
    for index, grad in zip(floats, grads, strict=True):
        assert_allclose(grad, tensors[index].grad, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_a_symbol_gets_a_node_instead(name):
    (first, *others), attributes, _ = CASES[name]
    nodes = []
    exported(name)(Symbol(first, nodes), *others, **attributes)
    [(entry, stored)] = nodes
    assert entry is OPS[name]
    assert stored.items() >= attributes.items()


def test_dropout_keeps_its_share_and_the_mean():
    y = ops.nn.dropout(jnp.ones(100_000), jax.random.key(0), keep=0.8)
    assert set(np.unique(y)) == {0, 1.25}
    assert np.mean(y > 0) == pytest.approx(0.8, abs=0.005)


def test_types_are_kept():
    assert ops.nn.hard_sigmoid(np.ones(2, np.float32)).dtype == np.float32
    assert ops.base.sum(np.array([2**40, 1])) == 2**40 + 1
    assert ops.base.one_hot(np.int32([1]), depth=2, dtype="float64").dtype == np.float64
    assert isinstance(ops.nn.relu(jnp.ones(2)), jax.Array)


def test_mistakes_name_the_op():
    with pytest.raises(
        ShapeError, match=r"base.concat cannot take float64\[3, 4, 5\], float64\[4, 4\]"
    ):
        ops.base.concat(X, ROW)
    with pytest.raises(ConfigError, match=r"`mode` of nn.global_pool.*'mean'"):
        ops.nn.global_pool(X, mode="mean")
    with pytest.raises(ConfigError, match="already"):
        op("nn.relu")(lambda x: x)
