"""Writing tables, and reading the rows of a stored one by their index."""

import gzip
import operator
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any, SupportsIndex, cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data.tables.frames import naming
from samediff.data.tables.part import Options
from samediff.data.tables.reading import open_table, read_table
from samediff.data.tables.sources import Source, paths, scan_store, store_format
from samediff.data.tables.text import File
from samediff.errors import ConfigError, DataError, choices
from samediff.files import PathLike, as_path, replacing

_TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")
_BINARY = (".parquet", ".arrow", ".feather")
_GROUP = 16_384
"""Parquet unpacks a whole group of rows to give one of them."""


def write_table(source: Source, path: PathLike) -> None:
    """Write what `read_table` takes to `path`, a chunk at a time, in the format of its suffix.

    That is `.parquet`, `.arrow`, or `.csv`, `.tsv` or `.jsonl` with or without `.gz`. In CSV and
    TSV, text that a spreadsheet would run as a formula gets a leading `'`.
    """
    name = as_path(path).name.lower()
    suffix = "." + name.removesuffix(".gz").rpartition(".")[2]
    if suffix not in (_TEXT if name.endswith(".gz") else _TEXT + _BINARY):
        known = [*_BINARY, *_TEXT, *(f"{text}.gz" for text in _TEXT)]
        raise ConfigError(f"{path} has no suffix of a table. {choices(suffix, known)}")
    frame = read_table(source)
    with replacing(path) as target, ExitStack() as stack, naming(f"The table for {path}"):
        file: IO[bytes] = target
        if name.endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, target, 0)))
        if suffix == ".parquet":
            frame.sink_parquet(file, row_group_size=_GROUP)
        elif suffix in _BINARY:
            frame.sink_ipc(file, compression="uncompressed")
        elif suffix in (".csv", ".tsv"):
            _write_csv(frame, file, "\t" if suffix == ".tsv" else ",")
        else:
            # Given the GzipFile itself, Polars would write past it, to its descriptor.
            for chunk in frame.collect_batches():
                file.write(chunk.write_ndjson().encode())


def csv_bytes(frame: pl.DataFrame, *, separator: str = ",", header: bool = True) -> bytes:
    """Return `frame` as UTF-8 CSV whose text, names included, stays text in a spreadsheet.

    >>> csv_bytes(pl.DataFrame({"@a": ["=1+1", "-1", "-x", "cat"]}))
    b"'@a\\n'=1+1\\n-1\\n'-x\\ncat\\n"
    """
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
            raise DataError(f"CSV cannot hold column {name!r}, of type {dtype}. Write Parquet.")
    names = pl.DataFrame([pl.Series(frame.columns, dtype=pl.String)]).select(_as_text(pl.first()))
    texts = pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()
    parts = [names.transpose()] if header else []
    parts.append(frame.with_columns(_as_text(texts.cast(pl.String)).name.keep()))
    return "".join(p.write_csv(separator=separator, include_header=False) for p in parts).encode()


def _as_text(text: pl.Expr) -> pl.Expr:
    is_number = text.str.contains(r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$")
    is_formula = text.str.contains(r"^(\s*[-+=@]|[\t\r])") & ~is_number
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)


def _write_csv(frame: pl.LazyFrame, file: IO[bytes], separator: str) -> None:
    file.write(csv_bytes(pl.DataFrame(schema=frame.collect_schema()), separator=separator))
    for chunk in frame.collect_batches():
        file.write(csv_bytes(chunk, separator=separator, header=False))


class Records:
    """The rows of Parquet or Arrow files by their index, as DataVec's `MapFileRecordReader`.

    `source` is a path, a folder, a pattern or a list of those. An index gives a row as a dict.
    A slice or a sequence of indices gives a frame, in their order. Only the parts of the files
    that hold those rows are read.
    """

    def __init__(self, source: PathLike | Sequence[PathLike]) -> None:
        sources = source if isinstance(source, list | tuple) else [source]
        self._paths = [path for one in sources for path in paths(str(as_path(cast(str, one))))]
        scans = [_scan(path) for path in self._paths]
        self.schema = open_table(self._paths).schema
        self._scans, sizes = [], [0]
        for path, scan in zip(self._paths, scans, strict=True):
            self._scans.append(scan.select(pl.selectors.by_name(self.schema)).cast(self.schema))
            with naming(path):
                sizes.append(self._scans[-1].select(pl.len()).collect().item())
        self._starts = np.cumsum(sizes)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self), _GROUP):
            yield from self[start : start + _GROUP].iter_rows(named=True)

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any]) -> pl.DataFrame: ...
    def __getitem__(self, index: Any) -> dict[str, Any] | pl.DataFrame:
        if isinstance(index, slice):
            return self._take(np.arange(*index.indices(len(self))))
        if isinstance(index, SupportsIndex) and np.ndim(cast(int, index)) == 0:
            return self._take(np.array([operator.index(index)])).row(0, named=True)
        return self._take(np.asarray(index))

    def _take(self, indices: NDArray[Any]) -> pl.DataFrame:
        if not indices.size:
            return pl.DataFrame(schema=self.schema)
        if indices.ndim != 1 or indices.dtype.kind not in "iu":
            raise ConfigError(
                f"Expected whole numbers as indices, but got {indices.tolist()!r:.60}."
            )
        for index in indices[(indices >= len(self)) | (indices < -len(self))][:1]:
            raise _OutOfRangeError(f"There is no record {index}: {self._paths[0]} has {len(self)}.")
        rows, order = np.unique(indices.astype(np.int64) % len(self), return_inverse=True)
        files = np.searchsorted(self._starts, rows, side="right") - 1
        rows -= self._starts[files]
        cuts = 1 + np.flatnonzero((np.diff(files) != 0) | (np.diff(rows // _GROUP) != 0))
        frames: list[pl.DataFrame] = []
        for file, run in zip(files[[0, *cuts]], np.split(rows, cuts), strict=True):
            with naming(self._paths[file]):
                span = self._scans[file].slice(int(run[0]), int(run[-1] - run[0]) + 1).collect()
            frames.append(span[run - run[0]])
        return pl.concat(frames).select(pl.all().gather(pl.Series(order)))


class _OutOfRangeError(DataError, IndexError):
    """So that `except IndexError` works as it does for a list."""


def _scan(path: str) -> pl.LazyFrame:
    file = File(path, Options())
    if not (kind := store_format(file)):
        raise DataError(
            f"{path} is neither Parquet nor Arrow, so its rows have no index. "
            "Convert it with write_table(source, 'records.parquet')."
        )
    return scan_store(file, kind)
