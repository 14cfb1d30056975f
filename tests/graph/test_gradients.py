"""Gradients as variables, against calculus and PyTorch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, NumericalError, SameDiff, ops
from samediff.graph import check_gradients
from tests.ops.case import normal

X = np.array([0.5, -1.5, 2.0])


@pytest.mark.parametrize("eager", [False, True])
def test_a_gradient_is_a_variable_that_can_be_differentiated_again(eager):
    sd = SameDiff(eager=eager)
    x = sd.var("x", X)
    square = x * x
    (square * square).mark_as_loss()
    assert x.gradient is x.gradient
    second = sd.differentiate(x.gradient, x)
    assert_allclose((x.gradient + 1).eval(), 4 * X**3 + 1)
    assert_allclose(second.eval(), 12 * X**2)
    assert_allclose(sd.differentiate(second, x).eval(), 24 * X)
    assert_allclose(square.gradient.eval(), 2 * X**2)
    assert_allclose(sd.differentiate(x.gradient, square).eval(), 4 * X)  # It is 4 * square * x.


def test_losses_are_summed_and_any_float_has_a_gradient():
    sd = SameDiff(dtype="float64")
    x, w, c = sd.placeholder("x", (None,)), sd.var("w", 2.0), sd.constant("c", 3.0)
    unused, blocked = sd.var("unused", 1.0), sd.var("blocked", 1.0)
    h = (x * w).rename("h")
    (h * c + ops.base.stop_gradient(blocked) + unused.astype("int32")).mark_as_loss()
    second = (w**2).mark_as_loss()
    before = [*sd]
    assert sd.gradients({"x": X}) == {"w": pytest.approx(3 * X.sum() + 4)}
    grads = sd.gradients({"x": X}, "x", "h", c, w)
    for name, value in {"x": 6, "h": 3, "c": 2 * X.sum(), "w": 3 * X.sum() + 4}.items():
        assert_allclose(grads[name], value)
    assert [*sd] == before
    assert [v.has_gradient for v in (x, h, c, unused, blocked)] == [True] * 3 + [False] * 2
    assert sd.gradients({"h": X}, "w", "c") == {"w": 4, "c": X.sum()}
    second.mark_as_loss(False)
    assert w.gradient.eval({"x": X}) == pytest.approx(3 * X.sum())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_gradient_penalty_through_convolution_and_lstm_is_pytorchs(dtype):
    torch = pytest.importorskip("torch", reason="needs PyTorch, which `make setup` installs")
    arrays = normal(2, 8, 8, 8), normal(3, 3, 8, 16) / 9, normal(16, 8) / 4, normal(2, 8)
    sd = SameDiff()
    x, filters, w, rw = (sd.var(f"v{i}", a, dtype=dtype) for i, a in enumerate(arrays))
    images = ops.cnn.max_pool2d(ops.nn.tanh(ops.cnn.conv2d(x, filters)), kernel=2)
    y = ops.rnn.lstm(images.reshape(2, 16, 9), w, rw, np.zeros(8))
    (sd.differentiate(y**2, x) ** 2).mark_as_loss()

    x, filters, w, rw = tensors = [torch.tensor(a, requires_grad=True) for a in arrays]
    images = torch.max_pool2d(torch.conv2d(x, filters.permute(3, 2, 0, 1)).tanh(), 2)
    order = torch.arange(8).reshape(4, 2)[[3, 1, 0, 2]].ravel()
    state, total = (torch.zeros(2, 2).double(),) * 2, 0
    for step in images.reshape(2, 16, 9).unbind(2):
        state = torch.lstm_cell(step, state, w.T[order], rw.T[order])
        total = total + (state[0] ** 2).sum()
    (torch.autograd.grad(total, x, create_graph=True)[0] ** 2).sum().backward()
    tolerance = 1e-4 if dtype == "float32" else 1e-10
    for grad, tensor in zip(sd.gradients({}).values(), tensors, strict=True):
        assert_allclose(grad, tensor.grad, atol=tolerance * tensor.grad.abs().max().item())


def test_the_checker_passes_true_gradients_in_float32_graphs_with_dropout():
    sd = SameDiff(seed=0)
    x, w = sd.placeholder("x", (None, 3)), sd.var("w", shape=(3, 4))
    ops.nn.tanh(ops.nn.dropout(x @ w, rate=0.5).astype("float32")).mark_as_loss()
    largest = check_gradients(sd, {x: normal(5, 3)}, w, "x", training=True)
    assert largest.keys() == {"w", "x"}
    assert max(largest.values()) < 1e-7
    assert w.dtype == "float32"


def test_the_checker_names_a_wrong_gradient():
    sd = SameDiff()
    w = sd.var("w", X)
    (w * ops.base.stop_gradient(w)).mark_as_loss()
    with pytest.raises(NumericalError, match=r"'w' at \[0\] is 0.5, but finite differences give 1"):
        check_gradients(sd, {})


def test_mistakes():
    sd = SameDiff()
    w, n, other = sd.var("w", X), sd.constant("n", 2), sd.var("other", 1.0)
    with pytest.raises(ConfigError, match="mark_as_loss"):
        _ = w.gradient
    with pytest.raises(ConfigError, match="loss must hold floats"):
        w.argmax().mark_as_loss()
    (w * n).rename("loss").mark_as_loss()
    assert not n.has_gradient
    with pytest.raises(ConfigError, match=r"'n' \(int64\[\]\) is not one"):
        _ = n.gradient
    with pytest.raises(ConfigError, match=r"no gradient for 'other'.*'loss'"):
        sd.gradients({}, other)
