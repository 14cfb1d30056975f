"""Scaling to mean 0 and deviation 1."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from samediff.arrays import Array, as_array, is_array
from samediff.config import FLAG
from samediff.data.dataset import DataSet, datasets
from samediff.errors import ConfigError, DataError, ShapeError, UnsupportedError

SMALLEST_STD = 1e-5  # DL4J applies it even to the statistics that it loads.
_VALUES_AT_A_TIME = 1 << 22


@dataclass(eq=False, kw_only=True)
class Standardizer:
    """Shift and scale each feature to mean 0 and deviation 1: DL4J's `NormalizerStandardize`.

    Images are pooled per channel and sequences over time; masked steps are left out, and become 0.
    With `labels=True` the labels are standardized too, as suits regression.

    >>> rows = [[7.0, 1.0], [7.0, 3.0]]
    >>> Standardizer().fit(rows).transform(rows).tolist()
    [[0.0, -1.0], [0.0, 1.0]]
    """

    labels: bool = False
    channels_last: bool = False
    mean: Array | None = dataclasses.field(default=None, init=False)
    std: Array | None = dataclasses.field(default=None, init=False)
    label_mean: Array | None = dataclasses.field(default=None, init=False)
    label_std: Array | None = dataclasses.field(default=None, init=False)

    def __post_init__(self) -> None:
        FLAG.check(self.labels, "`labels` of Standardizer")
        FLAG.check(self.channels_last, "`channels_last` of Standardizer")

    def fit(self, data: Any) -> Self:
        """Take the statistics from features, a `DataSet` or an iterable of `DataSet`s."""
        features, labels = _Moments("features"), _Moments("labels")
        for batch in _batches(data):
            _refuse_several(batch)
            features.add(self._channels_to_end(batch.features), batch.features_mask)
            if self.labels:
                if batch.labels is None:
                    raise DataError(
                        "Standardizer(labels=True) got no labels. Fit it on a DataSet with labels."
                    )
                labels.add(self._channels_to_end(batch.labels), batch.labels_mask)
        fitted = (*features.result(), *(labels.result() if self.labels else (None, None)))
        self.mean, self.std, self.label_mean, self.label_std = fitted
        return self

    def transform(self, data: Any) -> Any:
        """Return a standardized copy of features, or of a `DataSet`."""
        return self._apply(_standardize, data)

    def revert(self, data: Any) -> Any:
        """Undo `transform`."""
        return self._apply(_restore, data)

    def revert_labels(self, labels: Any) -> Array:
        """Bring labels or predictions back to their original units."""
        array = as_array(labels, "the labels")
        if not self.labels:
            return array
        # Beside a large mean, as of timestamps, float32 would have no digits left.
        return self._scale(_restore, array.astype(np.float64), None, "labels")

    def _apply(self, formula: "_Formula", data: Any) -> Any:
        if not isinstance(data, DataSet):
            return self._apply(formula, DataSet(data)).features
        _refuse_several(data)
        changed = {"features": self._scale(formula, data.features, data.features_mask, "features")}
        if self.labels and data.labels is not None:
            changed["labels"] = self._scale(formula, data.labels, data.labels_mask, "labels")
        return dataclasses.replace(data, **changed)

    def _scale(self, formula: "_Formula", x: Array, mask: Array | None, part: str) -> Array:
        mean, std = (
            (self.mean, self.std) if part == "features" else (self.label_mean, self.label_std)
        )
        if mean is None or std is None:
            raise ConfigError("This Standardizer has no statistics yet. Call its `fit` first.")
        result = np.empty(x.shape, np.result_type(x.dtype, np.float32))
        source, target = self._channels_to_end(x), self._channels_to_end(result)
        if source.shape[-1] != len(mean):
            raise ShapeError(
                f"The Standardizer was fitted on {len(mean)} {part} per example, but got "
                f"{source.shape[-1]} (shape {x.shape}). Give it data like that it was fitted on."
            )
        for rows in _blocks(source):
            target[rows] = formula(source[rows], mean, std)
        if mask is not None and x.ndim == 3:
            target[~_live(target, mask, part)] = 0
        return result

    def _channels_to_end(self, x: Array) -> Array:
        if x.ndim == 1:
            return x[:, None]
        return x if self.channels_last else np.moveaxis(x, 1, -1)


_Formula = Callable[[Array, Array, Array], Array]


def _standardize(x: Array, mean: Array, std: Array) -> Any:
    return (x - mean) / std


def _restore(x: Array, mean: Array, std: Array) -> Any:
    return x * std + mean


class _Moments:
    """A running mean and sum of squared deviations, merged block by block to keep their digits."""

    def __init__(self, part: str) -> None:
        self.part = part
        self.count = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0

    def add(self, x: Array, mask: Array | None) -> None:
        if self.count and x.shape[-1] != len(self.mean):
            raise ShapeError(
                f"Earlier batches had {len(self.mean)} {self.part} per example, but this one has "
                f"{x.shape[-1]}. Fit a Standardizer on batches of one kind."
            )
        live = None if mask is None else _live(x, mask, self.part)
        for rows in _blocks(x):
            block = x[rows].reshape(-1, x.shape[-1]) if live is None else x[rows][live[rows]]
            if len(block):
                self._merge(block.astype(np.float64))

    def _merge(self, block: Array) -> None:
        if not (finite := np.isfinite(block).all(0)).all():
            raise DataError(
                f"Column {finite.argmin()} of the {self.part} holds NaN or infinity, so it has no "
                "mean. Fill in or remove those values before fitting the Standardizer."
            )
        mean, total = block.mean(0), self.count + len(block)
        gap = mean - self.mean
        self.squares += ((block - mean) ** 2).sum(0) + gap**2 * (self.count * len(block) / total)
        self.mean += gap * (len(block) / total)
        self.count = total

    def result(self) -> tuple[Array, Array]:
        if not self.count:
            raise DataError(f"The Standardizer got no {self.part}. Fit it on at least one example.")
        std = np.sqrt(self.squares / self.count)
        if (tiny := (std < SMALLEST_STD / 10) & (std > 1e-12 * abs(self.mean))).any():
            warnings.warn(
                f"Column {tiny.argmax()} of the {self.part} varies by only {std[tiny][0]:.1g}, and "
                f"as in DL4J no deviation counts as less than {SMALLEST_STD}, so a network will "
                "hardly see it. Give it in smaller units.",
                stacklevel=3,
            )
        return self.mean, np.maximum(std, SMALLEST_STD)


def _batches(data: Any) -> Any:
    if isinstance(data, DataSet):
        return [data]
    plain_lists = isinstance(data, list) and not any(isinstance(x, DataSet | tuple) for x in data)
    return [DataSet(data)] if is_array(data) or plain_lists else datasets(data)


def _blocks(x: Array) -> list[slice]:
    """Cut into blocks of rows, so that the float64 copies stay small."""
    size = max(1, _VALUES_AT_A_TIME // max(1, x[:1].size))
    return [slice(start, start + size) for start in range(0, len(x), size)]


def _live(x: Array, mask: Array, part: str) -> Array:
    if x.ndim == 2 and mask.shape == (len(x), 1):
        mask = mask[:, 0]
    if mask.shape != x.shape[:-1]:
        fix = "for each step, and check `channels_last`" if x.ndim == 3 else "for each example"
        raise ShapeError(
            f"Expected the mask of the {part} to have the shape {x.shape[:-1]}, but got "
            f"{mask.shape}. Give it an entry {fix}."
        )
    return np.asarray(mask != 0)


def _refuse_several(data: DataSet) -> None:
    if isinstance(data.features, list) or isinstance(data.labels, list):
        raise UnsupportedError(
            "A Standardizer takes one array of features and one of labels, but got a list. "
            "Use a Standardizer for each array."
        )
