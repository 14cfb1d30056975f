"""Batches from a table that need not fit in memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from samediff.config import FLAG, Accepts, whole
from samediff.data.batches import Batches, reading
from samediff.data.dataset import DataSet
from samediff.data.encoding.encoder import TableEncoder, joined
from samediff.errors import ConfigError

_ENCODER = Accepts("what TableEncoder.fit returns", lambda v: isinstance(v, TableEncoder))
_BUFFER_BYTES = 64 << 20


class TableIterator(Batches):
    """Reads and encodes `table` anew in each epoch: DL4J's `RecordReaderDataSetIterator`.

    With `shuffle`, rows are mixed in a buffer of `shuffle_buffer` rows, by default 64 MiB of them.
    A table that is sorted, and much longer than the buffer, stays roughly sorted.

    >>> rows = {"x": [0.5, 1.5, 2.5], "y": [1.5, 2.5, 3.5]}
    >>> [len(batch) for batch in TableIterator(rows, TableEncoder.fit(rows), batch_size=2)]
    [2, 1]
    """

    def __init__(
        self,
        table: Any,
        encoder: TableEncoder,
        *,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        shuffle_buffer: int | None = None,
    ) -> None:
        self.encoder: TableEncoder = _ENCODER.check(encoder, "`encoder` of TableIterator")
        self.batch_size: int = whole(1).check(batch_size, "`batch_size` of TableIterator")
        self.shuffle: bool = FLAG.check(shuffle, "`shuffle` of TableIterator")
        self.seed: int = whole(0).check(seed, "`seed` of TableIterator")
        self.drop_last: bool = FLAG.check(drop_last, "`drop_last` of TableIterator")
        if shuffle_buffer is None:
            shuffle_buffer = buffer_rows(encoder.shape[0])
        elif not shuffle:
            raise ConfigError(
                "`shuffle_buffer` of TableIterator is for shuffle=True. Pass that too."
            )
        self.shuffle_buffer: int = whole(1).check(
            shuffle_buffer, "`shuffle_buffer` of TableIterator"
        )
        self._table = encoder._open(table)
        self._found = encoder._locate(self._table, labels=True)

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        with reading(self.encoder._parts(self._table, labels=True, found=self._found)) as parts:
            mixed = (
                shuffled(parts, self.shuffle_buffer, self.seed, number) if self.shuffle else parts
            )
            batches = cut(mixed, self.batch_size)
            whole_ones = (x for x in batches if len(x) == self.batch_size or not self.drop_last)
            yield from islice(whole_ones, start, None)


def buffer_rows(features: int) -> int:
    """How many examples the usual shuffle buffer holds."""
    return max(_BUFFER_BYTES // (8 * (features + 1)), 1)


def shuffled(parts: Iterable[DataSet], size: int, seed: int, epoch: int) -> Iterator[DataSet]:
    """Hold `size` examples. Each that comes in takes the place of one drawn at random."""
    rng, stream = np.random.default_rng([seed, epoch, 1]), cut(parts, max(size // 8, 1))
    if not (first := [*islice(stream, size // max(size // 8, 1))]):
        return
    held = joined(first)
    del first
    for part in stream:
        places = rng.choice(len(held), len(part), replace=False)
        yield held[places]
        held.features[places] = part.features
        if part.labels is not None:
            held.labels[places] = part.labels
    yield from (held[rows] for rows in np.array_split(rng.permutation(len(held)), 8))


def cut(parts: Iterable[DataSet], size: int) -> Iterator[DataSet]:
    """The same examples in parts of `size`, but for the last."""
    pending: list[DataSet] = []
    count = 0
    for part in parts:
        start = min(size - count, len(part))
        pending.append(part[:start])
        if (count := count + start) < size:
            continue
        yield joined(pending)
        end = len(part) - (len(part) - start) % size
        yield from (part[at : at + size] for at in range(start, end, size))
        pending, count = [part[end:]], len(part) - end
    if count:
        yield joined(pending)
