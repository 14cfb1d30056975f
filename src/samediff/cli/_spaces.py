"""The networks that `samediff search` tries: the one that `train` builds, and others like it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from samediff import MultiLayerNetwork, nn, train
from samediff.cli._model import Model
from samediff.search import Picker

_DROPOUT = [0.0, 0.1, 0.2, 0.4]

_Layers = list[nn.Layer]


def around(model: Model) -> tuple[Callable[[Picker], MultiLayerNetwork], dict[str, Any]]:
    """A space of networks that take raw data as `model` does, and the values that give `model`."""
    usual, first = model.net, dict[str, Any](learning_rate=model.net.learning_rate)
    *hidden, head = usual.layers.values()
    vary: Callable[[Picker, _Layers], _Layers]
    if isinstance(model.source, nn.SequenceInput):
        vary, first = _recurrent, first | {"layers": 1, "width": 64, "dropout": 0.0}
    elif isinstance(model.source, nn.ImageInput):
        vary, first = _convolutional, first | {"filters": 16, "width": 128, "dropout": 0.2}
    else:
        vary = _perceptron
        first |= {"layers": 2, "width": 128, "activation": "relu", "dropout": 0.0, "l2": usual.l2}

    def space(pick: Picker) -> MultiLayerNetwork:
        net = MultiLayerNetwork(
            model.source,
            [*vary(pick, hidden), head],
            updater=train.Adam(pick.number("learning_rate", 3e-4, 3e-2, log=True)),
            l2=usual.l2 and pick.number("l2", usual.l2 / 1000, usual.l2 * 10, log=True),
            seed=usual.seed,
        )
        for name in ("preprocessing", "normalizer", "class_names", "feature_names", "label_name"):
            setattr(net, name, getattr(usual, name))
        return net

    return space, first


def _perceptron(pick: Picker, _: _Layers) -> _Layers:
    count, width = pick.integer("layers", 1, 3), pick.integer("width", 32, 512, log=True)
    activation = pick.choice("activation", ["relu", "tanh", "swish"])
    dense = [nn.Dense(width // 2**depth, activation=activation) for depth in range(count)]
    return [each for layer in dense for each in (layer, *_dropout(pick))]


def _convolutional(pick: Picker, usual: _Layers) -> _Layers:
    filters, width = (
        pick.integer("filters", 8, 32, log=True),
        pick.integer("width", 32, 512, log=True),
    )
    layers: _Layers = []
    for layer in usual:
        if isinstance(layer, nn.Conv2D):
            layers.append(replace(layer, n_out=layer.n_out * filters // 16))
        elif isinstance(layer, nn.Dense):
            layers += [replace(layer, n_out=width), *_dropout(pick)]
        elif not isinstance(layer, nn.Dropout):
            layers.append(layer)
    return layers


def _recurrent(pick: Picker, usual: _Layers) -> _Layers:
    count, width = pick.integer("layers", 1, 2), pick.integer("width", 16, 256, log=True)
    return [*[nn.LSTM(width)] * count, *usual[1:], *_dropout(pick)]


def _dropout(pick: Picker) -> _Layers:
    return [nn.Dropout(rate=rate)] if (rate := pick.choice("dropout", _DROPOUT)) else []
