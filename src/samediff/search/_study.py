"""A study that processes share, and that any of them may leave at any moment.

Beside it is a folder with the best model and the locks. A process holds a lock of its own while it
lives, so the others know at once that it was killed, which Optuna's heartbeat shows only in time.
"""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from filelock import FileLock, Timeout
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from samediff import formats
from samediff.errors import ConfigError, FileError, SameDiffError
from samediff.nn import ComputationGraph
from samediff.search._methods import Method
from samediff.search._picker import SetupError
from samediff.search._storage import (
    Goal,
    check_file,
    declare_void,
    naming_failures,
    open_study,
    sqlite_storage,
)

_STOPPED, _KILLED = "Its search was stopped.", "Its process was killed."


class Study:
    """One process's hold on a study. Methods that change it are called in a `turn`."""

    plain: optuna.Study
    _storage: BaseStorage

    def __init__(self, path: Path, storage: BaseStorage | None, goal: Goal) -> None:
        if not isinstance(storage, BaseStorage | None):
            raise ConfigError(
                f"`storage` must be one of Optuna's, but got a {type(storage).__name__}. "
                "For a URL, pass optuna.storages.RDBStorage(url)."
            )
        self._title, self._path = str(path), path.expanduser().resolve()
        self._given, self._goal = storage, goal
        self._folder = self._path.with_name(f"{self._path.name}.models")
        self._lock = FileLock(self._folder / "study.lock")
        self._worker = secrets.token_hex(6)
        self.last_error: Exception | None = None

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Open or make the study, and be known as one of its workers."""
        if self._given is None:
            check_file(self._path)
        try:
            self._folder.mkdir(exist_ok=True)
            self._lock.acquire()
        except OSError as error:
            raise FileError(
                f"Cannot write {self._folder}: {str(error.strerror).lower()}. "
                "Put the study in a folder that exists and may be written to."
            ) from error
        own = FileLock(self._folder / f"worker-{self._worker}.lock")
        with naming_failures(self._title):
            try:
                self._open()
                own.acquire()
            finally:
                self._lock.release()
            try:
                yield
            except ConfigError:
                if not self.best():
                    declare_void(self.plain)
                raise
            finally:
                with self._lock:
                    own.release()
                    self._recover()

    def _open(self) -> None:
        self._storage = self._given or sqlite_storage(self._path)
        name = self._path.stem if self._given else "samediff"
        alone = not self._living_workers()
        self.plain = open_study(self._storage, name, self._goal, alone=alone, title=self._title)
        if (best := self.best()) and not self._model_path(best.number).is_file():
            raise FileError(
                f"The best model of {self._title} should be {self._model_path(best.number)}, but "
                "is missing. Put it back, or delete the study."
            )

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep the other processes waiting, and deal with those that died."""
        with self._lock:
            self._recover()
            yield

    # Reading

    def trials(self) -> list[FrozenTrial]:
        """Those that count: all that have started, but for the ones that are to be repeated."""
        trials = self.plain.get_trials(deepcopy=False)
        repeated = {trial.user_attrs.get("repeats") for trial in trials}
        return [t for t in trials if t.state != TrialState.WAITING and t.number not in repeated]

    def best(self) -> FrozenTrial | None:
        """The first of the complete trials with the best score."""
        complete = self.plain.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return min(complete, key=lambda t: self._rank(t.values[0], t.number), default=None)

    def model(self, trial: FrozenTrial) -> Any:
        """The network of `trial`, which must be the best."""
        return formats.load(self._model_path(trial.number))

    def _rank(self, score: float, number: int) -> tuple[float, int]:
        return -score if self._goal.maximize else score, number

    def _model_path(self, number: int) -> Path:
        return self._folder / f"trial-{number}.samediff"

    # Starting and ending trials

    def has_more(self, method: Method) -> bool:
        """Whether there is anything left to try."""
        return self._has_queue() or method._next(self.trials(), 0) is not None

    def _has_queue(self) -> bool:
        return bool(self.plain.get_trials(deepcopy=False, states=[TrialState.WAITING]))

    def ask(self, method: Method, seed: int, first: Mapping[str, Any]) -> optuna.Trial:
        """Start a trial."""
        trials = self.trials()
        # With one seed for all, a resumed search or a second process would repeat the first draws.
        seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        if not self._has_queue() and (fixed := method._next(trials, seed) if trials else first):
            self.plain.enqueue_trial(dict(fixed))
        self.plain.sampler = method._sampler(seed)
        trial = self.plain.ask()
        trial.set_user_attr("worker", self._worker)
        return trial

    @contextmanager
    def recording(self, trial: optuna.Trial) -> Iterator[None]:
        """End `trial` as pruned or failed if the block raises, and go on."""
        try:
            yield
        except SetupError as error:
            trial.set_user_attr("error", str(error))
            raise
        except optuna.TrialPruned:
            self.plain.tell(trial, state=TrialState.PRUNED)
        except Exception as error:
            kind = "" if isinstance(error, SameDiffError) else f"{type(error).__name__}: "
            trial.set_user_attr("error", f"{kind}{error}")
            self.plain.tell(trial, state=TrialState.FAIL)
            self.last_error = error

    def complete(self, trial: optuna.Trial, score: float, net: ComputationGraph) -> None:
        """End `trial`. In this order, the best trial has its model whenever the process dies."""
        best, path = self.best(), self._model_path(trial.number)
        wins = not best or self._rank(score, trial.number) < self._rank(best.values[0], best.number)
        if wins:
            net.save(path)
        self.plain.tell(trial, score)
        if wins:
            for beaten in set(self._folder.glob("trial-*.samediff")) - {path}:
                beaten.unlink()

    def _recover(self) -> None:
        """Fail the trials that were left running, and queue them again.

        A repeat that is killed is not repeated: it may be what kills.
        """
        living = self._living_workers()
        for trial in self.plain.get_trials(states=[TrialState.RUNNING]):
            if trial.user_attrs.get("worker") in living:
                continue
            # A process that was killed in this very loop may have queued the repeat already.
            counts = any(other.number == trial.number for other in self.trials())
            killed = trial.user_attrs.get("worker") != self._worker
            if counts and not (killed and "repeats" in trial.user_attrs):
                values = trial.system_attrs.get("fixed_params", {}) | trial.params
                self.plain.enqueue_trial(values, user_attrs={"repeats": trial.number})
            study_id = self._storage.get_study_id_from_name(self.plain.study_name)
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
            error = trial.user_attrs.get("error", _KILLED if killed else _STOPPED)
            self._storage.set_trial_user_attr(trial_id, "error", error)
            self.plain.tell(trial.number, state=TrialState.FAIL)

    def _living_workers(self) -> set[str]:
        living = set()
        for path in self._folder.glob("worker-*.lock"):
            try:
                with FileLock(path, timeout=0):
                    pass
            except Timeout:
                living.add(path.stem.removeprefix("worker-"))
            else:
                path.unlink(missing_ok=True)
        return living
