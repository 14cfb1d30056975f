"""Bringing declared shapes up to date after an edit."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from samediff.errors import SameDiffError
from samediff.graph import gradients
from samediff.graph.builder import Graph
from samediff.graph.model import Node, Shape, Value, order
from samediff.graph.shapes import infer
from samediff.ops.table import OPS


def refresh(graph: Graph, changed: Iterable[Value]) -> None:
    """Infer again what follows from `changed`. What no longer fits is left for a run to report."""
    nodes, stale = order(graph.values.values()), set(changed)
    while stale:  # A body's parameters change only when the node that runs it is reached.
        moved, stale = stale, set()
        for node in nodes:
            results = (result for body in node.bodies for result in body.results)
            if moved.isdisjoint([*node.reads, *results]):
                continue
            for value, shape in _shapes(graph, node, moved):
                # Whole numbers may be sizes further on, so their contents matter too.
                if shape != value.shape or (node.op in OPS and not value.is_inexact):
                    value.shape = shape
                    (moved if value.node else stale).add(value)


def _shapes(graph: Graph, node: Node, moved: set[Value]) -> Iterator[tuple[Value, Shape]]:
    shapes: list[Shape] = [_rank_only(value) for value in node.outputs]
    if node.op == "gradient":
        shapes = [value.shape for value in gradients.wrt(node)]
    elif node.op in OPS:
        with suppress(SameDiffError):
            shapes = [shape for _, shape in infer(node, graph.store.read).types]
    elif not moved.isdisjoint(node.inputs):
        yield from ((param, _rank_only(param)) for body in node.bodies for param in body.params)
    yield from zip(node.outputs, shapes, strict=False)


def _rank_only(value: Value) -> Shape:
    return value.shape and (None,) * len(value.shape)
