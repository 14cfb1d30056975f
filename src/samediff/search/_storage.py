"""Opening a study: its SQLite file, its version, and what it was a search for."""

import logging
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import optuna
from optuna.exceptions import ExperimentalWarning, StorageInternalError
from optuna.storages import BaseStorage, RDBStorage
from optuna.study import StudyDirection
from optuna.trial import TrialState
from sqlalchemy import NullPool
from sqlalchemy.exc import SQLAlchemyError

from samediff.errors import ConfigError, FileError, FormatError, UnsupportedError

_VERSION = 1
_VERSION_KEY, _DATA_KEY, _VOID_KEY = "samediff_format", "samediff_data", "samediff_void"


class Goal(NamedTuple):
    """Scores can be compared only if all of this is the same."""

    metric: str
    maximize: bool
    data: str
    """A digest of the examples."""


def check_file(path: Path) -> None:
    """Refuse a file that holds anything but Optuna's tables."""
    if not path.exists():
        return
    try:
        with closing(_connect(path)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except sqlite3.OperationalError as error:
        raise FileError(f"Cannot open the study {path}: {error}. Name another file.") from error
    except sqlite3.DatabaseError as error:
        raise FormatError(f"{path} is not a study: {error}. Name another file.") from error
    if tables and "studies" not in tables:
        raise FormatError(f"{path} is a database, but not a study. Name another file.")


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60)


def sqlite_storage(path: Path) -> BaseStorage:
    """Optuna's tables in the file `path`, which is made if need be."""
    try:
        # A URL would read `?` and braces in the path. With no pool, nothing is left to close.
        return RDBStorage("sqlite://", {"creator": partial(_connect, path), "poolclass": NullPool})
    except RuntimeError as error:
        raise UnsupportedError(f"Cannot open the study {path}. {error}") from error


def open_study(
    storage: BaseStorage, name: str, goal: Goal, *, alone: bool, title: str
) -> optuna.Study:
    """Load the study, or make it. `alone` says that no other process is working on it."""
    if name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
        _check_version(study, title)
        conflict = _conflict(study, goal)
        has_result = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if has_result or not alone or not (conflict or _VOID_KEY in study.user_attrs):
            if conflict:
                raise ConfigError(
                    f"{title} is {conflict}. Their scores cannot be compared. "
                    "Name another study, or delete this one."
                )
            return study
        optuna.delete_study(study_name=name, storage=storage)
    with _quietly():
        direction = StudyDirection.MAXIMIZE if goal.maximize else StudyDirection.MINIMIZE
        study = optuna.create_study(study_name=name, storage=storage, direction=direction)
        study.set_metric_names([goal.metric])
    study.set_user_attr(_VERSION_KEY, _VERSION)
    study.set_user_attr(_DATA_KEY, goal.data)
    return study


def declare_void(study: optuna.Study) -> None:
    """Have the next search start afresh, lest the failures from a mistake use up its trials."""
    study.set_user_attr(_VOID_KEY, True)


def _check_version(study: optuna.Study, title: str) -> None:
    version = study.user_attrs.get(_VERSION_KEY)
    if version is None and study.trials:
        raise FormatError(f"{title} was not made by samediff. Name another study.")
    if version not in (None, _VERSION):
        raise UnsupportedError(
            f"{title} has format version {version}, but this samediff reads up to {_VERSION}. "
            "Upgrade samediff."
        )


def _conflict(study: optuna.Study, goal: Goal) -> str | None:
    def aim(metric: str, maximize: bool) -> str:
        return f"the {'highest' if maximize else 'lowest'} {metric}"

    found = aim(", ".join(study.metric_names or ()), study.direction.name == "MAXIMIZE")
    if found != (wanted := aim(goal.metric, goal.maximize)):
        return f"a search for {found}, but this is for {wanted}"
    if study.user_attrs.get(_DATA_KEY) != goal.data:
        return "a search on other examples than these"
    return None


@contextmanager
def _quietly() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(level, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(level)


@contextmanager
def naming_failures(title: str) -> Iterator[None]:
    """Give a database's errors the name of the study."""
    try:
        yield
    except (SQLAlchemyError, StorageInternalError) as error:
        reason = getattr(error.__cause__, "orig", None) or getattr(error, "orig", error)
        raise FileError(
            f"Cannot use the study {title}: {reason}. Check that it is sound, may be written to "
            "and has room."
        ) from error
