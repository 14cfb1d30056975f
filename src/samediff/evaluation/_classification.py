"""Accuracy, precision, recall, F1 and the confusion matrix."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samediff.errors import ConfigError, ShapeError, choices
from samediff.evaluation._batch import Batch, Floats, position
from samediff.evaluation._report import table

Average = Literal["macro", "micro"]

_REPORT_ROWS = 20
_REPORT_WIDTH = 100


class Evaluation:
    """How well a classifier does, over all the batches that were added.

    Without arguments, `precision`, `recall` and `f1` describe class 1 if there are two classes,
    and are macro averages if there are more. As in DL4J, a macro average leaves out the classes
    whose value is 0/0, and such a class on its own scores 0.

    >>> from samediff.evaluation import Evaluation
    >>> result = Evaluation(["cat", "dog"]).add([0, 1, 1], [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
    >>> result.recall(), result.recall("cat"), result.recall(average="macro")
    (0.5, 1.0, 0.75)
    """

    def __init__(self, class_names: Iterable[str] | None = None) -> None:
        self._names = [] if class_names is None else [str(name) for name in class_names]
        # Counts by (actual, predicted): a full matrix would not fit for a large vocabulary.
        self._pairs: Counter[tuple[int, int]] = Counter()

    def add(
        self, labels: ArrayLike, predictions: ArrayLike, *, mask: ArrayLike | None = None
    ) -> Self:
        """Count a batch of probabilities, `(n, classes)` or `(n, classes, time)`.

        `labels` are one-hot, or class indices without the class axis. `mask`, `(n,)` or
        `(n, time)`, is 0 where nothing counts. One column is the probability of class 1 of two.
        """
        batch = Batch.of(labels, predictions, mask)
        columns = batch.predictions.shape[1]
        classes = max(columns, 2)
        if self._names and classes != len(self._names):
            raise ShapeError(
                f"This evaluation has {len(self._names)} classes, but the predictions have "
                f"{classes}. Classes go on axis 1: (n, classes) or (n, classes, time)."
            )
        actual = _actual_classes(batch, classes)
        predicted = batch.predictions.argmax(1) if columns > 1 else batch.predictions[:, 0] > 0.5
        self._names = self._names or [str(index) for index in range(classes)]
        self._pairs.update(zip(actual.tolist(), predicted.astype(int).tolist(), strict=True))
        return self

    @property
    def count(self) -> int:
        """The number of examples, or of unmasked time steps."""
        return self._pairs.total()

    @property
    def accuracy(self) -> float:
        """The share of predictions that are right; NaN while there are none."""
        right, _, _ = self._totals()
        return float(right.sum() / self.count) if self.count else float("nan")

    @property
    def confusion(self) -> NDArray[np.int64]:
        """The counts, with a row for each actual class and a column for each predicted one."""
        matrix = np.zeros((len(self._names), len(self._names)), np.int64)
        for pair, count in self._pairs.items():
            matrix[pair] = count
        return matrix

    def precision(self, label: int | str | None = None, *, average: Average | None = None) -> float:
        """Return the share of a class's predictions that are right."""
        return self._select(self._scores()["precision"], label, average)

    def recall(self, label: int | str | None = None, *, average: Average | None = None) -> float:
        """Return the share of a class's examples that were found."""
        return self._select(self._scores()["recall"], label, average)

    def f1(self, label: int | str | None = None, *, average: Average | None = None) -> float:
        """Return the harmonic mean of a class's precision and recall."""
        return self._select(self._scores()["f1"], label, average)

    def __repr__(self) -> str:
        return f"<Evaluation of {self.count} examples: accuracy {self.accuracy:.4f}>"

    def __str__(self) -> str:
        if not self.count:
            return "No examples were evaluated."
        return "\n\n".join([self._headline(), self._class_report(), self._confusion_report()])

    def _totals(self) -> Floats:
        """Return three rows of counts by class: right, actual and predicted."""
        totals = np.zeros((3, len(self._names)))
        for (actual, predicted), count in self._pairs.items():
            totals[0, actual] += count * (actual == predicted)
            totals[1, actual] += count
            totals[2, predicted] += count
        return totals

    def _scores(self) -> dict[str, Floats]:
        """Return each metric by class, NaN where it is 0/0."""
        right, actual, predicted = self._totals()
        with np.errstate(invalid="ignore"):
            f1 = np.where(actual * predicted > 0, 2 * right / (actual + predicted), np.nan)
            return {"precision": right / predicted, "recall": right / actual, "f1": f1}

    def _select(self, scores: Floats, label: int | str | None, average: Average | None) -> float:
        if average not in (None, "macro", "micro"):
            raise ConfigError(
                f"Unknown average {average!r}. {choices(average, ['macro', 'micro'])}"
            )
        if label is not None and average is not None:
            raise ConfigError("Ask for one class or for an average, not for both.")
        if average == "micro" or not self.count:
            return self.accuracy  # Each error is one false positive and one false negative.
        if label is not None:
            scores = scores[[position(label, self._names, "class")]]
        elif average is None and len(scores) == 2:
            scores = scores[1:]
        defined = scores[~np.isnan(scores)]
        return float(defined.mean()) if defined.size else 0.0

    def _headline(self) -> str:
        scope = f"class {self._names[1]}" if len(self._names) == 2 else "mean over classes"
        rows = [["Examples", f"{self.count:,}", ""], ["Accuracy", f"{self.accuracy:.4f}", ""]]
        for name, scores in self._scores().items():
            skipped = np.isnan(scores).sum() if len(scores) > 2 else 0
            note = f"({scope}, leaving out {skipped} with 0/0)" if skipped else f"({scope})"
            rows.append([name.capitalize(), f"{self._select(scores, None, None):.4f}", note])
        return table(rows, left=3)

    def _class_report(self) -> str:
        scores, actual = self._scores(), self._totals()[1]
        title, shown = "Class", np.arange(len(self._names))
        if len(shown) > _REPORT_ROWS:
            title = "Classes with the lowest recall"
            shown = np.argsort(scores["recall"], kind="stable")[: _REPORT_ROWS // 2]
        rows = [
            [self._names[i], *(_score(by[i]) for by in scores.values()), f"{actual[i]:,.0f}"]
            for i in shown
        ]
        return table([[title, "Precision", "Recall", "F1", "Examples"], *rows])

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
            for (actual, predicted), count in self._pairs.most_common()
            if actual != predicted
        ]
        if not errors:
            return "No class was taken for another."
        listing = table([["Actual", "Predicted", "Count"], *errors[: _REPORT_ROWS // 2]], left=2)
        return f"Most frequent confusions\n{listing}"


def _actual_classes(batch: Batch, classes: int) -> NDArray[np.intp]:
    labels = batch.labels
    if labels.shape[1] > 1:
        batch.refuse(
            (labels >= 1).sum(1) > 1,
            "has several 1s in its label, but an Evaluation needs one class for each example. "
            "Evaluate each column on its own.",
        )
        batch.refuse(labels.max(1) <= 0, "has no 1 in its label. If it is padding, pass a mask.")
        return np.asarray(labels.argmax(1))
    indices = labels[:, 0]
    if batch.predictions.shape[1] == 1:  # A soft binary label counts as the nearer class.
        indices = np.where((indices > 0) & (indices < 1), indices > 0.5, indices)
    bad = (indices != indices.round()) | (indices < 0) | (indices >= classes)
    if bad.any():
        batch.refuse(
            bad,
            f"has the label {indices[bad][0]:g}, but with {classes} classes "
            f"a label is a whole number from 0 to {classes - 1}.",
        )
    return indices.astype(np.intp)


def _score(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.4f}"
