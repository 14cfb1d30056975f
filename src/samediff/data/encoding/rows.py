"""Walking a table under the names and in the types that an encoder knows."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from samediff.arrays import is_array
from samediff.data.encoding.names import listing, matched
from samediff.data.tables import Table, name_key, open_table, reopened
from samediff.data.tables.casts import lacks_unit
from samediff.data.tables.chunk import LARGEST
from samediff.data.tables.frames import from_values
from samediff.data.tables.names import cells_of, numbered
from samediff.data.transforms import TransformProcess
from samediff.data.transforms._intake import typed
from samediff.data.transforms._types import CellError
from samediff.errors import DataError

_ROW = "\0number"
_OF_KIND: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "category": pl.String(),
    "text": pl.String(),
    "date": pl.Datetime("us"),
    "time": pl.Time(),
}


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. Missing values are nulls."""

    frame: pl.DataFrame
    place: Callable[[int, str], str]
    """What a message calls a cell."""

    def cells(self, name: str) -> pl.Series:
        return cells_of(self.frame, name)

    def require(self, name: str) -> pl.Series:
        """The cells of a column, none of which may be missing."""
        for row in self.cells(name).is_null().arg_true()[:1]:
            raise DataError(
                f"{self.place(row, name)}: the cell is empty, or marked as missing. "
                "Fill it or remove the row."
            )
        return self.cells(name)

    def first(self, name: str, value: Any) -> str | None:
        """The place of the first cell of a column that holds `value`, if one does."""
        found = (self.cells(name) == value).arg_true()
        return self.place(found[0], name) if len(found) else None


def opened(
    raw: Any, expected: Sequence[str] = (), *, mix_numbers: bool = False, **options: Any
) -> Table:
    """Open what `read_table` takes, records as dictionaries, or rows of values.

    Python's integers and floats in one column keep their spelling as text, unless `mix_numbers`.
    """
    if isinstance(raw, Table):
        return raw
    if (table := reopened(raw)) is not None:
        return table.fractional()
    if (columns := _as_columns(raw)) is not None:
        raw = _frame(columns, mix_numbers)
    return open_table(raw, expected=expected, integers=False, **options)


def is_named(names: Sequence[str]) -> bool:
    """Whether columns have names of their own, and not only places."""
    return not all(re.fullmatch(r"column_\d+", name) for name in names)


def located(
    table: Table,
    needed: Sequence[str],
    layouts: Sequence[Sequence[str]],
    without: str | None = None,
) -> dict[str, str]:
    """The column of `table` for each of `needed`.

    If either side has no names, the first of `layouts` that is as wide as the table gives them.
    The column `without` does not count then.
    """
    if is_named(table.names) and is_named(layouts[0]):
        for name in needed:
            table.find(name)  # It refuses a name that two columns share.
        return dict(zip(needed, matched(needed, table.names, table.path), strict=True))
    names = [name for name in table.names if name != without]
    for layout in layouts:
        if len(layout) == len(names) and {*needed} <= {*layout}:
            found = dict(zip(layout, names, strict=True))
            return {name: found[name] for name in needed}
    raise DataError(
        f"The model takes {len(needed)} columns, but {table.path} has {len(table.names)}, and "
        f"they cannot be matched by name. Give it these, in this order: {listing(layouts[0])}."
    )


def walk(
    table: Table,
    found: Mapping[str, str],
    kinds: Mapping[str, str],
    process: TransformProcess | None,
    *,
    filters: bool = True,
) -> Iterator[Rows]:
    """Yield the columns that `kinds` lists. `found` has the table's name for each raw column."""
    if process is None:
        types: dict[str, Any] = {name: _OF_KIND[kind] for name, kind in kinds.items()}
        # Truth values count as 0 and 1, but are read much faster as what they are.
        truths = {name for name, dtype in table.schema.items() if dtype == pl.Boolean}
        types = {k: v for k, v in types.items() if not (found[k] in truths and v == pl.Float64)}
        table = table.typed({found[name]: dtype for name, dtype in types.items()})
    elif table.is_text:
        tested = process._state.tested | process._state.dropping
        table = typed(table, process.input_schema, found, tested)
    for chunk in table.chunks([*found.values()]):
        rows = Rows(
            pl.DataFrame({name: chunk.frame[own] for name, own in found.items()}),
            lambda row, name, at=chunk.place: at(row, found.get(name)),  # type: ignore[misc]
        )
        rows = rows if process is None else _processed(rows, process, [*kinds], filters)
        columns = {name: _conformed(rows, name, kind) for name, kind in kinds.items()}
        yield replace(rows, frame=pl.DataFrame(columns))


