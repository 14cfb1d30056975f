"""Reading the rows of Parquet and Arrow files by their index."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex, cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samediff.data.tables.frames import naming
from samediff.data.tables.part import Options
from samediff.data.tables.reading import open_table
from samediff.data.tables.sources import paths, scan_store, store_format
from samediff.data.tables.text import File
from samediff.errors import ConfigError, DataError
from samediff.files import PathLike, as_path

GROUP = 16_384
"""Parquet unpacks a whole group of rows to give one of them."""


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
        table = open_table(self._paths)
        self.schema = table.schema
        self._scans, sizes = [], [0]
        for path, scan, own in zip(self._paths, scans, table.own_names, strict=True):
            columns = ((pl.selectors.by_name(own[x]), x, to) for x, to in self.schema.items())
            self._scans.append(scan.select(cells.cast(to).alias(x) for cells, x, to in columns))
            with naming(path):
                sizes.append(self._scans[-1].select(pl.len()).collect().item())
        self._starts = np.cumsum(sizes)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self), GROUP):
            yield from self[start : start + GROUP].iter_rows(named=True)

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
        cuts = 1 + np.flatnonzero((np.diff(files) != 0) | (np.diff(rows // GROUP) != 0))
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
