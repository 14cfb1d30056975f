"""Statistics of each column, gathered a batch at a time."""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError

SMALLEST_SPREAD = 1e-5  # DL4J applies it even to the statistics that it loads.
_VALUES_AT_A_TIME = 1 << 22


class Statistics(ABC):
    """Two numbers for each column of `part`, "features" or "labels", for the class `owner`."""

    def __init__(self, part: str, owner: str) -> None:
        self.part, self.owner = part, owner
        self.count = self.width = 0

    @abstractmethod
    def _merge(self, block: Array) -> None:
        """Take in `(rows, columns)`, which `count` does not yet include."""

    @abstractmethod
    def _result(self) -> tuple[Array, Array]:
        """The statistics, given at least one row."""

    def add(self, x: Array, mask: Array | None) -> None:
        """Take in an array whose last axis has the columns."""
        if self.count and x.shape[-1] != self.width:
            raise ShapeError(
                f"Earlier batches had {self.width} {self.part} per example, but this one has "
                f"{x.shape[-1]}. Fit a {self.owner} on batches of one kind."
            )
        self.width = x.shape[-1]
        kept = None if mask is None else live(x, mask, self.part)
        for rows in blocks(x):
            block = x[rows].reshape(-1, self.width) if kept is None else x[rows][kept[rows]]
            if not (finite := np.isfinite(block).all(0)).all():
                raise DataError(
                    f"Column {finite.argmin()} of the {self.part} holds NaN or infinity. Fill in "
                    f"or remove those values before fitting the {self.owner}."
                )
            if len(block):
                self._merge(block.astype(np.float64))
                self.count += len(block)

    def result(self) -> tuple[Array, Array]:
        """The statistics of all that was added."""
        if not self.count:
            raise DataError(f"The {self.owner} got no {self.part}. Fit it on at least one example.")
        return self._result()

    def _warn_if_tiny(self, spread: Array, level: Array, what: str) -> None:
        if (tiny := (spread < SMALLEST_SPREAD / 10) & (spread > 1e-12 * abs(level))).any():
            warnings.warn(
                f"Column {tiny.argmax()} of the {self.part} varies by only {spread[tiny][0]:.1g}, "
                f"and as in DL4J no {what} counts as less than {SMALLEST_SPREAD}, so a network "
                "will hardly see it. Give it in smaller units.",
                stacklevel=6,
            )


class Moments(Statistics):
    """The mean and deviation, merged block by block to keep their digits."""

    mean: Any = 0.0
    squares: Any = 0.0

    def _merge(self, block: Array) -> None:
        mean, total = block.mean(0), self.count + len(block)
        gap = mean - self.mean
        self.squares += ((block - mean) ** 2).sum(0) + gap**2 * (self.count * len(block) / total)
        self.mean += gap * (len(block) / total)

    def _result(self) -> tuple[Array, Array]:
        std = np.sqrt(self.squares / self.count)
        self._warn_if_tiny(std, self.mean, "deviation")
        return self.mean, np.maximum(std, SMALLEST_SPREAD)


class Extremes(Statistics):
    """The smallest and largest values."""

    least: Any = np.inf
    most: Any = -np.inf

    def _merge(self, block: Array) -> None:
        self.least = np.minimum(self.least, block.min(0))
        self.most = np.maximum(self.most, block.max(0))

    def _result(self) -> tuple[Array, Array]:
        self._warn_if_tiny(self.most - self.least, self.most, "range")
        return self.least, self.most


def blocks(x: Array) -> list[slice]:
    """Cut into blocks of rows, so that the float64 copies stay small."""
    size = max(1, _VALUES_AT_A_TIME // max(1, x[:1].size))
    return [slice(start, start + size) for start in range(0, len(x), size)]


def live(x: Array, mask: Array, part: str) -> Array:
    """Which examples or steps of a channels-last array count."""
    if x.ndim == 2 and mask.shape == (len(x), 1):
        mask = mask[:, 0]
    if mask.shape != x.shape[:-1]:
        fix = "for each step, and check `channels_last`" if x.ndim == 3 else "for each example"
        raise ShapeError(
            f"Expected the mask of the {part} to have the shape {x.shape[:-1]}, but got "
            f"{mask.shape}. Give it an entry {fix}."
        )
    return np.asarray(mask != 0)
