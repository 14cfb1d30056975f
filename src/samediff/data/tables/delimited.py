"""CSV and TSV files. A tidy block goes straight to typed columns; any other is read as text."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data.tables.cells import first_lines, split, stripped
from samediff.data.tables.chunk import Chunk
from samediff.data.tables.layout import Layout, find_layout
from samediff.data.tables.names import distinct, numbered
from samediff.data.tables.part import Options, Part, Wanted
from samediff.data.tables.text import LONGEST_ROW, File, ahead, count
from samediff.errors import DataError

_Rows = tuple[pl.DataFrame, NDArray[np.int64]]


class Delimited(Part):
    def __init__(self, file: File, options: Options) -> None:
        self.path, self._file, self._skip = file.path, file, options.skip or 0
        layout = find_layout(self._top(), self.path, options) or Layout(",", None, 1, 1, [])
        self._layout = layout
        self.header, self.point_may_group = layout.header, layout.separator == ";"
        names = distinct(layout.header) if layout.header else numbered(len(layout.fields))
        self._fields = dict(zip(names, map(str, layout.fields), strict=True))
        self.dtypes = dict.fromkeys(names)
        self.first_line = layout.first_line

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        return ahead(self._chunks(wanted))

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        layout, line = self._layout, 1
        for block in ahead(self._file.blocks(quoted=True)):
            tidy = self._read_tidy(block, wanted, line) if line >= layout.first_line else None
            if tidy:
                (cells, lines), height = tidy
            else:
                text = self._file.decode(block, line)
                (cells, lines), height = self._read_text(text, line), text.count("\n")
            line += height
            if len(lines):
                columns = {name: cells[self._fields[name]] for name in wanted}
                yield Chunk(pl.DataFrame(columns), self.path, lines)

    def _top(self) -> str:
        """Return some text from the first line that is not skipped."""
        text, line = "", 1
        for block in self._file.blocks(quoted=True):
            text += self._file.decode(block, line)
            line = 1 + text.count("\n")
            if len(text) > 4 * LONGEST_ROW or _below(text, self._skip).strip().count("\n") > 5:
                break
        return _below(text, self._skip)

    def _read_tidy(self, block: bytes, wanted: Wanted, line: int) -> tuple[_Rows, int] | None:
        """Return the rows and the number of lines, unless the block needs a closer look."""
        layout = self._layout
        if layout.separator == " " or block.endswith((b"\x1a", b"\0")):
            return None
        schema: dict[str, pl.DataType] = {str(field): pl.String() for field in range(layout.width)}
        schema |= {self._fields[name]: dtype for name, dtype in wanted.items()}
        # Polars would take a block that starts like these for a compressed one.
        guard = b"\n" if block.startswith((b"x", b"(", b"\x1f")) else b""
        try:
            # Every column is read, since Polars overlooks extra fields in a selection of them.
            cells = pl.read_csv(
                guard + block,
                has_header=False,
                skip_lines=len(guard),
                separator=layout.separator,
                schema=schema,
            )
        except pl.exceptions.PolarsError:
            return None
        texts = [column for column in cells if column.dtype == pl.String]
        height, has_quotes = cells.height, b'"' in block
        if has_quotes:
            height = count(block, b"\n") + (not block.endswith(b"\n"))
            if any(column.str.contains_any(['"', "\r"]).any() for column in texts):
                return None
        if height != cells.height and not texts:
            return None
        lines = first_lines(cells, line, height)
        if texts:
            is_ascii, padding = block.isascii(), {b" ", b"\t"} - {layout.separator.encode()}
            if not is_ascii:
                cells = cells.with_columns(pl.col(pl.String).str.normalize("NFC"))
            if has_quotes or not is_ascii or any(space in block for space in padding):
                cells = stripped(cells)
        if _has_empty_rows(cells):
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
