"""What a graph is made of: values, the nodes that compute them, and the bodies of control flow."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from samediff.errors import ConfigError, ShapeError
from samediff.ops.table import describe, leaves

Kind = Literal["variable", "constant", "placeholder", "array"]
Shape = tuple[int | None, ...] | None
"""None stands for a size, or a number of axes, that only a run will tell."""

MAX_NESTING = 32


@dataclass(eq=False, repr=False)
class Value:
    """A tensor of the graph. An array has a node, or else is a parameter of its scope."""

    name: str
    kind: Kind
    dtype: np.dtype[Any]
    shape: Shape
    node: "Node | None" = None
    scope: "Body | None" = None

    @property
    def is_stored(self) -> bool:
        return self.kind in ("variable", "constant")

    @property
    def is_inexact(self) -> bool:
        """Whether a gradient can pass through it."""
        return bool(jnp.issubdtype(self.dtype, jnp.inexact))

    def __repr__(self) -> str:
        return f"{self.name!r} ({describe(self.dtype, self.shape)})"


@dataclass(eq=False)
class Node:
    """An op of the table, or one of the graph's own: see `lowering`."""

    op: str
    inputs: tuple[Any, ...] = ()
    """Values, Python's numbers and None."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Plain values in nested tuples, any of which may be a `Value`."""
    bodies: tuple["Body", ...] = ()
    outputs: tuple[Value, ...] = ()
    after: tuple[Value, ...] = ()
    """Control dependencies."""

    @property
    def known(self) -> tuple[Value, ...]:
        """The values that stand in its attributes."""
        return values_in(tuple(self.attributes.values()))

    @property
    def reads(self) -> tuple[Value, ...]:
        """All that must be computed before it."""
        captures = (value for body in self.bodies for value in body.captures)
        return (*self.after, *values_in(self.inputs), *self.known, *captures)

    @property
    def title(self) -> str:
        """How messages name it."""
        return f"{self.outputs[0].name!r} ({self.op})"


@dataclass(eq=False)
class Body:
    """A branch, a loop's turn or a function. Its nodes are those that its results need."""

    parent: "Body | None"
    params: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    captures: tuple[Value, ...] = ()
    """The values that it reads from around it."""
    depth: int = 1

    def settle(self) -> None:
        """Work out `captures` and `depth`. The bodies that it uses must have settled."""
        nodes = self.nodes()
        read = [*self.results, *(value for node in nodes for value in node.reads)]
        self.captures = unique(value for value in read if value.scope is not self)
        self.depth = 1 + max((body.depth for node in nodes for body in node.bodies), default=0)
        check_nesting(self.depth)

    def nodes(self) -> list[Node]:
        return order(self.results, lambda value: value.scope is not self)


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ConfigError(
            f"Branches, loops and functions nest at most {MAX_NESTING} deep, but these go deeper. "
            "A function may not call itself: use a while loop."
        )


def enclosing(scope: Body | None) -> Iterator[Body | None]:
    """The scopes whose values can be read in `scope`, from the inside out."""
    while scope is not None:
        yield scope
        scope = scope.parent
    yield None


def values_in(items: tuple[Any, ...]) -> tuple[Value, ...]:
    return tuple(item for item in leaves(items) if isinstance(item, Value))


def unique(values: Iterable[Value]) -> tuple[Value, ...]:
    return tuple(dict.fromkeys(values))


def substitute(item: Any, change: Callable[[Value], Any]) -> Any:
    """Rebuild nested tuples with `change` applied to each `Value`."""
    if isinstance(item, tuple):
        return tuple(substitute(part, change) for part in item)
    return change(item) if isinstance(item, Value) else item


def order(targets: Iterable[Value], stop: Callable[[Value], bool] = lambda _: False) -> list[Node]:
    """The nodes that `targets` need, each after those that it reads. It uses no recursion."""
    done: dict[Node, None] = {}
    entered: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Value]]] = [(None, iter(targets))]
    while stack:
        current, unvisited = stack[-1]
        for value in unvisited:
            if (node := value.node) is None or node in done or stop(value):
                continue
            if node in entered:
                raise ConfigError(f"{node.title} would depend on itself. Remove a connection.")
            entered.add(node)
            stack.append((node, iter(node.reads)))
            break
        else:
            stack.pop()
            if current is not None:
                done[current] = None
    return list(done)


def depends_on(targets: Iterable[Value], sources: Container[Value]) -> bool:
    """Whether any of `targets` is, or is computed from, one of `sources`."""
    read = [*(targets := list(targets)), *(v for node in order(targets) for v in node.reads)]
    return any(value in sources for value in read)


def compatible(a: Shape, b: Shape) -> bool:
    """Whether a run could give both the same shape."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(None in (m, n) or m == n for m, n in zip(a, b, strict=True))


def common(a: Shape, b: Shape) -> Shape:
    """What is known of a tensor that may have either shape."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def check_alike(expected: Value, got: Value, rule: str) -> None:
    """Raise unless `got` can stand where `expected` does."""
    if expected.dtype != got.dtype or not compatible(expected.shape, got.shape):
        raise ShapeError(f"{rule}, but {expected!r} meets {got!r}. Cast or reshape one of them.")
