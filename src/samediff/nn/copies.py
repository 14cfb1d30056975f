"""Outputs that have several rows for each example, because a `SpaceToBatch` comes before."""

import math

from samediff.nn.architecture import Architecture, Node
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.resizing import SpaceToBatch
from samediff.ops.windows import pair


def rows_per_example(architecture: Architecture, node: Node) -> int:
    """How many times over the batch is in the layer's output."""
    rows, earlier = 1, architecture.nodes.get(node.name)
    while earlier is not None:
        if isinstance(layer := earlier.layer, SpaceToBatch):
            rows *= math.prod(pair(layer.block))
        elif isinstance(layer, Builtin) and layer._mixes_examples():
            break
        earlier = architecture.nodes.get(earlier.sources[0])
    return rows
