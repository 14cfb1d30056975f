"""Adding branches, loops and functions. Their Python functions run only to build the bodies.

State and results may be tuples, lists and dictionaries of values, nested at will.
"""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any
from weakref import WeakSet

import jax
import numpy as np

from samediff.config import whole
from samediff.errors import ConfigError, ShapeError
from samediff.graph.builder import Graph, Type
from samediff.graph.intake import converted
from samediff.graph.model import Body, Node, Value, check_alike, common, compatible, enclosing
from samediff.ops.table import is_float, is_number

Function = Callable[..., Any]


_NUMBERS: WeakSet[Value] = WeakSet()
"""The constants made of Python's numbers, which have no type of their own."""


class _OtherTypesError(Exception):
    """Numbers should have had the types of these values."""


def _retyping(add: Callable[..., Any]) -> Callable[..., Any]:
    """Build again if a number, such as a first state of 0, turns out to meet another type."""

    def retrying(graph: Graph, *arguments: Any) -> Any:
        try:
            with graph.all_or_nothing():
                return add(graph, *arguments, like=())
        except _OtherTypesError as retry:
            like = retry.args[0]
        return add(graph, *arguments, like=like)

    return retrying


def _check_types(
    first: Sequence[Value], second: Sequence[Value], like: Sequence[Value], rule: str
) -> None:
    pairs = list(zip(first, second, strict=True))
    if not like and any(a in _NUMBERS and a.dtype != b.dtype for a, b in pairs):
        raise _OtherTypesError([b if a in _NUMBERS else a for a, b in pairs])
    for a, b in pairs:
        check_alike(a, b, rule)


@_retyping
def cond(
    graph: Graph, if_true: Function, if_false: Function, condition: Any, like: Sequence[Value]
) -> Any:
    test = _condition(graph.as_value(condition), "cond")
    true, layout = _trace(graph, [], lambda _: if_true(), like)
    false, other = _trace(graph, [], lambda _: if_false(), true.results)
    _check_layout(layout, other, "The second branch of cond must return what the first does")
    rule = "Both branches of cond must give the same dtype and shape"
    _check_types(true.results, false.results, like, rule)
    pairs = zip(true.results, false.results, strict=True)
    types = [(a.dtype, common(a.shape, b.shape)) for a, b in pairs]
    return layout.unflatten(_add(graph, Node("cond", (test,), {}, (true, false)), types))


@_retyping
def while_loop(
    graph: Graph,
    condition: Function,
    body: Function,
    state: Any,
    max_turns: int | None,
    like: Sequence[Value],
) -> Any:
    if max_turns is not None:
        max_turns = whole(1).check(max_turns, "`max_turns` of while_loop")
    start, layout = _flatten(graph, state, like)

    def applied(function: Function) -> Function:
        spread = isinstance(state, tuple | list)
        return lambda xs: (
            function(*layout.unflatten(xs)) if spread else function(layout.unflatten(xs))
        )

    test, _ = _trace(graph, _types(start), applied(condition))
    if len(test.results) != 1:
        raise ConfigError(
            f"The condition of while_loop must return one boolean, but gave {len(test.results)} "
            "values. Join them with & or |."
        )
    _condition(test.results[0], "while_loop")
    turn, returned = _trace(graph, _types(start), applied(body), start)
    _check_state(start, layout, turn.results, returned, like, "while_loop")
    attributes = {"max_turns": max_turns, "stream": graph.new_stream()}
    node = Node("while_loop", start, attributes, (test, turn))
    return layout.unflatten(_add(graph, node, _types(start)))


@_retyping
def scan(
    graph: Graph, body: Function, state: Any, sequences: Any, reverse: bool, like: Sequence[Value]
) -> Any:
    values, given = _flatten(graph, (state, sequences), like)
    layout, xs_layout = given.children()
    start, xs = values[: layout.num_leaves], values[layout.num_leaves :]
    lengths = {x.shape[0] for x in xs if x.shape} - {None}
    if not xs or len(lengths) > 1 or any(x.shape == () for x in xs):
        raise ShapeError(
            f"scan walks along the first axis of sequences of one length, but got {list(xs)}. "
            "Put the steps first, with `permute`."
        )
    carried = len(start)

    def turn(values: Sequence[Value]) -> Any:
        result = body(layout.unflatten(values[:carried]), xs_layout.unflatten(values[carried:]))
        if not isinstance(result, tuple) or len(result) != 2:
            raise ConfigError(
                "The body of scan must return a pair, (next state, output), but gave a "
                f"{type(result).__name__}. Use None for the one that you do not need."
            )
        return result

    items: list[Type] = [(x.dtype, x.shape and x.shape[1:]) for x in xs]
    inner, both = _trace(graph, [*_types(start), *items], turn, start)
    returned, outputs = both.children()
    _check_state(start, layout, inner.results[: returned.num_leaves], returned, like, "scan")
    length = next(iter(lengths), None)
    stacked: list[Type] = [
        (y.dtype, None if y.shape is None else (length, *y.shape)) for y in inner.results[carried:]
    ]
    attributes = {"carried": carried, "reverse": bool(reverse), "stream": graph.new_stream()}
    node = Node("scan", (*start, *xs), attributes, (inner,))
    results = _add(graph, node, [*_types(start), *stacked])
    return layout.unflatten(results[:carried]), outputs.unflatten(results[carried:])


