"""Callbacks that watch training."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from samediff.config import whole
from samediff.train.trainer import Trainer


class Iteration:
    """One training step, as listeners see it. `number` and `epoch` count from 0."""

    def __init__(
        self, number: int, epoch: int, score: Callable[[], float], examples: int = 0
    ) -> None:
        self.number = number
        self.epoch = epoch
        self.examples = examples
        self._score = score

    @property
    def score(self) -> float:
        """The score of the batch before the update. Reading it waits for the step to end."""
        return self._score()


class StopTraining(Exception):  # noqa: N818  (like StopIteration, it is no error)
    """A listener raises this to make `fit` return, once the others have heard the same event."""


class Listener:
    """Override any of these methods, and pass an instance to `fit(..., listeners=[...])`."""

    def on_fit_start(self, model: Any) -> None:
        """Called once in each `fit`, before anything else."""

    def on_epoch_start(self, model: Any) -> None:
        """Called before each pass over the data."""

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        """Called after each step. Training waits only if this reads the score or the model."""

    def on_epoch_end(self, model: Any) -> None:
        """Called after each pass over the data, once `model.epoch` counts it."""

    def _watching(
        self, model: Any, trainer: Trainer, scores: list[float]
    ) -> AbstractContextManager[None]:
        """What surrounds a `fit`, however it ends. `scores` grows as the loop reads them."""
        return nullcontext()

    def _before_step(self, batch: Any, number: int, epoch: int) -> None:
        """Called with the batch as the trainer's objective takes it."""


class ScoreListener(Listener):
    """Print the score at every `every`-th iteration: DL4J's `ScoreIterationListener`."""

    def __init__(self, every: int = 10) -> None:
        self.every: int = whole(1).check(every, "`every` of ScoreListener")

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        if iteration.number % self.every == 0:
            print(f"Score at iteration {iteration.number} is {iteration.score:.6g}")


class PerformanceListener(Listener):
    """Print the speed of each `every` steps. A `fit`'s first, which may compile, is left out."""

    def __init__(self, every: int = 100) -> None:
        self.every: int = whole(1).check(every, "`every` of PerformanceListener")
        self._since: float | None = None
        self._steps = self._examples = 0

    def on_fit_start(self, model: Any) -> None:
        self._since = None

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        self._steps += 1
        self._examples += iteration.examples
        if self._since is not None and self._steps < self.every:
            return
        score = iteration.score  # This waits for the steps that are being timed.
        now = time.perf_counter()
        if self._since is not None:
            seconds = now - self._since
            print(
                f"Iteration {iteration.number}: {self._steps / seconds:,.1f} batches/s, "
                f"{self._examples / seconds:,.1f} examples/s, score {score:.6g}"
            )
        self._since, self._steps, self._examples = now, 0, 0
