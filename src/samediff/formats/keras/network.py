"""From the gathered nodes to a network."""

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.write_config import write_config
from samediff.formats.keras.assembly import Assembly, Flow, Node
from samediff.formats.keras.files import Saved
from samediff.formats.keras.heads import with_losses
from samediff.formats.keras.optimizers import training_settings
from samediff.nn.architecture import Architecture
from samediff.nn.chain import chained
from samediff.nn.layers.reshaping import Reshaping
from samediff.nn.snapshot import Snapshot, fresh_slots
from samediff.train.step import seed_or_random


def snapshot(net: Assembly, saved: Saved, outputs: list[Flow]) -> Snapshot:
    """A `MultiLayerNetwork` for a `Sequential`, unless only a `ComputationGraph` will do."""
    ends = with_losses(net, saved, outputs, _needed(net, [y.node for y in outputs]))
    nodes = _needed(net, ends)
    if unread := [x.name for x in net.inputs if not any(x in node.sources for node in nodes)]:
        raise UnsupportedError(f"no output depends on the inputs {unread}. Remove them.")
    names = _names([*net.inputs, *nodes])
    arrays = [array for leaf in saved.model.leaves() for array in leaf.weights]
    graph = Architecture(
        {names[node]: node.kind for node in net.inputs},
        {names[node]: node.layer for node in nodes if node.layer},
        {names[node]: tuple(names[source] for source in node.sources) for node in nodes},
        tuple(names[node] for node in ends),
        training_settings(net, saved.compiled),
        "float64" if any(array.dtype == np.float64 for array in arrays) else "float32",
        order=tuple(names[node] for node in nodes),
    )
    in_line = [node.sources for node in nodes] == [(x,) for x in [*net.inputs, *nodes[:-1]]]
    if saved.model.kind == "Sequential" and in_line and len(ends) == 1:
        chain = _as_chain(graph)
        if _fits_zip(chain) or not _fits_zip(graph):
            return _filled(chain, nodes)
    return _filled(graph, nodes)


def _needed(net: Assembly, ends: list[Node]) -> list[Node]:
    """The layers that the outputs depend on. A mask that nothing heeds is not among them."""
    needed = {*ends}
    for node in reversed(net.nodes):
        if node in needed:
            needed |= {*node.sources}
    return [node for node in net.nodes if node in needed]


def _names(nodes: list[Node]) -> dict[Node, str]:
    """Keras's names, and for helpers and further uses of a layer, "name.1" and so on."""
    names: dict[Node, str] = {}
    taken: set[str] = set()
    counts: Counter[str] = Counter()
    for node in sorted(nodes, key=lambda node: node.is_helper):
        name = node.name
        while name in taken:
            counts[node.name] += 1
            name = f"{node.name}.{counts[node.name]}"
        taken.add(name)
        names[node] = name
    return names


def _as_chain(graph: Architecture) -> Architecture:
    named = [
        layer if isinstance(layer, Reshaping) else replace(layer, name=name)
        for name, layer in graph.layers.items()
    ]
    layers, sources = chained("input", named)
    (kind,), order = graph.inputs.values(), tuple(layers)
    settings = graph.defaults, graph.dtype
    return Architecture({"input": kind}, layers, sources, order[-1:], *settings, True, order)


def _fits_zip(architecture: Architecture) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            write_config(Snapshot(architecture, {}, {}, 0))
    except UnsupportedError:
        return False
    return True


def _filled(architecture: Architecture, nodes: list[Node]) -> Snapshot:
    values = {
        ours.key(name): np.array(node.values[name], architecture.dtype, order="C")
        for node, ours in zip(nodes, architecture.nodes.values(), strict=True)
        for name in ours.params
    }
    return Snapshot(architecture, values, fresh_slots(architecture, values), seed_or_random(None))
