"""Listeners that measure the model on held-out data: to report, or to stop at its best."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Any

from samediff.arrays import is_array
from samediff.config import FLAG, number, whole
from samediff.data.dataset import DataSet, datasets
from samediff.errors import ConfigError, DataError
from samediff.train.interval import SECONDS, IntervalListener
from samediff.train.listeners import Iteration, StopTraining

_MARGIN = number("of at least 0", lambda v: v >= 0)
_FINITE = number("that is finite", lambda _: True)


class EvaluativeListener(IntervalListener):
    """Call `model.evaluate(*arguments)`, by default after each epoch, and print the result.

    Attributes:
        results: Each result, by the number of steps that the model had taken.
    """

    def __init__(
        self,
        *arguments: Any,
        every_iterations: int | None = None,
        every_epochs: int | None = None,
        every_seconds: float | None = None,
        quiet: bool = False,
    ) -> None:
        super().__init__(every_iterations, every_epochs, every_seconds)
        if not arguments:
            raise ConfigError(
                "EvaluativeListener needs data, but got none. Pass what `evaluate` takes."
            )
        _check_rereadable(arguments[0], self)
        self._arguments = arguments
        self._quiet = FLAG.check(quiet, "`quiet` of EvaluativeListener")
        self.results: dict[int, Any] = {}
        self._latest: int | None = None

    def on_fit_start(self, model: Any) -> None:
        super().on_fit_start(model)
        self._latest = None

    def _act(self, model: Any) -> None:
        if (iteration := model.iteration) == self._latest:  # Two intervals were up at once.
            return
        self._latest = iteration
        result = self.results[iteration] = model.evaluate(*self._arguments)
        if not self._quiet:
            reports = result if isinstance(result, list) else [result]
            print(f"Evaluation after {iteration} iterations", *reports, sep="\n")


class EarlyStopping(IntervalListener):
    """End `fit` when a score on held-out data stops improving, and keep a copy of the best model.

    Each `fit` starts its search afresh.

    Args:
        score: A `DataSet` or an iterable of batches, for the model's `score` averaged over their
            examples; or a function from the model to a number.
        patience: Stop after this many scores in a row that fail to improve. None for never.
        min_improvement: A score improves if it beats the last that did by more than this.
        maximize: Whether a higher score is better, as an accuracy is.
        target: Stop at a score that is at least this good.
        max_seconds: Score the model and stop, at the first step to end this long into `fit`.
        every_iterations, every_epochs: When to score. By default, after each epoch.

    Attributes:
        best_model, best_score: A copy of the model at its best score. None before the first.
        scores: Each score, by the number of steps that the model had taken.
        reason: "patience", "target" or "max_seconds"; None if this listener did not stop `fit`.
    """

    def __init__(
        self,
        score: DataSet | Iterable[Any] | Callable[[Any], float],
        *,
        patience: int | None = 5,
        min_improvement: float = 0.0,
        maximize: bool = False,
        target: float | None = None,
        max_seconds: float | None = None,
        every_iterations: int | None = None,
        every_epochs: int | None = None,
    ) -> None:
        super().__init__(every_iterations, every_epochs, None)
        self._measure = score if callable(score) else self._mean_score(score)
        place = "`{}` of EarlyStopping".format
        self._patience = math.inf
        if patience is not None:
            self._patience = whole(1).check(patience, place("patience"))
        self._margin = _MARGIN.check(min_improvement, place("min_improvement"))
        self._sign = -1 if FLAG.check(maximize, place("maximize")) else 1
        self._target = None if target is None else _FINITE.check(target, place("target"))
        self._max_seconds = math.inf
        if max_seconds is not None:
            self._max_seconds = SECONDS.check(max_seconds, place("max_seconds"))
        self._start()

    def _start(self) -> None:
        self.best_model: Any = None
        self.best_score: float | None = None
        self.scores: dict[int, float] = {}
        self.reason: str | None = None
        self._to_beat, self._failures = math.inf, 0
        self._deadline = time.monotonic() + self._max_seconds

    def on_fit_start(self, model: Any) -> None:
        super().on_fit_start(model)
        self._start()

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        super().on_iteration(model, iteration)
        if time.monotonic() >= self._deadline:
            self._act(model)
            self._stop("max_seconds")

    def _act(self, model: Any) -> None:
        if (iteration := model.iteration) in self.scores:  # Two intervals were up at once.
            return
        score = self.scores[iteration] = self._score(model)
        cost = self._sign * score  # A NaN fails every comparison, so it is never the best.
        if cost < (math.inf if self.best_score is None else self._sign * self.best_score):
            self.best_model, self.best_score = copy.deepcopy(model), score
        if cost < self._to_beat - self._margin:
            self._to_beat, self._failures = cost, 0
        else:
            self._failures += 1
        if self._target is not None and cost <= self._sign * self._target:
            self._stop("target")
        if self._failures >= self._patience:
            self._stop("patience")

    def _score(self, model: Any) -> float:
        score = self._measure(model)
        try:
            return float(score)
        except (TypeError, ValueError) as error:
            raise ConfigError(
                f"`score` of EarlyStopping must return a number, but got a {type(score).__name__}. "
                "Return one figure, such as model.evaluate(data).accuracy."
            ) from error

    def _stop(self, reason: str) -> None:
        self.reason = reason
        raise StopTraining

    def _mean_score(self, data: Any) -> Callable[[Any], float]:
        batches = [data] if isinstance(data, DataSet) else data
        arrays = isinstance(data, tuple | list) and any(map(is_array, data))
        if arrays or is_array(data) or isinstance(data, str) or not isinstance(batches, Iterable):
            raise ConfigError(
                "`score` of EarlyStopping must be a DataSet, an iterable of batches or a function, "
                f"but got a {type(data).__name__}. Put arrays in a DataSet(features, labels)."
            )
        _check_rereadable(batches, self)

        def measure(model: Any) -> float:
            scored = [(model.score(batch), len(batch)) for batch in datasets(batches)]
            if not scored:
                raise DataError("The data of EarlyStopping gave no batch. Pass at least one.")
            scores, sizes = zip(*scored, strict=True)
            return fmean(scores, sizes)

        return measure


def _check_rereadable(data: Any, listener: object) -> None:
    if isinstance(data, Iterator):
        raise ConfigError(
            f"{type(listener).__name__} needs data that can be read again, but got a one-pass "
            "iterator. Pass a list, or an object whose __iter__ starts over."
        )
