"""The training loop. It starts steps without waiting, and collects their scores now and then."""

import math
import time
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from operator import itemgetter
from statistics import fmean
from typing import Any

import jax
import numpy as np

from samediff.config import FLAG
from samediff.data.batches import reading
from samediff.errors import ConfigError, DataError, NumericalError
from samediff.train.feed import Feed
from samediff.train.listeners import Iteration, Listener, StopTraining
from samediff.train.mode import PLAIN, Mode
from samediff.train.progress import ProgressBar, on_terminal
from samediff.train.resume import EpochStart, remainder
from samediff.train.step import SCORES_KEPT
from samediff.train.trainer import Trainer

_SECONDS_BETWEEN_READS = 0.25


@dataclass(frozen=True)
class History:
    """What one `fit` saw: each step's score before its update, and their mean in each epoch."""

    scores: list[float] = field(default_factory=list, repr=False)
    epoch_scores: list[float] = field(default_factory=list)


def fit(
    model: Any,
    trainer: Trainer,
    feed: Feed,
    listeners: Iterable[Listener],
    progress: bool | None,
    resume: bool = False,
    mode: Mode = PLAIN,
) -> History:
    """Train through `feed`. `model` is what the listeners are shown."""
    listeners = list(listeners) if isinstance(listeners, Iterable) else [listeners]
    for listener in listeners:
        if not isinstance(listener, Listener):
            raise ConfigError(
                f"`listeners` must hold instances of train.Listener, but got {listener!r}. "
                "Subclass it and override on_iteration."
            )
    with trainer.fitting(mode):
        if FLAG.check(resume, "`resume`"):
            feed = remainder(feed, trainer.iteration, trainer.epoch, trainer.epoch_start)
        shown = on_terminal() if progress is None else FLAG.check(progress, "`progress`")
        bar = ProgressBar(feed.epochs, feed.steps_per_epoch) if shown and feed.epochs else None
        with ExitStack() as stack:
            if bar:
                stack.callback(bar.close)
            run = _Run(model, trainer, feed, listeners, bar)
            for listener in listeners:
                stack.enter_context(listener._watching(model, trainer, run.history.scores))
            return run.train()


class _Run:
    """One `fit`. It runs ahead of the scores that it has read, even into later epochs."""

    def __init__(
        self,
        model: Any,
        trainer: Trainer,
        feed: Feed,
        listeners: list[Listener],
        bar: ProgressBar | None,
    ) -> None:
        self.model, self.trainer, self.feed = model, trainer, feed
        self.listeners, self.bar = listeners, bar
        self.history = History()
        self.first_iteration, self.first_epoch = trainer.iteration, trainer.epoch
        trainer.epoch_start = EpochStart(self.first_iteration - feed.skipped, feed.steps_per_epoch)
        self.started = 0
        self.unread_epochs: deque[slice] = deque()
        self.steps_between_reads = 1
        self.last_read = time.monotonic()

    def train(self) -> History:
        try:
            with suppress(StopTraining):
                self.tell("on_fit_start")
                for index in range(self.feed.epochs):
                    number = self.first_epoch + index * self.feed.counts_epochs
                    self.epoch(number, skipped=0 if index else self.feed.skipped)
        except BaseException:
            # The epochs that were finished still count.
            self.started = self.trainer.iteration - self.first_iteration
            self.collect()
            raise
        self.collect()
        return self.history

    def epoch(self, number: int, skipped: int) -> None:
        before = self.started
        self.tell("on_epoch_start")
        if self.trainer.bundling and not self.listeners:
            for stack in self.feed.stacks(number, skipped):
                self.steps(stack, number)
        with reading(self.feed.read(number, skipped + self.started - before)) as batches:
            for batch in batches:
                self.step(batch, number)
        if self.started == before and not skipped:
            raise DataError(
                f"The data gave no batch in epoch {number}. Pass at least one, "
                "and make sure that an iterable starts over each time that it is read."
            )
        self.unread_epochs.append(slice(before, self.started))
        if self.listeners:
            self.collect()
            self.tell("on_epoch_end")

    def steps(self, stack: Any, epoch: int) -> None:
        start, height = 0, len(jax.tree.leaves(stack)[0])
        while start < height:
            count = min(height - start, self.steps_between_reads - self.unread)
            part = itemgetter(slice(start, start := start + count))
            self.trainer.steps(stack if count == height else jax.tree.map(part, stack), epoch)
            self.advance(count)

    def step(self, batch: Any, epoch: int) -> None:
        if self.feed.before_step:
            self.feed.before_step(batch)
        for listener in self.listeners:
            listener._before_step(batch, self.first_iteration + self.started, epoch)
        self.trainer.step(batch, epoch, in_memory=self.feed.uniform)
        self.advance(1)
        if self.listeners:
            self.tell("on_iteration", self.iteration(self.started - 1, epoch, batch))

    def advance(self, steps: int) -> None:
        self.started += steps
        if self.unread >= self.steps_between_reads:
            self.collect()

    @property
    def unread(self) -> int:
        return self.started - len(self.history.scores)

    def tell(self, event: str, *arguments: Any) -> None:
        """Call each listener, even if an earlier one has asked to stop."""
        stop = None
        for listener in self.listeners:
            try:
                getattr(listener, event)(self.model, *arguments)
            except StopTraining as request:
                stop = request
        if stop:
            raise stop

    def iteration(self, index: int, epoch: int, batch: Any) -> Iteration:
        arrays = jax.tree.leaves(batch)
        examples = len(arrays[0]) if arrays and arrays[0].ndim else 0
        return Iteration(self.first_iteration + index, epoch, partial(self.score, index), examples)

    def score(self, index: int) -> float:
        if index >= len(self.history.scores):
            self.collect()
        return self.history.scores[index]

    def collect(self) -> None:
        """Wait for the steps under way and take their scores. Raise if one of them failed."""
        scores = self.history.scores
        if unread := self.unread:
            ring, first = self.trainer.read(lambda s: s.scores), self.first_iteration + len(scores)
            latest = ring.take(np.arange(first, first + unread) % SCORES_KEPT).tolist()
            scores.extend(takewhile(math.isfinite, latest))
        while self.unread_epochs and self.unread_epochs[0].stop <= len(scores):
            epoch = self.unread_epochs.popleft()
            if steps := scores[epoch]:  # A resumed epoch may have none left.
                self.history.epoch_scores.append(fmean(steps))
            start = EpochStart(self.first_iteration + epoch.stop, self.feed.steps_per_epoch)
            with self.trainer.lock:
                self.trainer.epoch += self.feed.counts_epochs
                self.trainer.epoch_start = start
        if len(scores) < self.started:
            raise NumericalError(
                f"Training stopped at iteration {self.first_iteration + len(scores)} (epoch "
                f"{self.trainer.epoch}): the loss or its gradient became NaN or overflowed. The "
                "model is as it was before that step. Look for NaN in the data, standardize the "
                "features, or lower the learning rate."
            )
        if unread:
            self.pace(unread)

    def pace(self, steps: int) -> None:
        """Aim at a few reads a second: enough for the bar and Ctrl-C, too few to slow a step."""
        now = time.monotonic()
        fitting = steps * _SECONDS_BETWEEN_READS / max(now - self.last_read, 1e-9)
        self.steps_between_reads = max(1, min(int(fitting), SCORES_KEPT))
        self.last_read = now
        if self.bar:
            epoch = min(len(self.history.epoch_scores), self.feed.epochs - 1)
            self.bar.show(
                epoch, self.feed.skipped + self.started, fmean(self.history.scores[-steps:])
            )
