"""Normalizers for one array of features and one of labels."""

import dataclasses
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from samediff.arrays import Array, as_array
from samediff.config import FLAG, number
from samediff.data.dataset import DataSet
from samediff.data.normalizer import Fitting, Normalizer
from samediff.data.statistics import SMALLEST_SPREAD, Extremes, Statistics, blocks, live
from samediff.errors import ConfigError, DataError, ShapeError, UnsupportedError


class Line(NamedTuple):
    """The map that takes `origin` to `low`, and `origin + spread` to `low + span`."""

    origin: Array | float
    spread: Array | float
    low: float = 0.0
    span: float = 1.0

    def at(self, x: Array, *, back: bool) -> Any:
        """Map `x`, whose last axis has the columns."""
        x = x.astype(np.float64)
        if back:
            return (x - self.low) / self.span * self.spread + self.origin
        return (x - self.origin) / self.spread * self.span + self.low


class Scaler(Normalizer):
    """Maps the features, and with `labels` the labels, along a line."""

    labels: bool

    @abstractmethod
    def _scale(self, x: Array, mask: Array | None, part: str, *, back: bool) -> Array:
        """Transform or revert an array of `part`: "features" or "labels"."""

    def revert_labels(self, labels: Any) -> Array:
        """Bring labels or predictions back to their original units."""
        array = as_array(labels, "the labels")
        # Beside a large mean, as of timestamps, float32 would have no digits left.
        return (
            self._scale(np.float64(1) * array, None, "labels", back=True) if self.labels else array
        )

    @property
    def _scales_labels(self) -> bool:
        return self.labels

    def _apply(self, data: DataSet, *, back: bool) -> DataSet:
        arrays = self._arrays(data).items()
        scaled = {part: self._scale(x, mask, part, back=back) for part, (x, mask) in arrays}
        return dataclasses.replace(data, **scaled)

    def _arrays(self, data: DataSet) -> dict[str, tuple[Array, Array | None]]:
        """The array and mask of each part that is scaled."""
        if isinstance(data.features, list) or isinstance(data.labels, list):
            raise UnsupportedError(
                f"A {type(self).__name__} takes one array of features and one of labels, but got "
                "a list. Use a MultiStandardizer, a MultiMinMaxScaler or a HybridNormalizer."
            )
        arrays = {"features": (data.features, data.features_mask)}
        if self.labels and data.labels is not None:
            arrays["labels"] = data.labels, data.labels_mask
        return arrays


class Fitted(Scaler):
    """A scaler with two statistics for each column, feature of a sequence or channel."""

    channels_last: bool
    _names: ClassVar[tuple[str, str]]
    """The attributes with the features' statistics. Those of the labels start with `label_`."""
    _gatherer: ClassVar[type[Statistics]]

    @abstractmethod
    def _line(self, first: Array, second: Array) -> Line:
        """The map that follows from the statistics."""

    def __post_init__(self) -> None:
        FLAG.check(self.labels, f"`labels` of {type(self).__name__}")
        FLAG.check(self.channels_last, f"`channels_last` of {type(self).__name__}")

    @property
    def _width(self) -> int | None:
        """The number of features that it was fitted on."""
        first = getattr(self, self._names[0])
        return None if first is None else len(first)

    def _statistics(self) -> dict[str, Any]:
        """By attribute, those of the features and then those of the labels if it scales them."""
        prefixes = ("", "label_") if self.labels else ("",)
        return {p + name: getattr(self, p + name) for p in prefixes for name in self._names}

    def _fitting(self) -> Fitting | None:
        return _Fitting(self)

    def _scale(self, x: Array, mask: Array | None, part: str, *, back: bool) -> Array:
        prefix, owner = "label_" if part == "labels" else "", type(self).__name__
        first, second = (getattr(self, prefix + name) for name in self._names)
        if first is None or second is None:
            raise ConfigError(f"This {owner} has no statistics yet. Call its `fit` first.")
        result = np.empty(x.shape, np.result_type(x.dtype, np.float32))
        source, target = self._channels_to_end(x), self._channels_to_end(result)
        if source.shape[-1] != len(first):
            raise ShapeError(
                f"The {owner} was fitted on {len(first)} {part} per example, but got "
                f"{source.shape[-1]} (shape {x.shape}). Give it data like that it was fitted on."
            )
        line = self._line(first, second)
        for rows in blocks(source):
            target[rows] = line.at(source[rows], back=back)
        if mask is not None and x.ndim == 3:
            target[~live(target, mask, part)] = 0
        return result

    def _channels_to_end(self, x: Array) -> Array:
        if x.ndim == 1:
            return x[:, None]
        return x if self.channels_last else np.moveaxis(x, 1, -1)


