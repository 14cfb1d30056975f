"""Splitting untidy CSV text into cells, with the line of each row."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data.tables.part import first_line
from samediff.errors import DataError

QUOTED = r'"[^"]*(?:""[^"]*)*"'
PADDING = " \t\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}\ufeff"
MOST_COLUMNS = 100_000
_MOST_CELLS = 50_000_000


def split(
    text: str, separator: str, path: str, line: int, *, width: int = 1
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Return the rows that hold anything, at least `width` wide, and the line of each.

    `text` starts on `line`. A space as `separator` stands for any run of spaces and tabs.
    """
    if separator == " ":
        text = re.sub(r"(?m)^ +", "", text)
        text = re.sub(rf"({QUOTED})|(?<=\S)[ \t]+", lambda match: match[1] or "\t", text)
        separator = "\t"
    text = _trim_quoted(text, separator, path, line)
    rows = pl.Series([text]).str.replace_all(QUOTED, "").str.split("\n")[0]
    width = max(width, 1 + int(rows.str.count_matches(separator, literal=True).to_numpy().max()))
    if width > MOST_COLUMNS or width * len(rows) > _MOST_CELLS:
        raise DataError(
            f"{path} has a row of {width:,} fields, on or after line {line}. A table may have "
            f"{MOST_COLUMNS:,} columns, and its rows should be of one length."
        )
    try:
        # Polars takes the width from the first line, so we put one on top that fits every row.
        source = f"{separator.join(map(str, range(width)))}\n{text}\n".encode()
        cells = pl.read_csv(source, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{path} cannot be read as CSV: {first_line(error)}.") from error
    lines = first_lines(cells, line, text.count("\n") + 1)
    cells = stripped(cells)
    kept = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return cells.filter(kept), lines[kept.to_numpy()]


def first_lines(cells: pl.DataFrame, line: int, total: int) -> NDArray[np.int64]:
    """Return the line on which each row starts, when they take `total` lines from `line` on."""
    if cells.height == total:
        return np.arange(line, line + total)
    breaks = cells.select(pl.col(pl.String).str.count_matches("\n", literal=True))
    heights = 1 + breaks.sum_horizontal().to_numpy().astype(np.int64)
    return np.asarray(heights.cumsum() - heights + line)


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    """Remove the padding from text, and make what is left empty null."""
    text = pl.col(pl.String)
    cells = cells.with_columns(text.str.strip_chars(PADDING))
    return cells.with_columns(pl.when(text != "").then(text).name.keep())


def _trim_quoted(text: str, separator: str, path: str, line: int) -> str:
    """Remove the spaces around quoted fields, and refuse a quote that could swallow lines."""
    ends = f"\\x{ord(separator):02x}\n"
    sound = f'(?:{QUOTED}|[^"{ends}]*)'
    if '"' not in text or pl.Series([text]).str.contains(f"^{sound}(?:[{ends}]{sound})*$")[0]:
        return text

    def field(match: re.Match[str]) -> str:
        start, end = match.span()
        edges = text[max(start - 1, 0) : start] + text[end : end + 1]
        if match[1] is None or edges.strip(f"{separator}\n"):
            where = line + text.count("\n", 0, start)
            raise DataError(
                f"{path}, line {where}: a quote is not closed, or is in the middle of a field. "
                'Put the whole field in quotes, and write a quote inside it as "".'
            )
        return match[1]

    return re.sub(f'(?<! ) *(?:({QUOTED}) *|")', field, text)
