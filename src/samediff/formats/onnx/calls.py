"""Handing a node's inputs and attributes to its translator, in the forms that it asks for."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onnx import AttributeProto, NodeProto, SparseTensorProto, TensorProto, defs, helper

from samediff.errors import UnsupportedError
from samediff.formats.onnx import tensors
from samediff.formats.onnx.table import Fixed, Node, Raw, Setting, Translator, parameters

_WITHOUT_EFFECT = {"consumed_inputs"}  # A hint on memory, in the first opsets.


def attributes(
    translator: Translator, node: NodeProto, schema: defs.OpSchema, folder: Path
) -> dict[str, Any]:
    """Those of `node` that `translator` takes. Any other must be at its default."""
    taken = {parameter.name for parameter in parameters(translator)}
    values, refused = {}, []
    for attribute in node.attribute:
        name, value = attribute.name, _value(attribute, folder)
        if name.lower() in taken:
            values[name.lower()] = value
        elif name not in _WITHOUT_EFFECT:
            usual = schema.attributes[name].default_value if name in schema.attributes else None
            if usual is None or not usual.type or _value(usual, folder) != value:
                refused.append(f"`{name}`")
    if refused:
        raise UnsupportedError(f"this value of {' and '.join(refused)}")
    return values


def call(
    translator: Translator, node: Node, inputs: Sequence[Any], given: Mapping[str, Any]
) -> Any:
    formals, first = parameters(translator), []
    if formals and formals[0].name == "node":
        formals, first = formals[1:], [node]
    formals = [formal for formal in formals if formal.kind != inspect.Parameter.KEYWORD_ONLY]
    if formals and formals[-1].kind == inspect.Parameter.VAR_POSITIONAL:
        formals += formals[-1:] * len(inputs)
    if len(inputs) > len(formals):
        raise UnsupportedError(f"more than {len(formals)} inputs")
    arguments = (_in_form(node, x, formal) for x, formal in zip(inputs, formals, strict=False))
    return translator(*first, *arguments, **given)


def _in_form(node: Node, x: Any, formal: inspect.Parameter) -> Any:
    importer, form = node.scope.importer, formal.annotation
    if x is None and formal.default is not formal.empty:
        return formal.default
    if form is Raw:
        return x
    return importer.setting(x) if form is Setting else importer.tensor(x, trains=form is not Fixed)


def _value(attribute: AttributeProto, folder: Path) -> Any:
    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(converted, value))
        if isinstance(value, TensorProto | SparseTensorProto):
            return tensors.array_of(value, folder)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return converted(helper.get_attribute_value(attribute))
