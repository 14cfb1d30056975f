"""What the test networks are written with, and data for them."""

import numpy as np

from samediff import ComputationGraph, DataSet, MultiLayerNetwork, nn

EXAMPLES, STEPS, IDS = 5, 6, 7


def chain(kind, *layers, **settings):
    return lambda dtype: MultiLayerNetwork(kind, layers, seed=3, dtype=dtype, **settings)


def graph(inputs, layers, outputs=("out",), **settings):
    return lambda dtype: ComputationGraph(inputs, layers, outputs, seed=3, dtype=dtype, **settings)


def data_for(net, *, masked=False, shapes=None):
    """A batch for `net`. With `masked`, sequences are padded at their ends."""
    rng = np.random.default_rng(2)
    shapes = shapes or [[size or STEPS for size in kind.shape] for kind in net.inputs.values()]
    features = [rng.normal(size=(EXAMPLES, *shape)).astype(net.dtype) for shape in shapes]
    if any(isinstance(x, nn.Embedding | nn.EmbeddingSequence) for x in net.layers.values()):
        features[-1] = rng.integers(IDS, size=features[-1].shape).astype(net.dtype)
    outputs = net.output(*features)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    channels_last = getattr(next(iter(net.inputs.values())), "channels_last", False)

    labels = []
    for name, output in zip(net.outputs, outputs, strict=True):
        values, layer = rng.normal(size=output.shape), net.layers[name]
        if layer.activation == "softmax":
            values = values == values.max(-1 if channels_last else 1, keepdims=True)
        labels.append(np.asarray(values > 0 if layer.classifies else values, net.dtype))
    if not masked:
        return DataSet(features, labels)
    steps = np.arange(STEPS) < np.array([[6], [1], [4], [3], [6]])
    rows = np.array([[1], [0], [1], [1], [0]])
    return DataSet(
        features,
        labels,
        [steps if x.ndim == 3 else None for x in features],
        [steps if y.ndim == 3 else rows for y in labels],
    )
