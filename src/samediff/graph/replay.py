"""Applying a graph's ops to other tensors: JAX's, or the variables of another graph."""

from collections.abc import Mapping, Sequence

from samediff.errors import FormatError
from samediff.graph.builder import Graph
from samediff.graph.model import Value, order, substitute
from samediff.ops.table import OPS, Tensor, apply, is_float


def replay(
    graph: Graph, given: Mapping[str, Tensor], names: Sequence[str], floats: str
) -> list[Tensor]:
    """Compute the named values from tensors for the placeholders, with `floats` for the graph's.

    The graph must consist of the table's ops, which is what tracing a function of arrays gives.
    """
    env = {graph.values[name]: x for name, x in given.items() if name in graph.values}

    def tensor(value: Value) -> Tensor:
        if value in env:
            return env[value]
        if not value.is_stored:
            raise FormatError(f"A stored layer reads {value.name!r}, which it is not given.")
        array = graph.store.read(value)
        return array.astype(floats) if is_float(array.dtype) else array

    targets = [graph.values[name] for name in names]
    for node in order(targets):
        attributes = {key: substitute(item, tensor) for key, item in node.attributes.items()}
        if attributes.get("dtype") == graph.floats.name:
            attributes["dtype"] = floats
        if node.op not in OPS:
            raise FormatError(f"A stored layer cannot hold {node.title}. Save the network again.")
        results = apply(OPS[node.op], substitute(node.inputs, tensor), attributes)
        several = isinstance(results, tuple | list)
        env.update(zip(node.outputs, results if several else [results], strict=True))
    return [tensor(value) for value in targets]