class _Fitting:
    def __init__(self, scaler: Fitted) -> None:
        self.scaler, self.owner = scaler, type(scaler).__name__
        parts = ("features", "labels") if scaler.labels else ("features",)
        self.gathered = {part: scaler._gatherer(part, self.owner) for part in parts}

    def add(self, batch: DataSet) -> None:
        if self.scaler.labels and batch.labels is None:
            raise DataError(
                f"{self.owner}(labels=True) got no labels. Fit it on a DataSet with labels."
            )
        for part, (x, mask) in self.scaler._arrays(batch).items():
            self.gathered[part].add(self.scaler._channels_to_end(x), mask)

    def finish(self) -> None:
        rows = [row for statistics in self.gathered.values() for row in statistics.result()]
        vars(self.scaler).update(zip(self.scaler._statistics(), rows, strict=True))


@dataclass(eq=False, kw_only=True)
class MinMaxScaler(Fitted):
    """Scale each feature to the range from `low` to `high`: DL4J's `NormalizerMinMaxScaler`.

    Images are pooled per channel and sequences over time; masked steps are left out, and become 0.
    A constant feature becomes `low`. Values beyond those that it was fitted on are not clipped.

    >>> rows = [[7.0, 1.0], [7.0, 3.0], [7.0, 5.0]]
    >>> MinMaxScaler(low=-1).fit(rows).transform(rows).tolist()
    [[-1.0, -1.0], [-1.0, 0.0], [-1.0, 1.0]]
    """

    low: float = 0.0
    high: float = 1.0
    labels: bool = False
    channels_last: bool = False
    min: Array | None = dataclasses.field(default=None, init=False)
    max: Array | None = dataclasses.field(default=None, init=False)
    label_min: Array | None = dataclasses.field(default=None, init=False)
    label_max: Array | None = dataclasses.field(default=None, init=False)

    _names = ("min", "max")
    _gatherer = Extremes

    def __post_init__(self) -> None:
        super().__post_init__()
        self.low, self.high = checked_range(self, self.low, self.high)

    def _line(self, first: Array, second: Array) -> Line:
        spread = np.maximum(second - first, SMALLEST_SPREAD)
        return Line(first, spread, self.low, max(self.high - self.low, SMALLEST_SPREAD))


@dataclass(eq=False, kw_only=True)
class ImageScaler(Scaler):
    """Scale pixels, 0 to `max_pixel`, to `low` to `high`: DL4J's `ImagePreProcessingScaler`.

    It needs no `fit`, and takes any shape and layout. `labels=True` is for labels that are images.

    >>> ImageScaler(low=-1).transform([[0, 255]]).tolist()
    [[-1.0, 1.0]]
    """

    low: float = 0.0
    high: float = 1.0
    max_pixel: float = 255.0
    labels: bool = False

    def __post_init__(self) -> None:
        FLAG.check(self.labels, "`labels` of ImageScaler")
        self.low, self.high = checked_range(self, self.low, self.high)
        positive = number("above 0", lambda v: v > 0)
        self.max_pixel = positive.check(self.max_pixel, "`max_pixel` of ImageScaler")

    def _fitting(self) -> None:
        return None

    def _scale(self, x: Array, mask: Array | None, part: str, *, back: bool) -> Array:
        line = Line(0.0, self.max_pixel, self.low, self.high - self.low)
        result = np.empty(x.shape, np.result_type(x.dtype, np.float32))
        for rows in blocks(x):
            result[rows] = line.at(x[rows], back=back)
        return result


def checked_range(owner: Normalizer, low: float, high: float) -> tuple[float, float]:
    """`low` and `high` as floats, if they are in order."""
    name = type(owner).__name__
    low = number("that is finite", lambda _: True).check(low, f"`low` of {name}")
    return low, number(f"above `low`, {low}", lambda v: v > low).check(high, f"`high` of {name}")
