"""The kernels of whole layers, with their gradients, against PyTorch in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from samediff import kernels, ops
from tests.kernels.checks import assert_same, by_torch, draws, with_gradients

torch = pytest.importorskip("torch")
F = torch.nn.functional


def torch_conv(x, w, padding, **settings):
    (top, bottom), (left, right) = padding
    x = F.pad(x.permute(0, 3, 1, 2), (left, right, top, bottom))
    return F.conv2d(x, w.permute(3, 2, 0, 1), **settings).permute(0, 2, 3, 1)


@pytest.mark.parametrize(
    ("shape", "taps", "outputs", "padding"),
    [
        ((9, 11, 14, 19), 3, 83, ((1, 1), (1, 1))),
        ((30, 7, 8, 70), 3, 16, ((3, 0), (0, 1))),
        ((5, 9, 12, 21), 5, 67, ((2, 2), (5, 0))),
    ],
)
def test_winograd_with_bias_shortcut_and_relu(on_each_library, shape, taps, outputs, padding):
    x, w, b = draws(shape, (taps, taps, shape[3], outputs), (outputs,))
    (shortcut,) = draws(torch_conv(torch.tensor(x), torch.tensor(w), padding).shape)

    def ours(x, w, b, shortcut):
        y = ops.cnn.conv2d(x, w, b, padding=padding, channels_last=True)
        return ops.nn.relu(y + shortcut)

    def theirs(x, w, b, shortcut):
        return (torch_conv(x, w, padding) + b + shortcut).relu()

    wanted, handlers = (
        by_torch(torch, theirs, x, w, b, shortcut),
        ["winograd", "winograd_dw", "column_sums"],
    )
    for got in on_each_library(with_gradients(ours), x, w, b, shortcut, handlers=handlers):
        assert_same(got, wanted)


@pytest.mark.parametrize(
    ("channels", "multiplier", "stride", "dilation"),
    [(119, 1, (1, 1), (1, 1)), (3, 2, (2, 3), (2, 1))],
)
def test_depthwise(on_each_library, channels, multiplier, stride, dilation):
    padding, settings = ((2, 0), (1, 3)), {"stride": stride, "dilation": dilation}
    x, w = draws((3, 13, 10, channels), (3, 2, channels, multiplier))

    def ours(x, w):
        return ops.nn.relu6(
            ops.cnn.depthwise_conv2d(x, w, padding=padding, channels_last=True, **settings)
        )

    def theirs(x, w):
        return F.relu6(torch_conv(x, w.reshape(3, 2, 1, -1), padding, groups=channels, **settings))

    wanted, handlers = by_torch(torch, theirs, x, w), ["depthwise", "depthwise_dx", "depthwise_dw"]
    for got in on_each_library(with_gradients(ours), x, w, handlers=handlers):
        assert_same(got, wanted)


@pytest.mark.parametrize("after", ["nothing", "relu", "shortcut and relu"])
def test_batch_norm_far_from_zero(on_each_library, after):
    x, gamma, beta, shortcut = draws((9, 70, 119), (119,), (119,), (9, 70, 119))
    x += 100

    def finish(y, relu):
        return y if after == "nothing" else relu(y if after == "relu" else y + shortcut)

    def ours(x, gamma, beta):
        y, mean, variance = ops.nn.batch_norm_training(x, gamma, beta, axis=-1)
        return finish(y, ops.nn.relu), *jax.lax.stop_gradient((mean, variance))

    def theirs(x, gamma, beta):
        y = F.batch_norm(x.flatten(0, 1), None, None, gamma, beta, training=True).view(x.shape)
        y = y + torch.tensor(shortcut) if after.startswith("shortcut") else y
        return (
            y if after == "nothing" else y.relu(),
            x.detach().mean((0, 1)),
            x.detach().var((0, 1), correction=0),
        )

    wanted, handlers = (
        by_torch(torch, theirs, x, gamma, beta),
        ["moments", "scale", "batch_norm_backward"],
    )
    for got in on_each_library(with_gradients(ours), x, gamma, beta, handlers=handlers):
        assert_same(got, wanted, 3e-5)


def torch_lstm(x, w, rw, b, h, c, peepholes=None, *, mask):
    peep = torch.zeros(len(rw), 3) if peepholes is None else peepholes
    outputs = []
    for t in range(x.shape[1]):
        candidate, forget, output, update = (x[:, t] @ w + h @ rw + b).chunk(4, dim=1)
        c = (forget + c * peep[:, 0]).sigmoid() * c + (
            update + c * peep[:, 2]
        ).sigmoid() * candidate.tanh()
        h = (output + c * peep[:, 1]).sigmoid() * c.tanh()
        if mask is not None:
            h, c = (y * torch.as_tensor(mask)[:, t, None] for y in (h, c))
        outputs.append(h)
    return torch.stack(outputs, 1), h, c


def our_lstm(x, w, rw, b, h, c, peepholes=None, *, mask):
    return ops.rnn.lstm_with_state(x, w, rw, b, mask, h, c, peepholes, channels_last=True)


def lstm_operands(batch, steps, units):
    wide, state = 4 * units, (batch, units)
    shapes = (batch, steps, 9), (9, wide), (units, wide), (wide,), state, state, (units, 3)
    return draws(*shapes, scale=0.4)


@pytest.mark.parametrize("stride", [1, 2])
def test_gradients_that_pass_rectifiers_pooling_and_a_shortcut(on_each_library, stride):
    x, first, second = draws((3, 12, 11, 5), (3, 2, 5, 21), (2, 2, 21, 7))

    def ours(x, first, second):
        x = ops.nn.relu(ops.cnn.conv2d(x, first, channels_last=True))
        y = ops.nn.relu(ops.cnn.conv2d(x, second, stride=stride, channels_last=True) - 9)
        return x * 2, kernels.max_pool2d(y, kernel=(3, 2), stride=(2, 1), padding=((0, 0), (0, 0)))

    def theirs(x, first, second):
        x = torch.conv2d(x.permute(0, 3, 1, 2), first.permute(3, 2, 0, 1)).relu()
        y = (torch.conv2d(x, second.permute(3, 2, 0, 1), stride=stride) - 9).relu()
        return [z.permute(0, 2, 3, 1) for z in (x * 2, torch.max_pool2d(y, (3, 2), (2, 1)))]

    wanted = by_torch(torch, theirs, x, first, second)
    handlers = ["conv", "conv_dx", "conv_dw", "max_pool", "unpool"]
    for got in on_each_library(with_gradients(ours), x, first, second, handlers=handlers):
        assert_same(got, wanted)


@pytest.mark.parametrize(("units", "extras"), [(37, True), (6, False)])
def test_lstm(on_each_library, units, extras):
    operands = lstm_operands(13, 11, units)[: 7 if extras else 6]
    operands[0][0] *= 1000  # It saturates every gate.
    operands[0][1] = 0
    mask = np.random.default_rng(0).choice(np.float32([0, 0.5, 1, 1]), (13, 11)) if extras else None
    wanted = by_torch(torch, lambda *x: torch_lstm(*x, mask=mask), *operands)
    handlers = ["product", "lstm", "lstm_backward", *["column_sums"] * extras]
    ours = with_gradients(lambda *x: our_lstm(*x, mask=mask))
    for got in on_each_library(ours, *operands, handlers=handlers):
        assert_same(got, wanted, 1e-4)


@pytest.mark.parametrize("units", [37, 141])
def test_lstm_whose_last_steps_do_not_count(on_each_library, units):
    operands = [x / 4 for x in lstm_operands(3, 12, units)]
    counts = np.float32(np.arange(12) < np.array([[5], [12], [0]]))[..., None]
    wanted = by_torch(
        torch, lambda *x: torch_lstm(*x, mask=None)[0] * torch.tensor(counts), *operands
    )
    ours = with_gradients(lambda *x: our_lstm(*x, mask=None)[0] * counts)
    handlers = ["product", "lstm", "lstm_backward", *["column_sums"] * (units > 100)]
    for got in on_each_library(ours, *operands, handlers=handlers):
        assert_same(got, wanted, 1e-4)


def test_threads_share_out_the_units_of_few_sequences(on_each_library):
    operands = [x / 4 for x in lstm_operands(2, 30, 141)]
    mask = np.float32(np.arange(30) % [[7], [40]] != 3)
    wanted = by_torch(torch, lambda *x: torch_lstm(*x, mask=mask), *operands)
    ours = with_gradients(lambda *x: our_lstm(*x, mask=mask))
    handlers = ["product", "lstm", "lstm_backward", "column_sums"]
    for got in on_each_library(ours, *operands, handlers=handlers):
        assert_same(got, wanted, 1e-4)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("left_padded", [False, True])
def test_lstm_layer_with_lengths(on_each_library, backward, left_padded):
    operands, lengths = lstm_operands(4, 7, 16)[:4], np.array([7, 3, 0, 1])

    def theirs(x, w, rw, b):
        y, states = torch.zeros(4, 7, 16, dtype=x.dtype), []
        for n, length in enumerate(lengths):
            state = [torch.zeros(1, 16, dtype=x.dtype)] * 2
            steps = range(7 - length, 7) if left_padded else range(length)
            for t in steps[::-1] if backward else steps:
                state = torch.lstm_cell(x[n, t, None], state, w.T, rw.T, b, 0 * b)
                y[n, t] = state[0]
            states.append(state)
        return y, *map(torch.cat, zip(*states, strict=True))

    def ours(*x):
        settings = {"direction": "backward" if backward else "forward", "left_padded": left_padded}
        return ops.rnn.lstm_layer(*x, lengths=lengths, channels_last=True, **settings)

    handlers = ["product", "lstm", "lstm_backward"]
    for got in on_each_library(with_gradients(ours), *operands, handlers=handlers):
        assert_same(got, by_torch(torch, theirs, *operands))


def test_lstm_gives_the_gradient_of_its_mask():
    operands = *lstm_operands(2, 3, 4), *draws((2, 3))
    wanted = by_torch(torch, lambda *x: torch_lstm(*x[:-1], mask=x[-1]), *operands)
    assert_same(
        jax.jit(with_gradients(lambda *x: our_lstm(*x[:-1], mask=x[-1])))(*operands), wanted
    )


def _both_layers(x, *weights, lstm, norm):
    y = lstm(x, *weights, mask=np.float32([[1, 1, 0], [1, 1, 1]]))[0]
    return (norm(y, weights[2][:4], weights[2][4:8]) ** 3).sum()


def test_second_derivatives_and_mapping_of_lstm_and_batch_norm():
    def ours(*x):
        return _both_layers(
            *x, lstm=our_lstm, norm=lambda *x: ops.nn.batch_norm_training(*x, axis=-1)[0]
        )

    def theirs(*x):
        return _both_layers(
            *x,
            lstm=torch_lstm,
            norm=lambda y, *x: F.batch_norm(y.flatten(0, 1), None, None, *x, training=True),
        )

    def derivatives(*x):
        gradient = jax.grad(ours, range(len(x)))
        along = jax.grad(lambda *y: sum(map(jnp.vdot, gradient(*y), x)), range(len(x)))
        mapped = jax.vmap(lambda first: ours(first, *x[1:]))(x[0][None])[0]
        return mapped, jax.jvp(ours, x, x)[1], jax.jvp(gradient, x, x)[1], along(*x)

    operands = lstm_operands(2, 3, 4)
    tensors = tuple(torch.tensor(x, dtype=torch.float64) for x in operands)
    value, curvature = torch.autograd.functional.hvp(theirs, tensors, tensors)
    slope = torch.autograd.functional.jvp(theirs, tensors, tensors)[1]
    wanted = jax.tree.map(np.asarray, (value, slope, curvature, curvature))
    assert_same(jax.jit(derivatives)(*operands), wanted, 1e-4)
