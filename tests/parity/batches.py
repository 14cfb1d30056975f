"""Drawing a batch, with masks, that suits a network."""

import warnings

import numpy as np

from samediff import DataSet, nn
from samediff.errors import DataError
from samediff.nn.inputs import channels, extents, is_channels_last
from samediff.nn.labels import labels_type
from samediff.nn.layers.embedding import Lookup
from samediff.nn.losses import loss_function
from tests.networks.outputs import boxes
from tests.parity.layers import IDS

EXAMPLES = 3
_WHOLE_ROWS = ("cosine_proximity", "multilabel", "fmeasure", "mixture")


def loss_name(layer):
    loss = loss_function(layer.loss)
    own = {nn.MixtureDensityLoss: "mixture", nn.FMeasureLoss: "fmeasure"}
    return own.get(type(loss)) or loss.name


def batch(net, seed):
    rng, architecture = np.random.default_rng([seed, 1]), net._architecture
    nodes = architecture.nodes.values()
    ids = {node.sources[0] for node in nodes if isinstance(node.layer, Lookup)}
    features = [_features(rng, kind, name in ids) for name, kind in net.inputs.items()]
    first = next(iter(nodes))
    if "MaskZero" in repr(first.layer) and first.sources[0] in net.inputs:
        steps = features[0] if is_channels_last(first.given[0]) else features[0].swapaxes(1, 2)
        steps[1, 2:] = 0

    lengths, with_gaps = rng.permutation([9, 3, 2])[:, None], rng.random() < 0.2
    masked = rng.random() < 0.5
    masks = [
        _steps(kind.steps, lengths, with_gaps) if masked and len(kind.shape) == 2 else None
        for kind in net.inputs.values()
    ]
    heads = [architecture.nodes[name] for name in net.outputs]
    labels = [_laid_out(_labels(rng, node), node) for node in heads]
    labels_masks = [_labels_mask(rng, node, lengths, masked) for node in heads]
    data = DataSet(*(_typed(part, net.dtype) for part in (features, labels, masks, labels_masks)))
    try:
        with warnings.catch_warnings(action="ignore"):
            net._checker.labelled(DataSet(data.features, data.labels, data.features_mask))
    except DataError:  # Some layers refuse masks, or those with gaps.
        return DataSet(data.features, data.labels, None, data.labels_mask)
    return data


def _typed(arrays, dtype):
    if all(x is None for x in arrays):
        return None
    return [None if x is None else np.ascontiguousarray(x, dtype) for x in arrays]


def _features(rng, kind, are_ids):
    if are_ids:
        return rng.integers(IDS, size=(EXAMPLES, getattr(kind, "steps", 1)))
    return rng.normal(size=(EXAMPLES, *kind.shape))


def _steps(steps, lengths, with_gaps=False):
    mask = np.arange(steps) < lengths
    if with_gaps:
        mask[0, 0] = mask[1, 1] = False
    return mask


def _laid_out(x, node):
    return x if is_channels_last(node.output_type) else np.moveaxis(x, -1, 1)


def _labels(rng, node):
    layer, places = node.layer, (EXAMPLES, *extents(node.output_type))
    if isinstance(layer, nn.Yolo2Output):
        return boxes(rng, *places, channels(labels_type(node)) - 4)
    if isinstance(layer, nn.OCNNOutput):
        return np.zeros((EXAMPLES, 1))
    name, width = loss_name(layer), channels(node.output_type)
    classes, values = rng.integers(width, size=places), rng.normal(size=(*places, width))
    if name == "sparse_mcxent":
        return classes[..., None]
    if isinstance(layer, nn.CenterLossOutput) or name in ("mcxent", "negativeloglikelihood"):
        return np.eye(width)[classes]
    labels = {
        "fmeasure": np.eye(width)[classes],
        "mixture": values[..., :1],
        **dict.fromkeys(("xent", "multilabel"), values > 0),
        **dict.fromkeys(("hinge", "squared_hinge"), np.sign(values)),
        **dict.fromkeys(("msle", "poisson", "mape"), abs(values) + 0.5),
        "kld": abs(values) / abs(values).sum(-1, keepdims=True),
    }.get(name, values)
    are_chances = layer.activation != "softmax" or 0 <= labels.min() <= labels.max() <= 1
    return labels if are_chances else abs(labels) / abs(labels).sum(-1, keepdims=True)


def _labels_mask(rng, node, lengths, masked):
    kind, chance = node.output_type, rng.random()
    places = (EXAMPLES, *extents(kind))
    if isinstance(node.layer, nn.CenterLossOutput | nn.OCNNOutput | nn.Yolo2Output):
        return None
    whole = loss_name(node.layer) in _WHOLE_ROWS or node.layer.activation == "softmax"
    if chance < 0.1 and not whole:
        return _laid_out(rng.random((*places, channels(kind))) < 0.7, node)
    if len(places) == 2:
        return _steps(kind.steps, lengths) if chance < (0.85 if masked else 0.25) else None
    if chance < 0.25:
        return np.array([[1], [0], [1]]).reshape(-1, *[1] * (4 if len(kind.shape) == 4 else 1))
    if chance < 0.45 and len(places) > 2:
        return _laid_out(rng.random((*places, 1)) < 0.7, node)
    return None
