"""Parameter averaging, as the driver sees it: epochs of rounds."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql import DataFrame

from samediff.errors import DataError
from samediff.nn.snapshot import Snapshot, narrowed_slots, storable
from samediff.spark import _round, _shares, _tree
from samediff.spark._checkpoint import Checkpoint
from samediff.spark._examples import Reader
from samediff.spark._parcel import Parcel

COUNTS = ("epoch", "round", "workers", "cold_workers", "examples")
PHASES = ("deal", "broadcast", "load", "read", "train", "gather", "checkpoint")


@dataclass
class Averaging:
    """One `fit`. `network` is the latest mean, and `rounds` has a record of each round."""

    network: Snapshot
    reader: Reader
    batch_size: int
    frequency: int
    shuffle: bool
    depth: int
    checkpoint: Checkpoint | None
    rounds: list[dict[str, float]] = field(default_factory=list)
    _seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))

    def fit(self, rows: DataFrame, epochs: int) -> None:
        """Train on `numbered` rows."""
        first, end = self.network, self.network.epoch + epochs
        if self.checkpoint:
            self.network = self.checkpoint.network(epochs)
        with ExitStack() as run, ExitStack() as epoch:
            parcel = Parcel(rows.sparkSession.sparkContext, first, "training")
            run.callback(parcel.destroy)
            if self.shuffle and end - self.network.epoch > 1:
                rows = run.enter_context(_shares.cached(rows))
            deal = self._deal(rows, epoch)
            done = self.checkpoint.rounds_done(deal) if self.checkpoint else 0
            for number in range(self.network.epoch, end):
                self._epoch(parcel, deal, done)
                done = 0
                if self.shuffle and number + 1 < end:
                    epoch.close()
                    deal = self._deal(rows, epoch)

    def _deal(self, rows: DataFrame, stack: ExitStack) -> _shares.Deal:
        salt = f"{self.network.seed} {self.network.epoch}" if self.shuffle else None
        with self._timed("deal"):
            return stack.enter_context(_shares.dealt(rows, self.batch_size * self.frequency, salt))

    def _epoch(self, parcel: Parcel, deal: _shares.Deal, done: int) -> None:
        epoch, before = self.network.epoch, self.network.iteration
        for number in range(done, deal.rounds):
            result = self._average(parcel, deal, number)
            if is_last := number + 1 == deal.rounds:
                if self.network.iteration == before and not done:
                    raise DataError("The filters of the network's preprocessing leave no rows.")
                self.network = replace(self.network, epoch=epoch + 1)
            if self.checkpoint:
                with self._timed("checkpoint"):
                    self.checkpoint.save(self.network, deal, 0 if is_last else number + 1)
            if result is not None:
                self._record(epoch, number, deal, result)

    def _average(self, parcel: Parcel, deal: _shares.Deal, number: int) -> _round.Result | None:
        old, context = self.network, deal.shares.sparkSession.sparkContext
        with self._timed("broadcast"):
            start = context.broadcast(_round.Start(old.values, old.slots, old.iteration, old.epoch))
        with self._timed("gather"):
            try:
                task = _round.Task(parcel, self.reader, start, self.batch_size)
                results = deal.of_round(number).mapPartitionsWithIndex(task)
                result = _tree.merged(results, _round.mean, self.depth, clean=True)
            finally:
                start.destroy()
            if result is not None:
                dtype = old.architecture.dtype
                values, slots = storable(result.values, dtype), narrowed_slots(result.slots, dtype)
                self.network = replace(old, values=values, slots=slots, iteration=result.iteration)
        return result

    def _record(self, epoch: int, number: int, deal: _shares.Deal, result: _round.Result) -> None:
        seconds, self._seconds = self._seconds, dict.fromkeys(PHASES, 0.0)
        seconds |= result.seconds._asdict() | {"gather": seconds["gather"] - sum(result.seconds)}
        counts = epoch, number, result.workers, result.cold_workers, result.examples
        record: dict[str, Any] = dict(zip(COUNTS, counts, strict=True))
        self.rounds.append(record | {"score": result.score} | seconds)
        logging.getLogger("samediff").info(
            "Epoch %d, round %d of %d: score %.6g", epoch, number + 1, deal.rounds, result.score
        )

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._seconds[phase] += time.perf_counter() - began
