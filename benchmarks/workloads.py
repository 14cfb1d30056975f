"""The networks that are timed. The peers build theirs from these descriptions."""

from dataclasses import dataclass

import numpy as np

from samediff import ComputationGraph, nn, train

LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Workload:
    input: nn.InputType
    layers: dict[str, tuple]
    """As `ComputationGraph` takes them, from the input "x" to the output."""
    batch: int
    steps: int
    """The steps in one timed round."""

    @property
    def output(self) -> str:
        return [*self.layers][-1]

    def network(self) -> ComputationGraph:
        updater = train.Adam(LEARNING_RATE)
        return ComputationGraph(
            {"x": self.input}, self.layers, [self.output], updater=updater, seed=0
        )

    def data(self, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Random features and class indices for `steps` batches."""
        rng, examples = np.random.default_rng(0), steps * self.batch
        head = self.layers[self.output][0]
        per_example = (self.input.steps,) if isinstance(head, nn.RnnOutput) else ()
        features = rng.standard_normal((examples, *self.input.shape), np.float32)
        return features, rng.integers(head.n_out, size=(examples, *per_example))


def params_of(net: ComputationGraph, layer: str) -> dict[str, np.ndarray]:
    table, prefix = net.param_table, f"{layer}_"
    return {key.removeprefix(prefix): table[key] for key in table if key.startswith(prefix)}


def gates_reordered(array: np.ndarray) -> np.ndarray:
    """From DL4J's LSTM blocks to the input, forget, candidate and output of PyTorch and Keras."""
    candidate, forget, output, update = np.split(array, 4, axis=-1)
    return np.concatenate([update, forget, candidate, output], axis=-1)


def _chain(*layers: nn.Layer) -> dict[str, tuple]:
    return {f"l{i}": (layer, f"l{i - 1}" if i else "x") for i, layer in enumerate(layers)}


def _mlp(width: int, classes: int) -> dict[str, tuple]:
    hidden = nn.Dense(width, activation="relu")
    return _chain(hidden, hidden, nn.Output(classes))


def _resnet() -> dict[str, tuple]:
    layers = {}

    def add(layer: nn.Layer, *sources: str) -> str:
        layers[name := f"l{len(layers)}"] = (layer, *sources)
        return name

    def conv(x: str, channels: int, kernel: int, stride: int) -> str:
        layer = nn.Conv2D(channels, kernel, stride=stride, padding=kernel // 2, bias=False)
        return add(nn.BatchNorm(), add(layer, x))

    relu = nn.Activation("relu")
    x = add(relu, conv("x", 32, 3, 1))
    for channels, stride in [(32, 1), (64, 2), (128, 2)]:
        branch = conv(add(relu, conv(x, channels, 3, stride)), channels, 3, 1)
        shortcut = x if stride == 1 else conv(x, channels, 1, stride)
        x = add(relu, add(nn.ElementWise("add"), branch, shortcut))
    add(nn.Output(10), add(nn.GlobalPool("avg"), x))
    return layers


_LENET = _chain(
    nn.Conv2D(20, 5, activation="relu"),
    nn.MaxPool2D(2),
    nn.Conv2D(50, 5, activation="relu"),
    nn.MaxPool2D(2),
    nn.Dense(500, activation="relu"),
    nn.Output(10),
)
_LSTM = _chain(nn.LSTM(200), nn.LSTM(200), nn.RnnOutput(77))

WORKLOADS = {
    "tiny_mlp": Workload(nn.VectorInput(20), _mlp(64, 3), batch=32, steps=1024),
    "mlp": Workload(nn.VectorInput(784), _mlp(1000, 10), batch=128, steps=32),
    "lenet": Workload(nn.ImageInput(28, 28, 1), _LENET, batch=64, steps=32),
    "resnet": Workload(nn.ImageInput(32, 32, 3), _resnet(), batch=64, steps=4),
    "lstm": Workload(nn.SequenceInput(77, 50), _LSTM, batch=32, steps=8),
}
