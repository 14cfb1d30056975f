"""Prediction from packed weights, against PyTorch in float64."""

import jax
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


def test_a_large_filter_is_packed_for_winograd(instruction_set):
    w, x = draws((5, 5, 20, 50), (1, 12, 11, 20))
    planes = torch.tensor(x).double().permute(0, 3, 1, 2)
    wanted = torch.conv2d(planes, torch.tensor(w).double().permute(3, 2, 0, 1)).permute(0, 2, 3, 1)
    prediction = kernels.Prediction(lambda w, x: ops.cnn.conv2d(x, w, channels_last=True))
    assert_same(prediction(jax.numpy.asarray(w), x, "any"), wanted.numpy())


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


def test_batch_norm_is_folded_once_for_all_shapes_and_anew_after_a_change():
    net = MultiLayerNetwork(
        nn.VectorInput(70), [nn.Dense(80), nn.BatchNorm(eps=0.1), nn.Activation("relu")]
    )
    x, *rows = draws((9, 70), *[(80,)] * 10)
    for values in rows[:5], rows[5:]:
        b, gamma, beta, mean, var = *values[:4], values[4] ** 2
        names = "0_b", "1_gamma", "1_beta", "1_mean", "1_var"
        for name, row in zip(names, (b, gamma, beta, mean, var), strict=True):
            net.param_table[name] = row.reshape(net.param_table[name].shape)
        y = (x @ net.param_table["0_W"] + b - mean) / (var + 0.1) ** 0.5 * gamma + beta
        for batch in 1, 9, 1:
            assert_same(net.output(x[:batch]), y[:batch].clip(0))


def test_a_product_in_a_loop_with_constant_scalings():
    def predict(weights, x):
        return jax.lax.map(lambda row: (row @ weights[0] - 0.5) * 2, x)

    w, x = draws((70, 80), (3, 5, 70))
    assert_same(kernels.Prediction(predict)([w], x, "any"), (x @ w - 0.5) * 2)
