"""What a graph needs that no translator gives, found before anything is built."""

from collections.abc import Iterator
from typing import Any

from samediff.formats.tensorflow.model import FunctionName, GraphDef, Node, TypeName
from samediff.formats.tensorflow.parsing import NUMBERS
from samediff.formats.tensorflow.translators import TRANSLATORS, settings_of

ROLES = {
    "Enter": "enter",
    "Exit": "exit",
    "LoopCond": "loop_cond",
    "Merge": "merge",
    "NextIteration": "next_iteration",
    "Switch": "switch",
}
PLACEHOLDERS = ("Placeholder", "PlaceholderV2")

_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_IDLE = {
    *("n", "num", "output_shapes", "element_shape", "element_shape_except0", "infer_shape"),
    *("clear_after_read", "identical_element_shapes", "tensor_array_name", "max_num_elements"),
    *("use_cudnn_on_gpu", "validate_indices", "parallel_iterations", "grad_a", "grad_b"),
    *("grad_x", "grad_y", "config", "config_proto", "executor_type", "summarize", "first_n"),
    *("a_is_sparse", "b_is_sparse", "incompatible_shape_error", "sorted", "fast", "message"),
    *("seed", "seed2"),
}
"""Attributes that repeat what the inputs tell, or that only say how to compute."""


def reachable(graph: GraphDef) -> Iterator[Node]:
    """The graph's nodes, and those of the functions that they lead to."""
    waiting, seen = [graph.nodes], set()
    while waiting:
        for node in waiting.pop():
            yield node
            named = (x for x in _items(node) if isinstance(x, FunctionName))
            for name in (node.op, *named):
                if name in graph.functions and name not in seen:
                    seen.add(name)
                    waiting.append(graph.functions[name].nodes)


def lacking(graph: GraphDef) -> list[str]:
    nodes = [node for node in reachable(graph) if node.op not in graph.functions]
    read = {name for node in nodes for name in node.inputs}
    return sorted({lack for node in nodes for lack in _lacks(node, read)})


def _lacks(node: Node, read: set[str]) -> Iterator[str]:
    if node.op in PLACEHOLDERS:
        if (dtype := node.attributes.get("dtype", "float32")) not in NUMBERS:
            yield f"the placeholder {node.name!r} of {dtype}"
    elif node.op == "Merge":
        if len(node.inputs) > 2 or f"{node.name}:1" in read:
            yield f"{node.title}, for its third input or its second result"
    elif node.op in _VARIABLES:
        yield "variables, whose values are not in the file (freeze the graph)"
    elif node.op in TRANSLATORS:
        heeded = settings_of(TRANSLATORS[node.op]) | _IDLE
        for key, value in node.attributes.items():
            if key not in heeded and _is_set(value):
                yield f"the attribute {key} of {node.op}"
    elif node.op not in ("Const", "NoOp", *ROLES):
        yield f"the op {node.op}"


def _is_set(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_set, value))
    return not isinstance(value, TypeName) and (hasattr(value, "shape") or bool(value))


def _items(node: Node) -> Iterator[Any]:
    for value in node.attributes.values():
        yield from value if isinstance(value, tuple) else [value]
