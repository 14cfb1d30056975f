"""What the parts of one import share: the graph, its stored tensors, names and problems."""

import itertools
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from samediff import ops
from samediff.errors import UnsupportedError
from samediff.formats.onnx.known import Known
from samediff.graph import SameDiff, SDVariable
from samediff.graph.model import Body, Node, Value, order

MOST_PARTS = 10_000
"""The limit on the nodes that one node becomes, where a stated size decides their number."""
_MOST_NODES = 1_000_000
_PLACES_SHOWN = 3


class Importer:
    def __init__(self, model: ModelProto, folder: Path, floats: str) -> None:
        self.sd, self.folder = SameDiff(dtype=floats), folder
        self.functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self.names: dict[SDVariable, str] = {}
        """The names from the file. They are given last, when no automatic one can take them."""
        self.problems: dict[str, list[str]] = defaultdict(list)
        """The places of each thing that cannot be mapped."""
        self.initializers: dict[int, tuple[Any, Any]] = {}
        """Each body, by its id, with its tensors. It may be built twice, but has one set."""
        self._stored: dict[tuple[Known, bool], SDVariable] = {}
        self._numbers, self._nodes = itertools.count(1), itertools.count(1)

    def count_node(self) -> None:
        """Functions that call each other can unfold a small file into any number of nodes."""
        if next(self._nodes) > _MOST_NODES:
            raise RecursionError(f"it unfolds into more than {_MOST_NODES} nodes")

    def constant(self, value: Any, dtype: Any = None) -> SDVariable:
        return self.sd.constant(f"value_{next(self._numbers)}", np.asarray(value, dtype))

    def tensor(self, x: Any, *, trains: bool = True) -> Any:
        """`x` as a variable of the graph."""
        if isinstance(x, list):
            raise UnsupportedError("a sequence in the place of a tensor")
        if not isinstance(x, Known):
            return x
        if not x.is_whole:
            entries = Known(x.array.ravel()).entries()
            if not x.shape:
                return entries[0]
            joined = ops.base.stack(*(np.int64(n) if type(n) is int else n for n in entries))
            return joined if len(x.shape) == 1 else joined.reshape(x.shape)
        key = x, trains and x.is_weight
        if key not in self._stored or self._stored[key] not in self.sd:
            add = self.sd.var if key[1] else self.sd.constant
            self._stored[key] = add(f"value_{next(self._numbers)}", x.array)
            if x.name:
                self.names[self._stored[key]] = x.name
        return self._stored[key]

    def setting(self, x: Any) -> Any:
        """`x` as numbers and scalar variables, in nested tuples."""
        if isinstance(x, Known):
            return x.entries()
        if (x := self.tensor(x)) is None or x.shape == ():
            return x
        if x.shape is None or None in x.shape:
            raise UnsupportedError("a list of settings whose length only a run will tell")
        if np.prod(x.shape, dtype=float) > MOST_PARTS:
            raise UnsupportedError(f"a list of more than {MOST_PARTS} settings")
        return tuple(map(self.setting, x))

    def finish(self, outputs: dict[str, Any]) -> SameDiff:
        """Name the variables, and drop what no output needs."""
        results = {name: self.tensor(x) for name, x in outputs.items()}
        read = {
            value for node in _nodes([y._value for y in results.values()]) for value in node.reads
        }
        for name, y in results.items():
            # The outputs are the arrays that nothing reads.
            is_input = y.kind == "placeholder" and self.names[y] == name
            if not is_input and (y.op is None or y._value in read or self.names.get(y) != name):
                if self.names.get(y) == name:
                    del self.names[y]
                results[name] = ops.base.identity(y)
        self._prune([y._value for y in results.values()])
        first = {y: name for name, y in results.items()}
        self._rename([*first.items(), *self.names.items()])
        return self.sd

    def report(self) -> str:
        def line(problem: str, places: list[str]) -> str:
            more = f" and {len(places) - _PLACES_SHOWN} more" if places[_PLACES_SHOWN:] else ""
            return f"\n- {problem} (at {', '.join(map(repr, places[:_PLACES_SHOWN]))}{more})"

        return "".join(itertools.starmap(line, self.problems.items()))

    def _prune(self, outputs: list[Value]) -> None:
        graph, nodes = self.sd._graph, _nodes(outputs)
        bodies = {body for node in nodes for body in node.bodies}
        needed = {value for node in nodes for value in (*node.reads, *node.outputs)}
        needed |= {value for body in bodies for value in (*body.params, *body.results)}
        values = graph.values.values()
        graph.discard([v for v in values if v not in needed and v.kind != "placeholder"])
        graph.bodies = {body: None for body in graph.bodies if body in bodies}

    def _rename(self, names: list[tuple[SDVariable, str]]) -> None:
        """Where a name is wanted twice, as in two branches, the first has it."""
        taken: dict[str, SDVariable] = {}
        for variable, name in names:
            if variable in self.sd and name not in taken:
                if name in self.sd and self.sd[name] is not variable:
                    self.sd[name].rename(self.sd._graph.automatic_name(name))
                taken[name] = variable.rename(name)


def _nodes(outputs: list[Value]) -> list[Node]:
    """The nodes that `outputs` need, with those in bodies."""
    nodes = order(outputs)
    seen: set[Body] = set()
    for node in nodes:
        for body in set(node.bodies) - seen:
            seen.add(body)
            nodes.extend(body.nodes())
    return nodes
