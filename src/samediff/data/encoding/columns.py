"""How each kind of column becomes features. The fields of a class are all that was learned."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import polars as pl

from samediff.arrays import Array
from samediff.config import Accepts, Config, Finite, Positive, registry

column = registry("column")

Distinct = Annotated[
    tuple[str, ...],
    Accepts(
        "a list of different texts",
        lambda v: isinstance(v, tuple) and all(type(x) is str for x in v) and len({*v}) == len(v),
    ),
]
_MICROSECONDS_A_DAY = 86_400e6
_MEAN_YEAR = 365.2425
# Chinese and Japanese put no spaces between words, so there each character counts as one.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+"


@dataclass(frozen=True)
class Column(Config):
    """A column of the table, by its name."""

    name: str
    kind: ClassVar[str]
    surprising: ClassVar[str]
    """What `surprises` finds, and what becomes of it."""

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """A name for each feature that it gives."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What is done with it, for people."""

    @abstractmethod
    def encode(self, cells: pl.Series, out: Array) -> None:
        """Fill `out`, which is `(rows, features)` and all zeros. `cells` are of this kind."""

    def surprises(self, cells: pl.Series) -> pl.Series:
        """Which cells are unlike any that it was fitted on."""
        return pl.repeat(False, len(cells), eager=True)


@column("ignored")
@dataclass(frozen=True)
class Ignored(Column):
    """Gives nothing, and need not be there. It is kept to know the place of the others."""

    reason: str
    kind = "ignore"

    @property
    def features(self) -> list[str]:
        return []

    @property
    def description(self) -> str:
        return f"left out, {self.reason}"

    def encode(self, cells: pl.Series, out: Array) -> None:
        """There is nothing to fill."""


@dataclass(frozen=True)
class Plain(Column):
    """A number about which nothing was learned, so it may not be missing."""

    kind = "number"

    @property
    def features(self) -> list[str]:
        return [self.name]

    @property
    def description(self) -> str:
        return "a number"

    def encode(self, cells: pl.Series, out: Array) -> None:
        out[:, 0] = cells.to_numpy()


@column("number")
@dataclass(frozen=True)
class Number(Column):
    """The value, or `mean` if it is missing. With `gaps`, a last feature marks the missing."""

    mean: Finite
    std: Positive
    gaps: bool
    kind = "number"
    surprising = "missing, unlike in training, and taken as the column's mean"

    @property
    def features(self) -> list[str]:
        return [self.name, *[f"{self.name} is missing"] * self.gaps]

    @property
    def description(self) -> str:
        return "a number" + f"; where it is missing, {self.mean:.6g} and a mark" * self.gaps

    def encode(self, cells: pl.Series, out: Array) -> None:
        out[:, 0] = cells.fill_null(self.mean).to_numpy()
        if self.gaps:
            out[:, -1] = cells.is_null().to_numpy()

    def surprises(self, cells: pl.Series) -> pl.Series:
        return cells.is_null() & (not self.gaps)


@column("date")
@dataclass(frozen=True)
class Date(Number):
    """Days since 1970, then the places in the year, the week and perhaps the day, on circles."""

    clock: bool
    kind = "date"

    @property
    def _periods(self) -> dict[str, float]:
        return {"year": _MEAN_YEAR, "week": 7.0} | ({"day": 1.0} if self.clock else {})

    @property
    def features(self) -> list[str]:
        first, *mark = super().features
        turns = (
            f"{self.name}: {f} of {period}" for period in self._periods for f in ("sin", "cos")
        )
        return [first, *turns, *mark]

    @property
    def description(self) -> str:
        cycles = "season, weekday and time of day" if self.clock else "season and weekday"
        return f"a date, with its {cycles}" + "; a mark where it is missing" * self.gaps

    def encode(self, cells: pl.Series, out: Array) -> None:
        super().encode(counted := days(cells), out)
        known = counted.is_not_null().to_numpy()
        for index, period in enumerate(self._periods.values()):
            angle = out[:, 0] % period * (2 * np.pi / period)
            out[:, 1 + 2 * index] = known * np.sin(angle)
            out[:, 2 + 2 * index] = known * np.cos(angle)


