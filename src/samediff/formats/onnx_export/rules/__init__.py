"""How each op is written: by its rule if it has one that applies, and else from its definition."""

from collections.abc import Mapping, Sequence
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.onnx_export.rules import (
    arithmetic,
    draws,
    images,
    indexing,
    matrices,
    recurrent,
    shapes,
)
from samediff.formats.onnx_export.rules.table import RULES, Call
from samediff.formats.onnx_export.tracing import element_wise, traced
from samediff.formats.onnx_export.wires import Builder, Wire
from samediff.graph.model import Node
from samediff.ops.table import OPS, leaves

__all__ = ["apply", "arithmetic", "draws", "images", "indexing", "matrices", "recurrent", "shapes"]


def apply(g: Builder, node: Node, inputs: Sequence[Any], settings: Mapping[str, Any]) -> list[Wire]:
    entry, rule = OPS[node.op], RULES.get(node.op)
    if any(value.dtype.kind == "c" for value in (*node.reads, *node.outputs)):
        raise UnsupportedError("ONNX computes on real numbers only")
    computed = [k for k, v in settings.items() if any(isinstance(x, Wire) for x in leaves([v]))]
    if rule and rule.computed.issuperset(computed):
        call = Call(g, node.op, node.outputs[0].dtype)
        if (results := rule.write(call, *rule.operands(call, inputs), **settings)) is not None:
            return [results] if isinstance(results, Wire) else [*results]
    if computed:
        names = " and ".join(f"`{key}`" for key in computed)
        raise UnsupportedError(f"the graph computes its {names}, which ONNX needs to be fixed")
    if entry.dynamic:
        raise UnsupportedError("ONNX has no operator for it")
    write = element_wise if node.op in arithmetic.ELEMENT_WISE else traced
    return write(g, entry.compute, inputs, **settings)
