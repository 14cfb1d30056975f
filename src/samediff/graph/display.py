"""A graph as a table, and as a picture."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from samediff.errors import ConfigError, UnsupportedError
from samediff.files import PathLike, as_path, replacing
from samediff.graph import edits
from samediff.graph.builder import Graph
from samediff.graph.model import Body, Node, Value, enclosing, unique
from samediff.ops.table import OPS, describe

MOST_DRAWN = 2000
"""Graphviz takes minutes to lay out more ops than this."""

_PICTURES = (".svg", ".png", ".pdf")
_STYLES = {
    "placeholder": 'shape=ellipse fillcolor="#cfe8ff"',
    "variable": 'shape=ellipse fillcolor="#ffe3b3"',
    "constant": 'shape=ellipse fillcolor="#e6e6e6"',
    "array": 'shape=box fillcolor="#ffffff"',
}


def totals(graph: Graph) -> str:
    trained = [value for value in graph.values.values() if value.kind == "variable"]
    count = sum(math.prod(size or 0 for size in value.shape or ()) for value in trained)
    return f"{len(edits.nodes(graph)):,} ops, {count:,} parameters"


def summary(graph: Graph) -> str:
    """A row for each value. Those within control flow are indented."""
    rows = [("Name", "Kind", "Type", "Computed by")]
    for value in graph.values.values():
        indent = "  " * (len([*enclosing(value.scope)]) - 1)
        kind = value.kind + (", loss" if value in graph.losses else "")
        call = _call(value.node) if value.node else ""
        rows.append((indent + _shown(value.name), kind, describe(value.dtype, value.shape), call))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    head, *lines = ("  ".join([*map(str.ljust, row, widths), row[3]]).rstrip() for row in rows)
    return "\n".join([head, "-" * len(head), *lines, "-" * len(head), totals(graph)])


def _shown(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _call(node: Node) -> str:
    def text(item: Any) -> str:
        if isinstance(item, tuple):
            return f"({', '.join(map(text, item))})"
        return _shown(item.name) if isinstance(item, Value) else repr(item)

    parameters = OPS[node.op].signature.parameters if node.op in OPS else {}
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    inputs = list(node.inputs)
    while inputs and inputs[-1] is None:
        inputs.pop()
    settings = [
        f"{key}={text(setting)}"
        for key, setting in node.attributes.items()
        if key != "stream" and setting != defaults.get(key, ...)
    ]
    bodies = "".join(f" {text(body.params)} -> {text(body.results)}" for body in node.bodies)
    after = f" after {text(node.after)}" if node.after else ""
    return f"{node.op}({', '.join([*map(text, inputs), *settings])}){bodies}{after}"


def draw(graph: Graph, path: PathLike) -> None:
    suffix = as_path(path).suffix.lower()
    if suffix not in (".dot", *_PICTURES):
        raise ConfigError(
            f"Cannot tell how to draw {path} from its suffix {suffix!r}. "
            f"End the name with {', '.join(_PICTURES)} or .dot."
        )
    source = "\n".join(_dot(graph))
    content = source.encode() if suffix == ".dot" else _render(graph, source, suffix)
    with replacing(path) as file:
        file.write(content)


def _render(graph: Graph, source: str, suffix: str) -> bytes:
    if (count := len(edits.nodes(graph))) > MOST_DRAWN:
        raise UnsupportedError(
            f"A picture holds at most {MOST_DRAWN:,} ops, but the graph has {count:,}. "
            "Write a .dot file, or print its summary."
        )
    try:
        import pygraphviz
    except ImportError:
        raise UnsupportedError(
            "Pictures need Graphviz: pip install 'samediff[draw]'. A .dot file needs nothing."
        ) from None
    return bytes(pygraphviz.AGraph(string=source).draw(format=suffix[1:], prog="dot"))


def _dot(graph: Graph) -> Iterator[str]:
    ids = {value: f"v{number}" for number, value in enumerate(graph.values.values())}
    inside: defaultdict[Body | None, list[Value | Body]] = defaultdict(list)
    for value in ids:
        inside[value.scope].append(value)
    for body in graph.bodies:
        inside[body.parent].append(body)
    numbers = {body: number for number, body in enumerate(graph.bodies)}

    def contents(scope: Body | None) -> Iterator[str]:
        for item in inside[scope]:
            if isinstance(item, Body):
                yield from (f"subgraph cluster_{numbers[item]} {{", *contents(item), "}")
                continue
            lines = item.name, item.node and item.node.op, describe(item.dtype, item.shape)
            label = "\\n".join(_escaped(line) for line in lines if line)
            loss = ' color="#c0392b" penwidth=2' if item in graph.losses else ""
            yield f'{ids[item]} [label="{label}" {_STYLES[item.kind]}{loss}]'

    yield 'digraph {\nnode [style=filled fontname="sans-serif" fontsize=10]'
    yield from contents(None)
    for value in ids:
        if node := value.node:
            direct = Node(node.op, node.inputs, node.attributes).reads
            results = (result for body in node.bodies for result in body.results)
            yield from (f"{ids[source]} -> {ids[value]}" for source in unique((*direct, *results)))
            yield from (f"{ids[source]} -> {ids[value]} [style=dashed]" for source in node.after)
    yield "}\n"


def _escaped(text: str) -> str:
    """Graphviz reads backslashes and HTML's entities in a label."""
    return _shown(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
