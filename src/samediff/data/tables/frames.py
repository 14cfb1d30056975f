"""Sources that know their types: Parquet and Arrow files, and frames of Polars and pandas."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from samediff.data.tables.chunk import Chunk
from samediff.data.tables.part import Part, Wanted, first_line
from samediff.errors import DataError

CHUNK_CELLS = 2_000_000


class Frame(Part):
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, path: str = "The table") -> None:
        self.path, self._frame = path, frame
        with naming(path):
            self.dtypes = dict(frame.collect_schema())
        self.header = list(self.dtypes)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        row, size = 1, max(CHUNK_CELLS // max(len(wanted), 1), 1)
        with naming(self.path):
            chosen = self._frame.select(pl.selectors.by_name(wanted))
            if isinstance(chosen, pl.DataFrame):
                frames = chosen.iter_slices(size)
            else:
                frames = chosen.collect_batches(chunk_size=size)
            for frame in frames:
                yield Chunk(frame, self.path, np.arange(row, row + frame.height), "row")
                row += frame.height

    def scan(self) -> pl.LazyFrame:
        return self._frame.lazy()


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Turn an error of Polars into one that names the source."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"{path} cannot be read: {first_line(error)}.") from error


def from_pandas(frame: Any) -> pl.DataFrame:
    """Convert by way of NumPy, since Polars' own way needs PyArrow. A named index is kept."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = [str(name) for name in frame.columns]
    if repeated := [name for name in set(names) if names.count(name) > 1]:
        raise DataError(f"The table has several columns called {repeated[0]!r}. Rename them.")
    return pl.DataFrame([_series(name, frame.iloc[:, at]) for at, name in enumerate(names)])


def _series(name: str, column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        values = column.to_numpy()
        if values.dtype.kind in "mM":  # Polars has no unit of seconds.
            values = values.astype(f"{values.dtype.kind}8[us]")
        return pl.Series(name, values, nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None).tolist()
    return pl.Series(name, cells, strict=False)
