"""The metrics that follow from counts of true and false positives and negatives."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from samediff.config import number
from samediff.errors import ConfigError, choices
from samediff.evaluation._base import BaseEvaluation, defined_mean, ratio
from samediff.evaluation._batch import Floats
from samediff.evaluation._state import State

Average = Literal["macro", "micro"]
Label = int | str | None
THRESHOLD = number("from 0 to 1", lambda v: 0 <= v <= 1)
_BETA = number("above 0", lambda v: v > 0)

_S = TypeVar("_S", bound=State)


class Outcomes(NamedTuple):
    """How the decisions for one class or column turned out."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


class Table(NamedTuple):
    """`Outcomes` by class, with the formulas. NaN marks a class that means leave out."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    def accuracy(self) -> Floats:
        return ratio(self.tp + self.tn, self.tp + self.fp + self.fn + self.tn)

    def precision(self) -> Floats:
        return ratio(self.tp, self.tp + self.fp)

    def recall(self) -> Floats:
        return ratio(self.tp, self.tp + self.fn)

    def f_beta(self, beta: float) -> Floats:
        hits = (1 + beta**2) * self.tp
        return ratio(hits, hits + beta**2 * self.fn + self.fp)

    def matthews_correlation(self) -> Floats:
        tp, fp, fn, tn = self
        return ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))

    # DL4J's means of the remaining ones count 0/0 as 0.

    def g_measure(self) -> Floats:
        return np.nan_to_num(np.sqrt(self.precision() * self.recall()))

    def false_positive_rate(self) -> Floats:
        return np.nan_to_num(ratio(self.fp, self.fp + self.tn))

    def false_negative_rate(self) -> Floats:
        return np.nan_to_num(ratio(self.fn, self.fn + self.tp))

    def false_alarm_rate(self) -> Floats:
        return (self.false_positive_rate() + self.false_negative_rate()) / 2


class DecisionMetrics(BaseEvaluation[_S]):
    """Each metric is for one `label`, an index or a name, or is an average over all of them.

    "macro" is the mean of the labels' values, and "micro" the value of their summed counts.
    A value of 0/0 is reported as 0, and all are NaN while there are no examples.
    """

    @abstractmethod
    def _table(self) -> Table:
        """Return the outcomes of all classes or columns."""

    def outcomes(self, label: int | str) -> Outcomes:
        """Return the numbers of true and false positives and negatives."""
        index = self._position(label)
        return Outcomes(*(int(counts[index]) for counts in self._table()))

    def precision(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the share of the positive predictions that are right."""
        return self._score(Table.precision, label, average)

    def recall(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the share of the positive examples that were found."""
        return self._score(Table.recall, label, average)

    def f1(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the harmonic mean of precision and recall."""
        return self.f_beta(1, label, average=average)

    def f_beta(self, beta: float, label: Label = None, *, average: Average | None = None) -> float:
        """Return the F-score in which recall matters `beta` times as much as precision."""
        beta = _BETA.check(beta, "`beta` of f_beta")
        return self._score(lambda table: self._f_beta(table, beta), label, average)

    def g_measure(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the geometric mean of precision and recall."""
        return self._score(Table.g_measure, label, average)

    def matthews_correlation(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the correlation between being positive and being predicted positive."""
        return self._score(Table.matthews_correlation, label, average)

    def false_positive_rate(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the share of the negative examples that were predicted positive."""
        return self._score(Table.false_positive_rate, label, average)

    def false_negative_rate(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the share of the positive examples that were missed."""
        return self._score(Table.false_negative_rate, label, average)

    def false_alarm_rate(self, label: Label = None, *, average: Average | None = None) -> float:
        """Return the mean of the false positive and false negative rates, as DL4J defines it."""
        return self._score(Table.false_alarm_rate, label, average)

    def _f_beta(self, table: Table, beta: float) -> Floats:
        return table.f_beta(beta)

    def _usual_label(self) -> Label:
        """What a metric without arguments describes; None for the macro average."""
        return None

    def _main_scores(self) -> dict[str, Floats]:
        table = self._table()
        f1 = self._f_beta(table, 1)
        return {"Precision": table.precision(), "Recall": table.recall(), "F1": f1}

    def _score(
        self, metric: Callable[[Table], Floats], label: Label, average: Average | None
    ) -> float:
        if average not in (None, "macro", "micro"):
            raise ConfigError(
                f"Unknown average {average!r}. {choices(average, ['macro', 'micro'])}"
            )
        if label is not None and average is not None:
            raise ConfigError("Ask for one class or for an average, not for both.")
        if not self._count:
            return float("nan")
        if average == "micro":
            return defined_mean(metric(Table(*np.sum(self._table(), 1, keepdims=True))), 0.0)
        if label is None and average is None:
            label = self._usual_label()
        return defined_mean(metric(self._table())[self._positions(label)], 0.0)
