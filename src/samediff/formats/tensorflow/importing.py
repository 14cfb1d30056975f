"""From a `GraphDef` to a `SameDiff`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from samediff import ops
from samediff.errors import FormatError, SameDiffError, UnsupportedError
from samediff.formats.flat_graph import dataflow
from samediff.formats.tensorflow import survey
from samediff.formats.tensorflow.model import Function, FunctionName, GraphDef, Node
from samediff.formats.tensorflow.translators import TAKE_ANYTHING, TRANSLATORS, settings_of
from samediff.graph import SameDiff, SDVariable
from samediff.graph.model import MAX_NESTING
from samediff.ops.table import MISFITS, leaves

_MOST_REPEATS = 256
"""A function is built anew for each call. This bounds how often a node is, on average."""
_KNOWS_SCALARS = 22
"""Before this version of the format, a placeholder without axes stood for any shape."""


def to_samediff(graph: GraphDef) -> SameDiff:
    if lacking := survey.lacking(graph):
        raise UnsupportedError(", ".join(lacking))
    importer = _Importer(graph)
    with _blaming("its control flow"):
        importer.run()
    return importer.sd


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except (FormatError, UnsupportedError):
        raise
    except (SameDiffError, *MISFITS, KeyError, AttributeError) as error:
        raise FormatError(f"{place} does not fit together ({error})") from error


class _Importer:
    def __init__(self, graph: GraphDef) -> None:
        nodes = [*survey.reachable(graph)]
        types = (node.attributes.get("dtype") for node in nodes)
        self.sd = SameDiff(dtype=next((t for t in types if t in ("float32", "float64")), "float32"))
        self._graph = graph
        self._constants: dict[Node, SDVariable] = {}
        self._claimed: set[SDVariable] = set()
        self._lacking: dict[str, None] = {}
        self._allowance, self._depth = _MOST_REPEATS * len(nodes), 0

    def run(self) -> None:
        inputs = [node for node in self._graph.nodes if node.op in survey.PLACEHOLDERS]
        given = {node.name: self._placeholder(node) for node in inputs}
        self._claimed.update(given.values())
        steps = self._steps([n for n in self._graph.nodes if n.op not in survey.PLACEHOLDERS])
        try:
            dataflow.build(self.sd, steps, given, self._named)
        except (SameDiffError, *MISFITS, AttributeError):
            if not self._lacking:  # Or else it follows from what is lacking.
                raise
        if self._lacking:
            raise UnsupportedError(", ".join(self._lacking))

    def call(self, name: str, *arguments: Any) -> list[Any]:
        """Add the body of a function, and return its results."""
        function = self.function(name)
        if self._depth >= MAX_NESTING:
            raise UnsupportedError(f"functions that call each other over {MAX_NESTING} deep")
        tensors = dict(zip(function.parameters, arguments, strict=True))
        self._depth += 1
        try:
            dataflow.build(self.sd, self._steps(function.nodes), dict(tensors), tensors.setdefault)
        finally:
            self._depth -= 1
        checks = [tensors.get(node.name) for node in function.nodes if node.op == "Assert"]
        return [_after(tensors[result], checks) for result in function.results]

    def function(self, name: str) -> Function:
        if name not in self._graph.functions:
            raise FormatError(f"it calls the function {name!r}, which it does not define")
        return self._graph.functions[name]

    def _placeholder(self, node: Node) -> SDVariable:
        shape = node.attributes.get("shape")
        if shape == () and self._graph.version < _KNOWS_SCALARS and node.op == "Placeholder":
            shape = None
        with _blaming(node.title):
            return self.sd.placeholder(node.name, shape, node.attributes.get("dtype"))

    def _steps(self, nodes: Sequence[Node]) -> list[dataflow.Step]:
        checked = _after_assertions(nodes)
        switches = {node.name: node.inputs for node in nodes if node.op == "Switch"}
        steps = []
        for node in nodes:
            after = [tensor for name in node.after for tensor in switches.get(name, [name])]
            step = dataflow.Step(node.name, node.inputs, node.outputs, after=after)
            if node.op in survey.ROLES:
                step.role = survey.ROLES[node.op]
                step.frame = str(node.attributes.get("frame_name", ""))
            else:
                step.inputs = [*node.inputs, *(name for name in after if name in checked)]
                step.build = partial(self._build, node)
            steps.append(step)
        return steps

    def _build(self, node: Node, *given: Any) -> list[Any]:
        """After the node's inputs come the assertions that it waits for."""
        inputs, checks = given[: len(node.inputs)], [*leaves(given[len(node.inputs) :])]
        self._allowance -= 1
        if self._allowance < 0:
            raise FormatError(f"its functions repeat its nodes over {_MOST_REPEATS} times")
        if node.op == "NoOp":
            return [tuple(dict.fromkeys(checks))]
        if any(x is _MISSING for x in inputs):
            return [_MISSING] * node.count
        try:
            with _blaming(node.title):
                return [_after(y, checks) for y in self._translate(node, inputs)]
        except UnsupportedError as error:
            self._lacking[f"{error}, in {node.title}"] = None
            return [_MISSING] * node.count

    def _translate(self, node: Node, inputs: Sequence[Any]) -> Sequence[Any]:
        if node.op == "Const":
            return [self._constant(node)]
        with self.sd.name_scope(node.name):
            if node.op in self._graph.functions:
                return self.call(node.op, *inputs)
            if node.op not in TAKE_ANYTHING and not all(isinstance(x, SDVariable) for x in inputs):
                raise UnsupportedError("an input that does not hold numbers")
            translator = TRANSLATORS[node.op]
            keys = settings_of(translator) & node.attributes.keys()
            results = translator(*inputs, **{k: self._setting(node.attributes[k]) for k in keys})
        return results if isinstance(results, list | tuple) else [results]

    def _setting(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._setting, value))
        return _Callee(self, value) if isinstance(value, FunctionName) else value

    def _constant(self, node: Node) -> Any:
        """However often a loop or a function is built, there is one of each weight."""
        if not isinstance(array := node.attributes["value"], np.ndarray):
            return array
        if node not in self._constants:
            value = self.sd._graph.add_stored(self.sd._graph.prefix + node.name, "constant", array)
            self._constants[node] = constant = self.sd._variable(value)
            if not self._depth:
                self._named(node.name, constant)
        return self._constants[node]

    def _named(self, name: str, result: Any) -> Any:
        if not isinstance(result, SDVariable):
            return result
        if result.name != name:
            result = ops.base.identity(result) if result in self._claimed else result
            if name in self.sd:  # The file's names win over the automatic ones.
                self.sd[name].rename(self.sd._graph.automatic_name(name))
            result.rename(name)
        self._claimed.add(result)
        return result


