"""An estimate of the memory that a network needs, layer by layer."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from samediff.config import whole
from samediff.errors import ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.flat import slot_names
from samediff.nn.inputs import InputType, SequenceInput, flat_size
from samediff.nn.summary import table


@dataclass(frozen=True)
class LayerMemory:
    """Bytes. `activations` is the layer's output for one batch."""

    params: int
    updater_state: int
    gradients: int
    activations: int


@dataclass(frozen=True)
class MemoryReport:
    """Bytes by layer and in all. A layer's working arrays and the runtime's own are left out.

    Attributes:
        inference: The parameters, and the most activations that are in use at one time.
        training: All that `layers` lists, and the derivatives of the activations in use.
    """

    layers: Mapping[str, LayerMemory]
    inference: int
    training: int

    def __str__(self) -> str:
        rows = [("Name", "Parameters", "Updater state", "Gradients", "Activations")]
        for name, layer in self.layers.items():
            params, state, gradients, activations = map(_text, astuple(layer))
            rows.append((name, params, state, gradients, activations))
        totals = f"Inference: {_text(self.inference)}. Training: {_text(self.training)}."
        return table(rows, totals, left=1)


def memory_report(architecture: Architecture, batch_size: int, steps: int | None) -> MemoryReport:
    """Count the arrays of a batch of this size."""
    rows = whole(1).check(batch_size, "`batch_size`")
    inputs = {name: _sized(name, kind, steps) for name, kind in architecture.inputs.items()}
    nodes = architecture.infer(inputs)
    kept, computed = (np.dtype(x).itemsize for x in (architecture.dtype, architecture.arithmetic))
    kinds = inputs | {name: node.output_type for name, node in nodes.items()}
    sizes = {name: rows * (flat_size(kind) or 0) * computed for name, kind in kinds.items()}

    def of(node: Node) -> LayerMemory:
        counts = {node.key(name): param.size for name, param in node.params.items()}
        rules = {key: rule for key in counts if (rule := architecture.rules.get(key))}
        return LayerMemory(
            kept * sum(counts.values()),
            kept * sum(counts[key] * len(slot_names(rule.updater)) for key, rule in rules.items()),
            computed * sum(counts[key] for key, rule in rules.items() if not rule.idle),
            sizes[node.name],
        )

    layers = {name: of(node) for name, node in nodes.items()}
    peak = _most_in_use(architecture, sizes)
    everything = sum(sum(astuple(x)) for x in layers.values()) + sum(sizes[x] for x in inputs)
    return MemoryReport(layers, sum(x.params for x in layers.values()) + peak, everything + peak)


def _sized(name: str, kind: InputType, steps: int | None) -> InputType:
    if isinstance(kind, SequenceInput) and steps is not None:
        kind = replace(kind, steps=whole(1).check(steps, "`steps`"))
    if flat_size(kind) is None:
        fix = "Pass `steps`" if isinstance(kind, SequenceInput) else "State its sizes"
        raise ShapeError(f"The memory depends on a free size of input {name!r}, {kind}. {fix}.")
    return kind


def _most_in_use(architecture: Architecture, sizes: Mapping[str, int]) -> int:
    last_readers = {
        source: name for name in architecture.order for source in architecture.sources[name]
    }
    most = in_use = sum(sizes[name] for name in architecture.inputs)
    for name in architecture.order:
        most = max(most, in_use := in_use + sizes[name])
        done = {source for source in architecture.sources[name] if last_readers[source] == name}
        in_use -= sum(sizes[source] for source in done - {*architecture.outputs})
    return most


def _text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:,.1f} {'KMG'[power - 1]}iB" if power else f"{size} B"
