"""The thread that runs the model, on as many of the waiting requests as fit in a batch."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from samediff.arrays import Array
from samediff.errors import ShapeError
from samediff.serve._model import Job, Model


class _Waiting(NamedTuple):
    job: Job
    reply: Future[list[Array]]
    kind: object
    """Jobs of one kind can be joined."""


class Batcher:
    """No job waits for company: a batch is what arrived while the last one ran.

    `observe` gets the examples and the seconds of each batch.
    """

    def __init__(self, max_batch: int, observe: Callable[[int, float], None]) -> None:
        self._max_batch, self._observe = max_batch, observe
        self._waiting: list[_Waiting] = []
        self._changed, self._is_closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._work, name="samediff-batches", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def submit(self, job: Job) -> Future[list[Array]]:
        """What the model's `run` gives for this job."""
        kind = job if job.examples is None else (job.model, [x.shape[1:] for x in job.arrays])
        with self._changed:
            self._waiting.append(waiting := _Waiting(job, Future(), kind))
            self._changed.notify()
        return waiting.reply

    def close(self) -> None:
        """Return when the jobs that are still wanted are done."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join()

    def _work(self) -> None:
        while self._next_batch():
            pass

    def _next_batch(self) -> bool:
        """A call of its own, so that nothing keeps a replaced model while the thread waits."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            if not self._waiting:
                return False
            batch = self._take()
        if batch := [x for x in batch if x.reply.set_running_or_notify_cancel()]:
            self._answer(batch)
        return True

    def _take(self) -> list[_Waiting]:
        """The oldest job, and those of its kind that there is room for."""
        first, *others = self._waiting
        batch, self._waiting = [first], []
        room = self._max_batch - (first.job.examples or 0)
        for other in others:
            if (examples := other.job.examples or 0) <= room and other.kind == first.kind:
                batch.append(other)
                room -= examples
            else:
                self._waiting.append(other)
        return batch

    def _answer(self, batch: list[_Waiting]) -> None:
        try:
            results = self._results([x.job for x in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].reply.set_exception(error)
                return
        else:
            for waiting, result in zip(batch, results, strict=True):
                waiting.reply.set_result(result)
            return
        middle = len(batch) // 2  # Only the job that is to blame may fail.
        self._answer(batch[:middle])
        self._answer(batch[middle:])

    def _results(self, jobs: list[Job]) -> list[list[Array]]:
        first, size = jobs[0], self._max_batch
        if first.examples is None:
            return [self._run(first.model, first.arrays, None)]
        arrays = _joined([job.arrays for job in jobs])
        total, parts = len(arrays[0]), []
        for start in range(0, total, size):
            rows = [x[start : start + size] for x in arrays]
            parts.append(self._run(first.model, rows, len(rows[0])))
        results, ends = _joined(parts), np.cumsum([job.examples or 0 for job in jobs]).tolist()
        return [[y[a:b] for y in results] for a, b in zip([0, *ends], ends, strict=False)]

    def _run(self, model: Model, arrays: Sequence[Array], examples: int | None) -> list[Array]:
        start = time.perf_counter()
        results = model.run(arrays)
        self._observe(examples or 1, time.perf_counter() - start)
        if examples is not None and any(y.shape[:1] != (examples,) for y in results):
            raise ShapeError(f"The model did not give a result for each of {examples} examples.")
        return results


def _joined(parts: Sequence[list[Array]]) -> list[Array]:
    return parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts, strict=True))]
