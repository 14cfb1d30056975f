"""CSV and TSV files. A tidy block goes straight to typed columns; any other is read as text."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data.tables.cells import first_lines, split, stripped, top_line
from samediff.data.tables.chunk import Chunk
from samediff.data.tables.layout import Layout, find_layout
from samediff.data.tables.names import distinct, numbered
from samediff.data.tables.part import Options, Part, Wanted
from samediff.data.tables.text import File, count
from samediff.errors import DataError

_Rows = tuple[pl.DataFrame, NDArray[np.int64]]


class Delimited(Part):
    def __init__(self, file: File, options: Options) -> None:
        self.path, self._file, self._skip = file.path, file, options.skip or 0
        found = (find_layout(text, self.path, options) for text in self._top())
        self._layout = layout = next(found, None) or Layout(",", None, 1, 1, [])
        self.header, self.point_may_group = layout.header, layout.separator == ";"
        names = distinct(layout.header) if layout.header else numbered(len(layout.fields))
        self._fields = dict(zip(names, map(str, layout.fields), strict=True))
        self.dtypes = dict.fromkeys(names)
        self.first_line = layout.first_line

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        layout, line = self._layout, 1
        top = top_line(layout.width, layout.separator)
        for block in self._file.blocks(quoted=True, prefix=top):
            tidy = self._read_tidy(block, wanted, line) if line >= layout.first_line else None
            if tidy:
                (cells, lines), height = tidy
            else:
                text = self._file.decode(block[len(top) :], line)
                (cells, lines), height = self._read_text(text, line), text.count("\n")
            line += height
            if len(lines):
                columns = {name: cells[self._fields[name]] for name in wanted}
                yield Chunk(pl.DataFrame(columns), self.path, lines)

    def _top(self) -> Iterator[str]:
        """Yield the text from the first line that is not skipped."""
        text, line = "", 1
        for block in self._file.blocks(quoted=True):
            text += self._file.decode(block, line)
            line = 1 + text.count("\n")
            if _below(text, self._skip).strip().count("\n") > 1:
                break
        yield _below(text, self._skip)

    def _read_tidy(self, block: bytes, wanted: Wanted, line: int) -> tuple[_Rows, int] | None:
        """Return the rows and the number of lines, unless the block needs a closer look."""
        layout = self._layout
        if layout.separator == " ":
            return None
        schema: dict[str, pl.DataType] = {str(field): pl.String() for field in range(layout.width)}
        schema |= {self._fields[name]: dtype for name, dtype in wanted.items()}
        try:
            # Every column is read, since Polars overlooks extra fields in a selection of them.
            cells = pl.read_csv(block, separator=layout.separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        height, has_quotes = cells.height, b'"' in block
        if texts := [name for name, dtype in schema.items() if dtype == pl.String]:
            if has_quotes:
                if any(cells[name].str.contains_any(['"', "\r"]).any() for name in texts):
                    return None
                height = count(block, b"\n") - block.endswith(b"\n")
        elif has_quotes and count(block, b"\n") - block.endswith(b"\n") != height:
            return None
        lines = first_lines(cells, line, height)
        is_ascii, padding = block.isascii(), {" ", "\t", "\0"} - {layout.separator}
        if texts and not is_ascii:
            cells = cells.with_columns(pl.col(pl.String).str.normalize("NFC"))
        if texts and (has_quotes or not is_ascii or any(p.encode() in block for p in padding)):
            cells = stripped(cells)
        if block.endswith(b"\x1a") or _has_empty_rows(cells):
            return None
        self._refuse_strays(cells, lines)
        return (cells, lines), height

    def _read_text(self, text: str, line: int) -> _Rows:
        layout, skipped = self._layout, max(self._skip + 1 - line, 0)
        text = _below(text, skipped)
        cells, lines = split(text, layout.separator, self.path, line + skipped, width=layout.width)
        start = int(np.searchsorted(lines, layout.first_line))
        self._refuse_strays(cells[start:], lines[start:])
        return cells[start:], lines[start:]

    def _refuse_strays(self, cells: pl.DataFrame, lines: NDArray[np.int64]) -> None:
        """Raise if a field that is no column of the table holds anything."""
        known = {*self._layout.fields, self._layout.row_labels}
        for field in sorted(set(range(cells.width)) - known):
            for row in cells.to_series(field).is_not_null().arg_true()[:1]:
                raise DataError(
                    f"{self.path}, line {lines[row]}, column {field + 1}: "
                    f"{cells[row, field][:60]!r} is outside the table's columns. Name its column "
                    "in the header, or put quotes around a field that contains the separator."
                )


def _below(text: str, lines: int) -> str:
    return "".join(text.split("\n", lines)[lines:]) if lines else text


def _has_empty_rows(cells: pl.DataFrame) -> bool:
    if not all(column.null_count() for column in cells):
        return False
    return bool(cells.select(pl.all_horizontal(pl.all().is_null()).any()).item())
