"""How one yes-or-no output does at every threshold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samediff.config import number
from samediff.evaluation._base import ratio
from samediff.evaluation._batch import Counts, Floats
from samediff.evaluation._decisions import THRESHOLD, Outcomes

_SCORE = number("that is finite", lambda _: True)


class Point(NamedTuple):
    """The result of calling the scores from `threshold` up positive."""

    threshold: float
    precision: float
    recall: float
    outcomes: Outcomes


@dataclass(frozen=True, eq=False)
class Curve:
    """The ROC and precision-recall curves, as arrays with an entry for each threshold.

    A score is positive if it is at least the threshold. The thresholds fall from infinity, where
    no score is, to where all are. A rate that lacks positive or negative examples is NaN.
    """

    thresholds: Floats
    true_positives: Counts
    false_positives: Counts

    @property
    def recall(self) -> Floats:
        """The true positive rate."""
        return ratio(self.true_positives, self.true_positives[-1])

    @property
    def false_positive_rate(self) -> Floats:
        """The share of the negative examples that are called positive."""
        return ratio(self.false_positives, self.false_positives[-1])

    @property
    def precision(self) -> Floats:
        """The share of the positive calls that are right; 1 where there are none."""
        called = self.true_positives + self.false_positives
        return np.nan_to_num(ratio(self.true_positives, called), nan=1)

    def auc(self) -> float:
        """Return the area under the ROC curve."""
        return _area(self.false_positive_rate, self.recall)

    def auprc(self) -> float:
        """Return the area under the precision-recall curve, by trapezoids as in DL4J."""
        return _area(self.recall, self.precision)

    def at_threshold(self, threshold: float) -> Point:
        """Return the point of the lowest threshold that is at least `threshold`."""
        threshold = _SCORE.check(threshold, "`threshold` of at_threshold")
        return self._point(np.flatnonzero(self.thresholds >= threshold)[-1])

    def at_precision(self, precision: float) -> Point:
        """Return the point of the lowest threshold that gives at least `precision`."""
        precision = THRESHOLD.check(precision, "`precision` of at_precision")
        return self._point(np.flatnonzero(self.precision >= precision)[-1])

    def at_recall(self, recall: float) -> Point:
        """Return the point of the highest threshold that gives at least `recall`."""
        recall = THRESHOLD.check(recall, "`recall` of at_recall")
        return self._point(np.argmax(self.recall >= recall))

    def _point(self, index: np.intp) -> Point:
        tp, fp = self.true_positives, self.false_positives
        counts = (tp[index], fp[index], tp[-1] - tp[index], fp[-1] - fp[index])
        figures = (self.thresholds, self.precision, self.recall)
        threshold, precision, recall = (float(values[index]) for values in figures)
        return Point(threshold, precision, recall, Outcomes(*map(int, counts)))


def _area(x: Floats, y: Floats) -> float:
    return float(np.trapezoid(y, x)) if len(x) > 1 else float("nan")