_MISSING = object()
"""The result of a node that cannot be translated, so that the others can still be tried."""


@dataclass(frozen=True)
class _Callee:
    """A function of the library, as translators get it."""

    importer: _Importer
    name: str

    def __call__(self, *arguments: Any) -> list[Any]:
        return self.importer.call(self.name, *arguments)

    def keeps(self, place: int) -> bool:
        """Whether it returns this argument as it came."""
        function = self.importer.function(self.name)
        copies = {node.name: node.inputs[0] for node in function.nodes if node.op == "Identity"}
        name = function.results[place]
        while name in copies:
            name = copies.pop(name)
        return name == function.parameters[place]


def _after(result: Any, checks: Sequence[Any]) -> Any:
    checks = [check for check in checks if isinstance(check, SDVariable)]
    if not checks or not isinstance(result, SDVariable):
        return result
    checked = ops.base.identity(result)
    checked._value.node.after = tuple(check._value for check in checks)
    return checked


def _after_assertions(nodes: Sequence[Node]) -> set[str]:
    """The nodes that are worth waiting for: assertions, and all that follows from one."""
    readers = defaultdict(list)
    for node in nodes:
        for name in (*node.inputs, *node.after):
            readers[name.partition(":")[0]].append(node.name)
    guards = ("Assert", "If")  # An assertion of TensorFlow 2 lies in a branch.
    found, waiting = set(), [node.name for node in nodes if node.op in guards]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += readers[name]
    return found
