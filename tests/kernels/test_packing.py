"""Prediction from packed weights, against PyTorch in float64."""

import pytest

from samediff import MultiLayerNetwork, kernels, nn, ops
from samediff.kernels import runtime
from samediff.kernels.library import Library
from tests.kernels.checks import assert_same, draws

torch = pytest.importorskip("torch")


def ours(weights, x):
    small, strided, dense, transposed = weights
    x = ops.nn.relu(ops.cnn.conv2d(x, small, padding=1, channels_last=True))
    x = ops.cnn.conv2d(x, strided, stride=2, channels_last=True)
    return x.reshape(len(x), -1) @ dense @ transposed.T


def theirs(weights, x):
    small, strided, dense, transposed = (torch.tensor(w).double() for w in weights)
    x = torch.tensor(x).double().permute(0, 3, 1, 2)
    x = torch.conv2d(x, small.permute(3, 2, 0, 1), padding=1).relu()
    x = torch.conv2d(x, strided.permute(3, 2, 0, 1), stride=2).permute(0, 2, 3, 1)
    return (x.flatten(1) @ dense @ transposed.T).numpy()


def test_all_shapes_share_the_packs(libraries, monkeypatch):
    shapes = (3, 3, 35, 75), (2, 2, 75, 101), (16 * 101, 130), (133, 130), (9, 8, 8, 35)
    *weights, x = draws(*shapes, scale=0.1)
    handlers, call = [], Library.call

    def spy(library, name, *operands, **attributes):
        handlers.append(name)
        return call(library, name, *operands, **attributes)

    monkeypatch.setattr(Library, "call", spy)
    for library in libraries:
        monkeypatch.setattr(runtime, "active_library", lambda library=library: library)
        handlers.clear()
        prediction = kernels.Prediction(ours)
        for batch in 1, 9:
            assert_same(prediction(weights, x[:batch], batch), theirs(weights, x[:batch]))
        kernels_of_one = ["winograd_packed", "conv_packed", "product_packed", "product_packed"]
        assert sorted(handlers) == sorted([*kernels_of_one * 2, "pack_winograd", *["pack"] * 3])


def test_a_network_predicts_by_its_latest_weights():
    net = MultiLayerNetwork(
        nn.VectorInput(150), [nn.Output(120, activation="identity", loss="mse")]
    )
    x, y, w = draws((4, 150), (4, 120), (150, 120))

    def check():
        for _ in range(2):  # The second call takes the shortcut.
            assert_same(net.output(x), x @ net.param_table["0_W"] + net.param_table["0_b"])

    check()
    net.fit(x, y, epochs=20)
    check()
    net.param_table["0_W"] = w
    check()
