"""Vertices and reshaping layers against NumPy, where DL4J has nothing to compare with."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import (
    ComputationGraph,
    ConfigError,
    DataError,
    DataSet,
    MultiLayerNetwork,
    ShapeError,
    UnsupportedError,
    nn,
)

_RNG = np.random.default_rng(0)


def _assert_outputs(inputs, cases, data, inner=None):
    layers = (inner or {}) | {name: wired for name, (wired, _) in cases.items()}
    net = ComputationGraph(inputs, layers, [*cases], dtype="float64")
    for (name, (_, expected)), y in zip(cases.items(), net.output(data), strict=True):
        assert y.shape == expected.shape, name
        assert_allclose(y, expected, err_msg=name)


@pytest.mark.parametrize("last", [False, True])
def test_axes_and_shapes_count_as_the_user_lays_them_out(last):
    kind = nn.VolumeInput(2, 3, 4, 5, channels_last=last)
    x, depth = _RNG.normal(size=(2, *kind.shape)), 1 if last else 2
    by_height = np.linalg.norm(x, axis=depth + 1, keepdims=True)
    cases = {
        "flat": ((nn.Flatten(), "x"), x.reshape(2, -1)),
        "c": ((nn.Reshape((6, -1, 2)), "x"), x.reshape(2, 6, 10, 2)),
        "f": ((nn.Reshape((8, 15), order="f"), "x"), x.reshape(2, 8, 15, order="F")),
        "rows": ((nn.Reshape((30,), across_examples=True), "x"), x.reshape(8, 30)),
        "turned": ((nn.Permute((3, 1, 4, 2)), "x"), x.transpose(0, 3, 1, 4, 2)),
        "deep": ((nn.Merge(axis="depth"), "x", "x"), np.concatenate([x, x], depth)),
        "cut": ((nn.Subset(1, 3, axis="width"), "x"), x.take([1, 2], depth + 2)),
        "unit": ((nn.L2Normalize(axis="height"), "x"), x / by_height),
        "half": ((nn.Unstack(1, 2), "x"), x[1:]),
    }
    _assert_outputs({"x": kind}, cases, DataSet(x))


def test_masks_follow_the_steps():
    x, mask = _RNG.normal(size=(2, 3, 3)), np.array([[1, 1, 0], [1, 0, 0]])
    total = (x * mask[:, None]).sum(2)
    inner = {
        "long": (nn.Merge(axis="steps"), "x", "x"),
        "cut": (nn.Subset(1, 3, axis="steps"), "x"),
        "relaid": (nn.Permute((2, 1), channels_last=True), "x"),
        "swapped": (nn.Permute((2, 1)), "x"),
        "same": (nn.Reshape((3, -1)), "x"),
        "other": (nn.Reshape((1, -1)), "x"),
    }
    sums = {
        "long": 2 * total,
        "relaid": total,
        "swapped": x.sum(1),
        "same": total,
        "other": x.sum((1, 2))[:, None],
    }
    cases = {f"{name}_sum": ((nn.GlobalPool("sum"), name), y) for name, y in sums.items()}
    cases["cut_back"] = ((nn.ReverseTimeSeries(), "cut"), (x * mask[:, None])[..., 1:])
    cases["cut_last"] = ((nn.LastStep(), "cut"), x[..., 1])
    cases["unmasked"] = ((nn.LastStep(masked=False), "x"), x[..., 2])
    _assert_outputs({"x": nn.SequenceInput(3)}, cases, DataSet(x, features_mask=mask), inner)


def test_lengths_of_0_have_finite_gradients():
    layers = {
        "hidden": (nn.Dense(2, bias=False), "x"),
        "unit": (nn.L2Normalize(), "hidden"),
        "apart": (nn.L2Distance(), "unit", "hidden"),
        "out": (nn.LossLayer(loss="mse"), "apart"),
    }
    net = ComputationGraph({"x": nn.VectorInput(2)}, layers, "out")
    assert net.gradient(DataSet(np.zeros((1, 2)), np.ones((1, 1)))).tolist() == [0] * 4


_VECTORS, _SEQUENCES = nn.VectorInput(6), nn.SequenceInput(6)


@pytest.mark.parametrize(
    ("kind", "layers", "message"),
    [
        (_VECTORS, [nn.Reshape((4, -1))], "6 values, which do not fill"),
        (_VECTORS, [nn.Reshape((-1,), across_examples=True)], "Replace the -1"),
        (_VECTORS, [nn.Permute((2, 1))], "one example has 1"),
        (_VECTORS, [nn.Subset(2, 7)], "2:7 of only 6"),
        (_VECTORS, [nn.Subset(0, 1, axis="steps")], "steps, which vectors lack"),
        (_VECTORS, [nn.L2Distance()], "Give it two"),
        (_VECTORS, [nn.LastStep()], "It takes sequences"),
        (_VECTORS, [nn.DuplicateToTimeSeries()], "sequences that tell it the steps"),
        (_SEQUENCES, [nn.SplitFrames(nn.ImageInput(2, 2, 1))], "4 values, but a step has 6"),
    ],
)
def test_a_misfit_names_the_layer(kind, layers, message):
    with pytest.raises(ShapeError, match=f"Layer '0.*{message}"):
        MultiLayerNetwork(kind, layers)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Subset(2, 2), "would be empty"),
        (lambda: nn.Unstack(2, 2), "below parts=2"),
        (lambda: nn.Permute((0, 2, 1)), "counted from 1"),
        (lambda: nn.Reshape((-1, -1)), "one may be -1"),
        (lambda: nn.SplitFrames(nn.ImageInput(None, 2, 1)), "with all their sizes"),
        (lambda: MultiLayerNetwork(_SEQUENCES, [nn.JoinFrames()]), "Put SplitFrames before"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def test_stacked_rows_must_be_unstacked_to_be_joined_or_scored():
    inputs, pair = {"a": _SEQUENCES, "b": _SEQUENCES}, {"pair": (nn.Stack(), "a", "b")}
    with pytest.raises(ShapeError, match=r"'out'.*2 for each example and 1 for each example"):
        ComputationGraph(inputs, pair | {"out": (nn.Merge(), "pair", "a")}, "out")
    net = ComputationGraph(inputs, pair | {"out": (nn.RnnOutput(2), "pair")}, "out")
    x = np.zeros((3, 6, 4))
    with pytest.raises(UnsupportedError, match=r"'out'.*2 for each example. Undo Stack"):
        net.fit(DataSet([x, x], np.zeros((3, 4), int)))
    with pytest.raises(DataError, match="input 1 has none"):
        net.output(x, x, masks=[np.ones((3, 4)), None])
