"""Errors of predicted quantities, column by column."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from samediff.errors import ShapeError
from samediff.evaluation._batch import Batch, Floats, position
from samediff.evaluation._report import table


class RegressionEvaluation:
    """How near predictions are to their labels, over all the batches that were added.

    Each metric takes a column's index or name, and without one is the mean over the columns.
    It is NaN while there are no examples.

    >>> from samediff.evaluation import RegressionEvaluation
    >>> result = RegressionEvaluation(["price"]).add([[1.0], [5.0]], [[2.0], [4.0]])
    >>> result.mae("price"), result.r2()
    (1.0, 0.75)
    """

    def __init__(self, column_names: Iterable[str] | None = None) -> None:
        self._names = [] if column_names is None else [str(name) for name in column_names]
        self._count = 0
        # By column; each takes its width from the first batch.
        self._squared_error: Floats = np.zeros(1)
        self._absolute_error: Floats = np.zeros(1)
        self._origin: Floats = np.zeros(1)  # The first label: a constant column sums to exactly 0.
        self._mean: Floats = np.zeros(1)  # Of the labels, from the origin.
        self._spread: Floats = np.zeros(1)  # The labels' summed squared distance from their mean.

    def add(
        self, labels: ArrayLike, predictions: ArrayLike, *, mask: ArrayLike | None = None
    ) -> Self:
        """Count a batch of values, `(n,)`, `(n, columns)` or `(n, columns, time)`.

        `mask`, `(n,)` or `(n, time)`, is 0 where nothing counts.
        """
        batch = Batch.of(labels, predictions, mask)
        rows, columns = batch.predictions.shape
        expected = len(self._names) or columns
        if not columns == batch.labels.shape[1] == expected:
            raise ShapeError(
                f"This evaluation has {expected} columns, but the labels have "
                f"{batch.labels.shape[1]} and the predictions {columns}. "
                "Columns go on axis 1: (n, columns) or (n, columns, time)."
            )
        self._names = self._names or [str(index) for index in range(columns)]
        if rows:
            errors = batch.predictions - batch.labels
            self._squared_error = self._squared_error + np.square(errors).sum(0)
            self._absolute_error = self._absolute_error + np.abs(errors).sum(0)
            self._add_spread(batch.labels)
            self._count += rows
        return self

    @property
    def count(self) -> int:
        """The number of examples, or of unmasked time steps."""
        return self._count

    def mse(self, column: int | str | None = None) -> float:
        """Return the mean squared error."""
        return self._select(self._squared_error / max(self._count, 1), column)

    def mae(self, column: int | str | None = None) -> float:
        """Return the mean absolute error."""
        return self._select(self._absolute_error / max(self._count, 1), column)

    def rmse(self, column: int | str | None = None) -> float:
        """Return the root of the mean squared error."""
        return self._select(np.sqrt(self._squared_error / max(self._count, 1)), column)

    def r2(self, column: int | str | None = None) -> float:
        """Return the share of variance explained; a constant column scores 1 if exact, else 0."""
        unexplained = np.sign(self._squared_error)
        np.divide(self._squared_error, self._spread, out=unexplained, where=self._spread > 0)
        return self._select(1 - unexplained, column)

    def __repr__(self) -> str:
        return f"<RegressionEvaluation of {self._count} examples: RMSE {self.rmse():.5g}>"

    def __str__(self) -> str:
        if not self._count:
            return "No examples were evaluated."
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

    def _add_spread(self, labels: Floats) -> None:
        """Join a batch by Chan's update: a sum of squares would cancel for labels far from 0."""
        if not self._count:
            self._origin = labels[0].copy()
        labels = labels - self._origin
        mean, share = labels.mean(0), len(labels) / (self._count + len(labels))
        between = np.square(mean - self._mean) * self._count * share
        self._spread = self._spread + np.square(labels - mean).sum(0) + between
        self._mean = self._mean + (mean - self._mean) * share

    def _select(self, values: Floats, column: int | str | None) -> float:
        if not self._count:
            return float("nan")
        if column is None:
            return float(values.mean())
        return float(values[position(column, self._names, "column")])
