"""Normalizers for several inputs and outputs, with a scaler for each array."""

import copy
import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from samediff.config import FLAG
from samediff.data.dataset import DataSet, each, with_masks
from samediff.data.normalizer import Fitting, Normalizer
from samediff.data.scalers import Fitted, MinMaxScaler, Scaler, checked_range
from samediff.data.standardizer import Standardizer
from samediff.errors import ConfigError, DataError, ShapeError

Scalers = Sequence[Scaler | None]
_SIDES = {"features": "inputs", "labels": "outputs"}


class PerArray(Normalizer):
    """Each scaler takes its array as features, whether that is an input or an output."""

    inputs: Scalers
    outputs: Scalers

    @abstractmethod
    def _to_fit(self, part: str, count: int) -> Scalers:
        """The scalers that learn from `count` arrays of `part`: "features" or "labels"."""

    def revert_labels(self, labels: Any) -> Any:
        """Bring labels or predictions, an array for each output, back to their units."""
        given = DataSet(labels).features
        pairs = zip(self._for("labels", len(each(given))), each(given), strict=True)
        results = [x if s is None else s.revert(x.astype(np.float64)) for s, x in pairs]
        return results if isinstance(given, list) else results[0]

    @property
    def _scales_labels(self) -> bool:
        return any(self.outputs)

    def _parts(self) -> list[Scaler]:
        return [scaler for scaler in (*self.inputs, *self.outputs) if scaler is not None]

    def _for(self, part: str, count: int) -> list[Scaler | None]:
        """A scaler or None for each of `count` arrays of `part`."""
        scalers = getattr(self, _SIDES[part])
        if len(scalers) > count:
            raise self._miscount(part, count)
        return [*scalers, *[None] * (count - len(scalers))]

    def _miscount(self, part: str, count: int) -> ShapeError:
        side = _SIDES[part]
        return ShapeError(
            f"The {type(self).__name__} is for {len(getattr(self, side))} {side}, but got {count}. "
            f"Give it a list with an array for each, like that it was fitted on."
        )

    def _fitting(self) -> Fitting:
        return _Fitting(self)

    def _apply(self, data: DataSet, *, back: bool) -> DataSet:
        changed = {}
        for part in _SIDES:
            if arrays := with_masks(data, part):
                results = [
                    x if scaler is None else scaler._scale(x, mask, "features", back=back)
                    for scaler, (x, mask) in zip(self._for(part, len(arrays)), arrays, strict=True)
                ]
                changed[part] = results if isinstance(getattr(data, part), list) else results[0]
        return dataclasses.replace(data, **changed)


class _Fitting:
    def __init__(self, owner: PerArray) -> None:
        self.owner = owner
        self.scalers: dict[str, Scalers] = {}
        self.fittings: dict[str, list[Fitting | None]] = {}

    def add(self, batch: DataSet) -> None:
        for part in _SIDES:
            arrays = with_masks(batch, part)
            if part not in self.scalers:
                self.scalers[part] = scalers = self.owner._to_fit(part, len(arrays))
                self.fittings[part] = [None if x is None else x._fitting() for x in scalers]
            if len(arrays) < (needed := len(self.fittings[part])):
                raise DataError(
                    f"The {type(self.owner).__name__} needs {needed} arrays of {part} in each "
                    f"batch, but got {len(arrays)}. Fit it on DataSets that have them all."
                )
            for fitting, (x, mask) in zip(self.fittings[part], arrays, strict=False):
                if fitting is not None:
                    fitting.add(DataSet(x, features_mask=mask))

    def finish(self) -> None:
        if not self.scalers:
            raise DataError(
                f"The {type(self.owner).__name__} got no features. Fit it on at least one example."
            )
        for fitting in filter(None, (*self.fittings["features"], *self.fittings["labels"])):
            fitting.finish()
        self.owner.inputs, self.owner.outputs = self.scalers.values()


class Alike(PerArray):
    """Scales every input in one way, and with `labels` every output."""

    labels: bool
    channels_last: bool

    @abstractmethod
    def _blank(self) -> Fitted:
        """A scaler for one array, not yet fitted."""

    def __post_init__(self) -> None:
        FLAG.check(self.labels, f"`labels` of {type(self).__name__}")
        FLAG.check(self.channels_last, f"`channels_last` of {type(self).__name__}")
        self.inputs, self.outputs = [], []

    def _to_fit(self, part: str, count: int) -> Scalers:
        wanted = part == "features" or self.labels
        return [self._blank() for _ in range(max(count, 1) if wanted else 0)]

    def _for(self, part: str, count: int) -> list[Scaler | None]:
        if not self.inputs:
            raise ConfigError(
                f"This {type(self).__name__} has no statistics yet. Call its `fit` first."
            )
        if len(getattr(self, _SIDES[part])) not in (0, count):
            raise self._miscount(part, count)
        return super()._for(part, count)


@dataclass(eq=False, kw_only=True)
class MultiStandardizer(Alike):
    """A `Standardizer` for each array: DL4J's `MultiNormalizerStandardize`.

    Once it is fitted, `inputs` and `outputs` list them.

    >>> features = [np.array([[1.0], [3.0]]), np.array([[10.0], [30.0]])]
    >>> [scaler.mean.tolist() for scaler in MultiStandardizer().fit(features).inputs]
    [[2.0], [20.0]]
    """

    labels: bool = False
    channels_last: bool = False

    def _blank(self) -> Fitted:
        return Standardizer(channels_last=self.channels_last)


@dataclass(eq=False, kw_only=True)
class MultiMinMaxScaler(Alike):
    """A `MinMaxScaler` for each array: DL4J's `MultiNormalizerMinMaxScaler`.

    Once it is fitted, `inputs` and `outputs` list them.
    """

    low: float = 0.0
    high: float = 1.0
    labels: bool = False
    channels_last: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.low, self.high = checked_range(self, self.low, self.high)

    def _blank(self) -> Fitted:
        return MinMaxScaler(low=self.low, high=self.high, channels_last=self.channels_last)


@dataclass(eq=False, kw_only=True)
class HybridNormalizer(PerArray):
    """A scaler of your choice for each input and output: DL4J's `MultiNormalizerHybrid`.

    An array is left as it is if its entry is None, or if the list ends before it.

    >>> ids, prices = np.array([[4], [9]]), np.array([[10.0], [30.0]])
    >>> hybrid = HybridNormalizer(inputs=[None, MinMaxScaler()]).fit([ids, prices])
    >>> [x.tolist() for x in hybrid.transform([ids, prices])]
    [[[4], [9]], [[0.0], [1.0]]]
    """

    inputs: Scalers = ()
    outputs: Scalers = ()

    def __post_init__(self) -> None:
        for side in _SIDES.values():
            given = getattr(self, side)
            if not isinstance(given, list | tuple) or not all(map(_is_part, given)):
                raise ConfigError(
                    f"`{side}` of HybridNormalizer must be a list with None, a Standardizer, a "
                    f"MinMaxScaler or an ImageScaler for each array, but got {given!r}. Leave "
                    "their `labels` at False, for outputs too."
                )
            # One scaler may be listed twice, as by `[Standardizer()] * 2`.
            setattr(self, side, [copy.copy(scaler) for scaler in given])

    def _to_fit(self, part: str, count: int) -> Scalers:
        return [copy.copy(scaler) for scaler in getattr(self, _SIDES[part])]


def _is_part(scaler: object) -> bool:
    return scaler is None or (isinstance(scaler, Scaler) and not scaler.labels)
