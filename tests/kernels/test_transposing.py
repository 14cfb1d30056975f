"""Networks with their channels first, against PyTorch in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samediff import kernels, ops
from tests.kernels.checks import assert_same, by_torch, draws, with_gradients

torch = pytest.importorskip("torch")
F = torch.nn.functional


def torch_conv(x, w, b=None):
    if w.ndim == 3:
        return F.conv1d(x, w.permute(2, 1, 0), b, padding="same")
    return F.conv2d(x, w.permute(3, 2, 0, 1), b, padding="same")


def our_conv(x, w, b=None):
    return (ops.cnn.conv1d if w.ndim == 3 else ops.cnn.conv2d)(x, w, b, padding="same")


@pytest.mark.parametrize("space", [(9,), (5, 6)])
def test_a_residual_block_is_its_convolutions_alone(instruction_set, space):
    def block(x, w, b, gain, conv=our_conv, relu=ops.nn.relu):
        first = relu(conv(x, w, b))
        second = relu(conv(first, w) * gain.reshape(-1, *[1] * len(space)) + b.sum())
        return conv(relu(conv(second, w) + first), w)

    operands = draws((2, 8, *space), (*[3] * len(space), 8, 8), (8,), (8,), scale=0.4)
    wanted = by_torch(torch, lambda *x: block(*x, torch_conv, torch.relu), *operands)
    assert_same(kernels.jit(with_gradients(block))(*operands), wanted)
    text = kernels.jit(block).lower(*operands).as_text()
    assert text.count("stablehlo.transpose") <= 3  # Of the input, the output and the gain
    assert "stablehlo.maximum" not in text


@settings(max_examples=25)
@given(st.data())
def test_any_steps_after_a_kernel(data):
    def move(shape):
        axes = range(len(shape))
        axis, order = data.draw(st.sampled_from(axes)), data.draw(st.permutations(axes))
        thin = [size if data.draw(st.booleans()) else 1 for size in shape]
        other, small, row = draws(shape, thin, shape[axis : axis + 1])
        spread = [slice(None) if n == axis else None for n in axes]
        moves = [
            lambda xp, x: x.transpose(order),
            lambda xp, x: x.transpose(order) + (x * x).transpose(order),
            lambda xp, x: xp.where(x > small, x, 0.5),
            lambda xp, x: xp.tanh(x) * other,
            lambda xp, x: xp.broadcast_to(xp.asarray(row)[(*spread,)], shape) - x,
            lambda xp, x: x - x.max(axis, keepdims=True),
            lambda xp, x: x * x.sum((*order[:2],), keepdims=True) / x.size,
            lambda xp, x: xp.concatenate([x, -x, xp.ones_like(x)], axis),
            lambda xp, x: xp.concatenate(xp.split(x, [shape[axis] // 2], axis)[::-1], axis),
        ]
        return data.draw(st.sampled_from(moves))

    x, w = draws((2, 3, 4, 3), (1, 1, 3, 4))
    wanted, moves = np.einsum("nchw,co->nohw", x, w[0, 0]), []
    for _ in range(4):
        moves.append(move(wanted.shape))
        wanted = moves[-1](np, wanted)

    def moved(x, w):
        y = our_conv(x, w)
        for step in moves:
            y = step(jnp, y)
        return y

    assert_same(kernels.jit(moved)(x, w), wanted)
    assert_same(kernels.Prediction(lambda w, x: moved(x, w))(jax.device_put(w), x, 0), wanted)
