"""A `GraphDef` in plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_NORMALIZED = ("y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2")
_GATES = ("i", "cs", "f", "o", "ci", "co", "h")

RESULTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("BlockLSTM", "BlockLSTMV2", "LSTMBlockCell"), _GATES),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2"), _NORMALIZED),
    "FusedBatchNormV3": (*_NORMALIZED, "reserve_space_3"),
    "GRUBlockCell": ("r", "u", "c", "h"),
    "ListDiff": ("out", "idx"),
    "LogMatrixDeterminant": ("sign", "log_abs_determinant"),
    "Lu": ("lu", "p"),
    "MaxPoolWithArgmax": ("output", "argmax"),
    "NonMaxSuppressionV4": ("selected_indices", "valid_outputs"),
    "Qr": ("q", "r"),
    "SelfAdjointEigV2": ("e", "v"),
    "SoftmaxCrossEntropyWithLogits": ("loss", "backprop"),
    "SparseSoftmaxCrossEntropyWithLogits": ("loss", "backprop"),
    "Svd": ("s", "u", "v"),
    "Switch": ("output_false", "output_true"),
    "TensorArrayConcatV3": ("value", "lengths"),
    "TensorArrayV3": ("handle", "flow"),
    **dict.fromkeys(("TensorListConcat", "TensorListConcatV2"), ("tensor", "lengths")),
    "TensorListPopBack": ("output_handle", "tensor"),
    **dict.fromkeys(("TopK", "TopKV2"), ("values", "indices")),
    "Unique": ("y", "idx"),
    "UniqueWithCounts": ("y", "idx", "count"),
}
"""The ops that have several results, by the names that a function's body calls them."""

_COUNTED_BY = {
    **dict.fromkeys(("Split", "SplitV"), "num_split"),
    **dict.fromkeys(("IdentityN", "While", "StatelessWhile"), "t"),
    "DynamicPartition": "num_partitions",
    "ShapeN": "n",
    "Unpack": "num",
}


class FunctionName(str):
    """An attribute that names a function of the graph's library."""

    __slots__ = ()


class TypeName(str):
    """An attribute that names a type: as NumPy does, if it has that type."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: Sequence[str]
    """Tensors, as `name` or `name:1`."""
    after: Sequence[str]
    """The nodes that it waits for."""
    attributes: Mapping[str, Any]
    """By their names in lower case."""

    @property
    def count(self) -> int:
        """How many results it has. One that has none gets one, which others can wait for."""
        stated = self.attributes.get(_COUNTED_BY.get(self.op, "tout"))
        if isinstance(stated, tuple):
            return max(len(stated), 1)
        return max(stated if isinstance(stated, int) else len(RESULTS.get(self.op, ())), 1)

    @property
    def outputs(self) -> list[str]:
        return [tensor_name(self.name, index) for index in range(self.count)]

    @property
    def title(self) -> str:
        return f"the node {self.name!r} ({self.op})"


@dataclass(frozen=True)
class Function:
    parameters: Sequence[str]
    nodes: Sequence[Node]
    results: Sequence[str]


@dataclass(frozen=True)
class GraphDef:
    nodes: Sequence[Node]
    functions: Mapping[str, Function]
    version: int


def tensor_name(node: str, index: int) -> str:
    """
    >>> tensor_name("split", 0), tensor_name("split", 1)
    ('split', 'split:1')
    """
    return f"{node}:{index}" if index else node
