"""Finding the table in a CSV file as people and spreadsheets save it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from samediff.data._names import name_key
from samediff.data.tables.cells import QUOTED, split
from samediff.data.tables.dates import looks_like_time
from samediff.data.tables.numbers import looks_numeric
from samediff.data.tables.part import Options

_Row = tuple[str | None, ...]
_SAMPLE = 100  # The separator and the header are judged by this many rows.


@dataclass(frozen=True)
class Layout:
    """Where the table is. Fields are counted from 0, lines from 1."""

    separator: str
    header: list[str] | None
    first_line: int
    """No row of the table starts above it."""
    width: int
    """The usual number of fields in a row."""
    fields: list[int]
    """Those that are the table's columns."""
    row_labels: int | None = None
    """The field that is left out though it holds something."""


def find_layout(text: str, path: str, options: Options) -> Layout | None:
    """Judge a file by the `text` of its top, below the skipped lines. None means it is empty."""
    separator = options.separator or _separator(text)
    cells, lines = split(text, separator, path, 1 + (options.skip or 0))
    if cells.is_empty():
        return None
    rows = cells.head(_SAMPLE if cells.width < 200 else 20).rows()
    start, has_header = _find_start(rows, options)
    if start and separator != " " and _is_one_column(_sample(text)[start:], separator):
        start, has_header = _find_start([row[:1] for row in rows if row[0]] or rows, options)
    if start:
        span = f"line {lines[0]}" if start == 1 else f"lines {lines[0]} to {lines[start - 1]}"
        options.notes.add(f"Skipped {span} of {path}, above the table.")
    cells, lines = cells[start:], lines[start:]
    filled = np.flatnonzero(np.array(cells.null_count().row(0)) < cells.height).tolist()
    if not has_header:
        usual = _usual_width(text, separator) or _usual([_length(row) for row in rows[start:]])
        fields = list(range(filled[0], min(max(usual, filled[0] + 1), filled[-1] + 1)))
        return Layout(separator, None, int(lines[0]), cells.width, fields)

    names, labels = cells.row(0), None
    if names[filled[0]] is None:  # As pandas and R write their row labels.
        options.notes.add(f"Left out the first column of {path}, which has no name.")
        labels = filled[0]
    fields = [field for field in filled if names[field] is not None]
    header = [names[field] for field in fields]
    return Layout(separator, header, int(lines[0]) + 1, cells.width, fields, labels)


def _sample(text: str) -> list[str]:
    lines = islice(re.finditer(f'(?:{QUOTED}|[^"\n]+|")+', text), _SAMPLE)
    return [re.sub(QUOTED, "", line[0]) for line in lines]


def _separator(text: str) -> str:
    """Return the character that splits most lines into the same number of fields."""
    sample = _sample(text)

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in sample if separator in line)
        return max(counts.values(), default=0)

    # A comma may be a decimal mark, so it yields to any other that splits most of the lines.
    for separator in "\t;|":
        if agreement(separator) > max(agreement(","), len(sample) / 2) * 0.8:
            uneven = separator == "\t" and agreement(separator) < len(sample)
            return " " if uneven and _is_grid_of_numbers(sample) else separator
    spaced = sum(sum(map(looks_numeric, line.split()[:9])) > 1 for line in sample)
    return " " if spaced > max(agreement(","), len(sample) / 4) else ","


def _is_grid_of_numbers(sample: list[str]) -> bool:
    rows = [line.split() for line in sample]
    return len({*map(len, rows)}) == 1 and all(looks_numeric(cell) for row in rows for cell in row)


def _is_one_column(sample: list[str], separator: str) -> bool:
    """Tell a list in which some line has a comma from a table with titles above it."""
    return sum(separator not in line for line in sample) > len(sample) / 2


def _usual_width(text: str, separator: str) -> int | None:
    """Count fields, not values: the last column may be empty more often than not."""
    if separator == " ":
        return None
    return _usual([line.count(separator) + 1 for line in _sample(text)])


def _find_start(rows: list[_Row], options: Options) -> tuple[int, bool]:
    """Return the row at which the table starts, below any titles, and whether it is a header."""
    texts = [[cell for cell in row if cell] for row in rows]

    def values(index: int) -> list[str]:
        return [cell for cell in texts[index] if looks_numeric(cell) or looks_like_time(cell)]

    def is_header(index: int) -> bool:
        if options.header is not None:
            return options.header
        if _has_names(texts[index], options.expected):
            return True
        if not (found := values(index)):
            return not _recurs(rows[index], rows[index + 1 :])
        # pandas numbers the columns that have no name.
        counted = found == [str(n) for n in range(max(len(found), 3))]
        below = range(index + 1, len(rows))
        return counted and any(not cell.isdigit() for row in below for cell in values(row))

    if options.skip is not None:
        return 0, is_header(0)
    width = _usual([len(row) for row in texts])
    start = next(index for index, row in enumerate(texts) if len(row) >= width)
    if is_header(start):
        return start, True
    if start and len(texts[start - 1]) > width / 2 and is_header(start - 1):
        return start - 1, True  # A header that lacks some names.
    # Rows with numbers are never taken for titles, nor are those with a separator.
    return next(
        i for i in range(start + 1) if i == start or values(i) or _length(rows[i]) > 1
    ), False


def _recurs(top: _Row, below: list[_Row]) -> bool:
    """Tell whether a row of words is an example: half of them come again in their own columns.

    A header may come again whole, and a survey may tick a column with its name, so neither counts.
    """
    below, again = [row for row in below if row != top], 0
    for word, *cells in zip(top, *below, strict=True):
        kinds = {cell for cell in cells if cell}
        if kinds and all(looks_numeric(cell) or looks_like_time(cell) for cell in kinds):
            return False
        again += word in kinds and (len(kinds) > 1 or all(cells))
    return again >= sum(map(bool, top)) / 2


def _has_names(cells: list[str], expected: Sequence[str]) -> bool:
    return bool(expected) and {*map(name_key, expected)} <= {*map(name_key, cells)}


def _length(row: _Row) -> int:
    return 1 + max(index for index, cell in enumerate(row) if cell)


def _usual(counts: list[int]) -> int:
    """Return the most common count: the larger in a tie, and 1 only if there is no other."""
    return max(set(counts), key=lambda count: (count > 1, counts.count(count), count))
