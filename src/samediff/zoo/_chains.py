"""The architectures in which each layer reads the one before."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from samediff import nn
from samediff.errors import ArgumentError
from samediff.zoo._wiring import RELU, Wiring, checked, for_relu, images

_HALF = nn.Dropout(rate=0.5)
_same = partial(nn.Conv2D, padding="same")


def lenet(
    classes: int = 10, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.MultiLayerNetwork:
    """LeCun's network for digits, by default on grey images of 28 by 28."""
    pool = nn.MaxPool2D(2, padding="same")
    layers = [_same(20, 5, activation="relu"), pool, _same(50, 5, activation="relu"), pool]
    head = [nn.Dense(500, activation="relu"), nn.Output(checked(classes))]
    return nn.MultiLayerNetwork(images(input, 28, 1), [*layers, *head], **settings)


def simple_cnn(
    classes: int = 10, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.MultiLayerNetwork:
    """Ten small convolutions with batch norm, by default on 48 by 48."""
    layers: list[nn.Layer] = []
    for width, kernel in (16, 7), (32, 5), (64, 3), (128, 3):
        layers += [_same(width, kernel), nn.BatchNorm()] * 2
        layers += [RELU, nn.AvgPool2D(2, padding="same"), _HALF]
    layers += [_same(256, 3), nn.BatchNorm(), _same(checked(classes), 3), nn.GlobalPool("avg")]
    layers += [nn.LossLayer(activation="softmax", loss="mcxent")]
    return nn.MultiLayerNetwork(images(input, 48), layers, **for_relu(settings))


def alexnet(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.MultiLayerNetwork:
    """The network of Krizhevsky, Sutskever and Hinton, by default on 224 by 224."""
    conv, pool = partial(_same, activation="relu"), nn.MaxPool2D(3, stride=2)
    layers = [
        nn.Conv2D(96, 11, stride=4, activation="relu"),
        nn.LocalResponseNorm(),
        nn.MaxPool2D(3, stride=2, padding="same"),
        *(conv(256, 5), pool, nn.LocalResponseNorm()),
        *(conv(384, 3), conv(384, 3), conv(256, 3), pool),
        nn.Dense(4096, activation="relu"),
        nn.Dense(4096, activation="relu", dropout=_HALF),
        nn.Output(checked(classes)),
    ]
    return nn.MultiLayerNetwork(images(input, 224), layers, **for_relu(settings))


def vgg16(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.ComputationGraph:
    """The network of Simonyan and Zisserman, by default on 224 by 224."""
    dense = [nn.Dense(4096, activation="relu", dropout=_HALF)] * 2
    return _vgg((2, 2, 3, 3, 3), dense, classes, input).network(settings)


def vgg19(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.ComputationGraph:
    """VGG16 with three more convolutions. As in DL4J, it has one hidden dense layer, not two."""
    dense = [nn.Dense(4096, activation="relu")]
    return _vgg((2, 2, 4, 4, 4), dense, classes, input).network(settings)


def text_lstm(characters: int = 47, **settings: Any) -> nn.MultiLayerNetwork:
    """Guesses the next of so many one-hot characters, with two LSTMs of 256 and `tbptt=50`."""
    if "input" in settings:
        raise ArgumentError("text_lstm takes no `input`. Pass the number of `characters`.")
    layers = [nn.GravesLSTM(256, activation="tanh")] * 2 + [nn.RnnOutput(characters)]
    return nn.MultiLayerNetwork(nn.SequenceInput(characters), layers, **{"tbptt": 50} | settings)


def _vgg(
    depths: Sequence[int], dense: Sequence[nn.Layer], classes: int, input: nn.ImageInput | None
) -> Wiring:
    net = Wiring(images(input, 224))
    for block, (depth, width) in enumerate(zip(depths, (64, 128, 256, 512, 512), strict=True), 1):
        for number in range(1, depth + 1):
            net.add(f"block{block}_conv{number}", _same(width, 3, activation="relu"))
        net.add(f"block{block}_pool", nn.MaxPool2D(2))
    for number, layer in enumerate(dense, 1):
        net.add(f"fc{number}", layer)
    net.add("output", nn.Output(checked(classes)))
    return net
