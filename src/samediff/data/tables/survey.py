"""Finding the type and spelling of each column from its cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from samediff.data.tables import dates, numbers
from samediff.data.tables.dates import ORDERS
from samediff.data.tables.part import first_line
from samediff.data.tables.spelling import Spelling, is_missing
from samediff.errors import ConfigError, choices

Type = str | pl.DataType | type[pl.DataType]

SAMPLE_CELLS = 50_000
SAMPLE_ROWS = 100
_KINDS: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "integer": pl.Int64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "text": pl.String(),
}


@dataclass(frozen=True, kw_only=True)
class Stated:
    """What the caller has said about the cells. `read_table` explains each."""

    types: Mapping[str, Type] = field(default_factory=dict)
    decimal: str | None = None
    day_first: bool | None = None
    missing: Sequence[str] = ()
    integers: bool = True
    lenient: frozenset[str] = frozenset()
    """Columns that are given as text, so that a bad cell can be tested and is no error."""


def stated_type(given: Type) -> tuple[pl.DataType, str | None]:
    """Return the type, and the format if that is what was given."""
    if isinstance(given, type) and issubclass(given, pl.DataType):
        with suppress(TypeError):  # An Enum needs its categories.
            return given(), None
    if isinstance(given, pl.DataType):
        return given, None
    if isinstance(given, str) and "%" in given:
        fields = {*re.findall("%[-_0]?(.)", given)}
        has_date, has_time = fields & {*"YyGFDxvcs+"}, fields & {*"HIklTRXrcs+"}
        kind = "datetime" if has_date and has_time else "date" if has_date else "time"
        try:
            empty = pl.Series([""]).str
            (empty.to_datetime if has_date else empty.to_time)(given, strict=False)
        except pl.exceptions.PolarsError as error:
            reason = first_line(error)
            raise ConfigError(f"{given!r} is no format of a date or time: {reason}.") from error
        return _KINDS[kind], given
    if isinstance(given, str) and given in _KINDS:
        return _KINDS[given], None
    raise ConfigError(
        f"{given!r} is no type of a column. {choices(given, _KINDS)} "
        "A Polars type will do too, or a format such as '%d/%m/%Y'."
    )


class Survey:
    """Counts, for each column, the cells that each spelling fits."""

    def __init__(self, columns: Sequence[str], stated: Stated, *, point_may_group: bool) -> None:
        self._stated, self._point_may_group = stated, point_may_group
        self._types = {name: stated_type(given) for name, given in stated.types.items()}
        self._counts: dict[str, Counter[str]] = {name: Counter() for name in columns}
        self._total: Counter[str] = Counter()

    def run(self, read: Callable[[], Iterator[pl.DataFrame]]) -> dict[str, Spelling]:
        """Judge by the first rows, and read on while that leaves a column open."""
        columns = list(self._counts)
        left = max(SAMPLE_ROWS, SAMPLE_CELLS // max(len(columns), 1))
        for frame in read() if columns else ():
            self._count(frame[: max(left, 0), columns])
            rest, left = frame[max(left, 0) :], left - frame.height
            if left < 0:
                if columns := [name for name in columns if self._is_open(name)]:
                    self._count(rest[:, columns])
                if not (columns := [name for name in columns if self._is_open(name)]):
                    break
        return {name: self._spelling(name) for name in self._counts}

    def _count(self, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        # One long column takes the same few steps, however wide the table is.
        owners = pl.int_range(frame.height * frame.width, eager=True) // frame.height
        texts = pl.concat([_as_text(column) for column in frame])
        cells = pl.DataFrame({"owner": owners, "cell": texts}).drop_nulls()
        is_plain = cells["cell"].str.contains(_PLAIN)
        others = cells.filter(~is_plain).group_by("owner", "cell").len("times")
        counted = [_count_plain(cells.filter(is_plain)), _count_others(others)]
        names = frame.columns
        for counts in (row for table in counted for row in table.iter_rows(named=True)):
            self._counts[names[counts.pop("owner")]].update(counts)
            self._total.update(counts)

    def _is_open(self, name: str) -> bool:
        counts, spelling = self._counts[name], self._spelling(name)
        if not counts["cells"]:
            return name not in self._types
        if spelling.dtype.is_numeric():
            doubtful = counts["either,"] or (self._point_may_group and counts["either."])
            return len(spelling.marks) > 1 and bool(doubtful)
        is_date = spelling.dtype in (pl.Date, pl.Datetime) and not spelling.format
        return is_date and len(spelling.orders) > 1 and counts["either order"] > 0

    def _spelling(self, name: str) -> Spelling:
        counts = self._counts[name]
        marks = _best(counts, self._total, {".": "only.", ",": "only,"})
        if self._stated.decimal:
            marks = (self._stated.decimal,)
        orders = _best(counts, self._total, {order: order for order in ORDERS})
        if self._stated.day_first is not None:
            orders = ("dmy",) if self._stated.day_first else ("mdy",)
        dtype, form = self._types.get(name) or (self._dtype(counts), None)
        currency = max(numbers.CURRENCIES, key=counts.__getitem__)
        currency = currency if counts[currency] else ""
        return Spelling(dtype, marks, orders, form, self._point_may_group, currency)

    def _dtype(self, counts: Counter[str]) -> pl.DataType:
        def most(fitting: int) -> bool:
            """A few cells that do not fit are mistakes, to be named. More make the column text."""
            others = counts["cells"] - fitting
            return fitting > 0 and others <= min(fitting, max(1, counts["cells"] // 20))

        if most(counts["truth"]) and not counts["number"]:
            return _KINDS["boolean"]
        if counts["number"] and most(counts["number"] + counts["truth"]) and not counts["code"]:
            is_whole = self._stated.integers and counts["whole"] == counts["number"]
            return _KINDS["integer" if is_whole else "number"]
        if most(counts["date"]):
            return _KINDS["datetime" if counts["clock"] else "date"]
        return _KINDS["time" if most(counts["time"]) else "text"]


_PLAIN = r"^-?(0|[1-9][0-9]{0,14})(\.([0-9]{1,2}|[0-9]{4,}))?$"
"""Numbers that leave no doubt, which most cells are."""


def _count_plain(cells: pl.DataFrame) -> pl.DataFrame:
    points = pl.col("cell").str.contains(".", literal=True).sum()
    counts = {"cells": pl.len(), "number": pl.len(), "only.": points, "whole": pl.len() - points}
    return cells.group_by("owner").agg(**counts)


def _count_others(cells: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col("cell")
    cells = cells.filter(~is_missing(cells["cell"]))
    facts = {"cells": pl.lit(True), "truth": cell.str.to_lowercase().is_in(["true", "false"])}
    if cells["cell"].str.contains("[0-9]|(?i)^[-+]?inf").any():
        point, comma = (cell.str.contains(numbers.pattern(mark)) for mark in ".,")
        facts |= {
            "number": point | comma | cell.str.contains("(?i)^[-+]?inf(inity)?$"),
            "whole": cell.str.contains(r"^[-+]?[0-9]+$"),
            "code": cell.str.contains(r"^(0[0-9]+|[0-9]{19,})$"),
            "only.": point & ~comma,
            "only,": comma & ~point,
            **{f"either{m}": point & comma & cell.str.contains(m, literal=True) for m in ".,"},
            **{sign: cell.str.contains(sign, literal=True) for sign in numbers.CURRENCIES},
            "date": cell.str.contains(dates.DATE),
            "clock": cell.str.contains(":", literal=True),
            "time": cell.str.contains(dates.TIME),
        }
    if cells["cell"].str.contains(r"(^| )[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2}").any():
        cells = cells.with_columns(dates.to_datetime(cells["cell"], n).alias(n) for n in ORDERS)
        facts |= {order: pl.col(order).is_not_null() for order in ORDERS}
        facts["either order"] = pl.min_horizontal(ORDERS) != pl.max_horizontal(ORDERS)
    counted = cells.select("owner", **{key: fact * pl.col("times") for key, fact in facts.items()})
    return counted.group_by("owner").sum()


def _best(own: Counter[str], total: Counter[str], keys: Mapping[str, str]) -> tuple[str, ...]:
    """Return the choices that fit most cells of a column, and in a tie most of the table."""
    scores = {choice: (own[key], total[key]) for choice, key in keys.items()}
    return tuple(choice for choice, score in scores.items() if score == max(scores.values()))


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(dtype=pl.String).clear(len(column))
    return column.cast(pl.String)
