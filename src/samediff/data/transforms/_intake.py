"""From a file or a frame to the columns of a schema."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import polars as pl

from samediff.data._names import name_key
from samediff.data.tables import Table, open_table, reopened
from samediff.data.tables.chunk import Places
from samediff.data.tables.names import numbered
from samediff.data.transforms import _types as types
from samediff.data.transforms._types import ROW, SEQUENCE, Place, Value, named
from samediff.data.transforms.schema import Column, Schema
from samediff.errors import ConfigError, DataError


def opened(source: Any, expected: Iterable[str] = ()) -> Table | pl.LazyFrame:
    """A table of text, whose types may yet be stated, or else a frame."""
    table = source if isinstance(source, Table) else reopened(source)
    if table is None:
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return source.lazy()
        (table := open_table(source, expected=[*expected], zones=True)).notes.report()
    return table if table.is_text else table.lazy()


def own_types(source: Any) -> pl.Schema:
    table = opened(source)
    return table.schema if isinstance(table, Table) else table.collect_schema()


def as_lazy(
    source: Any, schema: Schema, needed: Set[str], lenient: Set[str]
) -> tuple[pl.LazyFrame, Place | None]:
    """The rows, and for a text file what gives the line of each."""
    wanted = [name for name in schema if name in needed]
    if not isinstance(table := opened(source, wanted), Table):
        return table, None
    found = matched(wanted, schema, table.names, table.path)
    places = Places()
    return typed(table, schema, found, lenient).lazy(places=places), places


def typed(table: Table, schema: Schema, found: Mapping[str, str], lenient: Set[str]) -> Table:
    """Have the reader parse text by `schema`, and pass on the bad cells of `lenient` columns.

    `found` has the table's name for each column that is read.
    """
    # Text that is not read still must not count as numbers, which settle the decimal mark.
    texts = {name_key(name) for name in schema if schema[name].type in types.TEXTS}
    stated = {x: "text" for x in table.names if name_key(x) in texts and x not in found.values()}
    as_text = list[str]()
    for name, own in found.items():
        column = schema[name]
        if column.type in types.TEXTS:
            stated[own] = "text"
        elif column.type not in ("vector", "bytes"):
            if column.type != "datetime" or not table.schema[own].is_numeric():
                stated[own] = column.type
            else:
                table.notes.add(
                    f"{table.path}, {table.title(own)}, holds numbers, which are read as "
                    "milliseconds since 1970. If they are not, write dates as 2024-12-31."
                )
            # Only text can tell a time on the zone's clock from one that named its own offset.
            as_text += [own] * (name in lenient or column.zone != "UTC")
    return table.typed(stated, as_text)


def conformed(
    table: Any, schema: Schema, needed: Set[str], lenient: Set[str] = frozenset(), *, place: str
) -> tuple[pl.LazyFrame, Place | None]:
    """The columns of `schema` in their types, found by name. Those not needed are left empty."""
    frame, lines = as_lazy(table, schema, needed, lenient)
    dtypes = frame.collect_schema()
    wanted = [name for name in schema if name in needed]
    wanted += [schema.sequence] if schema.sequence else []
    found = matched(wanted, schema, [*dtypes], place)

    def read(name: str, column: Column) -> pl.Expr:
        if name not in needed or dtypes[found[name]] == pl.Null:
            return pl.lit(None, types.dtype_of(column))
        strict = name not in lenient
        value = _held(found[name], dtypes[found[name]], column, strict)
        try:
            return types.cast(value, to=column, strict=strict).expr
        except ConfigError as error:
            raise DataError(f"{place} does not fit the schema. {error}") from None

    with types.placing(lines):
        columns = [read(name, column).alias(name) for name, column in schema.items()]
    frame = frame.with_row_index(ROW)
    if schema.sequence is None:
        return frame.select(ROW, *columns), lines
    frame = frame.select(ROW, named(found[schema.sequence]).alias(SEQUENCE), *columns)
    return frame.sort(pl.col(ROW).min().over(SEQUENCE), maintain_order=True), lines


def _held(name: str, dtype: pl.DataType, wanted: Column, strict: bool) -> Value:
    """A frame's column, in a type of ours from which it reaches `wanted` with nothing lost."""
    x, held, label = named(name), types.column_of(name, dtype), f"column {name!r}"
    if held.type == "datetime" and not getattr(dtype, "time_zone", None):
        clock = Value(x.cast(pl.Datetime("us")), held, label)
        zone = wanted.zone
        time = Value(types.localized(clock.expr, zone), Column("datetime", zone=zone), label)
        if not strict or zone == "UTC":
            return time
        return types.guarded(time, clock, f"a time that the clocks of {zone} do not skip")
    if dtype == pl.Time:  # A cast drops the fraction of a second.
        x = x.dt.to_string("%H:%M:%S%.f")
    elif dtype in (pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal):  # Text holds all their digits.
        is_whole = wanted.type == "integer" or not getattr(dtype, "scale", 0)
        held = types.TEXT if is_whole and wanted.type != "number" else types.FLOAT
    return Value(x.cast(types.dtype_of(held)), held, label)


def matched(wanted: list[str], schema: Schema, held: list[str], place: str) -> dict[str, str]:
    """The table's name for each column: the same, one spelled alike, or the one in its place."""
    if held == numbered(len(held)) and not {*schema} & {*held} and schema.sequence is None:
        if len(held) != len(schema):
            raise DataError(
                f"{place} has no header and {len(held)} columns, but the schema has {len(schema)}. "
                "Give it all of the schema's columns in order, or a header."
            )
        return {name: own for name, own in zip(schema, held, strict=True) if name in wanted}
    found, spellings = {}, dict[str, list[str]]()
    for name in held:
        spellings.setdefault(name_key(name), []).append(name)
    for name in wanted:
        similar = spellings.get(name_key(name), [])
        similar = [name] if name in similar else [x for x in similar if x not in wanted]
        if len(similar) > 1:
            raise DataError(f"{place} has {similar}, and either may be {name!r}. Rename one.")
        if similar:
            found[name] = similar[0]
    if absent := [name for name in wanted if name not in found]:
        raise DataError(
            f"{place} lacks the columns {absent}: it has {held[:50]}. Add or rename them."
        )
    return found
