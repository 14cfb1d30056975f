"""Telling the results that a graph is there for from those that merely come along."""

import re
from collections.abc import Iterable

from samediff.graph.model import Value


def is_named(value: Value) -> bool:
    """Whether a user or a file has named the result of an op."""
    assert value.node
    stem = value.node.op.rpartition(".")[2].rstrip("_")
    return not re.fullmatch(rf"(.*/)?{stem}_\d+(:\d+)?", value.name)


def byproducts(values: Iterable[Value]) -> set[Value]:
    """Results that nothing reads and nobody asked for, of an op whose other results are read.

    Such are an LSTM's steps if only its last state is used, or `norm:1` of TensorFlow's batch norm.
    """
    computed = [x for x in values if x.node]
    read = {source for x in computed if x.node for source in x.node.reads}
    nodes, names = {x.node for x in read}, {x.name for x in read}
    return {
        x
        for x in computed
        if x not in read
        and ((x.node in nodes and not is_named(x)) or re.sub(r":\d+$", "", x.name) in names)
    }
