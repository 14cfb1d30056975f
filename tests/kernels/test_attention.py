"""Attention and layer norm, with their gradients, against PyTorch in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from samediff import ComputationGraph, kernels, nn, ops
from tests.kernels.checks import assert_same, by_torch, draws, with_gradients

torch = pytest.importorskip("torch")
F = torch.nn.functional


def torch_attention(q, k, v, visible):
    visible = torch.tensor(visible).expand(*q.shape[:3], k.shape[2])
    sees = visible.any(-1, keepdim=True)
    return F.scaled_dot_product_attention(q, k, v, visible | ~sees) * sees


@pytest.mark.parametrize(
    ("batch", "heads", "queries", "keys", "mask", "causal"),
    [
        (3, 3, 21, 37, None, False),
        (1, 2, 310, 330, None, True),  # Blocks of queries share out the keys' gradients.
        (2, 1, 300, 19, (2, 1, 1, 19), True),  # The first queries come before all keys.
        (2, 3, 17, 32, (1, 3, 17, 32), False),
        (2, 3, 17, 32, (2, 1, 17, 1), False),
    ],
)
def test_attention(on_each_library, batch, heads, queries, keys, mask, causal):
    sizes = (queries, 19), (keys, 19), (keys, 70)
    q, k, v = draws(*((batch, heads, *size) for size in sizes))
    q[0, 0, -1] *= 100  # Its scores would overflow an exponential.
    mask = mask and np.random.default_rng(0).random(mask) < 0.6
    visible = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    visible = visible if mask is None else visible & mask

    def ours(*x):
        return ops.nn.dot_product_attention(*x, mask, causal=causal, channels_last=True)

    wanted = by_torch(torch, lambda *x: torch_attention(*x, visible), q, k, v)
    handlers = ["attention", "attention_backward"]
    for got in on_each_library(with_gradients(ours), q, k, v, handlers=handlers):
        assert_same(got, wanted, 3e-5)


@pytest.mark.parametrize("fault", [np.nan, -np.inf])
def test_a_bad_query_shows_in_its_output_and_a_hidden_example_in_none(on_each_library, fault):
    q, k, v = draws(*[(2, 20, 16)] * 3)
    q[0, 3, 5], k[0, :, 5], v[1] = fault, 1, np.nan

    def ours(*x):
        return ops.nn.dot_product_attention(*x, np.array([[True], [False]]), channels_last=True)

    for got in on_each_library(ours, q, k, v, handlers=["attention"]):
        assert not got[1].any()
        assert np.array_equal(np.isnan(got[0]), np.tile(np.arange(20)[:, None] == 3, 16))


@pytest.mark.usefixtures("instruction_set")
def test_the_memory_of_attention_does_not_grow_with_the_square_of_its_length():
    def loss(x):
        return ops.nn.dot_product_attention(x, x, x, causal=True, channels_last=True).sum()

    compiled = kernels.jit(jax.grad(loss)).lower(np.zeros((1, 4096, 8), "float32")).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4096 * 4096


@pytest.mark.parametrize("causal", [False, True])
def test_the_layer_hides_masked_and_later_keys(causal):
    layers = {"y": (nn.MultiHeadAttention(2, 16, bias=False, causal=causal), "x", "x", "x")}
    net = ComputationGraph({"x": nn.SequenceInput(10, channels_last=True)}, layers, ["y"])
    (x,), mask = draws((3, 24, 10)), np.arange(24) < [[24], [9], [1]]
    q, k, v = (
        torch.tensor(x @ net.param_table[f"y_W{part}"]).view(3, 24, 2, 16).transpose(1, 2)
        for part in "qkv"
    )
    visible = mask[:, None, None] & np.tri(24, k=0 if causal else 24, dtype=bool)
    found = torch_attention(q, k, v, visible).transpose(1, 2).flatten(2).numpy()
    assert_same(net.output(x, masks=mask)[mask], (found @ net.param_table["y_Wo"])[mask])


@pytest.mark.parametrize(("shape", "affine"), [((7, 50, 119), True), ((130, 32), False)])
def test_layer_norm_far_from_zero(on_each_library, shape, affine):
    x, *rows = draws(shape, *[shape[-1:]] * 2 * affine)
    x += 100

    def theirs(x, *rows):
        return F.layer_norm(x, shape[-1:], *rows, eps=0.01)

    ours = with_gradients(lambda *x: ops.nn.layer_norm(*x, eps=0.01))
    wanted, handlers = by_torch(torch, theirs, x, *rows), ["layer_norm", "layer_norm_backward"]
    for got in on_each_library(ours, x, *rows, handlers=handlers):
        assert_same(got, wanted, 3e-5)


def test_layer_norm_of_equal_values_is_the_bias(on_each_library):
    gain, bias, levels = draws((768,), (768,), (64, 1))
    x = np.tile(levels, 768)
    assert np.array_equal(ops.nn.layer_norm(x.T, axis=0, eps=0), np.zeros((768, 64)))
    for got in on_each_library(
        lambda *x: ops.nn.layer_norm(*x, eps=0), x, gain, bias, handlers=["layer_norm"]
    ):
        assert np.array_equal(got, np.tile(bias, (64, 1)))


def test_second_derivatives_and_mapping():
    def ours(x, gain, bias):
        y = ops.nn.layer_norm(x, gain, bias)
        return (ops.nn.dot_product_attention(y, x, y, causal=True, channels_last=True) ** 3).sum()

    def theirs(x, gain, bias):
        y = F.layer_norm(x, (32,), gain, bias)
        scores = (y @ x.mT / 32**0.5).masked_fill(~torch.ones(16, 16).tril().bool(), -np.inf)
        return ((scores.softmax(-1) @ y) ** 3).sum()

    def derivatives(*x):
        gradient = jax.grad(ours, range(len(x)))
        along = jax.grad(lambda *y: sum(map(jnp.vdot, gradient(*y), x)), range(len(x)))
        mapped = jax.vmap(lambda first: ours(first, *x[1:]))(x[0][None])[0]
        return mapped, jax.jvp(ours, x, x)[1], jax.jvp(gradient, x, x)[1], along(*x)

    operands = draws((8, 16, 32), (32,), (32,))
    tensors = tuple(torch.tensor(x, dtype=torch.float64) for x in operands)
    value, curvature = torch.autograd.functional.hvp(theirs, tensors, tensors)
    slope = torch.autograd.functional.jvp(theirs, tensors, tensors)[1]
    wanted = jax.tree.map(np.asarray, (value, slope, curvature, curvature))
    assert_same(jax.jit(derivatives)(*operands), wanted, 1e-4)


def test_mixed_precision_rounds_the_products_of_attention():
    (x,) = draws((2, 16, 16))
    attend = with_gradients(lambda x: ops.nn.dot_product_attention(x, x, x))
    mixed = kernels.jit(attend, bfloat16=True)
    text = mixed.trace(x).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "stablehlo.dot" in line]
    assert products
    assert all("bf16" in line for line in products)
    assert_same(mixed(x), attend(x), 0.05)
    assert np.abs(mixed(x)[0] - attend(x)[0]).max() > 1e-4


def test_one_example_of_keys_serves_a_batch_of_queries():
    class First(nn.Layer):
        def output_type(self, x):
            return x

        def forward(self, params, x, *, ctx):
            return x[:1]

    kind = nn.SequenceInput(10, channels_last=True)
    attention = nn.MultiHeadAttention(2, 16)
    layers = {"first": (First(), "keys"), "y": (attention, "x", "first", "first")}
    net = ComputationGraph({"x": kind, "keys": kind}, layers, ["y"])
    x, keys = draws((3, 24, 10), (3, 24, 10))
    assert_same(net.output(x, keys)[2:], net.output(x[2:], keys[:1]))


def test_jax_exports_ops_that_have_kernels():
    (x,) = draws((8, 32, 32))
    exported = jax.export.export(jax.jit(ops.nn.layer_norm))(x)
    assert_same(exported.call(x), F.layer_norm(torch.tensor(x), (32,)).numpy())
