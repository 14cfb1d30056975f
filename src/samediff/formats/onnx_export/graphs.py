"""Which part of a graph goes into the file."""

import re
from collections.abc import Iterable

from samediff.errors import ConfigError
from samediff.formats.onnx_export.source import Source
from samediff.graph import SameDiff
from samediff.graph.model import Value, order


def source(sd: SameDiff, names: list[str] | None) -> Source:
    graph = sd._graph
    outputs = [graph.visible(sd._value(name)) for name in names] if names else _results(sd)
    if not outputs:
        raise ConfigError("The graph computes nothing. Add an op, or name the `outputs` to save.")
    needed = _read_for(outputs) | {*outputs}
    inputs = [x for x in graph.values.values() if x.kind == "placeholder" and x in needed]
    return Source(graph, inputs, {value.name: value for value in outputs})


def _results(sd: SameDiff) -> list[Value]:
    """The last values that are not there for training, or else the losses."""
    graph, parts = sd._graph, sd._wiring.parts
    computed = [x for x in graph.values.values() if x.node and x.scope is None]
    training = {*graph.losses, *parts.get("labels", ()), *parts.get("labels_mask", ())}
    scopes = tuple(f"{loss.name}/" for loss in graph.losses)
    training.update(value for value in computed if value.name.startswith(scopes))
    for node in order(computed):
        if node.op == "gradient" or not training.isdisjoint(node.reads):
            training.update(node.outputs)
    training.update(graph.updates.values())
    used = {value.node for value in _read_for(computed)}
    ends = [
        value
        for value in computed
        if value not in training and (_is_named(value) or not (value.node in used or graph.losses))
    ]
    earlier = _read_for(ends)
    return [value for value in ends if value not in earlier] or [*graph.losses]


def _read_for(targets: Iterable[Value]) -> set[Value]:
    return {value for node in order(targets) for value in node.reads}


def _is_named(value: Value) -> bool:
    assert value.node
    stem = value.node.op.rpartition(".")[2].rstrip("_")
    return not re.fullmatch(rf"(.*/)?{stem}_\d+(:\d+)?", value.name)
