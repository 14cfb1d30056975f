"""One trial: its network, and `fit` with a score after each epoch."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

import numpy as np

from samediff.arrays import is_array
from samediff.config import whole
from samediff.data.dataset import PARTS, DataSet, each
from samediff.errors import ConfigError, DataError, NumericalError
from samediff.nn import ComputationGraph
from samediff.search._metrics import Data, Metric
from samediff.search._picker import Picker, SetupError
from samediff.train import EarlyStopping, Listener
from samediff.train.feed import DEFAULT_BATCH_SIZE, is_batches

if TYPE_CHECKING:
    from optuna import Trial

Space = Callable[[Picker], ComputationGraph]
BatchSize = int | Callable[[Picker], int] | None

_MOST_REVIEWS = 20  # A pruner reads the study, which takes longer than a small epoch.


class Candidate(NamedTuple):
    net: ComputationGraph
    batch_size: int | None


@dataclass(frozen=True)
class Training:
    """What is the same for all trials."""

    space: Space
    training: Data
    validation: Data
    metric: Metric
    epochs: int
    batch_size: BatchSize
    patience: int | None
    listeners: list[Listener]
    _built: WeakSet[ComputationGraph] = field(default_factory=WeakSet, init=False)

    def __post_init__(self) -> None:
        if not callable(self.space):
            raise ConfigError(
                f"`space` must be a function that builds a network, but got a "
                f"{type(self.space).__name__}. Write one that takes a Picker."
            )
        _check_data(self.training, "`training`")
        _check_data(self.validation, "`validation`")
        whole(1).check(self.epochs, "`epochs`")
        if self.patience is not None:
            whole(1).check(self.patience, "`patience`")
        if self.batch_size is not None and not isinstance(self.training, DataSet):
            raise ConfigError("`training` makes its own batches. Leave `batch_size` out.")
        if self.batch_size is not None and not callable(self.batch_size):
            whole(1).check(self.batch_size, "`batch_size`")
        for wrong in (x for x in self.listeners if not isinstance(x, Listener)):
            raise ConfigError(f"`listeners` must hold train.Listeners, but got {wrong!r}.")

    def digest(self) -> str:
        """It stands for the examples that are in memory."""
        digest = hashlib.sha256()
        for data in (x for x in (self.training, self.validation) if isinstance(x, DataSet)):
            for array in (x for part in PARTS for x in each(getattr(data, part)) if x is not None):
                digest.update(repr(array.shape).encode())
                digest.update(np.ascontiguousarray(array).reshape(-1).view("uint8").data)
        return digest.hexdigest()

    def candidate(self, pick: Picker) -> Candidate:
        """Pick all the values of a trial."""
        if not isinstance(net := self.space(pick), ComputationGraph):
            raise SetupError(
                f"`space` must return a network, but returned a {type(net).__name__}. "
                "End it with `return MultiLayerNetwork(...)`."
            )
        if net in self._built:
            raise SetupError(
                "`space` must return a new network, but returned one that an earlier trial has "
                "trained. Build or load it inside the function."
            )
        self._built.add(net)
        self.metric.check(net)
        size = self.batch_size(pick) if callable(self.batch_size) else self.batch_size
        pick._check_all_used()
        if size is None and isinstance(self.training, DataSet):
            size = DEFAULT_BATCH_SIZE
        return Candidate(net, size)

    def fit(self, trial: "Trial", candidate: Candidate, deadline: float) -> tuple[float, Any]:
        """Return the best score of any epoch, and the network as it was then."""
        from optuna import TrialPruned

        stride = math.ceil(self.epochs / _MOST_REVIEWS)

        def score(net: ComputationGraph) -> float:
            value, epoch = self.metric(net, self.validation), len(stopping.scores) + 1
            trial.report(value, epoch)
            # After its last epoch a trial has been paid for, and its result is worth having.
            if epoch < self.epochs and epoch % stride == 0 and trial.should_prune():
                raise TrialPruned
            return value

        left = max(deadline - time.monotonic(), 1e-9)
        stopping: EarlyStopping = EarlyStopping(
            score,
            patience=self.patience,
            maximize=self.metric.maximize,
            max_seconds=left if math.isfinite(left) else None,
        )
        candidate.net.fit(
            self.training,
            epochs=self.epochs,
            batch_size=candidate.batch_size,
            listeners=[*self.listeners, stopping],
            progress=False,
        )
        if stopping.best_score is None:
            raise NumericalError(f"No epoch gave a finite {self.metric.name}.")
        trial.set_user_attr(
            "best_epoch", [*stopping.scores.values()].index(stopping.best_score) + 1
        )
        if stopping.reason:
            trial.set_user_attr("stopped_by", stopping.reason)
        return stopping.best_score, stopping.best_model


def _check_data(data: Data, place: str) -> None:
    if isinstance(data, DataSet):
        if not len(data):
            raise DataError(f"{place} has no examples. Give it some.")
        return
    arrays = isinstance(data, tuple | list) and any(map(is_array, data))
    if arrays or not is_batches(data) or not isinstance(data, Iterable):
        raise DataError(
            f"{place} must be a DataSet or an iterable of batches, but got a "
            f"{type(data).__name__}. Put arrays in a DataSet(features, labels)."
        )
    if isinstance(data, Iterator):
        raise DataError(
            f"{place} is read in each epoch, but is a one-pass iterator. "
            "Pass a list, or an object whose __iter__ starts over."
        )
