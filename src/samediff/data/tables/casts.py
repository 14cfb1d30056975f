"""Casts that give null where Polars' own would give another value."""

import polars as pl

from samediff.data.tables.dates import on_clock

_MOMENTS = (pl.Date, pl.Datetime, pl.Time)


def cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Return `cells` as `dtype`, with null for each that it cannot hold."""
    if cells.dtype == dtype:
        return cells
    nulls = pl.Series(dtype=dtype).clear(len(cells))
    if lacks_unit(cells.dtype, dtype) and dtype.is_temporal():
        return nulls
    try:
        cells = _in_zone(cells, dtype)
        values = cells.cast(dtype, strict=False)
        if values.dtype != dtype:  # Polars leaves a list as it is, if asked for one of nulls.
            return nulls
        changed = _changed(cells, values)
    except pl.exceptions.PolarsError:
        return nulls
    return values if changed is None else values.zip_with(~changed.fill_null(False), nulls)


def lacks_unit(source: pl.DataType, target: pl.DataType) -> bool:
    """Tell whether a cast between numbers and times would have to guess a unit or an epoch."""
    if source.is_numeric() or source == pl.Boolean:
        return target.is_temporal()
    return source in _MOMENTS and target.is_numeric()


def _in_zone(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Polars takes a day, and a time without a zone, to be in UTC."""
    own, zone = (getattr(either, "time_zone", None) for either in (cells.dtype, dtype))
    if own and dtype == pl.Date:
        return cells.dt.replace_time_zone(None)
    if zone and not own and cells.dtype in (pl.Date, pl.Datetime):
        return on_clock(cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells, zone)
    return cells


def _changed(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    """Return which of `values` differ from `cells` by more than their precision, if any can."""
    source, target = cells.dtype, values.dtype
    if _cuts(source, target):
        return values.cast(source) != cells
    if target == pl.Boolean and source.is_numeric():
        return (cells != 0) & (cells != 1)
    if target in (pl.Float16, pl.Float32) and source.is_numeric():
        return values.is_infinite() & cells.cast(pl.Float64).is_finite()
    if source == pl.List and target == pl.List:
        return values.list.drop_nulls().list.len() < cells.list.drop_nulls().list.len()
    return None


def _cuts(source: object, target: object) -> bool:
    """Tell whether a cast drops a fraction, of a number or of a day."""
    if isinstance(source, pl.List | pl.Array) and isinstance(target, pl.List | pl.Array):
        return _cuts(source.inner, target.inner)
    if not (isinstance(source, pl.DataType) and isinstance(target, pl.DataType)):
        return False
    is_day = source == pl.Datetime and target == pl.Date
    return is_day or (target.is_integer() and (source.is_float() or source.is_decimal()))
