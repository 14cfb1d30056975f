"""Dates and times in their usual spellings."""

import re

import polars as pl

ORDERS = ("dmy", "mdy", "ymd")
"""How the numbers of a date such as 03-04-05 may be meant."""

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"[0-9]{1,2}(?:st|nd|rd|th)?", r"(?:[0-9]{4}|[0-9]{2})"
_DATES = [
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    rf"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}",
    # 1.2.10 is more likely a version.
    r"[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}",
    rf"{_DAY}\.?[-/ ]{_MONTH},?[-/ ]{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]+))?)?(?:\s?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"(?: ?(?:z|utc|gmt))?(?: ?(?P<sign>[-+])(?P<hours>[01][0-9]):?(?P<minutes>[0-5][0-9])?)?"

DATE = rf"(?i)^{_WEEKDAY}(?P<date>{'|'.join(_DATES)})(?:(?:t|,? +){_CLOCK}{_ZONE})?$"
ZONED = r"(?i):[0-9]{2}.*(z|utc|gmt|[-+][0-9:]{2,5})\s*$"
"""Finds, in what `DATE` fits, a zone after the time."""
TIME = rf"(?i)^{_CLOCK}$"


def looks_like_time(cell: str) -> bool:
    """Tell whether `cell` is a date or a time of day."""
    return bool(re.match(DATE, cell) or re.match(TIME, cell))


def to_datetime(cells: pl.Series, order: str) -> pl.Series:
    """Read text as times in UTC, with null for what is none. `order` settles only what is open."""
    date = pl.col("date")
    words = date.str.extract_all("[0-9]+|" + "|".join(_MONTHS))
    a, b, c = (words.list.get(index, null_on_oob=True) for index in range(3))

    def written(day: pl.Expr, month: pl.Expr, year: pl.Expr) -> pl.Expr:
        century = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
        year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
        month = month.replace(_MONTHS, [str(number) for number in range(1, 13)])
        return pl.concat_str(year, month, day, separator="-")

    year_first = pl.when(date.str.contains(r"^\d\d-\d\d-\d\d$")).then(written(c, b, a))
    iso = (
        pl.when(a.str.len_bytes() == 4)
        .then(written(c, b, a))
        .when(a.is_in(_MONTHS))
        .then(written(b, a, c))
        .when(b.is_in(_MONTHS) | date.str.contains(".", literal=True))
        .then(written(a, b, c))
        .otherwise({"dmy": written(a, b, c), "mdy": written(b, a, c), "ymd": year_first}[order])
    )
    offset = 60 * _number("hours") + _number("minutes")
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    day = iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    time = day + pl.duration(microseconds=_microseconds(), minutes=-offset, time_unit="us")
    return _groups(cells, DATE).lazy().select(time).collect().to_series()


def to_time(cells: pl.Series) -> pl.Series:
    """Read text as times of day, with null for what is none."""
    time = pl.when(pl.col("hour").is_not_null()).then(1000 * _microseconds()).cast(pl.Time)
    return _groups(cells, TIME).select(time).to_series()


def to_iso_datetime(cells: pl.Series) -> pl.Series:
    """Read only the times that are in ISO's form, and as the first one is, which is quick."""
    first = cells[cells.is_not_null().arg_max() or 0] or ""
    form = f"%Y-%m-%d{first[10]}%H:%M:%S" if first[10:11] in ("T", " ") else "%Y-%m-%d"
    digits = len(first[20:].removesuffix("Z"))  # Polars is quickest with a fixed width.
    form += "" if first[19:20] != "." else f"%.{digits}f" if digits in (3, 6, 9) else "%.f"
    form += "Z" if first.endswith("Z") else ""
    times = cells.str.to_datetime(form, time_unit="us", strict=False, cache=len(first) <= 10)
    # Polars would take 03-04-24 for a day of the year 3.
    if (times.to_physical() < _YEAR_1000).any():
        return times.clear(len(times))
    return times


def with_whole_years(times: pl.Series, cells: pl.Series, form: str) -> pl.Series:
    """Return the `times` that `form` gave for `cells`, but null where `%Y` got too few digits."""
    if not re.search("%[YF]", form) or not (times.to_physical() < _YEAR_1000).any():
        return times
    year = times.dt.year().cast(pl.String).str.zfill(4)
    is_whole = pl.select(pl.lit(cells).str.contains(pl.lit(year), literal=True)).to_series()
    return times.set((times.to_physical() < _YEAR_1000) & ~is_whole.fill_null(True), None)


def on_clock(times: pl.Series, zone: str) -> pl.Series:
    """Read times without a zone on the clock of `zone`, with null for those that it skips."""
    return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


_YEAR_1000 = -970 * 365 * 86_400_000_000


def _groups(cells: pl.Series, pattern: str) -> pl.DataFrame:
    return cells.str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def _number(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Int64).fill_null(0)


def _microseconds() -> pl.Expr:
    """Return the time since midnight, or null if no clock shows it."""
    hour, half = _number("hour"), pl.col("half")
    hour = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(half.is_not_null() & hour.is_between(1, 12))
        .then(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return 1_000_000 * (3600 * hour + 60 * _number("minute") + _number("second")) + fraction
