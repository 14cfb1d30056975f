"""A network's inference pass as a graph, with its normalizer around it if that is wanted."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from samediff import ops
from samediff.data import Normalizer
from samediff.data.multi import PerArray
from samediff.data.scalers import Fitted, ImageScaler, Line
from samediff.errors import ConfigError, UnsupportedError
from samediff.formats.onnx_export.source import Source
from samediff.graph import SameDiff
from samediff.nn import raw_data
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import Batch, Pass
from samediff.nn.inputs import InputType, SequenceInput, axes, to_inner, to_user
from samediff.nn.losses import MixtureDensityLoss
from samediff.nn.prediction import classes
from samediff.nn.snapshot import Snapshot
from samediff.nn.tracing import mask_placeholder, placeholder, untraceable
from samediff.ops.table import MISFITS, Tensor

_LEFT_OUT = (
    "The .onnx file lacks the network's normalizer, and so takes normalized data. "
    "Save with normalizer=True to fold it in, or with normalizer=False to leave it out."
)


def source(
    saved: Snapshot, names: list[str] | None, *, masks: bool, normalizer: bool | None
) -> Source:
    architecture = saved.architecture
    names = names or [*architecture.outputs]
    _check(saved, names, masks, normalizer)
    scaling = saved.normalizer if normalizer else None
    sd = SameDiff(seed=0, dtype=architecture.arithmetic)
    sd._graph.like_arrays = True

    def free(name: str) -> str:
        return free(f"{name}_") if name in sd or name in architecture.nodes else name

    kinds = architecture.inputs
    inputs = [placeholder(sd, name, kind) for name, kind in kinds.items()]
    given_masks = [
        mask_placeholder(sd, free(f"{name}_mask"), kind)
        if masks and isinstance(kind, SequenceInput)
        else None
        for name, kind in kinds.items()
    ]
    values = {}
    for key, param in architecture.params.items():
        array = saved.values[key].astype(architecture.arithmetic)
        values[key] = sd.constant(free(key), array.transpose(param.axes) if param.axes else array)
    scalers = raw_data._input_scalers(scaling, len(kinds)) if scaling else [None] * len(kinds)
    features = map(_normalized, scalers, inputs, given_masks, kinds.values())
    run = _Inference(sd, architecture, values, Batch(tuple(features), tuple(given_masks)))

    result = Source(sd._graph, [], {}, metadata=_metadata(saved), problems=run.problems)
    for name in names:
        node = architecture.nodes[name]
        y = to_user(run.results[name], node.output_type)
        if scaling and name in architecture.outputs and classes(node) is None:
            y = _reverted(scaling, y, node, architecture)
        result.outputs[name] = y._value
    # The inputs of one network share their batch, but may differ in length.
    prefixes = {name: f"{name}_" if len(kinds) > 1 else "" for name in kinds}
    labels = {name: ("batch", *(prefixes[name] + a for a in axes(kinds[name]))) for name in kinds}
    for name, mask in zip(kinds, given_masks, strict=True):
        labels |= {} if mask is None else {mask.name: ("batch", f"{prefixes[name]}steps")}
    result.axes = labels
    result.inputs = [x._value for x in (*inputs, *given_masks) if x is not None]
    result.notes += [_LEFT_OUT] if saved.normalizer and normalizer is None else []
    return result


def _check(saved: Snapshot, names: list[str], masks: bool, normalizer: bool | None) -> None:
    architecture = saved.architecture
    if unknown := [name for name in names if name not in architecture.nodes]:
        raise ConfigError(
            f"`outputs` of save must name layers, but the network has none called {unknown[0]!r}. "
            f"Choose from {', '.join(map(repr, architecture.nodes))}."
        )
    if masks and not any(isinstance(x, SequenceInput) for x in architecture.inputs.values()):
        raise ConfigError("`masks` of save needs an input of sequences. Leave it out.")
    if normalizer and saved.normalizer is None:
        raise ConfigError(
            "`normalizer` of save folds in the network's normalizer, but it has none. "
            "Set `net.normalizer`, or leave the option out."
        )


def _metadata(saved: Snapshot) -> dict[str, str]:
    names = {key: getattr(saved, key) for key in ("class_names", "feature_names", "label_name")}
    return {key: json.dumps(x, ensure_ascii=False) for key, x in names.items() if x is not None}


class _Inference(Pass):
    """Goes on past a layer that cannot be traced, so as to name them all."""

    def __init__(
        self, sd: SameDiff, architecture: Architecture, values: Mapping[str, Tensor], batch: Batch
    ) -> None:
        self.sd, self.problems = sd, list[str]()
        super().__init__(architecture, values, batch, None)

    def forward(self, node: Node) -> tuple[Tensor, dict[str, Tensor]]:
        with self.sd.name_scope(node.name):
            try:
                return super().forward(node)
            except (*MISFITS, AttributeError) as error:
                self.problems.append(untraceable(node, "become part of a graph", error))
                stand_in = placeholder(self.sd, "stand-in", node.output_type)
                return to_inner(stand_in, node.output_type), {}


def _normalized(scaler: Normalizer | None, x: Tensor, mask: Tensor, kind: InputType) -> Tensor:
    if scaler is None:
        return x
    line = _line(scaler, "", kind)
    y = (x - line.origin) * (line.span / line.spread)
    y = y + line.low if line.low else y
    if mask is None or not isinstance(scaler, Fitted):
        return y
    return ops.base.where(ops.base.expand_dims(mask, axis=-1 if scaler.channels_last else 1), y, 0)


def _reverted(normalizer: Normalizer, y: Tensor, node: Node, architecture: Architecture) -> Tensor:
    scaler, prefix = normalizer if normalizer._scales_labels else None, "label_"
    if isinstance(normalizer, PerArray):
        scalers = normalizer._for("labels", len(architecture.outputs))
        scaler, prefix = scalers[architecture.outputs.index(node.name)], ""
    if scaler is None:
        return y
    if isinstance(getattr(node.layer, "loss", None), MixtureDensityLoss):
        raise UnsupportedError(
            f"{node.title} gives a mixture, which the labels' scale does not apply to. "
            "Save with normalizer=False."
        )
    line = _line(scaler, prefix, node.output_type)
    return (y - line.low) * (line.spread / line.span) + line.origin


def _line(scaler: Normalizer, prefix: str, kind: InputType) -> Line:
    """The scaler's map, with its statistics shaped to meet a batch of `kind`."""
    if isinstance(scaler, ImageScaler):
        return Line(0.0, scaler.max_pixel, scaler.low, scaler.high - scaler.low)
    if not isinstance(scaler, Fitted):
        raise UnsupportedError(
            f"A {type(scaler).__name__} cannot be folded into an .onnx file. "
            "Save with normalizer=False, and apply it to the data."
        )
    statistics = [getattr(scaler, prefix + name) for name in scaler._names]
    if any(row is None for row in statistics):
        raise ConfigError(f"The network's {type(scaler).__name__} has no statistics yet. Fit it.")
    shape: tuple[Any, ...] = (
        -1,
        *[1] * (0 if scaler.channels_last else len(kind.shape) - 1),
    )
    if not prefix and raw_data.takes_rows(scaler, kind):
        shape = kind.shape
    return scaler._line(*(np.asarray(row).reshape(shape) for row in statistics))
