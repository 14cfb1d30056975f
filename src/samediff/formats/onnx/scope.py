"""The walk over the nodes of a graph, a branch, a loop's body or a function."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, OperatorSetIdProto

from samediff import ops
from samediff.errors import ConfigError, DataError, FormatError, ShapeError, UnsupportedError
from samediff.formats.onnx import calls, schemas, tensors
from samediff.formats.onnx.importer import Importer
from samediff.formats.onnx.known import Known, fold
from samediff.formats.onnx.table import Node
from samediff.formats.onnx.translators import TRANSLATORS
from samediff.graph import SDVariable
from samediff.graph.model import MAX_NESTING

MISSING = object()
"""Stands for the result of a node that could not be mapped, so that the walk can go on."""


class _MissingError(Exception):
    """A result cannot be had, for a reason that has been noted."""


def versions(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {schemas.domain_of(entry.domain): entry.version for entry in imports}


@dataclass
class Scope:
    """Tensors by name."""

    importer: Importer
    opsets: Mapping[str, int]
    keeps_names: bool = False
    values: ChainMap[str, Any] = field(default_factory=ChainMap)
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    """In a function, the attributes of its call."""
    callers: tuple[tuple[str, str], ...] = ()
    """The op and the place of each call that leads here."""

    def store(self, graph: GraphProto) -> None:
        """Take in the initializers."""
        stored: list[tuple[str, Any]] = [(tensor.name, tensor) for tensor in graph.initializer]
        stored += [(tensor.values.name, tensor) for tensor in graph.sparse_initializer]
        for name, tensor in stored:
            self.values[name] = MISSING
            with self.noting("an initializer", name):
                array = tensors.array_of(tensor, self.importer.folder)
                self.values[name] = Known(array, name, is_stored=True)

    def run(self, nodes: Iterable[NodeProto], outputs: Iterable[str]) -> list[Any]:
        for node in nodes:
            self.importer.count_node()
            place = next(filter(None, node.output), node.name or node.op_type)
            inputs = [self._value(name, node.op_type) for name in node.input]
            while inputs and not node.input[len(inputs) - 1]:
                inputs.pop()
            self.values.update(dict.fromkeys(node.output, MISSING))
            with self.noting(node.op_type, place), self.importer.sd.name_scope(place):
                self._bind(node, self._results(node, inputs, place))
        return [self._value(name, "the list of outputs") for name in outputs]

    def enter(self, graph: GraphProto, inputs: Sequence[Any] = ()) -> list[Any]:
        """The outputs of a branch or of a loop's body, which also sees the tensors around it."""
        stored = self.importer.initializers
        if id(graph) not in stored:
            first = replace(self, values=ChainMap())
            first.store(graph)
            stored[id(graph)] = graph, first.values
        own, names = stored[id(graph)][1], [x.name for x in graph.input]
        if len(names) > len(inputs):  # Old files list their initializers as inputs too.
            names = [name for name in names if name not in own]
        if len(names) != len(inputs):
            raise ValueError(f"its body takes {len(names)} inputs, but is given {len(inputs)}")
        values = self.values.new_child({**own, **dict(zip(names, inputs, strict=True))})
        inner = replace(self, values=values, keeps_names=False)
        return _present(inner.run(graph.node, [y.name for y in graph.output]))

    @contextmanager
    def noting(self, what: str, place: str) -> Iterator[None]:
        """Note what the block cannot map, instead of raising."""
        if self.callers:
            what, place = f"{self.callers[0][0]}, which needs {what}", self.callers[0][1]
        try:
            yield
        except _MissingError:
            pass
        except UnsupportedError as error:
            self.importer.problems[f"{what}: {error}"].append(place)
        except (ConfigError, DataError, ShapeError) as error:
            self.importer.problems[f"{what} in this form: {error}"].append(place)
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise FormatError(f"{what}, at {place!r}, is not valid: {error}") from error

    def _value(self, name: str, reader: str) -> Any:
        if name and name not in self.values:
            raise FormatError(f"{reader} reads {name!r}, which nothing before it gives")
        return self.values[name] if name else None

    def _results(self, node: NodeProto, inputs: list[Any], place: str) -> Any:
        node = schemas.with_arguments(node, self.arguments)
        if local := self.importer.functions.get((node.domain, node.op_type, node.overload)):
            return self._call(local, node, _present(inputs), local.attribute_proto, place)
        domain = schemas.domain_of(node.domain)
        schema = schemas.checked(node, domain, self.opsets)
        opset = self.opsets[domain]
        if domain or node.op_type not in TRANSLATORS:
            schemas.check_has_body(schema)
            body = schemas.body(schema, node, opset, _present(inputs))
            return self._call(body, node, inputs, schemas.defaults(schema), place)
        translator = TRANSLATORS[node.op_type]
        attributes = calls.attributes(translator, node, schema, self.importer.folder)
        if folded := fold(node.op_type, _present(inputs), attributes):
            return folded
        context = Node(node.op_type, opset, node.output, self)
        return schemas.typed(schema, inputs, calls.call(translator, context, inputs, attributes))

    def _call(
        self,
        function: FunctionProto,
        node: NodeProto,
        inputs: list[Any],
        defaults: Iterable[AttributeProto],
        place: str,
    ) -> tuple[Any, ...]:
        if len(self.callers) > MAX_NESTING:
            raise FormatError(f"the function {node.op_type} calls itself")
        given = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        inner = Scope(
            self.importer,
            {**self.opsets, **versions(function.opset_import)},
            values=ChainMap(given),
            arguments={attribute.name: attribute for attribute in (*defaults, *node.attribute)},
            callers=(*self.callers, (node.op_type, place)),
        )
        wanted = zip(function.output, node.output, strict=False)
        return tuple(inner.run(function.node, [ours and theirs for theirs, ours in wanted]))

    def _bind(self, node: NodeProto, results: Any) -> None:
        """A tuple holds several results, while a list is one sequence."""
        results = results if isinstance(results, tuple) else (results,)
        if any(node.output[len(results) :]):
            raise UnsupportedError(f"more than {len(results)} outputs")
        for name, y in zip(node.output, results, strict=False):
            if isinstance(y, np.ndarray | np.generic):
                y = Known(np.asarray(y))
            if self.keeps_names and name:
                y = self._named(y, name)
            self.values[name] = y

    def _named(self, y: Any, name: str) -> Any:
        if isinstance(y, Known):
            return replace(y, name=name)
        if isinstance(y, SDVariable):
            y = ops.base.identity(y) if y in self.importer.names else y
            self.importer.names[y] = name
        return y


def _present(values: list[Any]) -> list[Any]:
    if any(value is MISSING for value in values):
        raise _MissingError
    return values
