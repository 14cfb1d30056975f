"""Typed values: how each column type is held in Polars, converted, and refused while running."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

import polars as pl

from samediff.data.tables.dates import with_whole_years
from samediff.data.transforms.schema import Column
from samediff.errors import ConfigError, DataError

ROW, SEQUENCE = "\0row", "\0sequence"
"""Columns that travel with every table: a row's number in the input, and its sequence."""

TEMPORARY = "\0temporary"
EDGES = ("window_start", "window_end")

LARGEST_INTEGER = 2**63 - 1
_LATEST = 8 * 10**15
"""In milliseconds from 1970. Polars' calendar ends soon after, and its counts wrap around."""

INT, FLOAT, BOOL, TEXT = map(Column, ("integer", "number", "boolean", "text"))
VECTOR = Column("vector")
NUMBERS, TEXTS = ("integer", "number"), ("text", "category")

_DTYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "text": pl.String(),
    "category": pl.String(),
    "vector": pl.List(pl.Float64),
    "bytes": pl.Binary(),
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_CLOCKS = ("T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M")
ISO_FORMATS = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d{clock}" for clock in _CLOCKS),
    *(f"%Y-%m-%d{clock}%#z" for clock in _CLOCKS[:2]),
)


class CellError(DataError):
    """A value that a step cannot use: the `problem`, and the `row` of the input, from 0.

    Polars raises it anew from its message alone, with a dump of the query appended.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message := message.partition("\n")[0])
        place, _, self.problem = message.partition(" of the table: ")
        self.row = int(place[4:]) - 1 if re.fullmatch("Row [0-9]+", place) else None


Place = Callable[[int], str]
_PLACE: ContextVar[Place | None] = ContextVar("place", default=None)


@contextmanager
def placing(place: Place | None) -> Iterator[None]:
    """Have the guards that are built meanwhile name a row of the input by `place`."""
    token = _PLACE.set(place)
    try:
        yield
    finally:
        _PLACE.reset(token)


@dataclass(frozen=True)
class Value:
    """A formula as Polars runs it. `label` names it in messages."""

    expr: pl.Expr
    column: Column
    label: str = "a value"
    constant: bool = False
    reduced: bool = False
    untyped: bool = False  # The constant None, which takes the type of its neighbours.

    @property
    def type(self) -> str:
        return self.column.type

    def of(self, *types: str) -> pl.Expr:
        """The expression, if it has one of these types."""
        if self.type not in types:
            raise ConfigError(
                f"Expected {' or '.join(types)}, but {self.label} is {self.type}. "
                "Convert it with `cast`."
            )
        return self.expr

    @property
    def present(self) -> pl.Expr:
        """With NaN as missing: Polars would rank it above all numbers."""
        return self.expr.fill_nan(None) if self.type == "number" else self.expr


def named(name: str) -> pl.Expr:
    """`pl.col`, for which "*" and "^...$" are patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def nameless(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """The methods of a series take its name for a pattern too."""
    return [column.alias("") for column in columns]


def dtype_of(column: Column) -> pl.DataType:
    if column.type != "datetime":
        return _DTYPES[column.type]
    return _time_dtype(column.zone)


@cache
def _time_dtype(zone: str) -> pl.DataType:
    tried(lambda: pl.lit(datetime(2000, 1, 1)).dt.replace_time_zone(zone), "time zone", zone)
    return pl.Datetime("us", zone)


def column_of(name: str, dtype: pl.DataType) -> Column:
    if isinstance(dtype, pl.Enum):
        return Column("category", categories=dtype.categories.to_list())
    if dtype.is_numeric():
        return INT if dtype.is_integer() else FLOAT
    if dtype in (pl.Date, pl.Datetime):
        return Column("datetime", zone=getattr(dtype, "time_zone", None) or "UTC")
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return VECTOR
    if dtype in (pl.String, pl.Categorical, pl.Null, pl.Time):
        return TEXT
    if dtype in (pl.Boolean, pl.Binary):
        return BOOL if dtype == pl.Boolean else Column("bytes")
    raise DataError(f"Column {name!r} is {dtype}, for which a Schema has no type. Convert it.")


def tried(build: Callable[[], pl.Expr], what: str, given: str) -> None:
    """Run an expression of constants, so that a bad setting is refused before any data comes."""
    try:
        pl.select(build())
    except pl.exceptions.PolarsError as error:
        reason = " ".join(str(error).split("\n\n")[0].split())
        raise ConfigError(f"{given!r} is not a {what} that Polars reads ({reason}).") from None


def regex(pattern: str) -> str:
    if not isinstance(pattern, str):
        raise ConfigError(f"Expected a regular expression as text, but got {pattern!r}.")
    tried(lambda: pl.lit("").str.contains(pattern), "regular expression", pattern)
    return pattern


def guarded(
    result: Value,
    given: Value,
    expected: str,
    bad: pl.Expr | None = None,
    *,
    retry: pl.Expr | None = None,
) -> Value:
    """`result`, which raises when it runs if `bad` holds for a row. Polars has no assertion.

    By default a row is bad if it has a value in `given` and none in `result`. Before that is an
    error, `retry` gets its turn: a slower way from `pl.first()`, the given values, to the result.
    """
    in_file = _PLACE.get()

    def check(parts: Any) -> Any:
        values, cells, rows, *flags = nameless(parts)
        if retry is not None and _lost(values, cells).any():
            values = cells.to_frame().select(retry).to_series()
        if (wrong := flags[0] if flags else _lost(values, cells)).any():
            at = wrong.arg_true()[0]
            place = "A row" if rows[at] is None else f"Row {rows[at] + 1}"
            problem = f"{given.label} is {cells[at]!r:.100}, but must be {expected}."
            if in_file and rows[at] is not None:
                raise CellError(f"{in_file(rows[at])}: {problem}")
            raise CellError(f"{place} of the table: {problem}")
        return values

    if given.constant:
        lost = _lost(*pl.select(a=result.expr, b=given.expr)) if bad is None else pl.select(bad)
        if lost.item():
            raise ConfigError(f"Expected {expected}, but got {given.label}.")
        return result
    row = pl.col(ROW).first() if given.reduced else pl.col(ROW)
    parts = [result.expr, given.expr, row, *([] if bad is None else [bad])]
    expr = pl.map_batches(parts, check, dtype_of(result.column), is_elementwise=True)
    return replace(result, expr=expr)


def _lost(values: pl.Series, cells: pl.Series) -> pl.Series:
    if values.null_count() == cells.null_count():
        return pl.Series([False])
    if cells.dtype == pl.String:
        return values.is_null() & (cells.str.strip_chars() != "")
    return values.is_null() & (
        cells.is_not_nan() if cells.dtype.is_float() else cells.is_not_null()
    )


def narrowed(wide: pl.Expr, what: str, limit: int = LARGEST_INTEGER) -> pl.Expr:
    """Integers as Int64, which raise when they run if one is beyond `limit`.

    Polars lets arithmetic wrap around, so it is done in 128 bits and ends here.
    """

    def check(values: pl.Series) -> pl.Series:
        least, most = values.min(), values.max()
        if isinstance(least, int) and isinstance(most, int) and max(most, -least - 1) > limit:
            raise CellError(
                f"{what} is outside the range of ±{limit:.2g}. Correct the values, "
                'or compute with them after `cast("number")`.'
            )
        return values.cast(pl.Int64)

    return wide.map_batches(check, pl.Int64, is_elementwise=True)


def constant(value: Any) -> Value:
    if value is None:
        return Value(pl.lit(None, pl.String), TEXT, "None", constant=True, untyped=True)
    if isinstance(value, datetime):
        time = pl.lit(value.replace(tzinfo=UTC), pl.Datetime("us", "UTC"))
        time = time if value.tzinfo else time.dt.replace_time_zone(None)
        return Value(time, Column("datetime"), str(value), constant=True)
    column = {bool: BOOL, int: INT, float: FLOAT, str: TEXT}.get(type(value))
    if column is None or (column is INT and not -(2**63) <= value < 2**63):
        raise ConfigError(
            f"Expected a formula, text, a 64-bit number, a truth value or a time, but got "
            f"{value!r:.100}. Build formulas from `samediff.data.col`."
        )
    return Value(pl.lit(value, dtype_of(column)), column, repr(value), constant=True)


def in_zone(value: Value, zone: str) -> pl.Expr:
    """A time in `zone`. A constant with no zone of its own is read on that zone's clock."""
    if value.constant and pl.select(value.expr).dtypes[0] == pl.Datetime("us"):
        return localized(value.expr, zone)
    return value.expr.dt.convert_time_zone(zone)


def localized(clock: pl.Expr, zone: str) -> pl.Expr:
    if zone == "UTC":  # Its clock never jumps, so only the type changes.
        return clock.cast(pl.Datetime("us", zone))
    return clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


def from_milliseconds(count: pl.Expr, zone: str) -> pl.Expr:
    """Times, or null beyond the calendar."""
    count = pl.when(count.is_between(-_LATEST, _LATEST)).then(count)
    return (count * 1000).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)


