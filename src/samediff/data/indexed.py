"""Iterators over examples that can be read by their numbers, and so shuffled and split."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, whole
from samediff.data._splits import Splitter, class_of_each, shuffled_order
from samediff.data.batches import Batches
from samediff.data.dataset import DataSet
from samediff.errors import ConfigError


class IndexedBatches(Batches):
    """Cuts examples into batches. A subclass writes `_take`."""

    def __init__(
        self,
        examples: int,
        *,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        owner = type(self).__name__
        self.batch_size: int = whole(1).check(batch_size, f"`batch_size` of {owner}")
        self.shuffle: bool = FLAG.check(shuffle, f"`shuffle` of {owner}")
        self.seed: int = whole(0).check(seed, f"`seed` of {owner}")
        self.drop_last: bool = FLAG.check(drop_last, f"`drop_last` of {owner}")
        self.indices: Array = np.arange(examples)
        """The numbers that this iterator's examples have in the source."""

    @abstractmethod
    def _take(self, rows: Array, epoch: int) -> DataSet:
        """Read the examples with these numbers in the source. `epoch` seeds any augmentation."""

    def _classes(self) -> Array:
        """The class of each of `indices`. Override it if labels come cheaper than examples."""
        starts = range(0, len(self.indices), self.batch_size)
        parts = (self._take(self.indices[at : at + self.batch_size], 0) for at in starts)
        return np.concatenate([class_of_each(part.labels, part.labels_mask) for part in parts])

    @property
    def steps(self) -> int:
        whole_batches, rest = divmod(len(self.indices), self.batch_size)
        return whole_batches + (rest > 0 and not self.drop_last)

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        for rows in self._batch_rows(number, start):
            yield self._take(rows, number)

    def _batch_rows(self, epoch: int, start: int) -> Iterator[Array]:
        """The numbers of the examples in each batch."""
        whole(0).check(start, "`start` of epoch")
        rows, size = self.indices, self.batch_size
        if self.shuffle:
            rows = rows[shuffled_order(len(rows), self.seed, epoch)]
        for step in range(start, self.steps):
            yield rows[step * size : (step + 1) * size]

    def split(self, train: float, *, stratify: bool = False) -> tuple[Self, Self]:
        """Divide the examples into a training and a test iterator.

        The first examples train, or, with `shuffle`, ones drawn by `seed`. The test iterator
        keeps one order and drops nothing.

        Args:
            train: A count, or a share, which is rounded down.
            stratify: Give each class the same share in both parts.
        """
        return self._parts(self._splitter(stratify).split(train))

    def folds(self, k: int, *, stratify: bool = False) -> list[tuple[Self, Self]]:
        """`k` splits, in which each example is tested once: DL4J's `KFoldIterator`."""
        return [*map(self._parts, self._splitter(stratify).folds(k))]

    def _splitter(self, stratify: bool) -> Splitter:
        return Splitter(self._drawn(), self._classes, stratify)

    def _drawn(self) -> Array:
        """The positions in `indices`, in the order in which a split deals them out."""
        order = np.arange(len(self.indices))
        return np.random.default_rng(self.seed).permutation(order) if self.shuffle else order

    def _parts(self, trains: Array) -> tuple[Self, Self]:
        train, test = self.indices[trains], self.indices[~trains]
        return self._subset(train, test=False), self._subset(test, test=True)

    def _subset(self, indices: Array, *, test: bool) -> Self:
        """An iterator like this one, over some of its examples."""
        part = copy.copy(self)
        part.indices, part._passes = indices, 0
        if test:
            part.shuffle = part.drop_last = False
        return part


class DataSetIterator(IndexedBatches):
    """Batches of a `DataSet`, which may have several inputs and outputs, or mapped arrays.

    >>> batches = DataSetIterator(DataSet(np.zeros((10, 3))), batch_size=4)
    >>> [len(batch) for batch in batches]
    [4, 4, 2]
    """

    def __init__(
        self,
        data: DataSet,
        *,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if not isinstance(data, DataSet):
            raise ConfigError(
                f"DataSetIterator needs a DataSet, but got a {type(data).__name__}. "
                "Write DataSetIterator(DataSet(features, labels))."
            )
        super().__init__(
            len(data), batch_size=batch_size, shuffle=shuffle, seed=seed, drop_last=drop_last
        )
        self._data = data

    def _take(self, rows: Array, epoch: int) -> DataSet:
        return self._data[rows]

    def _classes(self) -> Array:
        return class_of_each(self._data.labels, self._data.labels_mask)[self.indices]
