"""Sliding windows over one long series."""

import json
from typing import Any, Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, whole
from samediff.data.dataset import DataSet
from samediff.data.indexed import IndexedBatches
from samediff.errors import ConfigError, FormatError, ShapeError

_IN_JSON = (
    *("length", "sampling_rate", "stride", "start_index", "end_index"),
    *("shuffle", "reverse", "batch_size"),
)


class TimeSeriesGenerator(IndexedBatches):
    """Windows of `data`, each labelled with the row of `targets` just after it, as in Keras.

    Args:
        data: `(steps, features)`, or `(steps,)` for one feature.
        targets: A row for each step.
        length: The steps that a window spans, of which it takes every `sampling_rate`th.
        stride: The steps from one window to the next.
        start_index, end_index: The first and the last row that may be used.
        reverse: Give each window's steps latest first.
        channels_last: Give Keras's `(batch, time, features)`.

    >>> series = np.arange(5)
    >>> batch, = TimeSeriesGenerator(series, series, length=3)
    >>> batch.features.tolist(), batch.labels.tolist()
    ([[[0, 1, 2]], [[1, 2, 3]]], [3, 4])
    """

    def __init__(
        self,
        data: Any,
        targets: Any,
        *,
        length: int,
        sampling_rate: int = 1,
        stride: int = 1,
        start_index: int = 0,
        end_index: int | None = None,
        reverse: bool = False,
        channels_last: bool = False,
        batch_size: int = 128,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self._series = series = DataSet(data, targets)
        if isinstance(series.features, list) or not isinstance(series.labels, np.ndarray):
            raise ShapeError(
                f"TimeSeriesGenerator takes one array of data and one of targets, but got {series}."
                " Stack the steps along the first axis."
            )
        length = _count(length, 1, "length")
        first = _count(start_index, 0, "start_index") + length
        last = len(series) - 1 if end_index is None else _count(end_index, 0, "end_index")
        if not first <= last < len(series):
            raise ConfigError(
                f"The windows' targets would be the rows {first} to {last}, of {len(series)} rows. "
                "Choose a lower `length` or `start_index`, or an `end_index` within the data."
            )
        self._targets = np.arange(first, last + 1, _count(stride, 1, "stride"))
        offsets = np.arange(-length, 0, _count(sampling_rate, 1, "sampling_rate"))
        self._offsets = offsets[::-1] if FLAG.check(reverse, "`reverse`") else offsets
        self._channels_last = FLAG.check(channels_last, "`channels_last`")
        super().__init__(
            len(self._targets),
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            drop_last=drop_last,
        )

    @classmethod
    def from_json(cls, text: str | bytes, *, channels_last: bool = True, seed: int = 0) -> Self:
        """Read what `to_json` of Keras's `TimeseriesGenerator` returns, as Keras and DL4J do."""
        try:
            config = json.loads(text)["config"]
            arrays = [json.loads(config[name]) for name in ("data", "targets")]
            settings = {name: config[name] for name in _IN_JSON}
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise FormatError(
                f"Expected the JSON of a Keras TimeseriesGenerator, but reading it gave {error!r}. "
                "Pass the text that its `to_json` returns, not a path."
            ) from error
        return cls(*arrays, **settings, channels_last=channels_last, seed=seed)

    def _take(self, rows: Array, epoch: int) -> DataSet:
        targets = self._targets[rows]
        windows = np.atleast_3d(self._series.features[targets[:, None] + self._offsets])
        features = windows if self._channels_last else np.moveaxis(windows, -1, 1)
        return DataSet(features, self._series.labels[targets])


def _count(value: Any, least: int, name: str) -> int:
    return int(whole(least).check(value, f"`{name}` of TimeSeriesGenerator"))
