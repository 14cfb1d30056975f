"""What all evaluations do alike: add batches, merge, and convert to and from JSON."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from samediff.config import Accepts, whole
from samediff.errors import ConfigError, FormatError, ShapeError, choices
from samediff.evaluation._batch import Batch, Floats
from samediff.evaluation._state import State, read_document, write_document

_S = TypeVar("_S", bound=State)


class BaseEvaluation(ABC, Generic[_S]):
    """Sums batches up in a state. A subclass says what that is, and reads its metrics off it."""

    # Whether the columns stand alone, so that each can be masked, or are rival classes.
    _independent: ClassVar[bool] = False
    _names: list[str]  # Empty until they are given, or the first batch shows how many there are.
    _state: _S

    def __init__(self, names: Iterable[str] | None, **settings: Any) -> None:
        """`settings` are the subclass's keyword arguments, checked and as JSON holds them."""
        self._settings = settings
        self._count = 0
        try:
            listed = [] if names is None else [str(name) for name in names]
        except TypeError:
            raise ConfigError(
                f"{type(self).__name__} takes a list of names first, but got {names!r}. Leave it "
                "out to take the size from the data, and pass settings by keyword."
            ) from None
        self._start(listed)

    @abstractmethod
    def _empty(self, width: int) -> _S:
        """Return the state of no examples, or refuse a width that the settings do not fit."""

    @abstractmethod
    def _measure(self, batch: Batch) -> _S:
        """Return the state of `batch` alone."""

    @abstractmethod
    def _headline(self) -> str:
        """Return the main figure, with its name."""

    @abstractmethod
    def _report(self) -> str:
        """Return what `print` shows once there are examples."""

    @property
    def count(self) -> int:
        """The number of examples, or of unmasked time steps."""
        return self._count

    def add(
        self, labels: ArrayLike, predictions: ArrayLike, *, mask: ArrayLike | None = None
    ) -> Self:
        """Count a batch of predictions, `(n,)`, `(n, columns)` or `(n, columns, time)`.

        `labels` have the same shape; classes may also be indices without the class axis. `mask`,
        `(n,)` or `(n, time)`, is 0 where nothing counts. Where the columns are not classes, it
        may have the predictions' shape. A batch that is refused changes nothing.
        """
        batch = Batch.of(labels, predictions, mask, per_output=self._independent)
        width = max(batch.predictions.shape[1], 1 if self._independent else 2)
        if self._names and width != len(self._names):
            parts = self._parts
            raise ShapeError(
                f"This evaluation has {len(self._names)} {parts}, but the predictions have "
                f"{width}. {parts.capitalize()} go on axis 1: (n, {parts}) or (n, {parts}, time)."
            )
        state = self._state if self._names else self._empty(width)
        state.join(self._measure(batch))
        self._state, self._names = state, self._names or _numbered(width)
        self._count += len(batch.labels)
        return self

    def merge(self, other: Self) -> Self:
        """Take in the examples of `other`, which has the same settings and stays as it is."""
        self._require_like(other)
        if other._names:
            if not self._names:
                self._start(other._names)
            elif self._is_numbered():
                self._names = other._names
            self._state.join(other._state)
            self._count += other._count
        return self

    def to_json(self) -> str:
        """Return the settings and all that was added, as text that `from_json` reads."""
        return write_document(
            self._stored_class().__name__,
            settings=self._settings,
            names=self._names,
            count=self._count,
            state=self._state.dump(),
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Restore an evaluation from `to_json`. It can go on adding and merging."""
        document = read_document(text, cls._stored_class().__name__)
        try:
            result = cls(**document["settings"])
            result._start(_NAMES.check(document["names"], "`names`"))
            result._load(document["state"], whole(0).check(document["count"], "`count`"))
        except (KeyError, TypeError, ValueError, MemoryError, ConfigError, ShapeError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise FormatError(
                f"The evaluation's JSON is damaged: {problem.rstrip('.')}. Write it again."
            ) from error
        return result

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._count} examples: {self._headline()}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def __str__(self) -> str:
        return self._report() if self._count else "No examples were evaluated."

    @classmethod
    def _stored_class(cls) -> type:
        """The class of ours that this one is, or that a user derived it from."""
        return next(base for base in cls.__mro__ if base.__module__.startswith(f"{__package__}."))

    @property
    def _parts(self) -> str:
        return "columns" if self._independent else "classes"

    def _start(self, names: list[str]) -> None:
        self._state, self._names = self._empty(len(names)), names

    def _load(self, state: Any, count: int) -> None:
        self._state.load(state)
        self._count, seen = count, self._state.examples()
        # A row counts if any of its columns does.
        least, most = seen.max(initial=0), seen.sum() if self._independent else seen.max(initial=0)
        if not least <= count <= most:
            raise ValueError(f"`count` is {count}, but the state has {least} examples")

    def _is_numbered(self) -> bool:
        return self._names == _numbered(len(self._names))

    def _require_like(self, other: Self) -> None:
        start = f"Cannot merge into this {type(self).__name__}:"
        if not isinstance(other, self._stored_class()):
            raise ConfigError(f"{start} expected another, but got {type(other).__name__}.")
        for name, ours in self._settings.items():
            if ours != (theirs := other._settings[name]):
                raise ConfigError(
                    f"{start} it has {name}={ours}, but the other has {name}={theirs}. "
                    "Create both with the same settings."
                )
        if self._names and other._names and len(self._names) != len(other._names):
            raise ShapeError(
                f"{start} it has {len(self._names)} {self._parts}, but the other has "
                f"{len(other._names)}. Merge only results for the same output."
            )
        if not (self._is_numbered() or other._is_numbered()):
            for ours, theirs in zip(self._names, other._names, strict=True):
                if ours != theirs:
                    raise ConfigError(
                        f"{start} it has {ours!r} where the other has {theirs!r}. "
                        "Give both the same names, in the same order."
                    )

    def _require_examples(self) -> None:
        if not self._count:
            raise ConfigError(f"This {type(self).__name__} has no examples yet. Call add() first.")

    def _position(self, key: int | str) -> int:
        """Return the index of the class or column that `key` names or numbers."""
        kind, names = "column" if self._independent else "class", self._names
        if isinstance(key, str):
            if key not in names:
                raise ConfigError(f"There is no {kind} named {key!r}. {choices(key, names)}")
            return names.index(key)
        if key not in range(len(names)):
            raise ConfigError(f"There is no {kind} {key}: there are {len(names)}, counted from 0.")
        return int(key)

    def _positions(self, key: int | str | None) -> list[int]:
        """Return the index for `key`, or all indices without one."""
        return list(range(len(self._names))) if key is None else [self._position(key)]


def defined_mean(values: ArrayLike, otherwise: float = float("nan")) -> float:
    """Return the mean of the values that are not NaN, or `otherwise` if there are none."""
    defined = np.extract(~np.isnan(values), values)
    return float(defined.mean()) if defined.size else otherwise


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    """Divide, and give NaN for 0/0 without a warning."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.divide(above, below))


def each(accepts: Accepts, values: Any, place: str) -> list[float]:
    """Check a setting that holds a number for each class or column."""
    items = np.asarray(values, dtype=object)
    if items.ndim != 1 or not items.size:
        raise ConfigError(f"{place} must be a flat list of numbers, but got {values!r}.")
    return [accepts.check(item, f"Each of {place}") for item in items]


def _numbered(width: int) -> list[str]:
    return [str(index) for index in range(width)]


_NAMES = Accepts(
    "a list of text", lambda v: isinstance(v, list) and all(isinstance(name, str) for name in v)
)
