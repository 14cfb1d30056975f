"""What a worker computes with a trained network: predictions, losses and evaluations."""

import copy
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext, cloudpickle

from samediff.arrays import Array
from samediff.data import DataSet
from samediff.data.dataset import each
from samediff.nn import ComputationGraph, padding, prediction, raw_data
from samediff.nn.architecture import Node
from samediff.nn.inputs import VectorInput, channels
from samediff.nn.labels import labels_type
from samediff.spark import _nested, _tree
from samediff.spark._examples import Reader
from samediff.spark._parcel import Parcel

PerRow = Callable[[ComputationGraph, DataSet], Sequence[Array]]
"""Gives arrays with an entry for each example."""


@dataclass(frozen=True)
class Scorer:
    """The network and its columns, for a task."""

    parcel: Parcel
    reader: Reader

    def per_row(self, compute: PerRow, names: Sequence[str], rows: Any) -> Any:
        """For an array of structs, one whose fields are what `compute` gives."""
        network, batch = self.parcel.open(), pa.RecordBatch.from_struct_array(rows)
        places, parts = [], []
        for numbers, data in self.reader.groups(network, batch):
            places.append(numbers)
            columns = [*map(_nested.to_arrow, compute(network, data))]
            parts.append(pa.StructArray.from_arrays(columns, names))
        if len(parts) == 1:
            return parts[0]
        return pa.concat_arrays(parts).take(np.argsort(np.concatenate(places)))

    def summarize(
        self,
        measure: Callable[[ComputationGraph, DataSet], Any],
        merge: Callable[[Any, Any], Any],
        batches: Iterable[Any],
    ) -> Iterator[Any]:
        """For `mapInArrow`: a row with the partition's pickled result, if it has examples."""

        def summary() -> Any:
            network, results = self.parcel.open(), list[Any]()
            for batch in batches:
                for _, data in self.reader.groups(network, batch):
                    results = [reduce(merge, [*results, measure(network, data)])]
            return results[0] if results else None

        task = TaskContext.get()
        result = _tree.attempt(f"Partition {task and task.partitionId()}", summary)
        for _ in batches:  # Spark does not keep a process that leaves rows unread.
            pass
        if result is not None:
            content = cloudpickle.dumps(result)  # type: ignore[no-untyped-call]
            yield pa.record_batch({"result": [content]})


def unpickled(row: Any) -> Any:
    """The result in a row of `summarize`."""
    return pickle.loads(row[0])


def results(wanted: Sequence[tuple[str, int]], network: ComputationGraph, data: DataSet) -> Any:
    """The "output" or "prediction" of the outputs with these numbers."""
    outputs = each(network.output(data))
    nodes = [network._architecture.nodes[name] for name in network.outputs]
    found = {"output": outputs}
    if any(kind == "prediction" for kind, _ in wanted):
        decide = partial(prediction.decide, class_names=network.class_names)
        decided = [*map(decide, nodes, outputs)]
        decided = raw_data.reverted(network._architecture, network.normalizer, decided)
        pairs = zip(nodes, decided, strict=True)
        found["prediction"] = [y[:, 0] if _is_one_value(node) else y for node, y in pairs]
    arrays = (found[kind][number] for kind, number in wanted)
    return [y if y.dtype.kind == "U" else y.astype(np.float64) for y in arrays]


def result_type(network: ComputationGraph, kind: str, number: int) -> str:
    """Spark's name for the type of one of `results`."""
    node = network._architecture.nodes[network.outputs[number]]
    axes, leaf = len(node.output_type.shape), "double"
    if kind == "prediction":
        picks = prediction.classes(node) is not None and not prediction.is_multi_label(node)
        axes -= picks or _is_one_value(node)
        if picks and network.class_names and isinstance(network.class_names[0], str):
            leaf = "string"
    return "array<" * axes + leaf + ">" * axes


def _is_one_value(node: Node) -> bool:
    is_single = isinstance(node.output_type, VectorInput) and channels(labels_type(node)) == 1
    return is_single and prediction.classes(node) is None


def losses(network: ComputationGraph, data: DataSet) -> list[Array]:
    """Each example's loss, from groups of a few sizes, since each size is compiled."""
    groups = padding.row_groups(network._checker.features(data).nodes, len(data))
    parts = [network.score_examples(data[rows])[:wanted] for rows, wanted in groups]
    return [np.concatenate(parts).astype(np.float64)]


def total_loss(network: ComputationGraph, data: DataSet) -> Array:
    """The sum of the losses, and their number."""
    return np.array([losses(network, data)[0].sum(), len(data)])


def evaluated(empty: Sequence[Any], network: ComputationGraph, data: DataSet) -> list[Any]:
    """Copies of the `empty` evaluations, with these examples added."""
    evaluations = copy.deepcopy([*empty])
    network.evaluate(data, evaluation=evaluations)
    return evaluations


def merged_evaluations(ours: Sequence[Any], theirs: Sequence[Any]) -> list[Any]:
    return [a.merge(b) for a, b in zip(ours, theirs, strict=True)]
