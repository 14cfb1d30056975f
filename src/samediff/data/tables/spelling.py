"""How one column is written, and the conversion of its cells to its type."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import polars as pl

from samediff.data.tables import dates, numbers
from samediff.data.tables.casts import cast

MISSING = ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "--"]
MISSING += [".", "\N{EN DASH}", "\N{EM DASH}", ""]
"""What stands for a missing value, in any letter case, in a column that is not text."""

_FLOAT_DIGITS = 15
_NO_ROWS = pl.Series(dtype=pl.UInt32)
_Reader = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Spelling:
    """Where several `marks` or `orders` are left, a cell must mean the same by each of them."""

    dtype: pl.DataType
    marks: tuple[str, ...] = (".",)
    orders: tuple[str, ...] = dates.ORDERS
    format: str | None = None
    point_may_group: bool = False
    currency: str = ""

    @property
    def direct(self) -> pl.DataType:
        """The type that Polars' CSV reader may give the column with no risk of a misreading."""
        if self.dtype == pl.Int64 or self.dtype == pl.Boolean:
            return self.dtype
        return pl.Float64() if self.dtype.is_float() and self._point_is_decimal else pl.String()

    def convert(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Return the values, and the rows that hold something else."""
        if cells.dtype.is_float() and math.isnan(cells.sum()):
            cells = cells.fill_nan(None)
        if cells.dtype == self.dtype:
            return cells, _NO_ROWS
        if is_spelled(cells.dtype, self.format):
            cells = cells.cast(pl.String)
        is_text = cells.dtype == pl.String and self._noun is not None
        values = cast(self._read(cells) if is_text else cells, self.dtype)
        if values.null_count() == cells.null_count():
            return values, _NO_ROWS
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        if is_text:
            rows = rows.filter(~is_missing(cells.gather(rows)))
        return values, rows

    def respell(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Return text: values in their plain form, and bad cells as they are, for a later test.

        The rows that come with it are ambiguous, which is no fault of their own.
        """
        values, rows = self.convert(cells)
        texts, bad = values.cast(pl.String), cells.gather(rows).cast(pl.String)
        is_bare = isinstance(self.dtype, pl.Datetime) and self.dtype.time_zone is None
        if is_bare and cells.dtype == pl.String:  # Times that named a zone are now in UTC.
            texts = texts.zip_with(~cells.str.contains(dates.ZONED).fill_null(False), texts + "Z")
        if rows.is_empty():
            return texts, rows
        doubt = pl.min_horizontal(pl.all()) != pl.max_horizontal(pl.all())
        is_open = self._readings(bad).select(doubt.fill_null(False)).to_series()
        return texts.scatter(rows, bad), rows.filter(is_open)

    def problem(self, cell: str) -> str:
        """Say why `cell` was not converted, and what to do."""
        values = self._readings(pl.Series([cell])).row(0)
        readings = [str(value) for value in values if value is not None]
        readings = [*dict.fromkeys(re.sub(r"\.0$| 00:00:00$", "", text) for text in readings)]
        if len(readings) > 1:
            fix = "Write dates as 2024-12-31, or pass `day_first` (--day-first, --month-first)."
            if self.dtype.is_numeric():
                readings.sort(key=lambda text: -abs(float(text)))
                fix = f"Write it as {readings[0]} or {cell}0, or pass `decimal` (--decimal)."
            return f"could be {' or '.join(readings)}, and no other cell shows which. {fix}"
        noun = self._noun or f"of type {self.dtype}"
        if readings and self.dtype.is_integer():
            return f"is not a whole number of type {self.dtype}. State the column's type as number."
        if readings and self.dtype.is_numeric():
            return f"does not fit the type {self.dtype}. Write it plainly, or state a wider type."
        if self.dtype.is_nested():
            return f"is not {noun}. Correct it, or state a type that holds all of the column."
        if readings and self.dtype == pl.Date:
            return "has a time of day. State the column's type as datetime."
        if self.format:
            noun += f" of the form {self.format}"
        elif self.dtype.is_numeric() and self.marks == (",",):
            noun += " with a decimal comma, like the others"
        return f"is not {noun}. Correct it, remove the row, or state the column's type as text."

    @property
    def _point_is_decimal(self) -> bool:
        return self.marks == (".",) or (len(self.marks) > 1 and not self.point_may_group)

    @property
    def _noun(self) -> str | None:
        if self.dtype.is_numeric():
            return f"an amount in {self.currency}" if self.currency else "a number"
        return _NOUNS.get(self.dtype.base_type())

    def _read(self, cells: pl.Series) -> pl.Series:
        if isinstance(self.dtype, pl.Decimal):
            return self._read_decimals(cells, self.dtype)
        values = self._read_values(cells)
        if (zone := getattr(self.dtype, "time_zone", None)) is None:
            return values
        has_zone = cells.str.contains(dates.ZONED).fill_null(False)
        if self.format:
            has_zone = cells.is_not_null() & bool(re.search("%([:#]*z|[s+])", self.format))
        stated = values.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return stated.zip_with(has_zone, dates.on_clock(values, zone))

    def _read_decimals(self, cells: pl.Series, dtype: pl.Decimal) -> pl.Series:
        """Take plain cells digit for digit, and the rest if a float holds all of their digits."""
        floats = self._read_values(cells)
        if not dtype.scale:
            floats = floats.set((floats != floats.round()).fill_null(False), None)
        plain = cells.str.replace(",", ".", literal=True)
        is_plain = (plain.cast(pl.Float64, strict=False) == floats).fill_null(False)
        is_long = (cells.str.count_matches("[0-9]") > _FLOAT_DIGITS).fill_null(False)
        digits = plain.zip_with(is_plain, floats.cast(pl.String).set(is_long, None))
        return digits.cast(dtype, strict=False)

    def _read_values(self, cells: pl.Series) -> pl.Series:
        """Read the plain cells quickly, and the rest by every rule."""
        if self.dtype.is_integer():
            values = cells.cast(self.dtype, strict=False)
        elif self.dtype.is_numeric() and (self._point_is_decimal or self.marks == (",",)):
            values = numbers.to_plain_number(cells, self.marks[0]).fill_nan(None)
        elif self.dtype in (pl.Date, pl.Datetime) and not self.format:
            values = dates.to_iso_datetime(cells)
        else:
            return self._agreed(cells)
        if values.null_count() == cells.null_count():
            return values
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        rest = self._agreed(cells.gather(rows))
        if self.dtype.is_integer():  # Beyond 2**53, a float no longer tells which number it was.
            is_whole = (rest == rest.round()) & (rest.abs() < 2**53)
            rest = rest.set(~is_whole.fill_null(False), None).cast(self.dtype, strict=False)
        return values.scatter(rows, rest)

    def _agreed(self, cells: pl.Series) -> pl.Series:
        """Return the value of each cell that has just one."""
        distinct = cells.unique()
        readings = self._readings(distinct)
        least, most = pl.min_horizontal(pl.all()), pl.max_horizontal(pl.all())
        values = readings.select(pl.when(least == most).then(least)).to_series()
        return cells.replace_strict(distinct, values, return_dtype=values.dtype)

    def _readings(self, cells: pl.Series) -> pl.DataFrame:
        cells = cells.str.strip_chars()
        if self.currency:
            foreign = numbers.CURRENCIES.replace(self.currency, "")
            cells = cells.str.replace(f"[{foreign}]", "?")
        return pl.DataFrame({str(n): read(cells) for n, read in enumerate(self._readers())})

    def _readers(self) -> list[_Reader]:
        if self.dtype.is_numeric():
            return [partial(numbers.to_number, mark=mark) for mark in self.marks]
        if self.format:
            return [partial(_by_format, form=self.format, dtype=self.dtype)]
        if self.dtype in (pl.Date, pl.Datetime):
            return [partial(dates.to_datetime, order=order) for order in self.orders]
        if self.dtype == pl.Time:
            return [dates.to_time]
        return [numbers.to_boolean if self.dtype == pl.Boolean else _nothing]


_NOUNS: dict[object, str] = {
    pl.Boolean: "true or false",
    pl.Date: "a date",
    pl.Datetime: "a date and time",
    pl.Time: "a time of day",
}


def is_spelled(dtype: pl.DataType | None, form: str | None) -> bool:
    """Tell whether cells of `dtype` are read as text, to give another type or the format `form`."""
    if dtype is None or dtype in (pl.String, pl.Categorical, pl.Enum):
        return True
    return form is not None and dtype.is_integer()


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().is_in(MISSING)


def without(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Make the cells null that are written as one of `missing`."""
    if cells.dtype == pl.String:
        return cells.replace(missing, None)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Date, pl.Datetime, pl.Time):
        found = cells.is_in(_marks(missing, cells.dtype).implode())
    elif cells.dtype in (pl.Categorical, pl.Enum, pl.Boolean):
        found = cells.cast(pl.String).is_in(missing)
    else:
        return cells
    return cells.set(found.fill_null(False), None)


@lru_cache(maxsize=64)
def _marks(missing: tuple[str, ...], dtype: pl.DataType) -> pl.Series:
    texts = pl.Series(missing)
    values = cast(texts, dtype) if dtype.is_numeric() else Spelling(dtype).convert(texts)[0]
    if dtype.is_decimal():  # A mark that was rounded stands for no cell.
        values = values.filter(values.cast(pl.Float64) == texts.cast(pl.Float64, strict=False))
    return values.drop_nulls()


def _by_format(cells: pl.Series, form: str, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Time:
        return cells.str.to_time(form, strict=False)
    times = cells.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    return dates.with_whole_years(times, cells, form)


def _nothing(cells: pl.Series) -> pl.Series:
    return cells.clear(len(cells))
