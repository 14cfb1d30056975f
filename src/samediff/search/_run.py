"""The search: trials, one after another, until a limit is reached."""

import gc
import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.config import FLAG, Accepts, whole
from samediff.errors import ConfigError, UnsupportedError
from samediff.files import PathLike, as_path
from samediff.search._methods import TPE, Grid, Method
from samediff.search._metrics import Data, Measure, Metric
from samediff.search._picker import Picker
from samediff.search._progress import progress_bar
from samediff.search._result import Result
from samediff.search._training import BatchSize, Space, Training
from samediff.train import Listener
from samediff.train.interval import SECONDS
from samediff.train.progress import on_terminal
from samediff.train.step import SEED

if TYPE_CHECKING:
    from optuna.pruners import BasePruner
    from optuna.storages import BaseStorage

    from samediff.search._study import Study

_HOPELESS = 50  # If this many trials fail before any completes, the fault is not in their values.
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_OF_A_LARGE_TRIAL = 1.0

_METHOD = Accepts(
    "search.TPE(), search.Random(), search.Grid() or search.Genetic()",
    lambda value: isinstance(value, Method),
)
_VALUES = Accepts(
    "a dictionary from names to numbers, text, True, False or None",
    lambda given: (
        isinstance(given, Mapping)
        and all(isinstance(x, int | float | str | np.generic | None) for x in given.values())
    ),
    lambda given: {k: x.item() if isinstance(x, np.generic) else x for k, x in given.items()},
)


def run(
    space: Space,
    training: Data,
    validation: Data,
    *,
    epochs: int,
    trials: int | None = None,
    max_seconds: float | None = None,
    metric: str | Measure = "loss",
    maximize: bool | None = None,
    method: Method | None = None,
    first: Mapping[str, Any] | None = None,
    prune: "bool | BasePruner" = True,
    patience: int | None = None,
    batch_size: BatchSize = None,
    listeners: Iterable[Listener] = (),
    study: PathLike = "search.db",
    storage: "BaseStorage | None" = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Result:
    """Train networks from `space`, and keep the one that scores best on `validation`.

    Calling it again with the same `study`, later or from other processes at once, adds to it.

    Args:
        space: A function from a `Picker` to a new network.
        training, validation: Each a `DataSet` or an iterable of batches, as the network sees it.
        epochs: The most that a trial trains. Its score is that of its best epoch.
        trials: How many the study is to have in all. Failed and pruned ones count.
        max_seconds: How long this call may take. The trial under way is then scored as it is.
        metric: "loss", the name of an evaluation's metric, or a function of the network and
            `validation`.
        maximize: Whether a higher score is better. A metric's name implies it.
        method: `TPE()`, which is the default, `Random()`, `Grid()` or `Genetic()`.
        first: Values, by name, for the study's first trial.
        prune: Whether to end trials that are worse than most; or one of Optuna's pruners.
        patience: End a trial after this many epochs in a row that fail to improve.
        batch_size: For a `DataSet`: 32 by default, or a function from a `Picker` to a size.
        listeners: They hear the `fit` of each trial.
        study: The SQLite file. The best model is kept in a folder beside it.
        storage: One of Optuna's storages, to hold the study in place of that file.
        seed: Fixes what is picked. A network has a seed of its own.
        progress: Whether to show a bar. By default, on a terminal.
    """
    require_extra()
    from samediff.search._storage import Goal
    from samediff.search._study import Study

    heard = [*listeners] if isinstance(listeners, Iterable) else [listeners]
    scored = Metric(metric, maximize)
    work = Training(space, training, validation, scored, epochs, batch_size, patience, heard)
    if trials is None and max_seconds is None and not isinstance(method, Grid):
        raise ConfigError("Only a grid ends by itself. Give the search `trials` or `max_seconds`.")
    seconds = math.inf if max_seconds is None else SECONDS.check(max_seconds, "`max_seconds`")
    search = _Search(
        work,
        Study(as_path(study), storage, Goal(scored.name, scored.maximize, work.digest())),
        TPE() if method is None else _METHOD.check(method, "`method`"),
        {} if first is None else _VALUES.check(first, "`first`"),
        SEED.check(seed, "`seed`"),
        math.inf if trials is None else whole(1).check(trials, "`trials`"),
        time.monotonic() + seconds,
    )
    pruner = _pruner(prune, epochs)
    shown = on_terminal() if progress is None else FLAG.check(progress, "`progress`")
    with search.study.joined(), progress_bar(trials, shown) as show:
        search.study.plain.pruner = pruner
        return search.run(show)


def require_extra() -> None:
    """Raise unless the libraries that a search needs are installed."""
    if not all(map(find_spec, ("optuna", "filelock"))):
        raise UnsupportedError("A search needs Optuna: pip install 'samediff[search]'.")


def _pruner(prune: "bool | BasePruner", epochs: int) -> "BasePruner":
    from optuna import pruners

    if isinstance(prune, pruners.BasePruner):
        return prune
    if not isinstance(prune, bool):
        raise ConfigError(f"`prune` must be True, False or an Optuna pruner, but got {prune!r}.")
    # The first epochs favour high learning rates, which often lose in the end.
    return pruners.MedianPruner(n_warmup_steps=epochs // 4) if prune else pruners.NopPruner()


@dataclass(frozen=True)
class _Search:
    """One process's part in a search."""

    work: Training
    study: "Study"
    method: Method
    first: Mapping[str, Any]
    seed: int
    trials: float
    deadline: float

    def run(self, show: Callable[[int, str], None]) -> Result:
        self.report(show)
        while True:
            since, started = time.monotonic(), self.try_one()
            self.report(show)
            with self.study.turn():
                busy = not all(trial.state.is_finished() for trial in self.study.trials())
                if time.monotonic() >= self.deadline or not (started or busy or self.is_owed()):
                    return self.result()
            if not started:  # Another process's trial may yet be the best, or be killed.
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            elif time.monotonic() - since > _SECONDS_OF_A_LARGE_TRIAL:
                gc.collect()  # A network's arrays and compiled code are held by cycles.

    def is_owed(self) -> bool:
        """Whether another trial is due."""
        trials = self.study.trials()
        hopeless = sum(t.state.is_finished() for t in trials) >= _HOPELESS and not self.study.best()
        return len(trials) < self.trials and not hopeless and self.study.has_more(self.method)

    def try_one(self) -> bool:
        """Run a trial, if one is due."""
        study, candidate, outcome = self.study, None, None
        with study.turn():  # The next process to ask must see all that this trial has picked.
            if not self.is_owed():
                return False
            trial = study.ask(self.method, self.seed, self.first)
            with study.recording(trial):
                pick = Picker(trial, self.first if trial.number == 0 else None)
                candidate = self.work.candidate(pick)
        if candidate:
            with study.recording(trial):
                outcome = self.work.fit(trial, candidate, self.deadline)
        if outcome:
            with study.turn():
                study.complete(trial, *outcome)
        return True

    def report(self, show: Callable[[int, str], None]) -> None:
        done, best = sum(t.state.is_finished() for t in self.study.trials()), self.study.best()
        show(done, f"best {self.work.metric.name} {best.value:.4g}" if best else "")

    def result(self) -> Result:
        trials = self.study.trials()
        if best := self.study.best():
            return Result(self.study.plain, trials, best, self.study.model(best), self.work.space)
        errors = [trial.user_attrs["error"] for trial in trials if "error" in trial.user_attrs]
        reason = (
            f"The last error was: {errors[-1]}" if errors else "Allow more time, or prune less."
        )
        raise ConfigError(
            f"No trial of {len(trials)} was completed. {reason}"
        ) from self.study.last_error
