"""Adding DL4J's ops to a `FlatGraph`, also within its branches and loops."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samediff.formats.flat_graph.schema import LOGIC, TYPE_CODES, FlatGraph, FlatNode, FlatVariable
from samediff.graph.model import Kind, Shape

_LOGIC_NUMBERS = {"switch": 30, "merge": 60, "next_iteration": 80, "exit": 90, "enter": 100}
_UNREADABLE = ("uint32", "uint64")
"""DL4J computes with these, but cannot load an array of them."""


@dataclass(eq=False)
class Scope:
    """A branch or a loop. What its ops read from outside must come through its switches."""

    parent: "Scope | None"
    admit: Callable[["Wire"], "Wire"]
    admitted: dict["Wire", "Wire"] = field(default_factory=dict)


@dataclass(eq=False)
class Wire:
    """A variable of the file."""

    variable: FlatVariable
    dtype: np.dtype[Any]
    scope: Scope | None = None
    node: FlatNode | None = None


class Wiring:
    def __init__(self, reserved: Iterable[str]) -> None:
        self.flat = FlatGraph()
        self.scope: Scope | None = None
        self.stem = ""
        """What new names start with."""
        self._reserved, self._numbers = set(reserved), Counter[str]()
        self._small: dict[tuple[Any, ...], Wire] = {}

    def given(self, name: str, kind: Kind, dtype: Any, shape: Shape, array: Any = None) -> Wire:
        if array is not None and array.dtype.name in _UNREADABLE:
            with self.within(None):
                wide = self.given(self._name("wide"), kind, "int64", shape, array.astype(np.int64))
                return self.renamed(self.cast(wide, dtype), name)
        variable = self.flat.variables[name] = FlatVariable(
            name, kind, np.dtype(dtype), shape, array
        )
        return Wire(variable, np.dtype(dtype))

    def constant(self, value: Any, dtype: Any) -> Wire:
        array = np.asarray(value).astype(dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._small:
            self._small[key] = self.given(self._name("constant"), "constant", dtype, None, array)
        return self._small[key]

    def op(self, name: str, inputs: Sequence[Wire], dtype: Any, **arguments: Any) -> Wire:
        return self.several(name, inputs, [dtype], **arguments)[0]

    def several(
        self, name: str, inputs: Sequence[Wire], types: Sequence[Any], **arguments: Any
    ) -> list[Wire]:
        """An op finds constants from anywhere, but runs where its other inputs are."""
        inputs = [x if x.node is None else self.local(x) for x in inputs]
        if all(x.node is None for x in inputs):
            inputs[0] = self.local(inputs[0])
        return self._add(name, inputs, types, **arguments)

    def cast(self, x: Wire, dtype: Any) -> Wire:
        if x.dtype == dtype:
            return x
        return self.op("cast", [x], dtype, ints=(TYPE_CODES[np.dtype(dtype)],))

    def logic(self, name: str, inputs: Sequence[Wire], **arguments: Any) -> list[Wire]:
        types = [inputs[0].dtype] * (2 if name == "switch" else 1)
        return self._add(
            name, inputs, types, family=LOGIC, number=_LOGIC_NUMBERS[name], **arguments
        )

    def local(self, x: Wire) -> Wire:
        """`x` as the current scope sees it."""
        if (scope := self.scope) is None or x.scope is scope:
            return x
        if x not in scope.admitted:
            with self.within(scope.parent):
                outer = self.local(x)
                scope.admitted[x] = scope.admit(outer)
        return scope.admitted[x]

    def copy(self, x: Wire) -> Wire:
        """DL4J's `identity` shares memory, which DL4J may reuse while it is still needed."""
        return self.op("cast", [x], x.dtype, ints=(TYPE_CODES[x.dtype],))

    def forerun(self, x: Wire, op: str) -> None:
        """Put a node with the same name and connections before that of `x`, the newest wire."""
        assert x.node
        self.flat.nodes.insert(-1, FlatNode(x.node.name, op, x.node.inputs, x.node.outputs))

    def renamed(self, x: Wire, name: str) -> Wire:
        """`x`, which is the newest wire and which nothing reads yet."""
        assert x.node
        old, x.variable.name = x.variable.name, name
        self.flat.variables[name] = self.flat.variables.pop(old)
        x.node.outputs[x.node.outputs.index(old)] = name
        first = x.node.outputs[0]
        x.node.name = f"{first}/op" if ":" in first else first  # DL4J cuts an op's name at a colon.
        return x

    @contextmanager
    def within(self, scope: Scope | None) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def _add(
        self, op: str, inputs: Sequence[Wire], types: Sequence[Any], **arguments: Any
    ) -> list[Wire]:
        names = [self._name(op) for _ in types]
        node = FlatNode(names[0], op, [x.variable.name for x in inputs], names, **arguments)
        self.flat.nodes.append(node)
        wires = [self.given(n, "array", dtype, None) for n, dtype in zip(names, types, strict=True)]
        for wire in wires:
            wire.scope, wire.node = self.scope, node
        return wires

    def _name(self, kind: str) -> str:
        stem = f"{self.stem}/{kind}".replace(":", "_")
        while True:
            self._numbers[stem] += 1
            if (name := f"{stem}_{self._numbers[stem]}") not in self._reserved:
                return name
