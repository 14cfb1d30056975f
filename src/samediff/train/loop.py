"""The training loop. It starts steps without waiting, and collects their scores now and then."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from samediff.errors import ConfigError, DataError, NumericalError
from samediff.train.feed import Feed
from samediff.train.interrupts import InterruptGuard
from samediff.train.listeners import Iteration, Listener
from samediff.train.progress import ProgressBar, on_terminal
from samediff.train.step import SCORES_KEPT
from samediff.train.trainer import Trainer

_SECONDS_BETWEEN_READS = 0.25


@dataclass(frozen=True)
class History:
    """What one `fit` saw: each step's score before its update, and their mean in each epoch."""

    scores: list[float] = field(default_factory=list, repr=False)
    epoch_scores: list[float] = field(default_factory=list)


def fit(
    model: Any, trainer: Trainer, feed: Feed, listeners: Iterable[Listener], progress: bool | None
) -> History:
    """Train through `feed`. `model` is what the listeners are shown."""
    listeners = list(listeners) if isinstance(listeners, Iterable) else [listeners]
    for listener in listeners:
        if not isinstance(listener, Listener):
            raise ConfigError(
                f"`listeners` must hold instances of train.Listener, but got {listener!r}. "
                "Subclass it and override on_iteration."
            )
    with trainer.session(), InterruptGuard() as guard:
        shown = on_terminal() if progress is None else progress
        bar = ProgressBar(feed.epochs, feed.steps_per_epoch) if shown else None
        try:
            run = _Run(model, trainer, listeners, guard, bar)
            for _ in range(feed.epochs):
                run.epoch(feed)
        finally:
            if bar:
                bar.close()
    return run.history


class _Run:
    def __init__(
        self,
        model: Any,
        trainer: Trainer,
        listeners: list[Listener],
        guard: InterruptGuard,
        bar: ProgressBar | None,
    ) -> None:
        self.model, self.trainer, self.listeners = model, trainer, listeners
        self.guard, self.bar = guard, bar
        self.history = History()
        self.first_iteration = trainer.iteration
        self.started = 0
        self.steps_between_reads = 1
        self.last_read = time.monotonic()

    def epoch(self, feed: Feed) -> None:
        trainer, scores, before = self.trainer, self.history.scores, self.started
        for listener in self.listeners:
            listener.on_epoch_start(self.model)
        for batch in feed.batches(trainer.epoch):
            self.guard.call(trainer.step, batch)
            self.started += 1
            if self.started - len(scores) >= self.steps_between_reads:
                self.collect()
            if self.listeners:
                self.tell_listeners(self.started - 1)
        if self.started == before:
            raise DataError(
                f"The data gave no batch in epoch {trainer.epoch}. Pass at least one, "
                "and make sure that an iterable starts over each time that it is read."
            )
        self.collect()
        self.history.epoch_scores.append(math.fsum(scores[before:]) / (self.started - before))
        trainer.epoch += feed.counts_epochs
        for listener in self.listeners:
            listener.on_epoch_end(self.model)

    def tell_listeners(self, index: int) -> None:
        score = partial(self.score, index)
        iteration = Iteration(self.first_iteration + index, self.trainer.epoch, score)
        for listener in self.listeners:
            listener.on_iteration(self.model, iteration)

    def score(self, index: int) -> float:
        if index >= len(self.history.scores):
            self.collect()
        return self.history.scores[index]

    def collect(self) -> None:
        """Wait for the steps under way and take their scores. Raise if one of them failed."""
        scores = self.history.scores
        if len(scores) == self.started:
            return
        ring = self.trainer.scores()
        first, end = self.first_iteration + len(scores), self.first_iteration + self.started
        for iteration in range(first, end):
            if math.isnan(score := ring.item(iteration % SCORES_KEPT)):
                raise NumericalError(
                    f"Training stopped at iteration {iteration} (epoch {self.trainer.epoch}): the "
                    "loss or its gradient became NaN or overflowed. The model is as it was before "
                    "that step. Look for NaN in the data, standardize the features, or lower the "
                    "learning rate."
                )
            scores.append(score)
        # Aim at a few reads a second: enough for the bar and for Ctrl-C, too few to slow a step.
        now = time.monotonic()
        pace = (end - first) / max(now - self.last_read, 1e-9)
        self.steps_between_reads = max(1, min(int(pace * _SECONDS_BETWEEN_READS), SCORES_KEPT))
        self.last_read = now
        if self.bar:
            recent = math.fsum(scores[first - end :]) / (end - first)
            self.bar.show(len(self.history.epoch_scores), self.started, recent)
