"""Errors of predicted quantities, column by column."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from samediff.evaluation import _plots
from samediff.evaluation._base import BaseEvaluation, ratio
from samediff.evaluation._batch import Batch, Counts, Floats
from samediff.evaluation._report import table
from samediff.evaluation._state import Sums

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass
class _Moments(Sums):
    """Sums by column. They are centered: plain sums of squares cancel for values far from 0."""

    count: Counts
    squared_error: Floats
    absolute_error: Floats
    product: Floats  # Of the label's and the prediction's distances from their means.
    # These have a row for the labels and one for the predictions.
    origin: Floats  # The first value, so that a constant column has a spread of exactly 0.
    mean: Floats  # Measured from the origin.
    spread: Floats  # The summed squared distance from the mean.

    def examples(self) -> Counts:
        return self.count

    def join(self, other: Self) -> None:
        """Chan's update: what the two parts' means differ by adds to the spread."""
        self.origin = np.where(self.count > 0, self.origin, other.origin)
        share = other.count / np.maximum(self.count + other.count, 1)
        gap = (other.origin - self.origin) + (other.mean - self.mean)
        self.spread += other.spread + np.square(gap) * self.count * share
        self.product += other.product + gap.prod(0) * self.count * share
        self.mean += gap * share
        self.squared_error += other.squared_error
        self.absolute_error += other.absolute_error
        self.count += other.count


class RegressionEvaluation(BaseEvaluation[_Moments]):
    """How near predictions are to their labels, over all the batches that were added.

    Each metric takes a column's index or name, and without one is the mean over the columns that
    have examples. It is NaN while there are none.

    >>> from samediff.evaluation import RegressionEvaluation
    >>> result = RegressionEvaluation(["price"]).add([[1.0], [5.0]], [[2.0], [4.0]])
    >>> result.mae("price"), result.r2()
    (1.0, 0.75)
    """

    _independent = True

    def __init__(self, column_names: Iterable[str] | None = None) -> None:
        super().__init__(column_names)

    def mse(self, column: int | str | None = None) -> float:
        """Return the mean squared error."""
        return self._select(ratio(self._state.squared_error, self._state.count), column)

    def mae(self, column: int | str | None = None) -> float:
        """Return the mean absolute error."""
        return self._select(ratio(self._state.absolute_error, self._state.count), column)

    def rmse(self, column: int | str | None = None) -> float:
        """Return the root of the mean squared error."""
        return self._select(np.sqrt(ratio(self._state.squared_error, self._state.count)), column)

    def rse(self, column: int | str | None = None) -> float:
        """Return the squared error relative to that of the labels' mean; infinite if they agree."""
        error, spread = self._state.squared_error, self._state.spread[0]
        return self._select(np.where(spread > 0, ratio(error, spread), np.inf), column)

    def r2(self, column: int | str | None = None) -> float:
        """Return the share of variance explained; a constant column scores 1 if exact, else 0."""
        error, spread = self._state.squared_error, self._state.spread[0]
        return self._select(1 - np.where(spread > 0, ratio(error, spread), error > 0), column)

    def pearson_correlation(self, column: int | str | None = None) -> float:
        """Return the correlation of labels and predictions; NaN if either is constant."""
        correlation = ratio(self._state.product, np.sqrt(self._state.spread).prod(0))
        return self._select(correlation.clip(-1, 1), column)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each column's MAE and RMSE, on `ax` or in a new figure."""
        self._require_examples()
        columns = self._positions(None)
        errors = {"MAE": list(map(self.mae, columns)), "RMSE": list(map(self.rmse, columns))}
        return _plots.bars(ax, self._names, errors, "Error")

    def _empty(self, width: int) -> _Moments:
        return _Moments(np.zeros(width, np.int64), *np.zeros((3, width)), *np.zeros((3, 2, width)))

    def _measure(self, batch: Batch) -> _Moments:
        batch.require_label_columns()
        rows, width = batch.labels.shape
        if not rows:
            return self._empty(width)
        counted, count = batch.counted, batch.counted.sum(0)
        values = np.stack([batch.labels, batch.predictions], axis=1)
        origin = np.take_along_axis(values, counted.argmax(0)[None, None], 0)[0]
        mean = ((values - origin) * counted[:, None]).sum(0) / np.maximum(count, 1)
        centered = (values - origin - mean) * counted[:, None]
        errors = batch.predictions - batch.labels
        return _Moments(
            count=count,
            squared_error=np.square(errors).sum(0),
            absolute_error=np.abs(errors).sum(0),
            product=centered.prod(1).sum(0),
            origin=origin,
            mean=mean,
            spread=np.square(centered).sum(0),
        )

    def _select(self, values: Floats, column: int | str | None) -> float:
        if not self._count:
            return float("nan")
        chosen = self._positions(column)
        seen = values[chosen][self._state.count[chosen] > 0]
        return float(seen.mean()) if seen.size else float("nan")

    def _headline(self) -> str:
        return f"RMSE {self.rmse():.5g}"

    def _report(self) -> str:
        columns: list[tuple[str, int | None]] = [(name, i) for i, name in enumerate(self._names)]
        if len(columns) > 1:
            columns.append(("(mean)", None))
        errors = (self.mse, self.mae, self.rmse)
        rows = [
            [name, *(f"{error(column):.5g}" for error in errors), f"{self.r2(column):.4f}"]
            for name, column in columns
        ]
        report = table([["Column", "MSE", "MAE", "RMSE", "R2"], *rows])
        return f"Examples  {self._count:,}\n\n{report}"
