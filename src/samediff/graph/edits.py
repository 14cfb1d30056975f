"""Changing what is already in a graph. An edit that is refused changes nothing."""

from collections.abc import Sequence

from samediff.errors import ConfigError
from samediff.graph import reshaping
from samediff.graph.builder import Graph
from samediff.graph.model import Kind, Node, Value, check_alike, depends_on, enclosing, substitute
from samediff.ops.table import is_float


def nodes(graph: Graph) -> list[Node]:
    return list(dict.fromkeys(value.node for value in graph.values.values() if value.node))


def rename(graph: Graph, value: Value, name: str) -> None:
    if not (isinstance(name, str) and graph.prefix + name == value.name):
        new = graph.new_name(name)
        del graph.values[value.name]
        value.name = new
        graph.values[new] = value


def convert(graph: Graph, value: Value, kind: Kind) -> None:
    if not value.is_stored:
        raise ConfigError(
            f"Only a variable or a constant can be converted, but {value.name!r} is of the kind "
            f"{value.kind!r}. Add a {kind} and pass it to `replace_with`."
        )
    if kind == "variable":
        check_trainable(value.name, value.dtype)
        if value in graph.updates:
            raise ConfigError(
                f"{value.name!r} is set at each step by `update_in_fit`, so no gradient can train "
                "it. Call update_in_fit(None) first."
            )
    value.kind = kind
    graph.edits += 1


def check_trainable(name: str, dtype: object) -> None:
    if not is_float(dtype):
        raise ConfigError(
            f"A variable is trained by its gradient and must hold floats, but {name!r} has "
            f'{dtype}. Pass dtype="float32", or make it a constant.'
        )


def update_in_fit(graph: Graph, constant: Value, new: Value | None) -> None:
    if constant.kind != "constant":
        raise ConfigError(
            f"`update_in_fit` needs a constant, but {constant.name!r} is of the kind "
            f"{constant.kind!r}. Keep running statistics in sd.constant(...)."
        )
    if new is None:
        graph.updates.pop(constant, None)
    else:
        check_top_level(new, "An update")
        check_alike(constant, new, "A constant keeps its dtype and shape")
        graph.updates[constant] = new
    graph.edits += 1


def check_top_level(value: Value, role: str) -> Value:
    if value.scope is not None:
        raise ConfigError(
            f"{role} must be outside branches, loops and functions, but {value.name!r} is inside "
            "one. Return it from that Python function, and use the result."
        )
    return value


def add_dependencies(graph: Graph, value: Value, others: Sequence[Value]) -> None:
    if (node := value.node) is None:
        raise ConfigError(
            f"Only the result of an op can wait for others, but {value.name!r} is not one. "
            "Use ops.base.identity of it."
        )
    for other in others:
        if other.scope not in enclosing(value.scope):
            check_top_level(other, "A control dependency")
    if depends_on(others, node.outputs):
        raise ConfigError(
            f"{value.name!r} cannot wait for what is computed from it. Put the dependency on "
            "ops.base.identity of it."
        )
    node.after = (*node.after, *others)
    _settle(graph)


def replace(graph: Graph, old: Value, new: Value) -> None:
    """Have all that reads `old` read `new`, except what `new` itself is computed from."""
    check_alike(
        old, check_top_level(new, "A replacement"), "A replacement must be of the same type"
    )
    check_top_level(old, "What is replaced")
    kept, bodies = _everything_behind(new)
    for node in nodes(graph):
        if node not in kept and any(b in bodies and old in b.captures for b in node.bodies):
            raise ConfigError(
                f"{node.title} shares a function that reads {old.name!r} with the computation of "
                f"{new.name!r}, so it cannot be changed alone. Pass {old.name!r} as an argument."
            )

    def swap(value: Value) -> Value:
        return new if value is old else value

    for node in nodes(graph):
        if node not in kept:
            node.inputs, node.after = substitute(node.inputs, swap), substitute(node.after, swap)
            node.attributes = {k: substitute(v, swap) for k, v in node.attributes.items()}
    for body in graph.bodies.keys() - bodies:
        body.results = substitute(body.results, swap)
    graph.losses = tuple(dict.fromkeys(map(swap, graph.losses)))
    graph.updates = {constant: swap(value) for constant, value in graph.updates.items()}
    _settle(graph)
    if old.shape != new.shape or not old.is_inexact:
        reshaping.refresh(graph, [new])


def _everything_behind(value: Value) -> tuple[set[Node], set[object]]:
    """The nodes and the bodies that computing `value` runs."""
    found: set[Node] = set()
    stack = [value]
    while stack:
        if (node := stack.pop().node) and node not in found:
            found.add(node)
            stack += [*node.reads, *(result for body in node.bodies for result in body.results)]
    return found, {body for node in found for body in node.bodies}


def remove(graph: Graph, values: Sequence[Value]) -> None:
    """Take values out, with the other results of their ops and the bodies that only those use."""
    for value in values:
        check_top_level(value, "What is removed")
    going = {*values, *(y for value in values if value.node for y in value.node.outputs)}
    staying = [node for node in nodes(graph) if node.outputs[0] not in going]
    scopes: set[object] = {None}
    for scope in (None, *reversed(graph.bodies)):
        if scope in scopes:
            scopes.update(b for n in staying if n.outputs[0].scope is scope for b in n.bodies)
    readers = [(n.title, n.reads) for n in staying if n.outputs[0].scope in scopes]
    readers += [(repr(c.name), (new,)) for c, new in graph.updates.items() if c not in going]
    for title, reads in readers:
        if used := going.intersection(reads):
            raise ConfigError(
                f"{used.pop().name!r} cannot be removed while {title} reads it. "
                "Remove that too, or call `replace_with` first."
            )
    graph.discard([v for v in graph.values.values() if v in going or v.scope not in scopes])
    graph.bodies = {body: None for body in graph.bodies if body in scopes}
    graph.edits += 1


def _settle(graph: Graph) -> None:
    for body in graph.bodies:
        body.settle()
    graph.edits += 1
