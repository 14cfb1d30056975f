"""A table of text cells that knows where each came from, and reads them as numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.errors import DataError, choices

_LARGEST = float(np.finfo(np.float32).max)
_MINUS = "\N{MINUS SIGN}"
_TRUTH = {"true": "1", "false": "0"}
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Table:
    """The rows of a file, with empty cells as nulls. Columns are known by their index."""

    path: str
    cells: pl.DataFrame
    names: list[str] | None
    lines: NDArray[np.int64]
    """The line of the file on which each row starts."""
    separator: str
    notes: list[str]
    """What was assumed or left out, for the user to read."""

    def find(self, name: str) -> int | None:
        """Return the column called `name`, give or take letter case and spacing, if one is."""
        names, found = self.names or [], self._columns_by_key.get(name_key(name), [])
        found = [column for column in found if names[column] == name] or found
        if len(found) > 1:
            raise DataError(
                f"{self.path} has {len(found)} columns that {name!r} could mean. "
                "Give each column a name of its own."
            )
        return found[0] if found else None

    def column(self, name: str) -> int:
        """Return the column with this name, or with this number, counted from 1."""
        if (found := self.find(name)) is not None:
            return found
        if name.isdecimal() and 1 <= int(name) <= self.cells.width:
            return int(name) - 1
        fix = f"It has no header, so give a number from 1 to {self.cells.width}."
        if self.names:
            fix = choices(name, self.names) if len(self.names) <= 30 else "Check its header."
        raise DataError(f"{self.path} has no column {name!r}. {fix}")

    def title(self, column: int) -> str:
        """Return what a message calls `column`."""
        return f"column {self.names[column]!r}" if self.names else f"column {column + 1}"

    def place(self, row: int, column: int) -> str:
        """Return what a message calls a cell."""
        return f"{self.path}, line {self.lines[row]}, {self.title(column)}"

    def numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """Return `columns` as `(rows, columns)`, or name the first cell that is not a number."""
        values = self.parse(columns)
        bad = ~((values >= -_LARGEST) & (values <= _LARGEST))
        if not bad.any():
            return values
        row, index = divmod(int(bad.argmax()), len(columns))
        cell = self.cells[row, columns[index]]
        if cell is None:
            raise self._empty(row, columns[index])
        if np.isfinite(values[row, index]):
            problem = "is too large for 32-bit floats. Rescale the column."
        elif bad[:, index].all():
            problem = "is not a number, nor is the rest of the column. Encode it or remove it."
        elif bad[row].all() and len(columns) > 1:
            problem = "is not a number. Remove the line if it holds units, names or a remark."
        else:
            mark = " with a decimal comma, like the others" if self._decimal_mark == "," else ""
            problem = f"is not a number{mark}. Correct it or remove the row."
        raise DataError(f"{self.place(row, columns[index])}: {cell[:60]!r} {problem}")

    def texts(self, column: int) -> list[str]:
        """Return the cells of `column`, or name the first that is empty."""
        cells: list[str] = self.cells.to_series(column).to_list()
        if not all(cells):
            raise self._empty(int(self.cells.to_series(column).is_null().arg_true()[0]), column)
        return cells

    def parse(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """Return `columns` as `(rows, columns)`, with NaN for what is not a number."""
        cells, mark = self.cells[:, list(columns)], self._decimal_mark
        if mark == ".":
            plain = cells.cast(pl.Float64, strict=False)
            if not any(plain.null_count().row(0)):
                return plain.to_numpy(order="c", writable=True)
        text = pl.all().str.to_lowercase().replace(_TRUTH)
        bare = text.str.replace_all(f"[{_OTHER_MARK[mark]}'\\s]", "")
        bare = bare.str.replace_many([",", _MINUS], [".", "-"])
        number = pl.when(text.str.contains(_spelling(mark))).then(bare).name.keep()
        return cells.select(number).cast(pl.Float64, strict=False).to_numpy(order="c")

    @cached_property
    def _columns_by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names or []):
            columns.setdefault(name_key(name), []).append(column)
        return columns

    @cached_property
    def _decimal_mark(self) -> str:
        """Go by the cells that can be read in one way only, such as 2,5 or 1,234.5."""
        doubtful = "[.,]" if self.separator == ";" else ","
        if not self._count(pl.all().str.contains(doubtful)):
            return "."
        point, comma = (pl.all().str.contains(_spelling(mark)) for mark in ".,")
        points, commas = self._count(point & ~comma), self._count(comma & ~point)
        if points or commas:
            return "," if commas > points else "."
        either = self.cells.select(point & comma & pl.all().str.contains(doubtful))
        for row, column in np.argwhere(either.fill_null(False).to_numpy())[:1].tolist():
            cell = self.cells[row, column]
            raise DataError(
                f"{self.place(row, column)}: {cell!r} could be {re.sub('[.,]', '', cell)} or have "
                "three decimals, and no other cell shows which. Remove the thousands separators, "
                f"or write it as {cell}0."
            )
        return "."

    def _count(self, condition: pl.Expr) -> int:
        return int(sum(self.cells.select(condition.sum()).row(0)))

    def _empty(self, row: int, column: int) -> DataError:
        return DataError(
            f"{self.place(row, column)}: the cell is empty. Fill it or remove the row."
        )


def name_key(name: str) -> str:
    """Return what two spellings of one column name have in common.

    >>> name_key("Sepal Length") == name_key("sepal_length")
    True
    """
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def looks_numeric(cell: str) -> bool:
    """Tell whether `cell` is a value, such as a number with either decimal mark, and no name."""
    return cell.lower() in (*_TRUTH, "nan") or any(re.match(_spelling(m), cell) for m in ".,")


def _spelling(mark: str) -> str:
    """Return the pattern of a number with this decimal mark, its thousands grouped or not."""
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}'\s]\d{{3}})+"
    return rf"^[-+{_MINUS}]?(({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
