"""Callbacks that watch training."""

from collections.abc import Callable
from typing import Any

from samediff.config import whole


class Iteration:
    """One training step, as listeners see it. `number` and `epoch` count from 0."""

    def __init__(self, number: int, epoch: int, score: Callable[[], float]) -> None:
        self.number = number
        self.epoch = epoch
        self._score = score

    @property
    def score(self) -> float:
        """The score of the batch before the update. Reading it waits for the step to end."""
        return self._score()


class Listener:
    """Override any of these methods, and pass an instance to `fit(..., listeners=[...])`."""

    def on_epoch_start(self, model: Any) -> None:
        """Called before each pass over the data."""

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        """Called after each step. Training waits only if this reads the score or the model."""

    def on_epoch_end(self, model: Any) -> None:
        """Called after each pass over the data, once `model.epoch` counts it."""


class ScoreListener(Listener):
    """Print the score at every `every`-th iteration: DL4J's `ScoreIterationListener`."""

    def __init__(self, every: int = 10) -> None:
        self.every: int = whole(1).check(every, "`every` of ScoreListener")

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        if iteration.number % self.every == 0:
            print(f"Score at iteration {iteration.number} is {iteration.score:.6g}")