def parsed_time(text: pl.Expr, formats: tuple[str, ...], zone: str) -> pl.Expr:
    def attempt(format: str) -> pl.Expr:
        # Days repeat, but seconds seldom do: to remember those costs more than to parse them.
        repeats = not re.search(r"%[STXcrs+]", format)

        def parse(text: pl.Expr) -> pl.Expr:
            return text.str.to_datetime(format, time_unit="us", strict=False, cache=repeats)

        tried(lambda: parse(pl.lit("")), "time format", format)
        dtype = pl.select(parse(pl.lit(""))).dtypes[0]

        def check(parts: Sequence[pl.Series]) -> pl.Series:
            times, cells = nameless(parts)
            return with_whole_years(times, cells, format)

        time = pl.map_batches([parse(text), text], check, dtype, is_elementwise=True)
        has_zone = dtype != pl.Datetime("us")
        return time.dt.convert_time_zone(zone) if has_zone else localized(time, zone)

    return pl.coalesce(map(attempt, formats)) if formats[1:] else attempt(formats[0])


def cast(value: Value, *, to: Column, strict: bool = True) -> Value:
    dtype = dtype_of(to)
    if value.untyped:
        return Value(pl.lit(None, dtype), to, value.label, constant=True)
    result = replace(value, expr=_converted(value, to).cast(dtype), column=to)
    may_fail = (value.type in TEXTS and to.type not in TEXTS) or (
        value.type in NUMBERS
        and value.type != to.type
        and to.type in ("integer", "boolean", "datetime")
    )
    if not (strict and may_fail):
        return result
    expected = f"readable as {to.type}. Correct it, or have a step test it with `is_valid`"
    return guarded(result, value, expected)


