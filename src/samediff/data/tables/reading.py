"""The two ways to open a table: for a query, and for a walk through its chunks."""

import codecs
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from samediff.data.tables.part import Options
from samediff.data.tables.sources import FORMATS, Source, open_parts
from samediff.data.tables.survey import Stated, Type
from samediff.data.tables.table import Table
from samediff.errors import ConfigError

_ORIGIN = "_samediff_table"


def read_table(
    source: Source,
    *,
    types: Mapping[str, Type] | None = None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    format: str | None = None,
    pattern: str | None = None,
    file_column: str | None = None,
) -> pl.LazyFrame:
    """Open files or frames as one typed table, which is read when a query on it runs.

    `source` is a path, a folder, a pattern such as `"logs/*.csv.gz"`, a frame of Polars or pandas,
    or a list of those. What is not stated is found from the content. Whatever is assumed or left
    out is logged as a warning, and a bad cell raises a `DataError` with its file, line and column.

    Args:
        types: For any column, `"number"`, `"integer"`, `"boolean"`, `"date"`, `"datetime"`,
            `"time"`, `"text"`, a format such as `"%d/%m/%Y"`, or a Polars type.
        missing: More cells that mean a missing value, in every column, such as `["-999"]`.
        decimal: The decimal mark, `"."` or `","`.
        day_first: Whether 03/04/2024 is in April.
        separator: One character. A space stands for any run of spaces and tabs.
        header: Whether the first row holds the names.
        skip: The number of lines above the header, or above the rows, in each file.
        encoding: A codec of Python's, such as `"cp932"`.
        format: `"csv"`, `"parquet"`, `"arrow"`, `"jsonl"`, `"json"`, `"xml"` or `"yaml"`.
        pattern: A regular expression that each line fits. Its groups are the columns.
        file_column: The name of a column to add, with the path of each row's file.

    >>> from samediff.data import read_table
    >>> frame = pl.DataFrame({"price": ["1.234,5", "n/a"]})
    >>> read_table(frame, types={"price": "number"}).collect()["price"].to_list()
    [1234.5, None]
    """
    table = open_table(
        source,
        types=types,
        missing=missing,
        decimal=decimal,
        day_first=day_first,
        separator=separator,
        header=header,
        skip=skip,
        encoding=encoding,
        format=format,
        pattern=pattern,
    )
    frame = table.lazy(file_column=file_column)
    table.notes.report()
    if file_column is None:
        setattr(frame, _ORIGIN, table)
    return frame


def reopened(source: Any) -> Table | None:
    """The table behind the very frame that `read_table` returned, which knows files and lines."""
    return getattr(source, _ORIGIN, None) if isinstance(source, pl.LazyFrame) else None


def open_table(
    source: Source,
    *,
    types: Mapping[str, Type] | None = None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    integers: bool = True,
    **about_files: Any,
) -> Table:
    """Open `source` with the options of `read_table`, and three more.

    A top row that has the `expected` names is a header, even if they are numbers. Without
    `integers`, whole numbers in text are floats, so that a fraction far down is no error.
    With `zones`, pandas' times that have a zone can be told from those that have none.
    """
    missing = [missing] if isinstance(missing, str) else [str(cell) for cell in missing]
    options = Options(**about_files)
    _require("types", types, types is None or isinstance(types, Mapping), "a dict by column name")
    _require("decimal", decimal, decimal in (None, ".", ","), "'.' or ','")
    _require("day_first", day_first, day_first in (None, True, False), "True or False")
    _check(options)
    stated = Stated(
        types=types or {}, missing=missing, decimal=decimal, day_first=day_first, integers=integers
    )
    return Table(open_parts(source, options), stated, options.notes)


def _check(options: Options) -> None:
    mark, skip = options.separator, options.skip
    is_mark = isinstance(mark, str) and len(mark.encode()) == 1 and mark not in '"\r\n0123456789'
    _require("separator", mark, mark is None or is_mark, "one ASCII character, such as ';'")
    _require("header", options.header, options.header in (None, True, False), "True or False")
    _require("skip", skip, skip is None or (isinstance(skip, int) and skip >= 0), "0 or more")
    _require("format", options.format, options.format in (None, *FORMATS), " or ".join(FORMATS))
    try:
        "".encode(codecs.lookup(options.encoding or "utf-8").name)
    except (LookupError, TypeError):
        _require("encoding", options.encoding, False, "a codec of Python's, such as 'cp1250'")


def _require(name: str, given: object, is_sound: bool, expected: str) -> None:
    if not is_sound:
        raise ConfigError(f"Expected `{name}` to be {expected}, but got {given!r}.")
