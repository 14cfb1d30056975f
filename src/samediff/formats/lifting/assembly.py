"""From parts to a network: scalings and activations join the layer before them, outputs a loss."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.formats.lifting.draft import Part
from samediff.nn.architecture import Architecture, Defaults
from samediff.nn.inputs import channels, extents
from samediff.nn.layers.convolution import Deconvolution, Filtering
from samediff.nn.layers.time_series import ByMask
from samediff.nn.params import Param
from samediff.nn.snapshot import Snapshot, fresh_slots

_LOSS_LAYERS = (nn.LossLayer, nn.RnnLossLayer, nn.CnnLossLayer, nn.Cnn3DLossLayer)


def snapshot(
    inputs: Mapping[str, Part], outputs: Mapping[str, Part], dtype: str, seed: int
) -> Snapshot:
    parts = _needed(outputs.values())
    readers = Counter([*outputs.values(), *(source for part in parts for source in part.sources)])
    for part in parts:
        if len(part.sources) == 1 and readers[part.sources[0]] == 1:
            _absorb(part, part.sources[0])
    for part in parts:
        if isinstance(part.layer, ByMask):
            _lend_mask(part)
    heads = {name: _head(part, readers) for name, part in outputs.items()}
    parts = _needed(heads.values())
    fed = {name: part for name, part in inputs.items() if part in parts}
    names = _names(parts, {part: name for name, part in (fed | heads).items()})
    layers = {names[part]: part for part in parts if part.layer}
    architecture = Architecture(
        inputs={name: part.kind for name, part in fed.items()},
        layers={name: part.layer for name, part in layers.items()},
        sources={name: tuple(names[x] for x in part.sources) for name, part in layers.items()},
        outputs=tuple(heads),
        defaults=Defaults(),
        dtype=dtype,
    )
    values = {
        node.key(key): _declared(layers[name].weights[key], param).astype(dtype, order="C")
        for name, node in architecture.nodes.items()
        for key, param in node.params.items()
    }
    return Snapshot(architecture, values, fresh_slots(architecture, values), seed)


def _needed(ends: Iterable[Part]) -> list[Part]:
    """In the order that they were found."""
    found, waiting = {}, [*ends]
    while waiting:
        if (part := waiting.pop()) not in found:
            found[part] = part.number
            waiting += part.sources
    return sorted(found, key=found.__getitem__)


def _is_linear(layer: Any) -> bool:
    return isinstance(layer, nn.Dense | Filtering) and layer.activation == "identity"


def _absorb(part: Part, before: Part) -> None:
    """Make `part` do the work of the one before it too, if one layer can do both."""
    layer, weights = before.layer, before.weights
    if isinstance(part.layer, nn.Activation) and _is_linear(layer):
        if part.layer.activation == "softmax" and not isinstance(layer, nn.Dense):
            return
        layer = replace(layer, activation=part.layer.activation)
    elif (affine := _affine(part)) and isinstance(layer, nn.BatchNorm):
        scale, shift = affine
        weights |= {"gamma": weights["gamma"] * scale, "beta": weights["beta"] * scale + shift}
    elif affine and _is_linear(layer):
        scale, shift = (np.broadcast_to(x, channels(before.kind) or ()) for x in affine)
        weights = {
            "W": _scaled(layer, weights["W"], scale),
            "b": weights.get("b", 0) * scale + shift,
        }
        layer = replace(layer, bias=True)
    else:
        return
    part.layer, part.weights, part.sources = layer, weights, before.sources


def _affine(part: Part) -> tuple[Any, Any] | None:
    """The factor and the term of a part that has nothing to learn."""
    if isinstance(layer := part.layer, nn.BatchNorm) and layer.frozen:
        return part.weights["gamma"], part.weights["beta"]
    if isinstance(layer, nn.Scale):
        return layer.factor, 0.0
    return (1.0, layer.amount) if isinstance(layer, nn.Shift) else None


def _scaled(layer: Any, w: Array, scale: Array) -> Array:
    if isinstance(layer, nn.DepthwiseConv2D):
        scale = scale.reshape(w.shape[-2:])
    result: Array = w * (scale[:, None] if isinstance(layer, Deconvolution) else scale)
    return result


def _lend_mask(part: Part) -> None:
    """DL4J's vertices over time name an input, whose mask they heed."""
    (source,) = part.sources
    (steps,) = extents(source.kind)
    inputs = (x for x in _needed([source]) if not x.layer)
    if lender := next((x for x in inputs if extents(x.kind) == (steps,)), None):
        part.layer, part.sources = replace(part.layer, masked=True), (source, lender)
    elif steps and isinstance(part.layer, nn.LastStep):
        last = replace(source, layer=nn.Cropping1D((steps - 1, 0)), sources=(source,), weights={})
        part.layer, part.sources = nn.Flatten(), (last,)


def _head(part: Part, readers: Mapping[Part, int]) -> Part:
    """An output layer with the loss that fits its activation."""
    rank, layer, is_own = len(part.kind.shape), part.layer, readers[part] == 1
    head = replace(part, sources=(part,), weights={}, number=part.number + 1)
    if is_own and isinstance(layer, nn.Dense):
        output = nn.Output if rank == 1 else nn.RnnOutput
        return replace(
            part, layer=output(layer.n_out, activation=layer.activation, bias=layer.bias)
        )
    activation = "identity"
    if rank == 2 and part.channels_last:  # DL4J's layer scores only the other layout.
        head.sources = (replace(head, layer=nn.Permute((1, 2), channels_last=False)),)
    elif is_own and isinstance(layer, nn.Activation):
        activation, head.sources = layer.activation, part.sources
    elif is_own and isinstance(layer, Filtering):
        activation, part.layer = layer.activation, replace(layer, activation="identity")
    head.layer = _LOSS_LAYERS[rank - 1](activation=activation)
    return head


def _names(parts: Iterable[Part], given: dict[Part, str]) -> dict[Part, str]:
    """The layers between the graph's own names are numbered by their class."""
    names, numbers = dict(given), dict[str, Any]()
    for part in (part for part in parts if part not in given):
        stem = type(part.layer).__name__.lower()
        free = (f"{stem}_{n}" for n in numbers.setdefault(stem, count(1)))
        names[part] = next(name for name in free if name not in given.values())
    return names


def _declared(array: Array, param: Param) -> Array:
    """From the shape that the layer computes in to the one that it declares."""
    array = np.reshape(array, param.computed_shape)
    return array if param.axes is None else array.transpose(np.argsort(param.axes))
