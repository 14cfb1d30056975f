"""Choosing which examples train and which test."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, is_whole, number, whole
from samediff.errors import DataError

_SHARE = number("between 0 and 1, or a count of examples", lambda value: 0 < value < 1)


def shuffled_order(examples: int, seed: int, epoch: int) -> Array:
    """An order that depends on the seed and the epoch alone, so that a saved model resumes it."""
    return np.random.default_rng([seed, epoch, 1]).permutation(examples)


@dataclass(frozen=True)
class Splitter:
    """Deals out examples in `order`. Each result flags the examples that train."""

    order: Array
    classes: Callable[[], Array]
    stratify: bool

    def __post_init__(self) -> None:
        FLAG.check(self.stratify, "`stratify`")

    def split(self, train: float) -> Array:
        total = len(self.order)
        if is_whole(train, 1):
            count = int(train)
        else:  # In decimal, since 0.29 * 100 is 28.999... in binary.
            count = math.floor(Fraction(str(_SHARE.check(train, "`train` of split"))) * total)
        if not 0 < count < total:
            raise DataError(
                f"Splitting {total} examples with train={train} leaves one part empty. "
                "Choose another share, or add examples."
            )
        return self._flags(self._in_proportion(count) if self.stratify else self.order[:count])

    def folds(self, k: int) -> list[Array]:
        if whole(2).check(k, "`k` of folds") > (total := len(self.order)):
            raise DataError(f"Cannot make {k} folds of {total} examples. Choose a lower `k`.")
        if not self.stratify:
            return [~self._flags(test) for test in np.array_split(self.order, k)]
        by_class = np.concatenate(self._members())
        return [~self._flags(by_class[fold::k]) for fold in range(k)]

    def _in_proportion(self, count: int) -> Array:
        """`count` examples, with each class as near to its share as whole numbers allow."""
        members = self._members()
        quotas, remainders = np.divmod(np.array([*map(len, members)]) * count, len(self.order))
        quotas[np.argsort(-remainders, kind="stable")[: count - quotas.sum()]] += 1
        return np.concatenate([rows[:quota] for rows, quota in zip(members, quotas, strict=True)])

    def _members(self) -> list[Array]:
        classes = self.classes()[self.order]
        ends = np.unique(classes, return_counts=True)[1].cumsum()
        return np.split(self.order[np.argsort(classes, kind="stable")], ends[:-1])

    def _flags(self, rows: Array) -> Array:
        flags = np.zeros(len(self.order), bool)
        flags[rows] = True
        return flags


def class_of_each(labels: Any, mask: Any = None) -> Array:
    """The class of each example, from indices or one-hot rows, or from its one labelled step."""
    if isinstance(labels, list) and len(labels) == 1:
        labels, mask = labels[0], mask[0] if isinstance(mask, list) else mask
    if not isinstance(labels, np.ndarray):
        raise _no_classes("none" if labels is None else "several arrays of labels")
    shape = labels.shape
    if mask is not None and mask.ndim == 2 and ((mask != 0).sum(1) == 1).all():
        labels = _at_labelled_step(labels, mask != 0)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and _is_one_hot(labels):
        labels = labels.argmax(1)
    if labels.ndim != 1 or (labels % 1 != 0).any():
        raise _no_classes(f"other labels, of shape {shape}")
    return np.asarray(labels, np.int64)


def _at_labelled_step(labels: Array, live: Array) -> Array:
    """With as many steps as classes either axis could be time, and one-hot rows tell which."""
    layouts = [labels.swapaxes(1, 2), labels] if labels.ndim == 3 else [labels]
    found = [x[live] for x in layouts if x.shape[:2] == live.shape]
    return next(filter(_is_one_hot, found), found[0]) if found else labels


def _is_one_hot(rows: Array) -> bool:
    return rows.ndim == 2 and bool(np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all())


def _no_classes(found: str) -> DataError:
    return DataError(
        "`stratify` needs one class for each example, as an index or a one-hot row, but got "
        f"{found}. Leave `stratify` out."
    )
