"""Metrics for one class of several: accuracy, top-N, and the confusion matrix."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samediff.config import Accepts, is_whole, number, whole
from samediff.errors import ConfigError
from samediff.evaluation import _plots
from samediff.evaluation._base import each, ratio
from samediff.evaluation._batch import Batch, Counts, Floats
from samediff.evaluation._decisions import THRESHOLD, DecisionMetrics, Label, Table
from samediff.evaluation._report import score, table
from samediff.evaluation._state import stored_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REPORT_ROWS = 20
_REPORT_WIDTH = 100
_COST = number("of at least 0", lambda v: v >= 0)
_BINARY_CLASS = Accepts("0 or 1", lambda v: is_whole(v, 0) and v < 2, int)


@dataclass
class _Confusions:
    classes: int
    # Counts by (actual, predicted): a full matrix would not fit for a large vocabulary.
    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)
    in_top_n: int = 0

    def entries(self) -> Counts:
        """Return a row `(actual, predicted, count)` for each pair that occurred."""
        rows = [(*pair, count) for pair, count in self.pairs.items()]
        return np.array(rows, np.int64).reshape(-1, 3)

    def examples(self) -> Counts:
        return np.full(self.classes, self.pairs.total())

    def join(self, other: Self) -> None:
        self.pairs.update(other.pairs)
        self.in_top_n += other.in_top_n

    def dump(self) -> Any:
        return {"confusion": self.entries().tolist(), "in_top_n": self.in_top_n}

    def load(self, data: Any) -> None:
        rows = stored_array(data["confusion"], "confusion", (len(data["confusion"]), 3), np.int64)
        if (rows[:, :2] >= self.classes).any():
            raise ValueError(f"`confusion` has a class beyond the {self.classes} that are named")
        self.pairs.update({(actual, guess): count for actual, guess, count in rows.tolist()})
        self.in_top_n = int(stored_array(data["in_top_n"], "in_top_n", (), np.int64))


class Evaluation(DecisionMetrics[_Confusions]):
    """How well a classifier does, over all the batches that were added.

    The predicted class has the highest probability, after multiplying by `costs` if given. Of two
    classes, `threshold` instead predicts class 1 when its probability is above that. A single
    column is the probability of class 1.

    Without arguments, a metric describes `positive_class` (class 1 by default) if there are two
    classes, and is a macro average if there are more. As in DL4J, the macro averages of precision,
    recall and F-scores leave out the classes with 0/0, and such a class on its own scores 0.

    >>> from samediff.evaluation import Evaluation
    >>> result = Evaluation(["cat", "dog"]).add([0, 1, 1], [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
    >>> result.recall(), result.recall("cat"), result.recall(average="macro")
    (0.5, 1.0, 0.75)
    """

    def __init__(
        self,
        class_names: Iterable[str] | None = None,
        *,
        top_n: int = 1,
        threshold: float | None = None,
        costs: ArrayLike | None = None,
        positive_class: int | None = None,
    ) -> None:
        if threshold is not None and costs is not None:
            raise ConfigError("Evaluation decides by `threshold` or by `costs`. Pass only one.")
        if threshold is not None:
            threshold = THRESHOLD.check(threshold, "`threshold` of Evaluation")
        if positive_class is not None:
            positive_class = _BINARY_CLASS.check(positive_class, "`positive_class` of Evaluation")
        super().__init__(
            class_names,
            top_n=whole(1).check(top_n, "`top_n` of Evaluation"),
            threshold=threshold,
            costs=None if costs is None else each(_COST, costs, "`costs` of Evaluation"),
            positive_class=positive_class,
        )

    @property
    def accuracy(self) -> float:
        """The share of predictions that are right; NaN while there are none."""
        return float(ratio(self._table().tp.sum(), self._count))

    @property
    def top_n_accuracy(self) -> float:
        """The share of examples for which fewer than `top_n` classes outscore the actual one.

        With `top_n=1` it is `accuracy`.
        """
        return float(ratio(self._state.in_top_n, self._count))

    @property
    def confusion(self) -> NDArray[np.int64]:
        """The counts, with a row for each actual class and a column for each predicted one."""
        matrix = np.zeros((len(self._names), len(self._names)), np.int64)
        actual, predicted, counts = self._state.entries().T
        matrix[actual, predicted] = counts
        return matrix

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the confusion matrix, on `ax` or in a new figure."""
        self._require_examples()
        if len(self._names) > _REPORT_ROWS:
            return _plots.sparse_confusion(ax, self._state.entries(), len(self._names))
        return _plots.confusion(ax, self.confusion, self._names)

    def _empty(self, width: int) -> _Confusions:
        for name in ("threshold", "positive_class"):
            if self._settings[name] is not None and width not in (0, 2):
                raise ConfigError(
                    f"`{name}` of Evaluation is for two classes, but there are {width}. "
                    "Leave it out."
                )
        if (costs := self._settings["costs"]) and width not in (0, len(costs)):
            raise ConfigError(
                f"Evaluation has {len(costs)} `costs`, but {width} classes. Give one for each."
            )
        return _Confusions(width)

    def _measure(self, batch: Batch) -> _Confusions:
        actual, predicted, scores = batch.classes(), self._decide(batch), batch.class_scores()
        if (top_n := self._settings["top_n"]) > 1:
            hits = (scores > np.take_along_axis(scores, actual[:, None], 1)).sum(1) < top_n
        else:
            hits = actual == predicted
        pairs = Counter(zip(actual.tolist(), predicted.tolist(), strict=True))
        return _Confusions(scores.shape[1], pairs, int(hits.sum()))

    def _decide(self, batch: Batch) -> NDArray[np.intp]:
        scores, threshold = batch.class_scores(), self._settings["threshold"]
        if threshold is not None:
            return (scores[:, 1] > batch.rounded(threshold)).astype(np.intp)
        if costs := self._settings["costs"]:
            scores = scores * costs
        return np.asarray(scores.argmax(1))

    def _table(self) -> Table:
        actual, predicted, counts = self._state.entries().T
        width = len(self._names)
        tp = np.bincount(actual, counts * (actual == predicted), width).astype(float)
        fp, fn = (np.bincount(side, counts, width) - tp for side in (predicted, actual))
        return Table(tp, fp, fn, self._count - tp - fp - fn)

    def _f_beta(self, table: Table, beta: float) -> Floats:
        return np.where(np.isnan(table.precision() + table.recall()), np.nan, table.f_beta(beta))

    def _usual_label(self) -> Label:
        if len(self._names) != 2:
            return None
        return 0 if self._settings["positive_class"] == 0 else 1

    def _headline(self) -> str:
        return f"accuracy {self.accuracy:.4f}"

    def _report(self) -> str:
        return "\n\n".join([self._summary(), self._class_report(), self._confusion_report()])

    def _summary(self) -> str:
        label = self._usual_label()
        scope = "mean over classes" if label is None else f"class {self._names[int(label)]}"
        rows = [["Examples", f"{self.count:,}", ""], ["Accuracy", f"{self.accuracy:.4f}", ""]]
        if (top_n := self._settings["top_n"]) > 1:
            rows.append([f"Top {top_n}", f"{self.top_n_accuracy:.4f}", ""])
        values = (self.precision(), self.recall(), self.f1())
        for (name, scores), value in zip(self._main_scores().items(), values, strict=True):
            skipped = np.isnan(scores).sum() if label is None else 0
            note = f"({scope}, leaving out {skipped} with 0/0)" if skipped else f"({scope})"
            rows.append([name, f"{value:.4f}", note])
        if (threshold := self._settings["threshold"]) is not None:
            rows.append(["Threshold", f"{threshold:g}", ""])
        return table(rows, left=3)

    def _class_report(self) -> str:
        scores, counts = self._main_scores(), self._table()
        actual = counts.tp + counts.fn
        title, shown = "Class", np.arange(len(self._names))
        if len(shown) > _REPORT_ROWS:
            title = "Classes with the lowest recall"
            shown = np.argsort(scores["Recall"], kind="stable")[: _REPORT_ROWS // 2]
        rows = [
            [self._names[i], *(score(by[i]) for by in scores.values()), f"{actual[i]:,.0f}"]
            for i in shown
        ]
        return table([[title, *scores, "Examples"], *rows])

    def _confusion_report(self) -> str:
        names = self._names
        if len(names) <= _REPORT_ROWS:
            numbered = [f"{index} {name}" for index, name in enumerate(names)]
            for across, down in ((names, names), (range(len(names)), numbered)):
                rows = [[name, *row] for name, row in zip(down, self.confusion, strict=True)]
                matrix = table([["", *across], *rows])
                if matrix.index("\n") <= _REPORT_WIDTH:
                    return f"Confusion matrix (rows: actual, columns: predicted)\n{matrix}"
        errors = [
            [names[actual], names[predicted], f"{count:,}"]
            for (actual, predicted), count in self._state.pairs.most_common()
            if actual != predicted
        ]
        if not errors:
            return "No class was taken for another."
        listing = table([["Actual", "Predicted", "Count"], *errors[: _REPORT_ROWS // 2]], left=2)
        return f"Most frequent confusions\n{listing}"
