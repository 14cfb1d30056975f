"""Checking that a graph which came from a file hangs together."""

from collections.abc import Sequence
from typing import Any

from samediff.config import is_whole
from samediff.errors import FormatError, UnsupportedError
from samediff.graph import edits
from samediff.graph.builder import Graph
from samediff.graph.lowering import OWN_OPS
from samediff.graph.model import Body, Node, Value, check_nesting, order
from samediff.ops.table import OPS, is_number

MAX_EXPANDED = 10_000_000
"""The most ops that a graph may run with each call of a function counted, but loops once."""


def check_ops(nodes: Sequence[dict[str, Any]]) -> None:
    """Name all ops and settings that this release lacks."""
    missing = set()
    for node in nodes:
        if (name := node["op"]) in OPS:
            unknown = node["attributes"].keys() - OPS[name].signature.parameters.keys()
            missing |= {f"the setting {key!r} of the op {name!r}" for key in unknown}
        elif name not in OWN_OPS:
            missing.add(f"the op {name!r}")
    if missing:
        raise UnsupportedError(f"it needs {', '.join(sorted(missing))}. Upgrade samediff.")


def settle(graph: Graph) -> None:
    """Settle the bodies, and refuse cycles and values that are read outside their scope."""
    scopes: dict[Body | None, set[Body | None]] = {None: {None}}
    for body in reversed(graph.bodies):  # A body comes before the one around it.
        if body.parent not in scopes:
            raise FormatError("its bodies are out of order")
        scopes[body] = {body, *scopes[body.parent]}
        check_nesting(len(scopes[body]) - 1)
    sizes: dict[Body, int] = {}
    for body in graph.bodies:
        used = [inner for node in body.nodes() for inner in node.bodies]
        if any(inner not in sizes for inner in used):
            raise FormatError("its bodies are out of order")
        body.settle()
        sizes[body] = len(body.nodes()) + sum(sizes[inner] for inner in used)
        if sizes[body] > MAX_EXPANDED:
            raise UnsupportedError(f"its functions expand to more than {MAX_EXPANDED:,} ops.")
        if any(value.scope not in scopes[body] for value in body.results):
            raise FormatError("a body's result lies outside it")

    order(graph.values.values())
    for value in graph.values.values():
        is_param = value.scope is not None and value in value.scope.params
        if (value.kind == "array") != (is_param != (value.node is not None)):
            raise FormatError(f"{value.name!r} has no source, or two")
    for node in edits.nodes(graph):
        visible = scopes[node.outputs[0].scope]
        if not _is_well_formed(node) or any(value.scope not in visible for value in node.reads):
            raise FormatError(f"the inputs and outputs of {node.title} do not fit it")
    if any(value.scope for value in (*graph.losses, *graph.updates, *graph.updates.values())):
        raise FormatError("a loss or an update lies inside a body")


def _is_well_formed(node: Node) -> bool:
    settings, taken, given = node.attributes, len(node.inputs), len(node.outputs)
    if node.op in OPS:
        OPS[node.op].signature.bind(*node.inputs, **settings)
        return not node.bodies and all(
            x is None or is_number(x) or isinstance(x, Value) for x in node.inputs
        )
    if not all(isinstance(x, Value) for x in node.inputs):
        return False
    if node.op not in ("cond", "gradient", "training") and not is_whole(settings["stream"], 0):
        return False
    bodies = [(len(body.params), len(body.results)) for body in node.bodies]
    match node.op:
        case "cond":
            return taken == 1 and bodies == [(0, given)] * 2
        case "while_loop":
            bounded = settings["max_turns"] is None or is_whole(settings["max_turns"], 1)
            return bounded and taken == given and bodies == [(taken, 1), (taken, taken)]
        case "scan":
            split = is_whole(settings["carried"], 0) and settings["carried"] < taken
            return split and isinstance(settings["reverse"], bool) and bodies == [(taken, given)]
        case "call":
            return bodies == [(taken, given)]
        case "gradient":
            return not bodies and 0 < settings["losses"] == taken - given
    return not bodies and (taken, given) == (0, 1)
