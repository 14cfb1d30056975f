"""Iterators over examples that can be read by their numbers, and so shuffled and split."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, is_whole, number, whole
from samediff.data.batches import Batches
from samediff.data.dataset import DataSet, each
from samediff.errors import ConfigError, DataError

_SHARE = number("between 0 and 1, or a count of examples", lambda value: 0 < value < 1)
_ROWS_AT_ONCE = 4096


def shuffled_order(examples: int, seed: int, epoch: int) -> Array:
    """An order that depends on the seed and the epoch alone, so that a saved model resumes it."""
    return np.random.default_rng([seed, epoch, 1]).permutation(examples)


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
        starts = range(0, len(self.indices), _ROWS_AT_ONCE)
        parts = (self._take(self.indices[at : at + _ROWS_AT_ONCE], 0) for at in starts)
        return np.concatenate([class_of_each(part) for part in parts])

    @property
    def steps(self) -> int:
        whole_batches, rest = divmod(len(self.indices), self.batch_size)
        return whole_batches + (rest > 0 and not self.drop_last)

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        rows, size = self.indices, self.batch_size
        if self.shuffle:
            rows = rows[shuffled_order(len(rows), self.seed, number)]
        for step in range(start, self.steps):
            yield self._take(rows[step * size : (step + 1) * size], number)

    def split(self, train: float, *, stratify: bool = False) -> tuple[Self, Self]:
        """Divide the examples into a training and a test iterator.

        The first examples train, or, with `shuffle`, ones drawn by `seed`. The test iterator
        keeps one order and drops nothing.

        Args:
            train: A count, or a share, which is rounded down.
            stratify: Give each class the same share in both parts.
        """
        total = len(self.indices)
        if is_whole(train, 1):
            count = int(train)
        else:  # In decimal, since 0.29 * 100 is 28.999... in binary.
            count = math.floor(Fraction(str(_SHARE.check(train, "`train` of split"))) * total)
        if not 0 < count < total:
            raise DataError(
                f"Splitting {total} examples with train={train} leaves one part empty. "
                "Choose another share, or add examples."
            )
        order = self._drawn()
        if FLAG.check(stratify, "`stratify` of split"):
            return self._parts(_first_of_each_class(order, self._classes()[order], count))
        return self._parts(order[:count])

    def folds(self, k: int, *, stratify: bool = False) -> list[tuple[Self, Self]]:
        """`k` splits, in which each example is tested once: DL4J's `KFoldIterator`."""
        order = self._drawn()
        if whole(2).check(k, "`k` of folds") > len(order):
            raise DataError(f"Cannot make {k} folds of {len(order)} examples. Choose a lower `k`.")
        if FLAG.check(stratify, "`stratify` of folds"):
            by_class = order[np.argsort(self._classes()[order], kind="stable")]
            tests = [by_class[fold::k] for fold in range(k)]
        else:
            tests = np.array_split(order, k)
        return [self._parts(np.setdiff1d(order, test)) for test in tests]

    def _drawn(self) -> Array:
        count = len(self.indices)
        return (
            np.random.default_rng(self.seed).permutation(count)
            if self.shuffle
            else np.arange(count)
        )

    def _parts(self, training: Array) -> tuple[Self, Self]:
        chosen = np.zeros(len(self.indices), bool)
        chosen[training] = True
        return self._subset(self.indices[chosen], test=False), self._subset(
            self.indices[~chosen], test=True
        )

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
        return class_of_each(self._data)[self.indices]


def class_of_each(data: DataSet) -> Array:
    """The class of each example, from labels that are indices or one-hot rows."""
    labels: Any = each(data.labels)[0] if len(each(data.labels)) == 1 else None
    if labels is not None and labels.ndim == 2:
        if labels.shape[1] == 1:
            labels = labels[:, 0]
        elif np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
            labels = labels.argmax(1)
    if labels is None or labels.ndim != 1 or (labels != np.round(labels)).any():
        raise DataError(
            "`stratify` needs one class for each example, as an index or a one-hot row, but got "
            f"other labels in {data}. Leave `stratify` out."
        )
    return np.asarray(labels, np.int64)


def _first_of_each_class(order: Array, classes: Array, count: int) -> Array:
    """`count` of `order`, with each class as near to its share as whole numbers allow."""
    _, codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    quotas, remainders = np.divmod(sizes * count, len(order))
    quotas[np.argsort(-remainders, kind="stable")[: count - quotas.sum()]] += 1
    members = np.split(order[np.argsort(codes, kind="stable")], np.cumsum(sizes)[:-1])
    return np.concatenate([rows[:quota] for rows, quota in zip(members, quotas, strict=True)])