@column("time")
@dataclass(frozen=True)
class Time(Date):
    """A time of day with no date: the share of the day that has passed, also on a circle."""

    kind = "time"

    @property
    def _periods(self) -> dict[str, float]:
        return {"day": 1.0}

    @property
    def description(self) -> str:
        return "a time of day" + "; a mark where it is missing" * self.gaps


@column("category")
@dataclass(frozen=True)
class Category(Column):
    """A 1 for the value. With `others` a feature stands for all else, with `gaps` for no value."""

    values: Distinct
    others: bool
    gaps: bool
    kind = "category"
    surprising = "unlike any in training, and taken as none of the known values"

    @property
    def features(self) -> list[str]:
        names = [f"{self.name} = {value}" for value in self.values]
        return (
            names
            + [f"{self.name} is other"] * self.others
            + [f"{self.name} is missing"] * self.gaps
        )

    @property
    def description(self) -> str:
        count = f"{len(self.values):,} value{'s' * (len(self.values) != 1)}"
        rest = ", one for all rarer ones" * self.others + ", one for missing" * self.gaps
        return f"a category of {count}{rest}"

    def encode(self, cells: pl.Series, out: Array) -> None:
        places = self._places(cells)
        if self.others:
            places = places.fill_null(len(self.values))
        places = places.set(cells.is_null(), out.shape[1] - 1 if self.gaps else None)
        out[places.is_not_null().arg_true().to_numpy(), places.drop_nulls().to_numpy()] = 1

    def surprises(self, cells: pl.Series) -> pl.Series:
        unseen = self._places(cells).is_null() & cells.is_not_null()
        return (unseen & (not self.others)) | (cells.is_null() & (not self.gaps))

    def _places(self, cells: pl.Series) -> pl.Series:
        """Go by the exact spelling, and failing that by any letter case."""
        places = _positions(cells, self.values)
        if places.null_count() == cells.null_count():
            return places
        found, known = (spelled_alike(x) for x in (cells, pl.Series(self.values, dtype=pl.String)))
        return places.zip_with(places.is_not_null(), _positions(found, known.to_list()))


@column("text")
@dataclass(frozen=True)
class Text(Column):
    """Which of `words` occur, as a vector of length 1."""

    words: Distinct
    kind = "text"

    @property
    def features(self) -> list[str]:
        return [f"{self.name} has {word}" for word in self.words]

    @property
    def description(self) -> str:
        return f"text, by its {len(self.words):,} most common words"

    def encode(self, cells: pl.Series, out: Array) -> None:
        found = words(cells).to_frame("word").with_row_index("row")
        found = found.filter(pl.col("word").list.len() > 0).explode("word")
        found = found.with_columns(word=_positions(found["word"], self.words)).drop_nulls()
        rows = found["row"].to_numpy()
        out[rows, found["word"].to_numpy()] = np.bincount(rows)[rows] ** -0.5


def words(cells: pl.Series) -> pl.Series:
    """The different words of each cell, in lower case."""
    return _loose(cells).str.extract_all(_WORD).list.unique()


def spelled_alike(cells: pl.Series) -> pl.Series:
    """What the spellings of one category have in common. A frame may hold codes as floats."""
    return _loose(cells).str.replace_all(r"\s+", " ").str.replace(r"^(-?\d+)[.,]0$", "$1")


def days(cells: pl.Series) -> pl.Series:
    """Dates as days since 1970, and times of day as days since midnight."""
    if cells.dtype == pl.Time:
        return cells.to_physical() / (1000 * _MICROSECONDS_A_DAY)
    return cells.dt.epoch("us") / _MICROSECONDS_A_DAY


def _loose(cells: pl.Series) -> pl.Series:
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return (cells if is_ascii else cells.str.normalize("NFKC")).str.to_lowercase().str.strip_chars()


def _positions(cells: pl.Series, values: tuple[str, ...] | list[str]) -> pl.Series:
    """The first position of each cell among `values`, or null."""
    first = {value: index for index, value in reversed([*enumerate(values)])}
    if not first:
        return pl.repeat(None, len(cells), dtype=pl.Int32, eager=True)
    return cells.replace_strict(first, default=None, return_dtype=pl.Int32)
