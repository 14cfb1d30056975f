"""What ONNX's own definitions say of an op: its signature, its types and its function body."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, defs

from samediff.errors import FormatError, UnsupportedError
from samediff.formats.onnx import tensors
from samediff.graph import SDVariable


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def checked(node: NodeProto, domain: str, opsets: Mapping[str, int]) -> defs.OpSchema:
    """The definition of the op in the model's opset, once the node is seen to follow it."""
    if domain not in opsets:
        raise FormatError(f"{node.op_type} is of the domain {domain!r}, which has no version")
    if not domain and opsets[domain] > defs.onnx_opset_version():
        raise UnsupportedError(f"opset {opsets[domain]}, which needs a later version of onnx")
    try:
        schema = defs.get_schema(node.op_type, opsets[domain], domain)
    except defs.SchemaError:
        where = f"the domain {domain!r}" if domain else f"opset {opsets[domain]}"
        raise UnsupportedError(f"this op, which ONNX does not define in {where}") from None
    given = {attribute.name: attribute.type for attribute in node.attribute}
    for name, attribute in schema.attributes.items():
        kind: Any = attribute.type
        if given.get(name, None if attribute.required else kind.value) != kind.value:
            raise ValueError(f"it needs the attribute `{name}` as {kind.name}")
    single = defs.OpSchema.FormalParameterOption.Single
    needed = [n for n, formal in enumerate(schema.inputs) if formal.option == single]
    if not schema.min_input <= len(node.input) <= schema.max_input or not all(
        node.input[n] for n in needed
    ):
        raise ValueError(f"it cannot take the inputs {list(node.input)}")
    return schema


def defaults(schema: defs.OpSchema) -> Iterator[AttributeProto]:
    return (a.default_value for a in schema.attributes.values() if a.default_value.type)


def with_arguments(node: NodeProto, arguments: Mapping[str, AttributeProto]) -> NodeProto:
    """Within a function, fill in the attributes that refer to those of the call."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    filled = NodeProto()
    filled.CopyFrom(node)
    del filled.attribute[:]
    for attribute in node.attribute:
        source = arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if source is not None:
            filled.attribute.append(source)
            filled.attribute[-1].name = attribute.name
    return filled


def check_has_body(schema: Any) -> None:
    if not (schema.has_function or schema.has_context_dependent_function):
        raise UnsupportedError("this op")


def body(schema: Any, node: NodeProto, opset: int, inputs: Sequence[Any]) -> FunctionProto:
    """The op in terms of others. For some it depends on the attributes and the types."""

    def latest(offered: Sequence[int]) -> int:
        return max((n for n in offered if n <= opset), default=min(offered))

    if schema.has_function:
        data = schema.get_function_with_opset_version(latest(schema.function_opset_versions))
    else:
        if any(isinstance(x, list) for x in inputs):
            raise UnsupportedError("a sequence as its input")
        types = [TypeProto() if x is None else tensors.type_of(x.dtype, x.shape) for x in inputs]
        data = schema.get_context_dependent_function_with_opset_version(
            latest(schema.context_dependent_function_opset_versions),
            node.SerializeToString(),
            [kind.SerializeToString() for kind in types],
        )
    function: FunctionProto = FunctionProto.FromString(data)
    if not function.node:
        raise UnsupportedError("these attributes and types")
    return function


def typed(schema: defs.OpSchema, inputs: Sequence[Any], results: Any) -> tuple[Any, ...]:
    """Give results the types that ONNX prescribes. Ours differ, as for a sum of int32."""
    types: dict[str, np.dtype[Any]] = {}
    for constraint in schema.type_constraints:
        if constraint.allowed_type_strs == ["tensor(int64)"]:
            types[constraint.type_param_str] = np.dtype(np.int64)
    types["tensor(int64)"] = np.dtype(np.int64)
    for formal, x in reversed([*zip(schema.inputs, inputs, strict=False)]):
        if formal.is_homogeneous and hasattr(x, "dtype"):
            types[formal.type_str] = x.dtype
    cast = [*results] if isinstance(results, tuple) else [results]
    for index, (formal, y) in enumerate(zip(schema.outputs, cast, strict=False)):
        if isinstance(y, SDVariable) and y.dtype != types.get(formal.type_str, y.dtype):
            cast[index] = y.astype(types[formal.type_str])
    return tuple(cast)
