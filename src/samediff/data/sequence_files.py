"""Sequences in tables: a file for each, or rows that share a key."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.arrays import Array
from samediff.data._numbered import find
from samediff.errors import ConfigError, DataError, choices

if TYPE_CHECKING:
    import polars as pl

    from samediff.data.tables import Table

_Names = str | Sequence[str] | None
_LOG = logging.getLogger("samediff")
_BYTES_KEPT = 256 << 20
_OPTIONS = ["types", "missing", "decimal", "day_first", "separator", "header", "skip"]
_OPTIONS += ["encoding", "format", "pattern"]


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Sequence[Array]):
    """A read-only `(steps, columns)` array for each of `names`, which are paths or keys."""

    names: list[Any]
    by_key: bool
    _read: Callable[[int], Array]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        return [*map(self._read, rows)] if isinstance(rows, range) else self._read(rows)

    def __repr__(self) -> str:
        return f"<{len(self)} sequences>"


def read_sequences(
    source: Any,
    *,
    numbers: Iterable[int] | None = None,
    by: _Names = None,
    order_by: _Names = None,
    columns: _Names = None,
    **options: Any,
) -> Sequences:
    """Read sequences with a row for each step, for a `SequenceIterator`.

    Args:
        source: A file for each sequence: a folder, a glob, a list, or a path with `%d` for each of
            `numbers`. With `by`, anything that `read_table` takes.
        by: The columns whose values say which sequence a row is of. Sequences are sorted by them.
        order_by: The columns that put steps in order. By default the order of the rows does.
        columns: Those to read. By default all but `by` and `order_by`.
        options: Those of `read_table`, such as `skip` and `header`.
    """
    for name in (name for name in options if name not in _OPTIONS):
        raise ConfigError(f"read_sequences has no option `{name}`. {choices(name, _OPTIONS)}")
    keys, order, wanted = (
        _listed(by, "by"),
        _listed(order_by, "order_by"),
        _listed(columns, "columns"),
    )
    if not keys:
        files = _Files(find(source, numbers), order, wanted, options)
        return Sequences(files.paths, False, files.read)
    table = _open(source if numbers is None else find(source, numbers), options)
    values, sorted_by = _sorted(table, keys + order, wanted)
    groups = sorted_by[:, : len(keys)].to_struct().rle().struct.unnest()
    sequences = np.split(values, groups["len"].to_numpy().cumsum()[:-1])
    names = [key if len(key) > 1 else key[0] for key in groups["value"].struct.unnest().rows()]
    for note in [*table.notes, *_near_keys(table.path, names)]:
        _LOG.warning(note)
    return Sequences(names, True, sequences.__getitem__)


class _Files:
    """Reads a file when it is asked for. Parsing is slow beside a step, so the first stay."""

    def __init__(
        self, paths: list[Path], order: list[str], columns: list[str], options: dict[str, Any]
    ) -> None:
        self.paths, self.order, self.columns = paths, order, columns
        self.options = {"integers": False} | options
        self.first = _open(paths[0], self.options)
        self.kept: dict[int, Array] = {}
        self.room = _BYTES_KEPT
        self.noted: set[str] = set()

    def read(self, index: int) -> Array:
        if index in self.kept:
            return self.kept[index]
        first, columns = self.first, self.columns
        table = _open(self.paths[index], self.options) if index else first
        if not columns:
            if (len(table.names), table.has_header) != (len(first.names), first.has_header):
                raise DataError(
                    f"{table.path} has the columns {table.names}, but {first.path} has "
                    f"{first.names}. Give all the files the same columns, or pass `columns`."
                )
            columns = _others(first, self.order)  # By name, so their order may differ.
        values, _ = _sorted(table, self.order, columns)
        for note in table.notes:
            if (kind := note.replace(table.path, "")) not in self.noted:  # Once, not for each file.
                self.noted.add(kind)
                _LOG.warning(note)
        if values.nbytes <= self.room:
            self.kept[index], self.room = values, self.room - values.nbytes
        return values


def _open(source: Any, options: dict[str, Any]) -> "Table":
    from samediff.data.tables import open_table

    return open_table(source, **options)


def _sorted(table: "Table", keys: list[str], columns: list[str]) -> tuple[Array, "pl.DataFrame"]:
    """The numbers in `columns` and the cells of `keys`, with the rows sorted by the latter."""
    import polars as pl

    from samediff.data.tables.names import cells_of

    keys = [*dict.fromkeys(map(table.column, keys))]
    columns = [*map(table.column, columns)] or _others(table, keys)
    blocks, frames = [], []
    for chunk in table.chunks([*dict.fromkeys(keys + columns)]):
        for key in keys:
            for row in cells_of(chunk.frame, key).is_null().arg_true()[:1]:
                raise DataError(f"{chunk.place(row, key)}: the cell is empty. Fill it in.")
        blocks.append(chunk.numbers(columns))
        frames.append(pl.DataFrame({str(n): chunk.frame[key] for n, key in enumerate(keys)}))
    if not sum(map(len, blocks)):
        raise DataError(f"{table.path} has no rows. A sequence needs at least one step.")
    values, frame = np.concatenate(blocks), pl.concat(frames)
    if keys:
        order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series()
        values, frame = values[order.to_numpy()], frame[order]
    values.flags.writeable = False
    return values, frame


def _near_keys(path: str, keys: list[Any]) -> list[str]:
    """A note on the first two keys that may be two spellings of one."""
    from samediff.data.tables import name_key

    seen: dict[str, Any] = {}
    for key in keys:
        if (other := seen.setdefault(name_key(str(key)).rstrip("."), key)) is not key:
            return [f"{path} has the keys {other!r} and {key!r}, and each is a sequence."]
    return []


def _others(table: "Table", keys: list[str]) -> list[str]:
    taken = {*map(table.column, keys)}
    if not (others := [name for name in table.names if name not in taken]):
        raise DataError(f"{table.path} has no columns but {keys}. Name the values in `columns`.")
    return others


def _listed(names: Any, argument: str) -> list[str]:
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    if not isinstance(names, list | tuple) or not names or len({*map(str, names)}) < len(names):
        raise ConfigError(
            f"`{argument}` of read_sequences must be a column's name or a list of different ones, "
            f'but got {names!r}. Without a header, the first column is "1".'
        )
    return [*names]
