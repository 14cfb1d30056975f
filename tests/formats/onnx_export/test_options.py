"""What goes into a network's file around its layers."""

import json

import jax.numpy as jnp
import numpy as np
import pytest

from samediff import ComputationGraph, ConfigError, DataSet, MultiLayerNetwork, UnsupportedError, nn
from samediff.data import HybridNormalizer, ImageScaler, MinMaxScaler, Standardizer
from tests.formats.onnx_export.runtime import Exported, assert_close
from tests.ops.case import normal


def regressor(kind, **settings):
    output = nn.RnnOutput if isinstance(kind, nn.SequenceInput) else nn.Output
    layer = output(2, activation="identity", loss="mse")
    return MultiLayerNetwork(kind, [layer], seed=1, **settings)


def test_names_free_axes_and_onnxs_own_recurrent_operators():
    layers = {
        "lstm": (nn.LSTM(3), "text"),
        "gru": (nn.GRU(3), "lstm"),
        "rnn": (nn.SimpleRnn(3), "gru"),
        "tag": (nn.RnnOutput(2), "rnn"),
    }
    net = ComputationGraph({"text": nn.SequenceInput(4)}, layers, ["tag"], seed=1)
    net.class_names = ["ja", "nö"]
    exported = Exported(net)
    assert {"LSTM", "GRU", "RNN"} <= {*exported.operators}
    assert [(x.name, x.shape) for x in exported.session.get_inputs()] == [
        ("text", ["batch", 4, "steps"])
    ]
    assert {x.key: json.loads(x.value) for x in exported.proto.metadata_props} == {
        "class_names": ["ja", "nö"]
    }
    masked = Exported(net, masks=True, outputs=["gru", "tag"])
    assert (masked.inputs, masked.outputs) == (["text", "text_mask"], ["gru", "tag"])
    x, mask = normal(2, 4, 3).astype("float32"), np.array([[1, 0, 0], [1, 1, 0]], "float32")
    assert_close(masked(x, mask)[1:], net.output(x, masks=[mask]))


def test_the_changes_of_layout_between_image_layers_cancel():
    layers = [nn.Conv2D(3, kernel=2), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(2)]
    net = MultiLayerNetwork(nn.ImageInput(5, 5, 2), [*layers, nn.Output(2)])
    operators = Exported(net).operators
    assert {"Conv", "BatchNormalization", "MaxPool"} <= {*operators}
    assert "Transpose" not in operators


def test_a_normalizer_is_folded_in_on_both_sides_or_else_missed_aloud():
    net = regressor(nn.SequenceInput(3))
    x, y = (5 + 3 * normal(4, 3, 6)).astype("float32"), 100 * normal(4, 2, 6)
    net.normalizer = Standardizer(labels=True).fit(DataSet(x, y))
    assert_close(Exported(net, normalizer=True)(x), net.predict(x), 1e-4)
    mask = (normal(4, 6) > -0.5).astype("float32")
    got = Exported(net, normalizer=True, masks=True)(x, mask)
    assert_close(got, net.predict(x, masks=[mask]), 1e-4)
    with pytest.warns(UserWarning, match="lacks the network's normalizer"):
        assert_close(Exported(net)(x), net.output(x))
    assert_close(Exported(net, normalizer=False)(x), net.output(x))


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["pixels", "channels", "rows", "hybrid"])
def test_the_other_normalizers(kind):
    net = regressor(nn.ImageInput(2, 3, 2))
    x, y = (50 * normal(4, 2, 2, 3)).astype("float32"), 9 * normal(4, 2)
    net.normalizer = {
        "pixels": ImageScaler(low=-1),
        "channels": MinMaxScaler(low=-1, high=2, labels=True).fit(DataSet(x, y)),
        "rows": Standardizer().fit(x.reshape(4, -1)),
        "hybrid": HybridNormalizer(inputs=[None], outputs=[MinMaxScaler()]).fit(DataSet(x, y)),
    }[kind]
    assert_close(Exported(net, normalizer=True)(x), net.predict(x), 1e-4)


def test_float64_is_kept_wherever_the_runtime_can():
    layers = [nn.LSTM(3), nn.RnnOutput(2)]
    net = MultiLayerNetwork(nn.SequenceInput(2), layers, seed=1, dtype="float64")
    x = normal(2, 2, 5)
    assert_close(Exported(net)(x), net.output(x), 1e-12)
    layers = [nn.Conv1D(3, kernel=2), nn.RnnOutput(2)]
    net = MultiLayerNetwork(nn.SequenceInput(2), layers, seed=1, dtype="float64")
    with pytest.warns(UserWarning, match="computes Conv in float32"):
        (y,) = Exported(net)(x)
    assert y.dtype == np.float64
    assert_close([y], net.output(x))


def test_every_layer_that_cannot_be_traced_is_named():
    layers = [nn.Lambda(jnp.tanh, name=name) for name in ("first", "second")]
    net = MultiLayerNetwork(nn.VectorInput(2), [*layers, nn.Output(2)])
    with pytest.raises(UnsupportedError, match=r"(?s)'first'.*'second'"):
        Exported(net)


@pytest.mark.parametrize(
    "options", [{"masks": True}, {"masks": "yes"}, {"normalizer": True}, {"outputs": "nowhere"}]
)
def test_options_that_do_not_suit_the_network(options):
    with pytest.raises(ConfigError, match=f"`{next(iter(options))}` of save"):
        Exported(regressor(nn.VectorInput(2)), **options)
