"""The base of every iterator, and the steps that can follow one."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from samediff.config import FLAG, Accepts, whole
from samediff.data.dataset import DataSet, datasets
from samediff.data.normalizer import Normalizer
from samediff.data.threads import read_ahead
from samediff.errors import ArgumentError, ConfigError

FUNCTION = Accepts("a function", callable)
_NORMALIZER = Accepts("a Normalizer", lambda value: isinstance(value, Normalizer))


class Batches(ABC):
    """Batches that can be read any number of times, from any position: DL4J's `DataSetIterator`.

    A position is an epoch and a count of batches, which is what a model file holds. So an epoch's
    batches must depend on its number and on the iterator's settings alone. `fit` asks for the
    model's epoch; each `for` loop gets the next of the epochs 0, 1, 2, ...

    A subclass writes `epoch`, and `steps` if it knows them.
    """

    _passes = 0

    @abstractmethod
    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        """The batches of the epoch `number`, without the first `start` of them."""

    @property
    def steps(self) -> int | None:
        """The number of batches in an epoch, or None if only reading them would tell."""
        return None

    def __iter__(self) -> Iterator[DataSet]:
        self._passes += 1
        return self.epoch(self._passes - 1)

    def __len__(self) -> int:
        if (steps := self.steps) is None:
            raise ArgumentError(f"This {type(self).__name__} has no length until it is read.")
        return steps

    def __bool__(self) -> bool:
        return self.steps != 0

    @staticmethod
    def of(source: Iterable[Any] | Callable[[int], Iterable[Any]]) -> "Batches":
        """Wrap `DataSet`s or `(features, labels)` pairs, or a function from an epoch to those."""
        return source if isinstance(source, Batches) else _Wrapped(source)

    def map(self, function: Callable[[DataSet], Any]) -> "Batches":
        """Pass each batch through `function`, which returns a `DataSet` or a pair."""
        FUNCTION.check(function, "`function` of map")
        return _Stage(self, lambda batches: datasets(map(function, batches)))

    def normalized(self, normalizer: Normalizer) -> "Batches":
        """Scale each batch with a fitted normalizer: DL4J's `setPreProcessor`."""
        return self.map(_NORMALIZER.check(normalizer, "`normalizer` of normalized").transform)

    def rebatch(
        self,
        batch_size: int,
        *,
        shuffle_buffer: int = 0,
        seed: int = 0,
        channels_last: bool = False,
    ) -> "Batches":
        """Cut the examples into batches of another size, padding as `DataSet.merge` does.

        With `shuffle_buffer`, it first shuffles about that many at a time, anew in each epoch.
        """
        return _Rebatched(
            self,
            whole(1).check(batch_size, "`batch_size` of rebatch"),
            whole(0).check(shuffle_buffer, "`shuffle_buffer` of rebatch"),
            whole(0).check(seed, "`seed` of rebatch"),
            FLAG.check(channels_last, "`channels_last` of rebatch"),
        )

    def prefetch(self, batches: int = 2) -> "Batches":
        """Read this many batches ahead, in a thread: DL4J's `AsyncDataSetIterator`.

        An error is raised where its batch would have come. The thread ends with the loop.
        """
        depth = whole(1).check(batches, "`batches` of prefetch")
        return _Stage(self, lambda source: read_ahead(source, "prefetch", depth))


@contextmanager
def reading(batches: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """Close a generator when the block ends: a traceback would keep its files and threads."""
    iterator = iter(batches)
    try:
        yield iterator
    finally:
        if isinstance(iterator, Generator):
            iterator.close()


class _Stage(Batches):
    """Gives a batch for each batch of its source, so it seeks as well as that does."""

    def __init__(
        self, source: Batches, work: Callable[[Iterator[DataSet]], Iterator[DataSet]]
    ) -> None:
        self._source, self._work = source, work

    @property
    def steps(self) -> int | None:
        return self._source.steps

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        with reading(self._source.epoch(number, start)) as batches:
            yield from self._work(batches)


@dataclass(eq=False, repr=False)
class _Rebatched(Batches):
    """It cannot seek: where a batch begins depends on the sizes of all that came before."""

    source: Batches
    size: int
    buffer: int
    seed: int
    channels_last: bool

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        with reading(self.source.epoch(number)) as batches:
            generator = np.random.default_rng([self.seed, number])
            yield from islice(self._cut(batches, generator), start, None)

    def _cut(self, batches: Iterator[DataSet], generator: np.random.Generator) -> Iterator[DataSet]:
        held: list[DataSet] = []
        count = 0
        for batch in chain(batches, [None]):
            if batch is not None:
                held.append(batch)
                count += len(batch)
            if count < (1 if batch is None else max(self.size, self.buffer)):
                continue
            pool = DataSet.merge(held, channels_last=self.channels_last)
            order = generator.permutation(count) if self.buffer else np.arange(count)
            end = count if batch is None else count - count % self.size
            yield from (pool[order[at : at + self.size]] for at in range(0, end, self.size))
            held, count = [pool[order[end:]]] if end < count else [], count - end


class _Wrapped(Batches):
    def __init__(self, source: Any) -> None:
        if isinstance(source, Iterator | DataSet | str) or not (
            callable(source) or isinstance(source, Iterable)
        ):
            raise ConfigError(
                f"Batches.of needs batches that can be read again, but got a "
                f"{type(source).__name__}. Pass a list, or a function that takes the epoch's "
                "number and returns a new generator. DataSetIterator cuts up one DataSet."
            )
        self._source = source

    @property
    def steps(self) -> int | None:
        return length(self._source)

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        source = self._source
        with reading(source if isinstance(source, Iterable) else source(number)) as items:
            # A source may refill its arrays while a later stage still holds them.
            yield from map(copy.deepcopy, datasets(islice(items, start, None)))


def length(source: object) -> int | None:
    """The number of batches in an iterable, if it tells."""
    try:
        return len(source) if isinstance(source, Sized) else None
    except TypeError:  # PyTorch's DataLoader has a __len__ even over a stream that has none.
        return None
