"""Whether predicted probabilities come true as often as they say."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samediff.config import whole
from samediff.evaluation import _plots
from samediff.evaluation._base import BaseEvaluation
from samediff.evaluation._batch import Batch, Counts, Floats
from samediff.evaluation._report import score, table
from samediff.evaluation._state import Sums

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Reliability(NamedTuple):
    """A reliability diagram: an entry for each bin of probabilities that has examples."""

    predicted: Floats  # The mean probability.
    observed: Floats  # The share of the examples that have the class.
    counts: Counts


@dataclass
class _Bins(Sums):
    predicted: Counts  # By class: how often it had the highest probability.
    # By class and reliability bin.
    totals: Counts
    positives: Counts
    probability_sums: Floats
    # By histogram bin; `own` also by class, and only for the examples of that class.
    probabilities: Counts
    residuals: Counts
    own_probabilities: Counts
    own_residuals: Counts

    def examples(self) -> Counts:
        return np.asarray(self.totals.sum(1))


class EvaluationCalibration(BaseEvaluation[_Bins]):
    """How well a classifier's probabilities match the frequencies of the classes.

    Reliability diagrams have `bins` equal bins from 0 to 1, and histograms `histogram_bins`.
    A single column is the probability of class 1 of two. A row of labels may have several 1s.

    >>> from samediff.evaluation import EvaluationCalibration
    >>> result = EvaluationCalibration(bins=2).add([0, 0, 1, 0], [0.25, 0.25, 0.75, 0.75])
    >>> result.reliability(1).observed.tolist(), result.calibration_error(1)
    ([0.0, 0.5], 0.25)
    """

    def __init__(
        self, class_names: Iterable[str] | None = None, *, bins: int = 10, histogram_bins: int = 50
    ) -> None:
        place = "of EvaluationCalibration"
        super().__init__(
            class_names,
            bins=whole(1).check(bins, f"`bins` {place}"),
            histogram_bins=whole(1).check(histogram_bins, f"`histogram_bins` {place}"),
        )

    @property
    def label_counts(self) -> Counts:
        """The number of examples of each class."""
        return np.asarray(self._state.positives.sum(1))

    @property
    def prediction_counts(self) -> Counts:
        """How often each class had the highest probability."""
        return self._state.predicted.copy()

    def reliability(self, label: int | str) -> Reliability:
        """Return a class's mean probability and actual frequency in each bin that has examples."""
        self._require_examples()
        state, index = self._state, self._position(label)
        used = (index, np.flatnonzero(state.totals[index]))
        counts = state.totals[used]
        sums, positives = state.probability_sums[used], state.positives[used]
        return Reliability(sums / counts, positives / counts, counts)

    def calibration_error(self, label: int | str | None = None) -> float:
        """Return how far a class's diagram is from the diagonal, on average over the examples.

        Without a `label` it is the mean over the classes. It is NaN while there are no examples.
        """
        if not self._count:
            return float("nan")
        gaps = np.abs(self._state.probability_sums - self._state.positives).sum(1)
        return float(gaps[self._positions(label)].mean() / self._count)

    def probability_histogram(self, label: int | str | None = None) -> Counts:
        """Count all probabilities by bin, or those that a class got on its own examples."""
        return self._histogram(self._state.probabilities, self._state.own_probabilities, label)

    def residual_histogram(self, label: int | str | None = None) -> Counts:
        """Count every `|label - probability|` by bin, or those of a class on its own examples."""
        return self._histogram(self._state.residuals, self._state.own_residuals, label)

    def plot(self, label: int | str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram of one class or of all, on `ax` or in a new figure."""
        self._require_examples()
        diagrams = [(self._names[i], *self.reliability(i)[:2]) for i in self._positions(label)]
        return _plots.reliability(ax, diagrams)

    def plot_probabilities(
        self, label: int | str | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw `probability_histogram`, on `ax` or in a new figure."""
        self._require_examples()
        return _plots.histogram(ax, self.probability_histogram(label), "Probability")

    def plot_residuals(self, label: int | str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw `residual_histogram`, on `ax` or in a new figure."""
        self._require_examples()
        return _plots.histogram(ax, self.residual_histogram(label), "|label - probability|")

    def _histogram(self, overall: Counts, own: Counts, label: int | str | None) -> Counts:
        return np.array(overall if label is None else own[self._position(label)])

    def _empty(self, width: int) -> _Bins:
        bins, fine = self._settings["bins"], self._settings["histogram_bins"]
        return _Bins(
            predicted=np.zeros(width, np.int64),
            totals=np.zeros((width, bins), np.int64),
            positives=np.zeros((width, bins), np.int64),
            probability_sums=np.zeros((width, bins)),
            probabilities=np.zeros(fine, np.int64),
            residuals=np.zeros(fine, np.int64),
            own_probabilities=np.zeros((width, fine), np.int64),
            own_residuals=np.zeros((width, fine), np.int64),
        )

    def _measure(self, batch: Batch) -> _Bins:
        batch.require_probabilities("EvaluationCalibration")
        scores = batch.class_scores()
        actual = batch.positives() if batch.labels.shape[1] > 1 else batch.one_hot()
        bins, fine = self._settings["bins"], self._settings["histogram_bins"]
        coarse, by_score = batch.bins(scores, bins), batch.bins(scores, fine)
        by_residual = batch.bins(batch.rounded(np.abs(actual - scores)), fine)
        return _Bins(
            predicted=np.bincount(scores.argmax(1), minlength=scores.shape[1]),
            totals=_by_class(coarse, bins, np.ones_like(actual)).astype(np.int64),
            positives=_by_class(coarse, bins, actual).astype(np.int64),
            probability_sums=_by_class(coarse, bins, scores),
            probabilities=np.bincount(by_score.ravel(), minlength=fine),
            residuals=np.bincount(by_residual.ravel(), minlength=fine),
            own_probabilities=_by_class(by_score, fine, actual).astype(np.int64),
            own_residuals=_by_class(by_residual, fine, actual).astype(np.int64),
        )

    def _headline(self) -> str:
        return f"calibration error {self.calibration_error():.4f}"

    def _report(self) -> str:
        actual, predicted = self.label_counts, self.prediction_counts
        rows = [
            [name, score(self.calibration_error(i)), f"{actual[i]:,}", f"{predicted[i]:,}"]
            for i, name in enumerate(self._names)
        ]
        rows.append(["(mean)", score(self.calibration_error()), "", ""])
        report = table([["Class", "Calibration error", "Examples", "Predicted"], *rows])
        return f"Examples  {self._count:,}\n\n{report}"


def _by_class(places: NDArray[np.intp], bins: int, values: Floats | NDArray[np.bool_]) -> Floats:
    """Sum `values`, `(rows, classes)`, into the bins at `places`: `(classes, bins)`."""
    classes = places.shape[1]
    cells = (places + np.arange(classes) * bins).ravel()
    return np.bincount(cells, values.ravel(), classes * bins).reshape(classes, bins).astype(float)