def _converted(value: Value, to: Column) -> pl.Expr:
    x, source = value.expr, "text" if value.type in TEXTS else value.type
    match source, "text" if to.type in TEXTS else to.type:
        case "datetime", "datetime":
            return in_zone(value, to.zone)
        case same, other if same == other:
            return x
        case "datetime", "integer" | "number":
            return x.dt.epoch("ms")
        case "datetime", "text":
            return x.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
        case "integer" | "number", "datetime":
            return from_milliseconds(_whole(x), to.zone)
        case "integer" | "number", "boolean":
            return pl.when((x == 0) | (x == 1)).then(x == 1)
        case "number", "integer":
            return _whole(x)
        case "integer" | "number" | "boolean", "integer" | "number" | "text":
            return x
        case "text", "integer":
            return x.str.strip_chars().str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        case "text", "number":
            return x.str.strip_chars().cast(pl.Float64, strict=False)
        case "text", "boolean":
            return x.str.strip_chars().str.to_lowercase().replace_strict(_TRUTHS, default=None)
        case "text", "datetime":
            count = from_milliseconds(x.cast(pl.Int64, strict=False), to.zone)
            return pl.coalesce(parsed_time(x.str.strip_chars(), ISO_FORMATS, to.zone), count)
    raise ConfigError(f"There is no conversion of {value.label} from {value.type} to {to.type}.")


def _whole(x: pl.Expr) -> pl.Expr:
    return pl.when(x == x.floor()).then(x.cast(pl.Int64, strict=False))


def unified(*values: Value) -> tuple[list[Value], Column]:
    """The values in one type, and that type: the first column's, with its limits, if it fits."""
    typed = sorted((v for v in values if not v.untyped), key=lambda v: v.constant) or values
    column, types = typed[0].column, {value.type for value in typed}
    if types == {*NUMBERS}:
        column = column if column.type == "number" else FLOAT
    elif types <= {*TEXTS} and column.type == "category":
        known = [_categories(value) for value in typed]
        names = [*dict.fromkeys(name for names in known for name in names)]
        column = Column("category", categories=names) if all(known) else TEXT
    elif len(types) > 1 and types != {*TEXTS}:
        found = " and ".join(f"{value.label} is {value.type}" for value in typed)
        raise ConfigError(f"Expected one type, but {found}. Convert one with `cast`.")
    return [cast(value, to=column) for value in values], column


def _categories(value: Value) -> tuple[str, ...]:
    return (pl.select(value.expr).item(),) if value.constant else tuple(value.column.categories)
