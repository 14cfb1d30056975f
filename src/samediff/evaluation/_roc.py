"""ROC and precision-recall curves, exact or binned, for one output or for several."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from samediff.config import whole
from samediff.errors import ShapeError
from samediff.evaluation import _plots
from samediff.evaluation._base import BaseEvaluation, defined_mean
from samediff.evaluation._batch import Batch, Flags, Floats, lower_edges
from samediff.evaluation._curve import Curve
from samediff.evaluation._report import score, table
from samediff.evaluation._tally import Tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Ranking(BaseEvaluation[Tally]):
    """Gathers curves. A binned one is the exact curve of the scores rounded down to a step."""

    def __init__(self, names: Iterable[str] | None, steps: int) -> None:
        super().__init__(names, steps=whole(0).check(steps, f"`steps` of {type(self).__name__}"))

    @abstractmethod
    def _columns(self, batch: Batch) -> tuple[Floats, Flags]:
        """Return the scores, and whether each example is positive, with a column for each curve."""

    def _empty(self, width: int) -> Tally:
        return Tally([np.zeros((3, 0))] * width)

    def _measure(self, batch: Batch) -> Tally:
        scores, positive = self._columns(batch)
        if steps := self._settings["steps"]:
            batch.require_probabilities(f"{type(self).__name__} with `steps`")
            scores = lower_edges(steps)[batch.bins(scores, steps)]
        counted = batch.counted if self._independent else np.ones_like(positive)
        columns = np.stack([scores.T, positive.T, ~positive.T], axis=1)
        return Tally([column[:, kept] for column, kept in zip(columns, counted.T, strict=True)])

    def _curve(self, index: int) -> Curve:
        scores, *counts = self._state.column(index)
        if steps := self._settings["steps"]:  # Steps that no score fell on are points too.
            places = np.searchsorted(lower_edges(steps), scores, side="right") - 1
            scores = lower_edges(steps)
            counts = [np.bincount(places.clip(0), row, steps) for row in counts]
        true, false = (np.append(0, row[::-1]).cumsum().astype(np.int64) for row in counts)
        return Curve(np.append(np.inf, scores[::-1]), true, false)

    def _heading(self) -> str:
        steps = self._settings["steps"]
        return f"Examples  {self._count:,}" + (f"\nSteps     {steps:,}" if steps else "")


class ROC(_Ranking):
    """How well the scores of a two-class output rank its examples.

    Predictions are one column or two, of which the last is the score of class 1. The curves are
    exact, which keeps every distinct score. With `steps`, they have that many equal steps from 0
    to 1 and take constant memory.

    >>> from samediff.evaluation import ROC
    >>> ROC().add([1, 0, 1, 0], [0.9, 0.2, 0.3, 0.6]).auc()
    0.75
    """

    def __init__(self, *, steps: int = 0) -> None:
        super().__init__(None, steps)

    def auc(self) -> float:
        """Return the area under the ROC curve; NaN until both classes have occurred."""
        return self._curve(0).auc()

    def auprc(self) -> float:
        """Return the area under the precision-recall curve; NaN until class 1 has occurred."""
        return self._curve(0).auprc()

    def curve(self) -> Curve:
        """Return the thresholds, with the counts and rates at each."""
        self._require_examples()
        return self._curve(0)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the ROC curve, on `ax` or in a new figure."""
        return _plots.roc(ax, [("", self.curve())])

    def plot_precision_recall(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the precision-recall curve, on `ax` or in a new figure."""
        return _plots.precision_recall(ax, [("", self.curve())])

    def _empty(self, width: int) -> Tally:
        if width > 2:
            raise ShapeError(
                f"ROC takes predictions of one or two columns, but got {width}. "
                "Use ROCMultiClass for classes, or ROCBinary for independent outputs."
            )
        return super()._empty(1)

    def _columns(self, batch: Batch) -> tuple[Floats, Flags]:
        return batch.predictions[:, -1:], batch.one_hot()[:, 1:]

    def _headline(self) -> str:
        return f"AUC {self.auc():.4f}"

    def _report(self) -> str:
        curve = self.curve()
        return (
            f"{self._heading()}\nAUC       {score(curve.auc())}\nAUPRC     {score(curve.auprc())}"
        )


class _SeveralCurves(_Ranking):
    """A curve for each `label`. Means leave out the labels whose area is NaN."""

    def auc(self, label: int | str | None = None) -> float:
        """Return the area under a label's ROC curve, or the mean of them all."""
        return self._area(Curve.auc, label)

    def auprc(self, label: int | str | None = None) -> float:
        """Return the area under a label's precision-recall curve, or the mean of them all."""
        return self._area(Curve.auprc, label)

    def curve(self, label: int | str) -> Curve:
        """Return a label's thresholds, with the counts and rates at each."""
        self._require_examples()
        return self._curve(self._position(label))

    def plot(self, label: int | str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the ROC curve of one label or of all, on `ax` or in a new figure."""
        return _plots.roc(ax, self._named_curves(label))

    def plot_precision_recall(
        self, label: int | str | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the precision-recall curve of one label or of all, on `ax` or in a new figure."""
        return _plots.precision_recall(ax, self._named_curves(label))

    def _area(self, area: Callable[[Curve], float], label: int | str | None) -> float:
        chosen = self._positions(label) if self._count else []
        return defined_mean([area(self._curve(index)) for index in chosen])

    def _named_curves(self, label: int | str | None) -> list[tuple[str, Curve]]:
        self._require_examples()
        return [(self._names[index], self._curve(index)) for index in self._positions(label)]

    def _headline(self) -> str:
        return f"mean AUC {self.auc():.4f}"

    def _report(self) -> str:
        rows = [
            ["Column" if self._independent else "Class", "AUC", "AUPRC", "Positive", "Negative"]
        ]
        for name, curve in self._named_curves(None):
            totals = (f"{curve.true_positives[-1]:,}", f"{curve.false_positives[-1]:,}")
            rows.append([name, score(curve.auc()), score(curve.auprc()), *totals])
        if len(self._names) > 1:
            rows.append(["(mean)", score(self.auc()), score(self.auprc()), "", ""])
        return f"{self._heading()}\n\n{table(rows)}"


class ROCBinary(_SeveralCurves):
    """A `ROC` for each of several independent yes-or-no outputs.

    >>> from samediff.evaluation import ROCBinary
    >>> result = ROCBinary(["red", "round"]).add([[1, 1], [0, 0]], [[0.9, 0.3], [0.4, 0.6]])
    >>> result.auc("red"), result.auc()
    (1.0, 0.5)
    """

    _independent = True

    def __init__(self, column_names: Iterable[str] | None = None, *, steps: int = 0) -> None:
        super().__init__(column_names, steps)

    def _columns(self, batch: Batch) -> tuple[Floats, Flags]:
        return batch.predictions, batch.positives()


class ROCMultiClass(_SeveralCurves):
    """A `ROC` for each class against all the others.

    >>> from samediff.evaluation import ROCMultiClass
    >>> scores = [[0.5, 0.3, 0.2], [0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]
    >>> ROCMultiClass(["ant", "bee", "fly"]).add([0, 1, 2], scores).auc("ant")
    0.5
    """

    def __init__(self, class_names: Iterable[str] | None = None, *, steps: int = 0) -> None:
        super().__init__(class_names, steps)

    def _columns(self, batch: Batch) -> tuple[Floats, Flags]:
        return batch.class_scores(), batch.one_hot()
