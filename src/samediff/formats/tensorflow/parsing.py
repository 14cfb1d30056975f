"""From the bytes of a file to a `GraphDef` in plain values, by TensorBoard's definitions."""

import math
import re
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.tensorflow.model import (
    RESULTS,
    Function,
    FunctionName,
    GraphDef,
    Node,
    TypeName,
    tensor_name,
)

MOST_FILLED = 2**30
"""A constant may state one value for all its places. This bounds the bytes that all such fill."""
MOST_RESULTS = 2**14

_TYPES = {
    1: ("float32", "float_val"),
    2: ("float64", "double_val"),
    3: ("int32", "int_val"),
    4: ("uint8", "int_val"),
    5: ("int16", "int_val"),
    6: ("int8", "int_val"),
    8: ("complex64", "scomplex_val"),
    9: ("int64", "int64_val"),
    10: ("bool", "bool_val"),
    14: ("bfloat16", "half_val"),
    17: ("uint16", "int_val"),
    18: ("complex128", "dcomplex_val"),
    19: ("float16", "half_val"),
    22: ("uint32", "uint32_val"),
    23: ("uint64", "uint64_val"),
}
"""NumPy's name for each of TensorFlow's types, and the field that lists its values."""
_OTHER_TYPES = {7: "string", 20: "resource", 21: "variant"}
_REFERENCE = 100  # What the number of a type gains if it is a variable's.
NUMBERS = frozenset(name for name, _ in _TYPES.values())

_TEXT = re.compile(rb"(?:\s|#[^\n]*\n)*+(?:node|library|versions)\s*:?\s*[{<]")
_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_BINARY = re.compile(rb"\n%b\n%b[\w.][\w.>/-]*\x12[\x01-\x7f][A-Za-z_]" % (_LENGTH, _LENGTH))
"""A first node, its name and the start of its op."""


def is_graph_def(head: bytes, size: int) -> bool:
    """Whether a file of `size` bytes that starts with `head` is a graph, in binary or as text."""
    return size < 2**31 and bool(_BINARY.match(head) or _TEXT.match(head))


def parse(content: bytes) -> GraphDef:
    try:
        from google.protobuf import message, text_format  # type: ignore[import-untyped]
        from tensorboard.compat.proto import graph_pb2
    except ImportError:
        raise UnsupportedError(
            "TensorBoard's definitions of the format: pip install 'samediff[tensorflow]'"
        ) from None
    graph = graph_pb2.GraphDef()
    try:
        if _TEXT.match(content):
            text_format.Parse(content.decode(), graph, allow_unknown_field=True)
        else:
            graph.ParseFromString(content)
    except (message.Error, text_format.Error, ValueError, RecursionError) as error:
        raise FormatError(f"it cannot be parsed ({str(error)[:200]})") from None
    if not graph.node:
        raise FormatError("it has no nodes")
    parser = _Parser()
    functions = {f.signature.name: parser.function(f) for f in graph.library.function}
    return GraphDef([parser.node(n, {}) for n in graph.node], functions, graph.versions.producer)


class _Parser:
    def __init__(self) -> None:
        self._room = MOST_FILLED

    def function(self, function: Any) -> Function:
        ops, signature = {node.name: node.op for node in function.node_def}, function.signature
        return Function(
            [argument.name for argument in signature.input_arg],
            [self.node(node, ops) for node in function.node_def],
            [_tensor(function.ret.get(result.name, ""), ops) for result in signature.output_arg],
        )

    def node(self, proto: Any, ops: Mapping[str, str]) -> Node:
        if not proto.name or ":" in proto.name:
            raise FormatError(f"a node has the name {proto.name!r}")
        try:
            own = ((key, value) for key, value in proto.attr.items() if not key.startswith("_"))
            attributes = {key.lower(): self._attribute(value) for key, value in own}
        except (FormatError, ValueError, OverflowError) as error:
            raise FormatError(f"the node {proto.name!r} has a bad attribute ({error})") from None
        inputs = [_tensor(name, ops) for name in proto.input if not name.startswith("^")]
        after = [name[1:] for name in proto.input if name.startswith("^")]
        node = Node(proto.name, proto.op, inputs, after, attributes)
        if node.count > MOST_RESULTS:
            raise FormatError(f"{node.title} has {node.count:,} results, over {MOST_RESULTS:,}")
        return node

    def _attribute(self, value: Any) -> Any:
        if (kind := value.WhichOneof("value")) != "list":
            return kind and self._item(kind, getattr(value, kind))
        fields = value.list.ListFields()
        return tuple(self._item(field.name, item) for field, items in fields for item in items)

    def _item(self, kind: str, item: Any) -> Any:
        match kind:
            case "s":
                return item.decode(errors="replace")
            case "type":
                return _type_name(item)
            case "shape":
                return _shape(item)
            case "tensor":
                return self._array(item)
            case "func":
                return FunctionName(item.name)
        return item

    def _array(self, tensor: Any) -> Array | str | None:
        """Text serves only for messages, and other types for nothing."""
        if tensor.dtype not in _TYPES:
            return b" ".join(tensor.string_val).decode(errors="replace")
        (name, field), shape = _TYPES[tensor.dtype], _shape(tensor.tensor_shape)
        if shape is None or None in shape:
            raise FormatError(f"a constant has the shape {shape}")
        dtype, count = np.dtype(jnp.dtype(name)), math.prod(shape)
        if content := tensor.tensor_content:
            if len(content) != count * dtype.itemsize:
                raise FormatError(f"{len(content)} bytes do not fill {name}{list(shape)}")
            values = np.frombuffer(content, np.uint8 if name == "bool" else dtype)
            return values.astype(dtype).reshape(shape)
        values = _listed(getattr(tensor, field), field, dtype)[:count]
        self._room -= (count - len(values)) * dtype.itemsize
        if self._room < 0:
            raise FormatError(f"repeated values would fill over {MOST_FILLED:,} bytes")
        array = np.full(count, values[-1] if len(values) else 0, dtype)  # The last value repeats.
        array[: len(values)] = values
        return array.reshape(shape)


def _listed(values: Any, field: str, dtype: np.dtype[Any]) -> Array:
    if field == "half_val":
        return np.array(values, np.int32).astype(np.uint16).view(dtype)
    if dtype.kind == "c":
        return np.array(values, np.finfo(dtype).dtype).view(dtype)
    return np.array(values, np.int32 if field == "int_val" else dtype).astype(dtype)


def _type_name(number: int) -> TypeName:
    if (number := number % _REFERENCE) in _TYPES:
        return TypeName(_TYPES[number][0])
    return TypeName(_OTHER_TYPES.get(number, f"TensorFlow's type {number}"))


def _shape(shape: Any) -> Any:
    return None if shape.unknown_rank else tuple(d.size if d.size >= 0 else None for d in shape.dim)


def _tensor(reference: str, ops: Mapping[str, str]) -> str:
    """A graph writes `node` or `node:1`, and a function `node:result:0`."""
    if not (parts := re.fullmatch(r"([^:]+)(?::([A-Za-z_]\w*))?(?::([0-9]{1,9}))?", reference)):
        raise FormatError(f"{reference!r} is not the name of a tensor")
    node, result, index = parts.groups()
    names = RESULTS.get(ops.get(node, ""), ())
    return tensor_name(node, int(index or 0) + (names.index(result) if result in names else 0))
