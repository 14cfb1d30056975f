"""A listener that writes event files for TensorBoard."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, whole
from samediff.errors import ConfigError, FileError, UnsupportedError
from samediff.files import PathLike, as_path
from samediff.train.listeners import Iteration, Listener

_BINS = 30


class TensorBoardListener(Listener):
    """Write the score of every `every`-th iteration to `folder`, for `tensorboard --logdir`.

    With `histograms`, it adds one of each parameter array. Other figures go in through `add`.
    """

    def __init__(self, folder: PathLike, every: int = 10, *, histograms: bool = False) -> None:
        self.every: int = whole(1).check(every, "`every` of TensorBoardListener")
        self._histograms = FLAG.check(histograms, "`histograms` of TensorBoardListener")
        try:
            from tensorboard.compat.proto import event_pb2, summary_pb2
            from tensorboard.summary.writer.record_writer import RecordWriter
        except ImportError:
            raise UnsupportedError(
                "TensorBoardListener needs TensorBoard: pip install 'samediff[tensorboard]'."
            ) from None
        self._events, self._summaries, self._writer = event_pb2, summary_pb2, RecordWriter
        self._path = as_path(folder) / f"events.out.tfevents.{time.time_ns()}.samediff"
        self._write(file_version="brain.Event:2")

    def add(self, figures: Mapping[str, float], step: int) -> None:
        """Write figures of your own, such as `{"validation/accuracy": 0.9}`, for an iteration."""
        try:
            values = [{"tag": tag, "simple_value": float(x)} for tag, x in figures.items()]
            summary = self._summaries.Summary(value=values)
        except (AttributeError, TypeError, ValueError):
            raise ConfigError(
                f"`figures` must be numbers by name, but got {figures!r}. "
                'Pass, for example, {"accuracy": evaluation.accuracy}.'
            ) from None
        self._write(step=whole(0).check(step, "`step`"), summary=summary)

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        if iteration.number % self.every:
            return
        self.add({"score": iteration.score, "epoch": iteration.epoch}, iteration.number)
        if self._histograms:
            values = [{"tag": key, "histo": _histogram(x)} for key, x in _arrays(model).items()]
            self._write(step=iteration.number, summary=self._summaries.Summary(value=values))

    def _write(self, **event: Any) -> None:
        """Append a record, so that no file stays open and a crash loses nothing."""
        record = self._events.Event(wall_time=time.time(), **event).SerializeToString()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                self._writer(file).write(record)
        except OSError as error:
            raise FileError(
                f"Cannot write {self._path}: {error.strerror}. Pass a folder that can be written."
            ) from None


def _arrays(model: Any) -> Mapping[str, Array]:
    if hasattr(model, "param_table"):
        return dict(model.param_table)
    return {x.name: x.value for x in model.variables("variable")}


def _histogram(array: Array) -> dict[str, Any]:
    values = np.asarray(array, np.float64).ravel()
    counts, edges = np.histogram(values[np.isfinite(values)], _BINS)
    return {
        "min": values.min(),
        "max": values.max(),
        "num": values.size,
        "sum": values.sum(),
        "sum_squares": values @ values,
        "bucket_limit": edges[1:].tolist(),
        "bucket": counts.tolist(),
    }
