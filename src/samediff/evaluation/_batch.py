"""What every metric does first: check a batch, and keep a row for each example that counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samediff.errors import DataError, ShapeError

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Batch:
    """Labels and predictions as `(rows, columns)`, a row for each unmasked example or step."""

    labels: Floats
    predictions: Floats
    counted: Flags  # False where a mask hides one output of a row; the other two hold 0 there.
    kept: Flags  # Which of the caller's examples and steps the rows are.
    single_precision: bool

    @classmethod
    def of(
        cls, labels: ArrayLike, predictions: ArrayLike, mask: ArrayLike | None, *, per_output: bool
    ) -> Self:
        """Check the arrays. Labels have the predictions' shape, or one value for each row.

        So has the mask, but the first only if `per_output`.
        """
        actual, predicted = _numbers(labels, "labels"), _numbers(predictions, "predictions")
        if predicted.ndim < 2:
            predicted = predicted.reshape(-1, 1)
        if not predicted.shape[1]:
            raise ShapeError(f"Predictions need a column, but have shape {predicted.shape}.")
        places = (predicted.shape[0], *predicted.shape[2:])
        one_column = (places[0], 1, *places[1:])
        if actual.shape == places:
            actual = actual.reshape(one_column)
        if actual.shape not in (predicted.shape, one_column):
            raise ShapeError(
                f"Predictions of shape {predicted.shape} need labels of that shape, or class "
                f"indices of shape {places}, but the labels have shape {actual.shape}."
            )
        shown = np.ones(places, bool) if mask is None else _numbers(mask, "mask") != 0
        if shown.shape == places:
            shown = shown.reshape(one_column)
        if shown.shape not in (one_column, predicted.shape if per_output else None):
            raise ShapeError(
                f"Predictions of shape {predicted.shape} need a mask of shape {places}"
                f"{' or of their own shape' * per_output}, but the mask has shape {shown.shape}."
            )
        kept = np.asarray(shown.any(1))
        actual, predicted, shown = (np.moveaxis(x, 1, -1)[kept] for x in (actual, predicted, shown))
        if shown.shape == actual.shape == predicted.shape:
            actual, predicted = np.where(shown, actual, 0), np.where(shown, predicted, 0)
        single = str(getattr(predictions, "dtype", "")).endswith("float32")
        batch = cls(actual, predicted, np.broadcast_to(shown, predicted.shape), kept, single)
        for name, rows in (("label", actual), ("prediction", predicted)):
            batch.refuse(
                ~np.isfinite(rows),
                f"has a {name} that is NaN or infinite. Look for such values in the data.",
            )
        return batch

    def refuse(self, bad: Flags, problem: str) -> None:
        """Raise an error that places the first `bad` row, if any, in the caller's arrays."""
        if bad.any():
            example, *steps = np.argwhere(self.kept)[np.argwhere(bad)[0, 0]]
            place = "".join(f", step {step}" for step in steps)
            raise DataError(f"Example {example}{place} {problem}")

    def rounded(self, thresholds: ArrayLike) -> Floats:
        """Round to the predictions' precision, so that a float32 0.3 is not above 0.3."""
        return np.asarray(thresholds, np.float32 if self.single_precision else float).astype(float)

    def bins(self, values: Floats, count: int) -> NDArray[np.intp]:
        """Place `values` among `count` equal bins from 0 to 1. An edge is in the bin above it."""
        return np.searchsorted(self.rounded(lower_edges(count)), values, side="right") - 1

    def require_probabilities(self, user: str) -> None:
        """Refuse predictions outside 0 to 1, which `user` has no place for."""
        if (bad := (self.predictions < 0) | (self.predictions > 1)).any():
            self.refuse(
                bad,
                f"has the prediction {self.predictions[bad][0]:g}, but {user} needs "
                "probabilities from 0 to 1. Apply a softmax or a sigmoid.",
            )

    def class_scores(self) -> Floats:
        """Return a column for each class: a single one is the probability of class 1 of two."""
        scores = self.predictions
        return scores if scores.shape[1] > 1 else np.hstack([1 - scores, scores])

    def classes(self) -> NDArray[np.intp]:
        """Return each row's actual class, from one-hot labels or indices."""
        labels, count = self.labels, max(self.predictions.shape[1], 2)
        if labels.shape[1] > 1:
            self.refuse(
                (labels >= 1).sum(1) > 1,
                "has several 1s in its label, but this evaluation needs one class for each "
                "example. Use EvaluationBinary or ROCBinary for independent outputs.",
            )
            self.refuse(labels.max(1) <= 0, "has no 1 in its label. If it is padding, pass a mask.")
            return np.asarray(labels.argmax(1))
        indices = labels[:, 0]
        if self.predictions.shape[1] == 1:  # A soft binary label counts as the nearer class.
            indices = np.where((indices > 0) & (indices < 1), indices > 0.5, indices)
        bad = (indices != indices.round()) | (indices < 0) | (indices >= count)
        if bad.any():
            self.refuse(
                bad,
                f"has the label {indices[bad][0]:g}, but with {count} classes "
                f"a label is a whole number from 0 to {count - 1}.",
            )
        return indices.astype(np.intp)

    def one_hot(self) -> Flags:
        """Return `classes` in the shape of `class_scores`."""
        return np.equal.outer(self.classes(), np.arange(max(self.predictions.shape[1], 2)))

    def positives(self) -> Flags:
        """Return the labels of independent yes-or-no outputs. A soft one counts as the nearer."""
        self.require_label_columns()
        if (bad := (self.labels < 0) | (self.labels > 1)).any():
            self.refuse(
                bad, f"has the label {self.labels[bad][0]:g}, but it must be 0 (no) or 1 (yes)."
            )
        return self.labels > 0.5

    def require_label_columns(self) -> None:
        """Refuse class indices where each output needs a label of its own."""
        if self.labels.shape != self.predictions.shape:
            raise ShapeError(
                f"Each column needs its own label, but the labels have {self.labels.shape[1]} and "
                f"the predictions {self.predictions.shape[1]}. "
                "Columns go on axis 1: (n, columns) or (n, columns, time)."
            )


def lower_edges(bins: int) -> Floats:
    """Where each of `bins` equal bins from 0 to 1 starts, rounded as in DL4J."""
    return np.arange(bins, dtype=np.float64) * (1 / bins)


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be an array of numbers: {error}.") from error