class SubGraph:
    """A function whose body is built once for each type of arguments, and shared by its calls."""

    def __init__(self, graph: Graph, function: Function) -> None:
        self._graph, self._function = graph, function
        self._built: dict[Any, tuple[Body, Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        graph = self._graph
        items, layout = jax.tree.flatten((args, kwargs))
        plain = {n: x for n, x in enumerate(items) if isinstance(x, int | str) or callable(x)}
        values, _ = _flatten(graph, [x for n, x in enumerate(items) if n not in plain])

        def apply(params: Sequence[Value]) -> Any:
            rest = iter(params)
            filled = (plain[n] if n in plain else next(rest) for n in range(len(items)))
            args, kwargs = jax.tree.unflatten(layout, filled)
            return self._function(*args, **kwargs)

        signature = layout, *((n, type(x), x) for n, x in plain.items()), *_types(values)
        known = self._built.get(signature)
        if not (known and known[0] in graph.bodies and known[0].parent in enclosing(graph.scope)):
            known = self._built[signature] = _trace(graph, _types(values), apply)
        body, returned = known
        node = Node("call", values, {"stream": graph.new_stream()}, (body,))
        return returned.unflatten(_add(graph, node, _types(body.results)))


def _add(graph: Graph, node: Node, types: Sequence[Type]) -> tuple[Value, ...]:
    if not types:
        raise ConfigError(f"The {node.op} has no results. Return a variable from its function.")
    return graph.add_node(node, types)


def _trace(
    graph: Graph, types: Sequence[Type], function: Function, like: Sequence[Value] = ()
) -> tuple[Body, Any]:
    """Build a body. Returns it with the layout of its results."""
    layouts = []

    def build(params: Sequence[Value]) -> Sequence[Value]:
        results, layout = _flatten(graph, function(params), like)
        layouts.append(layout)
        return results

    return graph.add_body(types, build), layouts[0]


def _flatten(graph: Graph, tree: Any, like: Sequence[Value] = ()) -> tuple[tuple[Value, ...], Any]:
    """What is not yet a value follows its counterpart in `like`, or else the floats beside it."""
    items, layout = jax.tree.flatten(tree)
    beside = (x.dtype for x in items if isinstance(x, Value) and is_float(x.dtype))
    usual = next(beside, graph.floats)

    def value(item: Any, other: Value | None) -> Value:
        floats = other.dtype if other and is_float(other.dtype) else usual
        if not is_number(item):
            return graph.as_value(item, floats)
        if other and type(item) is int and other.dtype != bool:
            item = converted(np.array(item), other.dtype, "a number in control flow")
        _NUMBERS.add(constant := graph.as_value(item, floats))
        return constant

    return tuple(map(value, items, chain(like, repeat(None)))), layout


def _types(values: Sequence[Value]) -> list[Type]:
    return [(value.dtype, value.shape) for value in values]


def _condition(value: Value, owner: str) -> Value:
    if value.dtype != bool or not compatible(value.shape, (1,) * len(value.shape or ())):
        raise ShapeError(
            f"The condition of {owner} must be one boolean, but got {value!r}. Compare it and "
            "reduce it with .any() or .all(); to choose element by element, use ops.base.where."
        )
    return value


def _check_layout(expected: Any, got: Any, rule: str) -> None:
    def picture(layout: Any) -> str:
        return repr(layout.unflatten([...] * layout.num_leaves)).replace("Ellipsis", "x")

    if picture(expected).translate(_AS_TUPLES) != picture(got).translate(_AS_TUPLES):
        raise ConfigError(f"{rule}: expected {picture(expected)}, but got {picture(got)}.")


_AS_TUPLES = str.maketrans("[]", "()", ", ")


def _check_state(
    start: Sequence[Value],
    layout: Any,
    results: Sequence[Value],
    returned: Any,
    like: Sequence[Value],
    owner: str,
) -> None:
    if not (len(start) == len(results) == 1):
        _check_layout(layout, returned, f"The body of {owner} must return its next state")
    _check_types(start, results, like, f"The state of {owner} must keep its dtype and shape")
