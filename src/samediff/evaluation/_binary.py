"""Metrics for outputs that are each a yes or a no."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from samediff.errors import ConfigError
from samediff.evaluation import _plots
from samediff.evaluation._base import each
from samediff.evaluation._batch import Batch, Counts
from samediff.evaluation._decisions import THRESHOLD, Average, DecisionMetrics, Label, Table
from samediff.evaluation._report import score, table
from samediff.evaluation._state import Sums

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass
class _Outcomes(Sums):
    true_positives: Counts
    false_positives: Counts
    false_negatives: Counts
    true_negatives: Counts

    def examples(self) -> Counts:
        positives = self.true_positives + self.false_negatives
        return positives + self.false_positives + self.true_negatives


class EvaluationBinary(DecisionMetrics[_Outcomes]):
    """How well independent yes-or-no outputs do, such as those of a multi-label classifier.

    A prediction above `threshold`, one number or one for each column, is a yes. Without arguments
    a metric is the mean over the columns.

    >>> from samediff.evaluation import EvaluationBinary
    >>> result = EvaluationBinary(["red", "round"]).add([[1, 1], [1, 0]], [[0.9, 0.8], [0.4, 0.1]])
    >>> result.recall("red"), result.accuracy()
    (0.5, 0.75)
    """

    _independent = True

    def __init__(
        self, column_names: Iterable[str] | None = None, *, threshold: ArrayLike = 0.5
    ) -> None:
        place, given = "`threshold` of EvaluationBinary", np.asarray(threshold, dtype=object)
        if given.ndim:
            super().__init__(column_names, threshold=each(THRESHOLD, threshold, place))
        else:
            super().__init__(column_names, threshold=THRESHOLD.check(given.item(), place))

    def accuracy(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the share of decisions that are right."""
        return self._score(Table.accuracy, label, average)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each column's precision, recall and F1, on `ax` or in a new figure."""
        self._require_examples()
        return _plots.bars(ax, self._names, self._main_scores(), "Score")

    def _empty(self, width: int) -> _Outcomes:
        threshold = self._settings["threshold"]
        if isinstance(threshold, list) and width not in (0, len(threshold)):
            raise ConfigError(
                f"EvaluationBinary has {len(threshold)} thresholds, but {width} columns. "
                "Give one for each, or a single number."
            )
        return _Outcomes(*np.zeros((4, width), np.int64))

    def _measure(self, batch: Batch) -> _Outcomes:
        actual = batch.positives()
        said = batch.predictions > batch.rounded(self._settings["threshold"])
        cases = (said & actual, said & ~actual, ~said & actual, ~said & ~actual)
        return _Outcomes(*((case & batch.counted).sum(0) for case in cases))

    def _table(self) -> Table:
        return Table(*(counts.astype(float) for counts in vars(self._state).values()))

    def _headline(self) -> str:
        return f"accuracy {self.accuracy():.4f}"

    def _report(self) -> str:
        counts = self._table()
        scores = {"Accuracy": counts.accuracy(), **self._main_scores()}
        rows = [
            [name, *(score(by[i]) for by in scores.values()), *(f"{n[i]:,.0f}" for n in counts)]
            for i, name in enumerate(self._names)
        ]
        if len(rows) > 1:
            means = (self.accuracy(), self.precision(), self.recall(), self.f1())
            rows.append(["(mean)", *map(score, means), *[""] * len(counts)])
        report = table([["Column", *scores, "TP", "FP", "FN", "TN"], *rows])
        return f"Examples  {self._count:,}\n\n{report}"
