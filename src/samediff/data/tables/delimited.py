"""CSV and TSV files. A tidy block goes straight to typed columns; any other is read as text."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data.tables.cells import PADDING, first_lines, split, stripped
from samediff.data.tables.chunk import Chunk
from samediff.data.tables.layout import Layout, find_layout
from samediff.data.tables.names import distinct, numbered
from samediff.data.tables.part import Options, Part, Wanted
from samediff.data.tables.text import LONGEST_ROW, File, ahead, count
from samediff.errors import DataError

_Rows = tuple[pl.DataFrame, NDArray[np.int64]]
_UNTIDY = rf'^$|^[{PADDING}]|[{PADDING}]$|["\r\p{{Mark}}\u1100-\u11ff\u2126-\u212b]'
"""Text with padding, a quote or a line end to look at, or with characters to compose."""
_FENCE = b"```"
_TOTAL = re.compile(
    rb'(?im)^[ \t,;|"]*((?:grand )?totals?|totale|totaal|sum|summe|gesamt):?[ "]*[\t,;|]'
)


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
        self._known = {*self._fields.values(), str(layout.row_labels)}
        self._rows_are_full, self._notes = True, options.notes

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        return ahead(self._chunks(wanted))

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        layout, line, last = self._layout, 1, (b"", 0)
        is_fenced = layout.first_line > 1 and _FENCE in self._file.start[:8]
        for block in ahead(self._file.blocks(quoted=True)):
            if is_fenced and (trimmed := block.rstrip()).endswith(b"\n" + _FENCE):
                self._notes.add(f"Skipped the ``` below the table of {self.path}.")
                block = trimmed.removesuffix(_FENCE)
            tidy = self._read_tidy(block, wanted, line) if line >= layout.first_line else None
            if tidy:
                (cells, lines), height = tidy
            else:
                text = self._file.decode(block, line)
                (cells, lines), height = self._read_text(text, line), text.count("\n")
            line += height
            self._refuse_strays(cells, lines)
            if len(lines):
                columns = {name: cells[self._fields[name]] for name in wanted}
                yield Chunk(pl.DataFrame(columns), self.path, lines)
                last = block, int(lines[-1])
        self._note_totals(*last)

    def _note_totals(self, block: bytes, line: int) -> None:
        """Remark on a last row, on `line`, that alone in its block starts with a word for a sum."""
        found = _TOTAL.match(block.rstrip(b" \t\r\n,;|").rpartition(b"\n")[2])
        if found and len(_TOTAL.findall(block)) == 1:
            self._notes.add(
                f"{self.path}, line {line}, starts with {found[1].decode()!r}, but is read like "
                "any other row. Remove it if it sums up the others."
            )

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
        separator, has_quotes = self._layout.separator, b'"' in block
        if separator == " " or block.endswith((b"\x1a", b"\0")):
            return None
        try:
            cells = self._parse(block, wanted, may_select=not has_quotes)
        except pl.exceptions.PolarsError:
            return None
        texts = [column for column in cells if column.dtype == pl.String]
        if texts and (has_quotes or _may_be_untidy(block, separator, cells.height)):
            untidy = [column for column in texts if column.str.contains(_UNTIDY).any()]
        else:
            untidy = []
        if any(column.str.contains_any(['"', "\r"]).any() for column in untidy):
            return None
        height = cells.height
        if has_quotes:
            height = count(block, b"\n") + (not block.endswith(b"\n"))
        if height != cells.height and not texts:
            return None
        lines = first_lines(cells, line, height)
        if untidy:
            tidied = stripped(pl.DataFrame([column.str.normalize("NFC") for column in untidy]))
            cells = cells.with_columns(tidied)
        return None if _has_empty_rows(cells) else ((cells, lines), height)

    def _parse(self, block: bytes, wanted: Wanted, *, may_select: bool) -> pl.DataFrame:
        """Return the `wanted` fields, and any that must be looked at to trust those."""
        width, separator = self._layout.width, self._layout.separator
        types = {self._fields[name]: dtype for name, dtype in wanted.items()}
        schema = {str(field): types.get(str(field), pl.String()) for field in range(width)}
        # Polars would take a block that starts like these for a compressed one.
        guard = b"\n" if block.startswith((b"x", b"(", b"\x1f")) else b""
        scan = pl.scan_csv(
            guard + block,
            has_header=False,
            skip_lines=len(guard),
            separator=separator,
            schema=schema,
        )
        last = str(width - 1)
        needed = [f for f in schema if f in types or f == last or f not in self._known]
        if may_select and self._rows_are_full and len(needed) < width:
            # In a selection, Polars overlooks extra fields. But if no row is short, and the
            # separators add up, then none is long.
            cells = scan.select(needed).collect()
            self._rows_are_full = not cells[last].null_count()
            if self._rows_are_full and count(block, separator.encode()) == len(cells) * (width - 1):
                return cells
        return scan.collect()

    def _read_text(self, text: str, line: int) -> _Rows:
        layout, skipped = self._layout, max(self._skip + 1 - line, 0)
        text = _below(text, skipped)
        cells, lines = split(text, layout.separator, self.path, line + skipped, width=layout.width)
        start = int(np.searchsorted(lines, layout.first_line))
        return cells[start:], lines[start:]

    def _refuse_strays(self, cells: pl.DataFrame, lines: NDArray[np.int64]) -> None:
        """Raise if a field that is no column of the table holds anything."""
        for field in (field for field in cells.columns if field not in self._known):
            for row in cells[field].is_not_null().arg_true()[:1]:
                raise DataError(
                    f"{self.path}, line {lines[row]}, column {int(field) + 1}: "
                    f"{cells[row, field][:60]!r} is outside the table's columns. Name its column "
                    "in the header, or put quotes around a field that contains the separator."
                )


def _below(text: str, lines: int) -> str:
    return "".join(text.split("\n", lines)[lines:]) if lines else text


def _may_be_untidy(block: bytes, separator: str, rows: int) -> bool:
    padding = {b" ", b"\t", b"\0"} - {separator.encode()}
    if any(character in block for character in padding) or not block.isascii():
        return True
    return count(block, b"\r") not in (0, rows)  # Polars ends no line at a lone one.


def _has_empty_rows(cells: pl.DataFrame) -> bool:
    if not all(column.null_count() for column in cells):
        return False
    return bool(cells.select(pl.all_horizontal(pl.all().is_null()).any()).item())
