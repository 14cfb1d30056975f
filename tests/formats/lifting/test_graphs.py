"""Graphs of ops as networks: the layers that rearranging takes, and what is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import SameDiff, UnsupportedError, ops
from samediff.formats import lifting, tensorflow
from samediff.nn.network import restore


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def lifted(shape, function):
    sd = SameDiff()
    function(sd.placeholder("x", shape)).rename("y")
    return restore(lifting.to_network(sd))


def layers_of(net):
    return [type(x).__name__ for x in net.__getstate__().architecture.layers.values()]


# These work alike on NumPy's arrays, which give the expected values.
MOVES = {
    "undone": (
        (None, 3, 4),
        lambda x: x.transpose(2, 0, 1)[None].squeeze(0).transpose(1, 2, 0)[:, 2],
    ),
    "reshape, permute": ((None, 12), lambda x: x.reshape(-1, 3, 4).transpose(0, 2, 1)),
    "permute, flatten": ((None, 2, 3, 4), lambda x: x.transpose(0, 3, 1, 2).reshape(-1, 24)),
    "block": ((None, 4, None, 5), lambda x: x[:, 1:3, 1:, :-2]),
    "backwards": ((None, None, 3), lambda x: x[:, ::-1]),
    "first step": ((None, None, 3), lambda x: x[:, 0, 1:]),
    "repeated": ((None, 2, 3), lambda x: ops.base.repeat(x, repeats=2, axis=1)),
    "matrix first": ((None, 3), lambda x: (draw(2, 3) @ x.T).T),
    "each pixel": ((None, 2, 5, 3), lambda x: (1 - x * draw(3)) @ draw(3, 4)),
}


@pytest.mark.thorough
@pytest.mark.parametrize("case", MOVES)
def test_rearranging_gives_what_numpy_does(case):
    shape, function = MOVES[case]
    x = draw(*(n or 7 for n in shape))
    assert_allclose(lifted(shape, function).output(x), function(x), atol=1e-5)


def test_scalings_and_activations_join_the_layer_before_them():
    w, gain = draw(3, 4), draw(4)
    net = lifted((None, 3), lambda x: ops.nn.softmax((x @ w - 1) * gain))
    assert layers_of(net) == ["Output"]
    assert_allclose(net.param_table["y_W"], w * gain, rtol=1e-6)
    assert_allclose(net.param_table["y_b"], -gain, rtol=1e-6)


@pytest.mark.parametrize(
    ("low", "high"),
    [(-3.4e38, 0.5), (-1e9, 1e9), (-1e6, None), (None, 1e6), (-1e8, -1e3), (-2, 1e9)],
)
def test_a_far_limit_costs_no_digits(low, high):
    def limited(x):
        if None in (low, high):
            return ops.math.minimum(x, high) if low is None else ops.math.maximum(x, low)
        return ops.math.clip(x, low=low, high=high)

    x = np.float32([[0.123, -0.456, 7, -5e3, 2e6, -2e6, 3e9, -3e9]])
    assert_allclose(lifted((None, 8), limited).output(x), x.clip(low, high), atol=1e-6, rtol=1e-6)


def test_a_result_that_is_read_twice_stays_as_it_is():
    net = lifted((None, 3), lambda x: (h := x @ draw(3, 4)) + ops.nn.relu(h))
    assert layers_of(net) == ["Dense", "Activation", "ElementWise", "LossLayer"]


def test_the_outputs_can_be_named():
    sd = SameDiff()
    ops.nn.tanh(sd.placeholder("x", (None, 3)) @ draw(3, 2)).rename("y").argmax(1)
    assert lifting.to_network(sd, outputs=["y"]).architecture.outputs == ("y",)
    with pytest.raises(UnsupportedError, match="argmax"):
        lifting.to_network(sd)


REFUSED = {
    "over all of time or space": ((None, 3), lambda x: x - x.mean(0)),
    "picked or reordered": ((None, 6), lambda x: x[:, ::2] * 2),
    "not a batch of examples": ((None, 3), lambda x: x[::-1]),
    "a slice at 512": ((None, None, 3), lambda x: x[:, :512]),
    "no layer has": ((None, None, 3), lambda x: x[:, :5]),
    "size of the data": ((None, None, 3), lambda x: x / x.length(1)),
    "unknown shape": (None, lambda x: x + 1),
    "weights that depend on the data": ((None, 3, 3), lambda x: x @ x),
    "constants joined": ((1, 3), lambda x: ops.base.concat(x, draw(1, 2), axis=1)),
    "branches, loops": ((None, 3), lambda x: x.graph.cond(True, lambda: x, lambda: -x)),
    "softmax on images": ((None, 3, 4, 4), lambda x: ops.nn.softmax(x, axis=1) * x),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_no_layer_does_is_refused(message):
    with pytest.raises(UnsupportedError, match=message):
        lifted(*REFUSED[message])


@pytest.mark.parametrize("case", ["mnist_00", pytest.param("conv_0", marks=pytest.mark.thorough)])
def test_a_frozen_graph_becomes_a_network(fixtures, case):
    pytest.importorskip("tensorboard")
    folder = fixtures / "tensorflow" / case
    net = restore(lifting.to_network(tensorflow.read(folder / "model.pb")))
    with np.load(folder / "io.npz") as recorded:
        (x,) = (recorded[key] for key in recorded if key.startswith("in:"))
        assert_allclose(net.output(x), recorded["out:output"], rtol=1e-4, atol=1e-4)
