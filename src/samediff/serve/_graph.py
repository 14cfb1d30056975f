"""Serving a SameDiff graph: tensors in, and tensors out."""

from collections.abc import Iterator, Sequence

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, NumericalError, ShapeError, UnsupportedError
from samediff.formats.onnx_export.graphs import source
from samediff.graph import SameDiff
from samediff.graph.model import Value, compatible
from samediff.ops.table import is_float
from samediff.serve._limits import check_count
from samediff.serve._model import Feeds, Job, Model, Output, padded
from samediff.serve._tensors import Tensor, converted, shape_text


class Graph(Model):
    """A graph does not say whether it mixes examples, so `warm_up` tries that out."""

    def __init__(self, sd: SameDiff, outputs: Sequence[str] | None) -> None:
        self._sd, part = sd, source(sd, [*outputs] if outputs else None)
        self.inputs = [Tensor(x.name, x.dtype, x.shape) for x in part.inputs]
        self.outputs = [
            Output(y.name, y.dtype, y.shape, _classes(y)) for y in part.outputs.values()
        ]
        tensors = [*self.inputs, *self.outputs]
        if names := [repr(x.name) for x in tensors if x.dtype.kind == "c"]:
            raise UnsupportedError(
                f"JSON and the inference protocol have no complex numbers, which {names[0]} holds. "
                "Give the graph real and imaginary parts."
            )
        self.by_example = bool(self.inputs) and all(x.shape and x.shape[0] == 1 for x in tensors)

    def prepare(self, feeds: Feeds) -> Job:
        arrays = []
        for x in self.inputs:
            if not compatible((given := feeds[x.name]).shape, x.shape):
                raise ShapeError(
                    f"The input {x.name!r} must have the shape {shape_text(x.shape or ())}, where "
                    f"-1 is any size, but has {shape_text(given.shape)}."
                )
            arrays.append(converted(given, x.dtype, x.name, finite=False))
        if not self.batches or len(counts := {x.shape[:1] for x in arrays}) > 1 or () in counts:
            return Job(self, arrays, None, self._finish)
        check_count(len(arrays[0]))
        return Job(self, arrays, len(arrays[0]), self._finish)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        are_rows = self.batches and all(x.ndim and len(x) == len(arrays[0]) for x in arrays)
        return padded(self._run, arrays) if are_rows else self._run(arrays)

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        feeds = {x.name: array for x, array in zip(self.inputs, arrays, strict=True)}
        return [*self._sd.output(feeds, *(y.name for y in self.outputs)).values()]

    def _finish(self, results: list[Array]) -> list[Array]:
        for output, y in zip(self.outputs, results, strict=True):
            if output.classes and (unknown := np.isnan(y)).any():
                raise DataError(
                    f"The model gives NaN for example {np.argwhere(unknown)[0, 0]}, counting "
                    "from 0, so it has no class. Look for extreme values in it."
                )
        return results

    def warm_up(self, max_batch: int) -> Iterator[None]:
        graph = self._sd._graph
        for value in (value for value in graph.values.values() if value.kind == "variable"):
            if np.isnan(graph.store.read(value)).any():
                raise NumericalError(f"The variable {value.name!r} holds NaN.")
        feeds = self._try_out()
        yield
        if feeds and all(x.shape is None or x.shape[:1] == (None,) for x in self.inputs):
            self.by_example = self.batches = self._keeps_examples_apart(feeds)
        if self.batches and not self._has_free_sizes():
            yield from self._compile(max_batch, 1)


def _classes(output: Value) -> range | None:
    """The indices of the classes, if `output` is a softmax for each row."""
    value = output
    while value.node and value.node.op in ("base.cast", "base.identity"):
        value = value.node.inputs[0]
    if not (value.node and value.node.op == "nn.softmax" and len(output.shape or ()) == 2):
        return None
    count, axis = (output.shape or ())[1] or 0, value.node.attributes.get("axis", -1)
    return range(count) if count > 1 and axis in (1, -1) and is_float(output.dtype) else None
