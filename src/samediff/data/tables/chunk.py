"""Some rows of a table, which know where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.errors import DataError

LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one file or frame. Missing values are nulls."""

    frame: pl.DataFrame
    path: str
    lines: NDArray[np.int64]
    """The line on which each row starts, or its number if the source has no lines; from 1."""
    unit: str = "line"
    has_header: bool = True
    cells: pl.DataFrame | None = None
    """What `frame` was converted from."""

    def place(self, row: int, column: str | None = None) -> str:
        """Return what a message calls a row of `frame`, or one of its cells."""
        where = f"{self.path}, {self.unit} {self.lines[row]}"
        return where if column is None else f"{where}, {title(column, self.has_header)}"

    def cell(self, row: int, column: str) -> str | None:
        """Return a cell for a message: as the file has it, so `n/a` and not null."""
        cell = (self.frame if self.cells is None else self.cells)[row, column]
        cell = cell.to_list() if isinstance(cell, pl.Series) else cell
        return None if cell is None else str(cell).replace("nan", "NaN", cell != cell)[:60]

    def numbers(self, columns: Sequence[str]) -> NDArray[np.float64]:
        """Return `(rows, columns)`, or name the first cell that is not a finite 32-bit number."""
        frame = self.frame[:, list(columns)]
        values = frame.cast(pl.Float64, strict=False).to_numpy(order="c", writable=True)
        bad = ~(np.abs(values) <= LARGEST)
        if not bad.any():
            return values
        row, index = divmod(int(bad.argmax()), len(columns))
        cell = self.cell(row, columns[index])
        if cell is None:
            raise DataError(
                f"{self.place(row, columns[index])}: the cell is empty. Fill it or remove the row."
            )
        if np.isfinite(values[row, index]):
            problem = "is too large for 32-bit floats. Rescale the column."
        elif bad[:, index].all():
            problem = "is not a number, nor is the rest of the column. Encode it or remove it."
        else:
            problem = "is not a number. Correct it or remove the row."
        raise DataError(f"{self.place(row, columns[index])}: {cell!r} {problem}")


class Places:
    """Where each row that has been read is, for a query that knows only its number."""

    def __init__(self) -> None:
        self._chunks: dict[int, tuple[str, NDArray[np.intp], NDArray[np.int64]]] = {}

    def add(self, start: int, chunk: Chunk) -> None:
        """Note a chunk whose first row has the number `start`. A run of lines takes one entry."""
        lines, runs = chunk.lines, np.zeros(1, np.intp)
        if not len(lines):
            return
        if lines[-1] - lines[0] != len(lines) - 1:
            runs = np.append(runs, 1 + np.flatnonzero(np.diff(lines) != 1))
        self._chunks[start] = f"{chunk.path}, {chunk.unit}", runs, lines[runs]

    def __call__(self, row: int) -> str:
        start = max(start for start in [*self._chunks] if start <= row)
        name, runs, lines = self._chunks[start]
        run = np.searchsorted(runs, row - start, side="right") - 1
        return f"{name} {lines[run] + row - start - runs[run]}"


def title(column: str, has_header: bool) -> str:
    """Return what a message calls `column`."""
    return f"column {column!r}" if has_header else column.replace("_", " ")
