"""How a space is written: as a function that builds a network, and asks for each value."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from samediff.config import FLAG, Accepts, Config, number
from samediff.errors import ConfigError, choices

if TYPE_CHECKING:
    from optuna.trial import BaseTrial

_T = TypeVar("_T")

_NAME = Accepts("text", lambda v: isinstance(v, str) and v != "")
_FINITE = number("that is finite", lambda _: True)
_INTEGER = Accepts(
    "a whole number", lambda v: isinstance(v, Integral) and not isinstance(v, bool), int
)


class SetupError(ConfigError):
    """A mistake in the search itself. Unlike the failure of one trial, it ends the search."""


class Picker:
    """Gives one trial its values. Asking twice for a name gives the same value."""

    def __init__(self, trial: "BaseTrial", given: Mapping[str, Any] | None = None) -> None:
        self._trial = trial
        self._given = given or {}
        self._asked: dict[str, str] = {}

    def integer(self, name: str, low: int, high: int, *, log: bool = False) -> int:
        """A whole number from `low` to `high`, both included.

        With `log`, each doubling is as likely as any other.
        """
        low, high = self._range(name, low, high, log, _INTEGER)
        with _as_before(name):
            return int(self._trial.suggest_int(name, low, high, log=log))

    def number(self, name: str, low: float, high: float, *, log: bool = False) -> float:
        """A number from `low` to `high`. Rates and penalties want `log`."""
        low, high = self._range(name, low, high, log, _FINITE)
        with _as_before(name):
            return float(self._trial.suggest_float(name, low, high, log=log))

    def choice(self, name: str, options: Sequence[_T] | Mapping[str, _T]) -> _T:
        """One of `options`. Of a dictionary it gives a value, and the study records its key."""
        labelled = _labelled(name, options)
        self._declare(name, f"one of {[*labelled]}", lambda value: value in [*labelled])
        with _as_before(name):
            return labelled[self._trial.suggest_categorical(name, [*labelled])]

    def _range(self, name: str, low: Any, high: Any, log: bool, kind: Accepts) -> tuple[Any, Any]:
        with _ending_the_search():
            low, high = (
                kind.check(low, f"`low` of {name!r}"),
                kind.check(high, f"`high` of {name!r}"),
            )
            FLAG.check(log, f"`log` of {name!r}")
        if low > high:
            raise SetupError(f"The range of {name!r}, {low} to {high}, is empty. Swap its ends.")
        if log and low <= 0:
            raise SetupError(
                f"With `log`, the range of {name!r} must be above 0, but starts at {low}. "
                "Start it higher, and use `choice` to turn the setting off."
            )
        what = f"{'a whole' if kind is _INTEGER else 'a'} number from {low} to {high}"
        self._declare(name, what + " (log)" * log, lambda v: kind.test(v) and low <= v <= high)
        return low, high

    def _declare(self, name: str, what: str, holds: Callable[[Any], bool]) -> None:
        with _ending_the_search():
            _NAME.check(name, "The name of a picked value")
        if (earlier := self._asked.setdefault(name, what)) != what:
            raise SetupError(f"{name!r} is picked as {earlier}, and as {what}. Rename one.")
        if name in self._given and not holds(self._given[name]):
            raise SetupError(f"{name!r} of `first` must be {what}, but got {self._given[name]!r}.")

    def _check_all_used(self) -> None:
        for name in (name for name in self._given if name not in self._asked):
            raise SetupError(
                f"`first` has {name!r}, which that trial never picks. {choices(name, self._asked)}"
            )


@contextmanager
def _ending_the_search() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise SetupError(str(error)) from None


@contextmanager
def _as_before(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SetupError(
            f"An earlier trial of this study picked {name!r} from other options, or on another "
            f"scale ({error}). Give it a new name, or start another study."
        ) from error


def _labelled(name: str, options: Sequence[_T] | Mapping[str, _T]) -> dict[Any, _T]:
    """The options, by what the study records for each."""
    ordered = isinstance(options, Sequence | Mapping | np.ndarray) and not isinstance(options, str)
    if not ordered or not len(options):
        raise SetupError(
            f"The options of {name!r} must be a list or a dictionary with something in it, "
            f"but got {options!r}."
        )
    pairs = options.items() if isinstance(options, Mapping) else ((x, x) for x in options)
    labelled = {_label(name, key): option for key, option in pairs}
    if len(labelled) < len(options):
        raise SetupError(
            f"Two options of {name!r} would be recorded alike, among {[*labelled]}. "
            "Remove one, or pass a dictionary that names each."
        )
    return labelled


def _label(name: str, option: object) -> Any:
    """It must be JSON, and the same in every process."""
    match option:
        case np.generic():
            return _label(name, option.item())
        case float() if not math.isfinite(option):
            return str(option)
        case None | bool() | int() | float() | str():
            return option
        case tuple() | list():
            return f"({', '.join(str(_label(name, item)) for item in option)})"
        case type():
            return option.__name__
        case Config():
            return repr(option)
    raise SetupError(
        f"An option of {name!r} is a {type(option).__name__}, which has no name to be recorded "
        'under. Pass a dictionary, such as {"small": ..., "large": ...}.'
    )
