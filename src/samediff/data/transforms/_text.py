"""The functions of text and of times."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import polars as pl

from samediff.config import FLAG, Accepts, one_of
from samediff.data.transforms import _types as types
from samediff.data.transforms._types import BOOL, INT, TEXT, TEXTS, VECTOR, Value, regex
from samediff.data.transforms.schema import Column

_TEXT = Accepts("text", lambda v: isinstance(v, str))

_PARTS: dict[str, Callable[[Any], pl.Expr]] = {
    "year": lambda t: t.year(),
    "quarter": lambda t: t.quarter(),
    "month": lambda t: t.month(),
    "day": lambda t: t.day(),
    "hour": lambda t: t.hour(),
    "minute": lambda t: t.minute(),
    "second": lambda t: t.second(),
    "millisecond": lambda t: t.millisecond(),
    "weekday": lambda t: t.weekday(),
    "day_of_year": lambda t: t.ordinal_day(),
    "week": lambda t: t.week(),
    "week_year": lambda t: t.iso_year(),
    "utc_offset": lambda t: (t.base_utc_offset() + t.dst_offset()).dt.total_milliseconds(),
}


def words(value: Value, separator: str) -> pl.Expr:
    """The list of what lies between matches of `separator`, or of characters if that is empty."""
    text = value.of(*TEXTS)
    if not regex(separator):
        return text.str.extract_all("(?s).")
    pieces = text.str.split(separator, literal=False)
    return pieces.list.eval(pl.element().filter(pl.element() != ""))


def _word_indices(value: Value, *, vocabulary: Any, separator: str, strict: bool) -> Value:
    """The places in the vocabulary of a text's words, in rising order."""
    known = pl.Enum(Column("category", categories=vocabulary).categories)
    places = words(value, separator).cast(pl.List(known), strict=False).to_physical()
    result = Value(places.list.drop_nulls().list.sort().cast(pl.List(pl.Float64)), VECTOR)
    if not FLAG.check(strict, "`strict`"):
        return result
    unknown = places.list.len() > result.expr.list.len()
    return types.guarded(result, value, "words of the vocabulary, unless strict=False", unknown)


def _count_words(value: Value, **options: Any) -> Value:
    places, size = _word_indices(value, **options).expr, len(options["vocabulary"])
    counts = pl.element().cast(pl.Int64).hist(bins=[*range(-1, size)])
    return Value(places.list.eval(counts.cast(pl.Float64)), VECTOR)


def _replace(value: Value, *, pattern: str, replacement: str) -> Value:
    replacement = _TEXT.check(replacement, "`replacement`")
    return Value(value.of(*TEXTS).str.replace_all(regex(pattern), replacement), TEXT)


def _matches(value: Value, *, pattern: str) -> Value:
    return Value(value.of(*TEXTS).str.contains(f"^(?:{regex(pattern)})$").fill_null(False), BOOL)


def _extract(value: Value, *, pattern: str) -> Value:
    return Value(value.of(*TEXTS).str.extract(regex(pattern)), TEXT)


def _parse_time(value: Value, *, formats: Any, zone: str, strict: bool) -> Value:
    column, text = Column("datetime", zone=zone), value.of(*TEXTS)
    tried = tuple(_TEXT.check(format, "A time format") for format in formats) or types.ISO_FORMATS

    def parsed(text: pl.Expr) -> pl.Expr:
        return types.parsed_time(text, tried, zone).cast(types.dtype_of(column))

    result = Value(parsed(text.str.strip_chars()), column)
    if not FLAG.check(strict, "`strict` of parse_time"):
        return result
    expected = f"a time in {zone} as {' or '.join(formats) or 'ISO 8601'}, unless strict=False"
    if value.constant or tried[1:]:
        return types.guarded(result, value, expected)
    # Padding is rare, and to strip it costs a third of the parsing.
    retry = parsed(pl.first().str.strip_chars())
    return types.guarded(Value(parsed(text), column), value, expected, retry=retry)


def _format_time(value: Value, *, format: str) -> Value:
    sample = pl.lit(datetime(2000, 1, 1, tzinfo=UTC))
    format = _TEXT.check(format, "`format`")
    types.tried(lambda: sample.dt.to_string(format), "time format", format)
    return Value(value.of("datetime").dt.to_string(format), TEXT)


def _time_part(value: Value, *, part: str) -> Value:
    take = _PARTS[one_of("a part of a time", _PARTS).check(part, "`part`")]
    time = value.of("datetime")
    if value.column.zone == "UTC" and part != "utc_offset":  # Without a zone, Polars is quicker.
        time = time.cast(pl.Datetime("us"))
    return Value(take(time.dt).cast(pl.Int64), INT)


def _length(value: Value) -> Value:
    x = value.of(*TEXTS, "vector")
    return Value(
        (x.list.len() if value.type == "vector" else x.str.len_chars()).cast(pl.Int64), INT
    )


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "lower": lambda value: Value(value.of(*TEXTS).str.to_lowercase(), TEXT),
    "upper": lambda value: Value(value.of(*TEXTS).str.to_uppercase(), TEXT),
    "strip": lambda value: Value(value.of(*TEXTS).str.strip_chars(), TEXT),
    "distinct": lambda value: Value(value.of("vector").list.unique(maintain_order=True), VECTOR),
    "length": _length,
    "replace": _replace,
    "matches": _matches,
    "extract": _extract,
    "word_indices": _word_indices,
    "count_words": _count_words,
    "parse_time": _parse_time,
    "format_time": _format_time,
    "time_part": _time_part,
}
