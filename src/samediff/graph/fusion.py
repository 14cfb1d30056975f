"""Keeping XLA from fusing very long chains of element-wise ops.

It copies such a chain into each part of its gradient, so that 1,000 ops take over a minute to
compile. Unfused they run more slowly, but compile in seconds, up to a few thousand ops.
"""

from collections.abc import Iterable
from typing import Any

import jax

from samediff.graph.model import Node, Value, order, values_in

_LONGEST_CHAIN = 100
_LONGEST_COMPILED = 2000


def compiler_options(differentiated: Iterable[Value]) -> dict[str, Any]:
    """XLA's options for a computation that holds the gradient of these values."""
    if jax.default_backend() == "cpu" and _longest_chain(order(differentiated)) > _LONGEST_CHAIN:
        return {"xla_disable_hlo_passes": "fusion"}
    return {}


def is_worth_compiling(differentiated: Iterable[Value]) -> bool:
    return _longest_chain(order(differentiated)) <= _LONGEST_COMPILED


def _longest_chain(nodes: list[Node]) -> int:
    """A value that any other kind of op reads is held in memory, and so ends a chain."""
    held = {value for node in nodes if not _is_element_wise(node) for value in node.reads}
    lengths: dict[Value, int] = {}
    for node in filter(_is_element_wise, nodes):
        before = (lengths.get(value, 0) for value in node.reads if value not in held)
        lengths[node.outputs[0]] = 1 + max(before, default=0)
    return max(lengths.values(), default=0)


def _is_element_wise(node: Node) -> bool:
    is_activation = node.op.startswith("nn.") and len(values_in(node.inputs)) == 1
    return (node.op.startswith("math.") or is_activation) and "axis" not in node.attributes
