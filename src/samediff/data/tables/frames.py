"""Sources that know their types: Parquet and Arrow files, and frames of Polars and pandas."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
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


def from_pandas(frame: Any, *, zones: bool = False) -> pl.DataFrame:
    """Convert by way of NumPy, since Polars' own way needs PyArrow. A named index is kept.

    Times with a zone are converted to UTC, which their type names only with `zones`.
    """
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = [str(name) for name in frame.columns]
    if repeated := [name for name in set(names) if names.count(name) > 1]:
        raise DataError(f"The table has several columns called {repeated[0]!r}. Rename them.")
    return pl.DataFrame(
        [_series(frame.iloc[:, at], zones).alias(name) for at, name in enumerate(names)]
    )


def _series(column: Any, zones: bool) -> pl.Series:
    if getattr(column.dtype, "tz", None) is not None:
        times = from_values(column.dt.tz_convert(None).to_numpy())
        return times.dt.replace_time_zone("UTC") if zones else times
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return from_values(column.to_numpy())
    return from_values(column.astype(object).where(column.notna(), None).tolist())


def from_values(values: Iterable[Any], *, mix_numbers: bool = True) -> pl.Series:
    """Make a column of an array or of Python's values, with NaN as null.

    Values of several kinds become text, since Polars would drop or reinterpret the odd ones.
    With `mix_numbers`, all types of numbers are one kind.
    """
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return pl.Series(_in_microseconds(values), nan_to_null=True)
    plain = [*values]
    kinds = {*map(type, plain)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        plain = [_in_microseconds(x).item() if isinstance(x, np.generic) else x for x in plain]
        kinds = {*map(type, plain)}
    if kinds & {float, Decimal}:
        plain = [None if isinstance(x, float | Decimal) and x != x else x for x in plain]
        kinds = {*map(type, plain)}
    if _are_mixed(plain, kinds - {type(None)}, mix_numbers):
        plain = [x if x is None else str(x) for x in plain]
    return pl.Series(plain, strict=False)


def _are_mixed(values: list[Any], kinds: set[type], mix_numbers: bool) -> bool:
    if kinds == {int} or (mix_numbers and kinds <= {bool, int, float, Decimal}):
        return int in kinds and is_too_long(max(filter(None, values), key=abs, default=0))
    if all(issubclass(kind, date) for kind in kinds):
        return len({getattr(x, "tzinfo", None) is None for x in values if x is not None}) > 1
    return len(kinds) > 1 and not kinds <= {list, tuple, np.ndarray}


def is_too_long(value: object) -> bool:
    """Tell whether `value` is an integer that Polars would turn into null."""
    return isinstance(value, int) and value.bit_length() > 127


def _in_microseconds(values: Any) -> Any:
    """Polars has no unit of seconds, and NumPy gives nanoseconds to Python as integers."""
    if values.dtype.kind not in "mM" or values.dtype == "datetime64[D]":
        return values
    return values.astype(f"{values.dtype.kind}8[us]")