def kind_of(dtype: pl.DataType) -> str | None:
    """The kind of column that a type suggests, if there is one for it."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number"
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        return "time" if dtype == pl.Time else "date"
    return "category" if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null) else None


def _processed(rows: Rows, process: TransformProcess, columns: list[str], filters: bool) -> Rows:
    try:
        frame = process.apply(
            rows.frame, columns=columns, filters=filters, row_index=_ROW
        ).collect()
    except CellError as error:
        if error.row is None:
            raise
        raise DataError(f"{rows.place(error.row, _ROW)}: {error.problem}") from None
    return Rows(frame, lambda row, name: rows.place(frame[row, _ROW], name))


def _conformed(rows: Rows, name: str, kind: str) -> pl.Series:
    cells, dtype = rows.cells(name), _OF_KIND[kind]
    if not lacks_unit(cells.dtype, dtype):
        with suppress(pl.exceptions.PolarsError):
            cells = cells.cast(dtype)
    if cells.dtype != dtype:
        raise DataError(
            f"The column {name!r} is of type {cells.dtype}, and cannot be taken as a "
            f"{kind}. Convert it in the process."
        )
    if cells.dtype == pl.String:
        return cells.set(blank, None) if (blank := cells.eq_missing("")).any() else cells
    if kind == "number" and not (cells.abs() <= LARGEST).all():
        for row in ((cells := cells.fill_nan(None)).abs() > LARGEST).arg_true()[:1]:
            raise DataError(
                f"{rows.place(row, name)}: {cells[row]} is too large for 32-bit floats. "
                "Correct it, or rescale the column."
            )
    return cells


def _as_columns(raw: Any) -> Mapping[str, Any] | None:
    """The values by column, if they are in an array or in Python's own containers."""
    if hasattr(raw, "to_dict") and getattr(raw, "ndim", None) == 1:  # A row of a pandas frame.
        raw = raw.astype(object).where(raw.notna(), None).to_dict()
    if isinstance(raw, Mapping):
        is_columns = all(isinstance(x, list | tuple) or np.ndim(x) == 1 for x in raw.values())
        return {str(name): [*x] if is_columns else [x] for name, x in raw.items()}
    if is_array(raw) and not hasattr(raw, "columns"):
        if (array := np.asarray(raw)).ndim != 2:
            raise DataError(
                f"Expected a table, with a row for each example, but got the shape {array.shape}. "
                "Put a single row in a list."
            )
        return dict(zip(numbered(array.shape[1]), array.T, strict=True))
    if not isinstance(raw, list | tuple) or not raw:
        return None
    if all(isinstance(record, Mapping) for record in raw):
        return _by_key(raw)
    if all(isinstance(row, list | tuple | np.ndarray) for row in raw):
        if len(lengths := {*map(len, raw)}) > 1:
            raise DataError(f"Expected rows of one length, but got {lengths}. Fill gaps with None.")
        return dict(zip(numbered(len(raw[0])), zip(*raw, strict=True), strict=True))
    if any(isinstance(cell, int | float | np.number) for cell in raw):
        raise DataError(
            f"Expected a table, with a row for each example, but got a list of {len(raw)} values. "
            "Put a single row in a list."
        )
    return None


def _by_key(records: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    """Records may spell a key differently, so each takes the spelling of the first to have it."""
    names: dict[Any, str] = {key: str(key) for key in records[0]}
    spellings = {name_key(name): name for name in names.values()}
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        for key, value in record.items():
            if key not in names:
                names[key] = spellings.setdefault(name_key(str(key)), str(key))
            if names[key] not in columns:
                columns[names[key]] = [None] * len(records)
            columns[names[key]][row] = value
    return columns


def _frame(columns: Mapping[str, Any], mix_numbers: bool) -> pl.DataFrame:
    if len({*map(len, columns.values())}) > 1:
        sizes = listing([f"{name}: {len(values)}" for name, values in columns.items()])
        raise DataError(f"Expected columns of one length, but got {sizes}. Fill gaps with None.")
    return pl.DataFrame(
        {name: from_values(x, mix_numbers=mix_numbers) for name, x in columns.items()}
    )
