"""Finding the table in a CSV file as people and spreadsheets save it. Polars does the parsing."""

import codecs
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data._table import Table, looks_numeric, name_key
from samediff.errors import DataError

_Row = tuple[str | None, ...]

_SAMPLE = 100  # The layout is judged by this many rows.
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_PADDING = " \t\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}\ufeff"


def read_csv(content: bytes, path: str, *, expected: Sequence[str] = ()) -> Table:
    """Read the bytes of the file `path`. A top row that has the `expected` names is a header."""
    notes: list[str] = []
    text = _decode(content, path, notes)
    separator = _separator(text)
    if separator == " ":
        text, separator = re.sub(r"(?m)(?<=\S)[ \t]+", "\t", re.sub(r"(?m)^ +", "", text)), "\t"
    cells, lines = _parse(_trim_quoted(text, separator, path), separator, path)

    start, has_header = _find_start(cells.head(_SAMPLE).rows(), expected)
    if start:
        span = f"line {lines[0]}" if start == 1 else f"lines {lines[0]} to {lines[start - 1]}"
        notes.append(f"Skipped {span} of {path}, above the table.")
    cells, lines = cells[start:], lines[start:]
    filled = [column.null_count() < len(column) for column in cells]
    if not has_header:
        notes.append(f"{path} has no header, so line {lines[0]} is the first example.")
        first, last = np.flatnonzero(filled)[[0, -1]]
        usual = _usual([_length(row) for row in cells.head(_SAMPLE).rows()])
        _refuse_values(cells, lines, range(usual, last + 1), path)
        return Table(path, cells[:, first:usual], None, lines, separator, notes)

    header, cells, lines = cells.row(0), cells[1:], lines[1:]
    if cells.is_empty():
        raise DataError(f"{path} has a header, but no rows of numbers below it.")
    used = np.flatnonzero(filled).tolist()
    if header[used[0]] is None:  # As pandas and R write their row labels.
        notes.append(f"Left out the first column of {path}, which has no name.")
        used = used[1:]
    _refuse_values(cells, lines, [column for column in used if header[column] is None], path)
    return Table(path, cells[:, used], [header[i] for i in used], lines, separator, notes)


def _decode(content: bytes, path: str, notes: list[str]) -> str:
    """Return the text, with one kind of line end and one way to write each accent."""
    head, encoding = content[:1024], "utf-8-sig"
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif head.count(0) > len(head) / 3:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
        notes.append(f"{path} is not UTF-8, so it was read as Windows-1252.")
    if re.search(r"[\x01-\x08\x0e-\x19]", text[:1024]):
        raise DataError(f"{path} is neither text nor an .npz file. Save it as CSV, uncompressed.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    return unicodedata.normalize("NFC", text)


def _separator(text: str) -> str:
    """Return the character that splits most lines into the same number of fields."""
    sample = [line[0] for line in islice(re.finditer(r".+", text), _SAMPLE)]
    sample = [re.sub(_QUOTED, "", line) for line in sample]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in sample if separator in line)
        return max(counts.values(), default=0)

    # A comma may be a decimal mark, so it yields to any other that splits most of the lines.
    for separator in "\t;|":
        if agreement(separator) > max(agreement(","), len(sample) / 2) * 0.8:
            return separator
    spaced = sum(sum(map(looks_numeric, line.split()[:9])) > 1 for line in sample)
    return " " if spaced > agreement(",") else ","


def _trim_quoted(text: str, separator: str, path: str) -> str:
    """Remove the spaces around quoted fields, and refuse a quote that could swallow lines."""

    def field(match: re.Match[str]) -> str:
        start, end = match.span()
        edges = text[max(start - 1, 0) : start] + text[end : end + 1]
        if match[1] is None or edges.strip(f"{separator}\n"):
            line = text.count("\n", 0, start) + 1
            raise DataError(
                f"{path}, line {line}: a quote is not closed, or is in the middle of a field. "
                'Put the whole field in quotes, and write a quote inside it as "".'
            )
        return match[1]

    return re.sub(f'(?<! ) *(?:({_QUOTED}) *|")', field, text) if '"' in text else text


def _parse(text: str, separator: str, path: str) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Return the rows that hold anything, and the line on which each starts."""
    # Polars takes the width from the first line, so we put one on top that fits every row.
    width = 1 + max(line.count(separator) for line in re.sub(_QUOTED, "", text).split("\n"))
    source = f"{separator.join(map(str, range(width)))}\n{text}\n".encode()
    try:
        cells = pl.read_csv(source, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{path} cannot be read as CSV: {str(error).splitlines()[0]}") from error
    heights = np.ones(cells.height, np.int64)
    if cells.height != text.count("\n") + 1:
        breaks = cells.select(pl.all().str.count_matches("\n", literal=True))
        heights += breaks.sum_horizontal().to_numpy()
    stripped = pl.all().str.strip_chars(_PADDING)
    cells = cells.select(pl.when(stripped != "").then(stripped).name.keep())
    kept = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not kept.any():
        raise DataError(f"{path} is empty.")
    return cells.filter(kept), (heights.cumsum() - heights + 1)[kept.to_numpy()]


def _find_start(rows: list[_Row], expected: Sequence[str]) -> tuple[int, bool]:
    """Return the row at which the table starts, below any titles, and whether it is a header."""
    values = [[cell for cell in row if cell] for row in rows]
    numbers = [[cell for cell in row if looks_numeric(cell)] for row in values]
    width = _usual([len(row) for row in values])
    start = next(index for index, row in enumerate(values) if len(row) >= width)

    def is_header(index: int) -> bool:
        if expected and {*map(name_key, expected)} <= {*map(name_key, values[index])}:
            return True
        # pandas numbers the columns that have no name.
        counted = numbers[index] == [str(n) for n in range(max(len(numbers[index]), 3))]
        fractions = any(not cell.isdigit() for row in numbers[index + 1 :] for cell in row)
        return not numbers[index] or (counted and fractions)

    if is_header(start):
        return start, True
    if start and len(values[start - 1]) > width / 2 and is_header(start - 1):
        return start - 1, True  # A header that lacks some names.
    # Rows with numbers are never taken for titles: their gaps will be reported.
    return next(index for index, row in enumerate(numbers) if row), False


def _refuse_values(
    cells: pl.DataFrame, lines: NDArray[np.int64], columns: Sequence[int], path: str
) -> None:
    """Raise if `columns`, which are no part of the table, hold anything."""
    for column in columns:
        for row in cells.to_series(column).is_not_null().arg_true()[:1]:
            raise DataError(
                f"{path}, line {lines[row]}, column {column + 1}: {cells[row, column][:60]!r} is "
                "outside the table's columns. Name its column in the header, or put quotes "
                "around a field that contains the separator."
            )


def _length(row: _Row) -> int:
    return 1 + max(index for index, cell in enumerate(row) if cell)


def _usual(counts: list[int]) -> int:
    """Return the most common count: the larger in a tie, and 1 only if there is no other."""
    return max(set(counts), key=lambda count: (count > 1, counts.count(count), count))
