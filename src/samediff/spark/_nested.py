"""Arrow's batches to and from NumPy and Polars, with no Python object for each number."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError

if TYPE_CHECKING:
    import polars as pl


def to_polars(batch: Any) -> "pl.DataFrame":
    """With instants in UTC: they come in the session's zone, whose name Polars may not know."""
    import polars as pl

    def in_utc(x: Any) -> Any:
        is_instant = pa.types.is_timestamp(x.type) and x.type.tz
        return x.cast(pa.timestamp(x.type.unit, "UTC")) if is_instant else x

    return pl.DataFrame(pa.table([*map(in_utc, batch.columns)], batch.schema.names))


def to_numpy(column: Any, name: str) -> Array:
    """A column whose rows have one shape."""
    shape = [len(column)]
    while _is_list(_complete(column, name)):
        column, count = column.flatten(), len(column)
        shape.append(len(column) // max(count, 1))
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    array: Array = column.to_numpy(zero_copy_only=False).reshape(shape)
    return array


def to_arrow(array: Array) -> Any:
    """A column with a row for each entry of the first axis."""
    column = pa.array(array.ravel())
    for axis in range(array.ndim - 1, 0, -1):
        offsets = np.arange(int(np.prod(array.shape[:axis])) + 1) * array.shape[axis]
        column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column)
    return column


def alike(batch: Any) -> list[Array]:
    """The numbers of the rows, in groups within which each column has one shape."""
    pairs = zip(batch.columns, batch.schema.names, strict=True)
    sizes = [size for column, name in pairs for size in _sizes(column, name)]
    if not (varying := [size for size in sizes if (size != size[:1]).any()]):
        return [np.arange(len(batch))] if len(batch) else []
    _, group, counts = np.unique(varying, axis=1, return_inverse=True, return_counts=True)
    return np.split(np.argsort(group.ravel(), kind="stable"), np.cumsum(counts)[:-1])


def _sizes(column: Any, name: str) -> Iterator[Array]:
    """For each axis, its size in each row."""
    rows, owners = len(column), np.arange(len(column))
    while _is_list(column):
        lengths = _complete(column, name).value_lengths().to_numpy()
        size = np.zeros(rows, lengths.dtype)
        size[owners] = lengths
        if (uneven := size[owners] != lengths).any():
            raise ShapeError(
                f"Column {name!r} has a row with arrays of the lengths {lengths[uneven][0]} and "
                f"{size[owners][uneven][0]} side by side. Give those of one row the same length."
            )
        yield size
        if _is_list(column := column.flatten()):
            owners = np.repeat(owners, lengths)


def _is_list(column: Any) -> bool:
    return bool(pa.types.is_list(column.type) or pa.types.is_large_list(column.type))


def _complete(column: Any, name: str) -> Any:
    if column.null_count:
        raise DataError(f"Column {name!r} holds a null. Fill it, or filter its row out.")
    return column
