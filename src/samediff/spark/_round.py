"""One round of parameter averaging: a worker's steps, and the mean of two workers' results."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pyspark import Broadcast

from samediff.nn import ComputationGraph, padding
from samediff.nn.flat import Slots, Values
from samediff.spark import _shares, _tree
from samediff.spark._examples import Reader
from samediff.spark._parcel import Parcel
from samediff.train.schedules import Clock
from samediff.train.step import Loss

_WORKER = "spark/worker"
"""The worker's number, among the arrays of the step: as a constant, each would compile anew."""


class Start(NamedTuple):
    """What all workers begin a round with."""

    values: Values
    slots: Slots
    iteration: int
    epoch: int


class Seconds(NamedTuple):
    """One worker's time: setting up the network, reading its share, and training."""

    load: float
    read: float
    train: float


@dataclass(frozen=True)
class Result:
    """The mean over some workers, each weighted by its `examples`."""

    values: Values
    slots: Slots
    score: float
    examples: int
    iteration: int
    seconds: Seconds
    """Those of the slowest."""
    cold_workers: int
    workers: int = 1


def mean(a: Result, b: Result) -> Result:
    """Written as a step from `a`, so that an array that no worker changed keeps its bits."""
    weight = b.examples / (a.examples + b.examples)
    values, slots, score = jax.tree.map(
        lambda x, y: x + (y - x) * weight, *((x.values, x.slots, x.score) for x in (a, b))
    )
    return Result(
        values,
        slots,
        score,
        a.examples + b.examples,
        max(a.iteration, b.iteration),
        max(a.seconds, b.seconds, key=sum),
        a.cold_workers + b.cold_workers,
        a.workers + b.workers,
    )


@dataclass(frozen=True)
class Task:
    """What `mapPartitionsWithIndex` runs. Its result depends on nothing that ran before it."""

    parcel: Parcel
    reader: Reader
    start: "Broadcast[Start]"
    batch_size: int

    def __call__(self, worker: int, shares: Iterable[Any]) -> Iterator[Any]:
        for share in shares:
            result = _tree.attempt(f"Worker {worker}", partial(self._train, worker, share))
            if result is not None:
                yield result

    def _train(self, worker: int, share: Any) -> Result | None:
        began, is_cold = time.perf_counter(), not self.parcel.is_open
        network = self._network(worker)
        store, loaded = network._store, time.perf_counter()
        if (data := self.reader.padded(network, _shares.unpacked(share))) is None:
            return None
        # Whether a length is padded further must not go by the lengths that this process has met.
        store.lengthen.exact = [] if data.features_mask is None else [()] * padding._EXACT_LENGTHS
        batches = [data[at : at + self.batch_size] for at in range(0, len(data), self.batch_size)]
        read = time.perf_counter()
        scores = network.fit(batches, progress=False).scores
        values = store.trainer.read(lambda state: state.values)
        del values[_WORKER]
        widen = partial(np.asarray, dtype=network._architecture.arithmetic)
        values, slots = jax.tree.map(widen, (store.outward(values), store.slots()))
        seconds = Seconds(loaded - began, read - loaded, time.perf_counter() - read)
        iteration = network.iteration
        return Result(values, slots, fmean(scores), len(data), iteration, seconds, int(is_cold))

    def _network(self, worker: int) -> ComputationGraph:
        is_cold, network, start = not self.parcel.is_open, self.parcel.open(), self.start.value
        store, trainer = network._store, network._store.trainer
        if is_cold:
            trainer.change_loss(partial(_with_own_draws, trainer.objective.loss))
        store.set_values(start.values)
        store.set_slots(start.slots)
        trainer.assign(values={_WORKER: np.array(worker, np.int32)})
        trainer.set_counts(start.iteration, start.epoch)
        return network


def _with_own_draws(loss: Loss, values: Any, batch: Any, key: Any, clock: Clock) -> Any:
    """Each worker gets dropout of its own. That of worker 0 is the network's."""
    words = jax.random.key_data(key) ^ values[_WORKER].astype(jnp.uint32)
    return loss(values, batch, jax.random.wrap_key_data(words, impl="threefry2x32"), clock)
