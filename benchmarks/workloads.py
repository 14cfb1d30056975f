"""The networks that are timed. The peers build theirs from these descriptions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.case import LEARNING_RATE
from samediff import ComputationGraph, DataSet, nn, train
from samediff.nn.inputs import extents


class Layers(dict[str, tuple]):
    """As `ComputationGraph` takes them, from the input "x" to the output."""

    @property
    def last(self) -> str:
        return next(reversed(self), "x")

    def add(self, layer: nn.Layer, *sources: str) -> str:
        """Append a layer, which by default reads the last one, and return its name."""
        self[f"l{len(self)}"] = (layer, *(sources or [self.last]))
        return self.last


@dataclass(frozen=True)
class Workload:
    title: str
    input: nn.InputType
    layers: Layers
    batch: int
    masked: bool = False
    """Whether sequences end early: each has from half of the steps to all of them."""

    def network(self) -> ComputationGraph:
        updater = train.Adam(LEARNING_RATE)
        return ComputationGraph(
            {"x": self.input}, self.layers, [self.layers.last], updater=updater, seed=0
        )

    def data(self, steps: int) -> DataSet:
        """Random features and class indices for `steps` batches."""
        rng, examples = np.random.default_rng(0), steps * self.batch
        (first, *_), *_, (head, *_) = self.layers.values()
        shape = (examples, *self.input.shape)
        if isinstance(first, nn.EmbeddingSequence):
            features = rng.integers(first.n_in, size=shape).astype(np.float32)
        else:
            features = rng.standard_normal(shape, np.float32)
        per_example = (self.input.steps,) if isinstance(head, nn.RnnOutput) else ()
        labels, mask = rng.integers(head.n_out, size=(examples, *per_example)), None
        if self.masked:
            lengths = rng.integers(self.input.steps // 2, self.input.steps + 1, (examples, 1))
            mask = (np.arange(self.input.steps) < lengths).astype(np.float32)
        return DataSet(features, labels, features_mask=mask, labels_mask=mask)

    def flops(self) -> int:
        """The arithmetic in the matrix products and direct convolutions of a training step."""
        types, multiply_adds = {"x": self.input}, 0
        for name, (layer, *sources) in self.layers.items():
            inputs = [layer._accept(types[source]) for source in sources]
            types[name] = layer.output_type(*inputs)
            positions = math.prod(extents(types[name]))
            for key, param in layer.param_specs(*inputs).items():
                if "W" in key and not isinstance(layer, nn.EmbeddingSequence):
                    # Forward and two gradients, of which the data needs none.
                    passes = 2 if "x" in sources and key not in ("RW", "Wo") else 3
                    multiply_adds += passes * positions * math.prod(param.shape)
            if isinstance(layer, nn.MultiHeadAttention):
                multiply_adds += 3 * 2 * positions**2 * layer.heads * layer.key_size
        return 2 * self.batch * multiply_adds


def _chain(*chained: nn.Layer) -> Layers:
    layers = Layers()
    for layer in chained:
        layers.add(layer)
    return layers


def mlp(inputs=784, width=1000, classes=10, *, depth=2, batch=128) -> Workload:
    layers = _chain(*[nn.Dense(width, activation="relu")] * depth, nn.Output(classes))
    return Workload("MLP", nn.VectorInput(inputs), layers, batch)


def lenet() -> Workload:
    layers = _chain(
        nn.Conv2D(20, 5, activation="relu"),
        nn.MaxPool2D(2),
        nn.Conv2D(50, 5, activation="relu"),
        nn.MaxPool2D(2),
        nn.Dense(500, activation="relu"),
        nn.Output(10),
    )
    return Workload("LeNet", nn.ImageInput(28, 28, 1), layers, batch=64)


def resnet() -> Workload:
    layers, relu = Layers(), nn.Activation("relu")

    def conv(x: str, channels: int, kernel: int, stride: int) -> str:
        layers.add(nn.Conv2D(channels, kernel, stride=stride, padding=kernel // 2, bias=False), x)
        return layers.add(nn.BatchNorm())

    x = layers.add(relu, conv("x", 32, 3, 1))
    for channels, stride in [(32, 1), (64, 2), (128, 2)]:
        branch = conv(layers.add(relu, conv(x, channels, 3, stride)), channels, 3, 1)
        shortcut = x if stride == 1 else conv(x, channels, 1, stride)
        x = layers.add(relu, layers.add(nn.ElementWise("add"), branch, shortcut))
    layers.add(nn.GlobalPool("avg"))
    layers.add(nn.Output(10))
    return Workload("ResNet", nn.ImageInput(32, 32, 3), layers, batch=64)


def separable() -> Workload:
    """The start of MobileNet: pairs of a depthwise and a pointwise convolution."""
    convolutions = [nn.Conv2D(32, 3, padding=1, bias=False)]
    for channels, stride in [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1)]:
        convolutions.append(nn.DepthwiseConv2D(3, stride=stride, padding=1, bias=False))
        convolutions.append(nn.Conv2D(channels, 1, bias=False))
    body = [x for conv in convolutions for x in (conv, nn.BatchNorm(), nn.Activation("relu"))]
    layers = _chain(*body, nn.GlobalPool("avg"), nn.Output(10))
    return Workload("Separable CNN", nn.ImageInput(32, 32, 3), layers, batch=32)


def lstm(*, depth=2, length=50) -> Workload:
    layers = _chain(*[nn.LSTM(200)] * depth, nn.RnnOutput(77))
    return Workload("LSTM", nn.SequenceInput(77, length), layers, batch=32)


def transformer(*, depth=2, length=128) -> Workload:
    """An encoder with layer norm after each residual sum, and a class for each step."""
    layers = Layers()

    def add_and_norm(x: str, branch: str) -> str:
        layers.add(nn.ElementWise("add"), x, branch)
        return layers.add(nn.LayerNorm())

    x = "x"
    for _ in range(depth):
        x = add_and_norm(x, layers.add(nn.MultiHeadAttention(4, 64), x, x, x))
        layers.add(nn.Dense(1024, activation="relu"))
        x = add_and_norm(x, layers.add(nn.Dense(256)))
    layers.add(nn.RnnOutput(77))
    return Workload("Transformer", nn.SequenceInput(256, length), layers, batch=16)


def embedding(*, length=20) -> Workload:
    layers = _chain(
        nn.EmbeddingSequence(100_000, 64),
        nn.GlobalPool("avg"),
        nn.Dense(128, activation="relu"),
        nn.Output(10),
    )
    return Workload("Embedding", nn.SequenceInput(1, length), layers, batch=256)


WORKLOADS = {
    "tiny_mlp": replace(mlp(20, 64, 3, batch=32), title="Tiny MLP"),
    "mlp": mlp(),
    "lenet": lenet(),
    "resnet": resnet(),
    "lstm": lstm(),
    "masked_lstm": replace(lstm(), title="Masked LSTM", masked=True),
    "transformer": transformer(),
    "separable": separable(),
    "embedding": embedding(),
}


def _larger(name: str, **others: Workload) -> dict[str, Workload]:
    return {"batch": replace(WORKLOADS[name], batch=10 * WORKLOADS[name].batch), **others}


TEN_TIMES = {
    "mlp": _larger("mlp", depth=mlp(depth=20)),
    "lenet": _larger("lenet"),
    "resnet": _larger("resnet"),
    "lstm": _larger("lstm", length=lstm(length=500), depth=lstm(depth=20)),
    "transformer": _larger(
        "transformer", length=transformer(length=1280), depth=transformer(depth=20)
    ),
}
"""Workloads with ten times one of their sizes."""
