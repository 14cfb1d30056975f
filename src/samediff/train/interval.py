"""When a listener that acts now and then is due."""

import time
from abc import ABC, abstractmethod
from typing import Any

from samediff.config import number, whole
from samediff.train.listeners import Iteration, Listener

SECONDS = number("above 0", lambda v: v > 0)


class IntervalListener(Listener, ABC):
    """Acts whenever one of the given intervals is up; with none given, after each epoch.

    Steps and epochs are counted from the model's first, so a resumed run acts at the same points.
    """

    def __init__(
        self, every_iterations: int | None, every_epochs: int | None, every_seconds: float | None
    ) -> None:
        def checked(name: str, value: Any, accepts: Any) -> Any:
            place = f"`{name}` of {type(self).__name__}"
            return None if value is None else accepts.check(value, place)

        self._iterations = checked("every_iterations", every_iterations, whole(1))
        self._epochs = checked("every_epochs", every_epochs, whole(1))
        self._seconds = checked("every_seconds", every_seconds, SECONDS)
        if not (self._iterations or self._epochs or self._seconds):
            self._epochs = 1
        self._acted_at = time.monotonic()
        self._epoch = self._steps = 0

    def on_fit_start(self, model: Any) -> None:
        self._acted_at = time.monotonic()

    def on_epoch_start(self, model: Any) -> None:
        self._epoch, self._steps = model.epoch, 0

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        self._steps += 1
        counted = self._iterations and (iteration.number + 1) % self._iterations == 0
        if counted or (self._seconds and time.monotonic() - self._acted_at >= self._seconds):
            _ = iteration.score  # This raises if a step has failed.
            self._act_now(model)

    def on_epoch_end(self, model: Any) -> None:
        # A whole DataSet counts no epochs: each of its passes is a step, or with `tbptt` several.
        counts = model.epoch > self._epoch
        passes = model.epoch if counts else model.iteration // max(self._steps, 1)
        if self._epochs and passes % self._epochs == 0:
            self._act_now(model)

    def _act_now(self, model: Any) -> None:
        self._act(model)
        self._acted_at = time.monotonic()

    @abstractmethod
    def _act(self, model: Any) -> None: ...
