"""From what `fit` is given to the batches of each epoch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import jax

from samediff.arrays import Array, is_array
from samediff.config import FLAG, whole
from samediff.data._splits import shuffled_order
from samediff.data.batches import Batches, length, reading
from samediff.data.dataset import DataSet, datasets
from samediff.errors import ConfigError, DataError
from samediff.train.bundle import OF_SMALL

DEFAULT_BATCH_SIZE = 32

_FEWEST_STACKED = 4
_COUNT = whole(1)

Take = Callable[[Array | slice], Any]
"""Copies some examples of a checked `DataSet` into the batch that the loss function takes.

It must copy: steps run in the background, and may read their batch after the caller refills it.
"""


@dataclass
class Feed:
    """The batches of a `fit`."""

    epochs: int
    batches: Callable[[int], Iterable[Any]]
    """The batches of the epoch with this number."""
    steps_per_epoch: int | None
    counts_epochs: bool = True
    uniform: bool = False
    """Whether all batches are cut from one `DataSet`."""
    before_step: Callable[[Any], None] | None = None
    skipped: int = 0
    """How many batches of the first epoch the model has had already."""

    def read(self, epoch: int, start: int) -> Iterator[Any]:
        """The batches of an epoch, without the first `start` of them."""
        batches = self.batches(epoch)
        if isinstance(batches, _Seekable):
            yield from batches.after(start)
        else:
            yield from islice(batches, start, None)

    def stacks(self, epoch: int, start: int) -> Iterator[Any]:
        """The full batches from `start` on, several in a stack; none unless they are in memory."""
        batches = self.batches(epoch)
        if isinstance(batches, _Seekable) and batches.stacks and not self.before_step:
            yield from batches.stacks(start)

    def map(self, change: Callable[[Any], Any]) -> "Feed":
        """This feed with each batch changed. It seeks as well as this one does."""

        def changed(epoch: int, start: int) -> Iterator[Any]:
            with reading(self.read(epoch, start)) as batches:
                yield from map(change, batches)

        return replace(self, batches=_seeking(changed))


@dataclass(frozen=True)
class _Seekable:
    """An epoch that can begin at any batch."""

    after: Callable[[int], Iterator[Any]]
    stacks: Callable[[int], Iterator[Any]] | None = None

    def __iter__(self) -> Iterator[Any]:
        return self.after(0)


def _seeking(read: Callable[[int, int], Iterator[Any]]) -> Callable[[int], _Seekable]:
    return lambda epoch: _Seekable(partial(read, epoch))


def gather(data: Any, labels: Any) -> DataSet | Iterable[Any]:
    """Make one `DataSet` of arrays. A `DataSet`, or an iterable of batches, stays as it is."""
    if labels is not None:
        if isinstance(data, DataSet):
            raise DataError("Got a DataSet and labels beside it. Put the labels in the DataSet.")
        return DataSet(data, labels)
    if isinstance(data, DataSet):
        return data
    if not is_batches(data):
        raise DataError(
            "Expected features with labels, a DataSet or an iterable of DataSets, but got only "
            f"a {type(data).__name__}. Pass the labels as the second argument."
        )
    batches: Iterable[Any] = data
    return batches


def is_batches(data: Any) -> bool:
    """Whether `data` can be walked, and is neither an array nor text."""
    iterable = isinstance(data, Iterable) or hasattr(data, "__getitem__")
    return iterable and not is_array(data) and not isinstance(data, str)


def plan(
    data: Any,
    labels: Any,
    check: Callable[[DataSet], Take],
    *,
    epochs: int,
    batch_size: int | None,
    shuffle: bool | None,
    seed: int,
    any_size: bool = True,
) -> Feed:
    """Decide what the steps of a `fit` will be. Data in memory is checked at once, and whole.

    With `any_size`, what `check` returns can take the examples of several batches at once.
    """
    epochs = _COUNT.check(epochs, "`epochs`")
    source = gather(data, labels)
    if batch_size is None and labels is not None:
        batch_size = DEFAULT_BATCH_SIZE
    if isinstance(source, Batches) and (batch_size, shuffle) != (None, None):
        raise ConfigError(
            "An iterator makes its own batches, but `fit` got `batch_size` or "
            "`shuffle`. Give them to the iterator."
        )
    if batch_size is None and shuffle:
        raise ConfigError("`shuffle` needs data that `fit` cuts into batches. Pass a `batch_size`.")
    if not isinstance(source, DataSet):
        return _from_iterable(source, check, epochs, batch_size)
    take, examples = check(source), len(source)
    if batch_size is None:
        batch = take(slice(None))
        return Feed(epochs, lambda _: (batch,), 1, counts_epochs=False, uniform=True)

    size = _COUNT.check(batch_size, "`batch_size`")
    shuffled = shuffle is None or FLAG.check(shuffle, "`shuffle`")
    starts = range(0, examples, size)

    order = lru_cache(1)(partial(shuffled_order, examples, seed))

    def rows(epoch: int, start: int, count: int) -> Any:
        part = slice(start, start + count)
        return take(order(epoch)[part] if shuffled else part)

    def minibatches(epoch: int, first: int) -> Iterator[Any]:
        return (rows(epoch, start, size) for start in starts[first:])

    height = cache(lambda: OF_SMALL.capacity(take(slice(size))))

    def stacks(epoch: int, first: int) -> Iterator[Any]:
        full = examples // size
        for number in range(first, full, height()) if full >= _FEWEST_STACKED else ():
            count = min(height(), full - number)
            yield _stacked(rows(epoch, number * size, count * size), count, size)

    def one_epoch(epoch: int) -> _Seekable:
        return _Seekable(partial(minibatches, epoch), partial(stacks, epoch) if any_size else None)

    return Feed(epochs, one_epoch, len(starts), uniform=True)


def _stacked(joined: Any, count: int, size: int) -> Any:
    return jax.tree.map(lambda x: x.reshape(count, size, *x.shape[1:]), joined)


def _from_iterable(
    source: Iterable[Any], check: Callable[[DataSet], Take], epochs: int, batch_size: int | None
) -> Feed:
    if batch_size is not None:
        raise ConfigError(
            "`batch_size` applies to arrays and to one DataSet, but got an iterable, whose items "
            "are the batches. Leave `batch_size` out."
        )
    if epochs > 1 and isinstance(source, Iterator):
        raise ConfigError(
            f"`epochs={epochs}` needs data that can be read again, but got a one-pass iterator. "
            "Pass a list, or an object whose __iter__ starts over."
        )

    def read(epoch: int, start: int) -> Iterator[Any]:
        if isinstance(source, Batches):
            with reading(source.epoch(epoch, start)) as batches:
                yield from datasets(batches)
        else:
            yield from islice(datasets(source), start, None)

    feed = Feed(epochs, _seeking(read), length(source))
    return feed.map(lambda data: check(data)(slice(None)))
