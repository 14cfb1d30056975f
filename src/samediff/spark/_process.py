"""A `TransformProcess` on Spark, which brings together the rows that Polars needs for each step.

Every part gives its rows in the order that one machine would, since later steps may go by it.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema

from samediff.data import Schema, TransformProcess
from samediff.data.transforms import _types
from samediff.errors import DataError
from samediff.spark._frames import found, named

_PLACE, _GROUP, _ROW = "samediff place", "samediff group", "samediff row"
_NUMBERING = ("to_sequence", "split_sequences")
_TYPES: dict[str, types.DataType] = {
    "integer": types.LongType(),
    "number": types.DoubleType(),
    "boolean": types.BooleanType(),
    "text": types.StringType(),
    "category": types.StringType(),
    "datetime": types.TimestampType(),
    "vector": types.ArrayType(types.DoubleType()),
    "bytes": types.BinaryType(),
}


def apply(
    process: TransformProcess, frame: DataFrame, tables: Mapping[str, DataFrame]
) -> DataFrame:
    """What `process.apply` gives, but for the numbers of new sequences."""
    sequence = process.input_schema.sequence
    needed = [*([sequence] if sequence else []), *process.inputs_for()]
    frame = frame.select(*map(_plain, [frame] * len(needed), found(frame, needed), needed))
    first, *others = _parts(process)
    # The first part reads the cells, and must let pass those whose validity a later one tests.
    first._state = replace(first._state, tested=process._state.tested | process._state.dropping)
    for part in (first, *others):
        frame = _apply_part(part, frame, tables)
    return frame


def _plain(frame: DataFrame, name: str, alias: str) -> Column:
    column = named(name)
    if isinstance(frame.schema[name].dataType, VectorUDT):
        column = sql.when(column.isNotNull(), vector_to_array(column))
    return column.alias(alias)


def _parts(process: TransformProcess) -> list[TransformProcess]:
    """Runs of steps that stay within a row or a sequence, and every other step by itself."""
    parts, is_open = [TransformProcess(process.input_schema)], True
    for name, settings in process._steps:
        alone = TransformProcess(parts[-1].schema)._then(name, **settings)
        stays = _stays(alone)
        if stays and is_open:
            parts[-1] = parts[-1]._then(name, **settings)
        else:
            parts.append(alone)
        is_open = stays
    return parts


def _stays(step: TransformProcess) -> bool:
    ((name, _),) = step._steps
    if step.input_schema.sequence:
        return name not in (*_NUMBERING, "from_sequence", "join")
    return step.row_by_row or name == "split_text"


def _apply_part(
    part: TransformProcess, frame: DataFrame, tables: Mapping[str, DataFrame]
) -> DataFrame:
    name, settings = part._steps[0] if part._steps else ("", {})
    sequence = part.input_schema.sequence
    if name == "from_sequence":
        return frame.select(*map(named, part.schema))
    if name == "join":
        other = apply(TransformProcess(settings["schema"]), tables[settings["table"]], {})
        return _joined(part, frame, other, settings["on"], settings["how"])
    if name == "sort" and not sequence:
        return _sorted(part.schema, frame, settings["by"], settings["descending"])
    if name == "to_sequence" or (name == "reduce" and not sequence):
        return _grouped(part, frame, settings["by"])
    if sequence:
        return _grouped(part, frame, [sequence])
    if len(_parts(part)) == 1:
        task = _Task(part, frame.columns, _schema(part, frame))
        return _unnamed(frame).mapInArrow(task.on_rows, task.schema)
    return _grouped(part, frame, [])


def _unnamed(frame: DataFrame) -> DataFrame:
    """`mapInArrow` takes a dot in a column's name for a struct's field."""
    return frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))


def _placed(frame: DataFrame, name: str = _PLACE) -> DataFrame:
    return frame.withColumn(name, sql.monotonically_increasing_id())


def _joined(
    part: TransformProcess, left: DataFrame, right: DataFrame, on: Sequence[str], how: str
) -> DataFrame:
    joined = _placed(left).join(_placed(right, _ROW), [*on], how)
    ordered = joined.orderBy(named(_PLACE).asc_nulls_last(), named(_ROW))
    return ordered.select(*map(named, _names(part.schema)))


def _sorted(schema: Schema, frame: DataFrame, by: Sequence[str], descending: bool) -> DataFrame:
    def key(name: str) -> Column:
        x = sql.nanvl(named(name), sql.lit(None)) if schema[name].type == "number" else named(name)
        return x.desc_nulls_last() if descending else x.asc_nulls_last()

    return _placed(frame).orderBy(*map(key, by), named(_PLACE)).drop(_PLACE)


def _grouped(part: TransformProcess, frame: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Run on whole partitions, each of which has all the rows of some keys."""
    if not keys:
        logging.getLogger("samediff").warning(
            "The step %s needs the whole table at once, so one task runs it. Give it keys, or "
            "make sequences first.",
            part._steps[0][0],
        )
    task = _Task(part, [*frame.columns, _PLACE], _schema(part, frame, _GROUP, _ROW))
    moved = _placed(frame).repartition(*map(named, keys)) if keys else _placed(frame).repartition(1)
    results = _unnamed(moved.sortWithinPartitions(_PLACE)).mapInArrow(task.on_groups, task.schema)
    return (results.orderBy(named(_GROUP), named(_ROW)) if keys else results).drop(_GROUP, _ROW)


def _names(schema: Schema) -> list[str]:
    return [*([schema.sequence] if schema.sequence else []), *schema]


def _numbers_sequences(part: TransformProcess) -> bool:
    return any(name in _NUMBERING for name, _ in part._steps)


def _schema(part: TransformProcess, frame: DataFrame, *counters: str) -> types.StructType:
    kinds = {name: _TYPES[column.type] for name, column in part.schema.items()}
    if (sequence := part.schema.sequence) is not None:
        is_new = _numbers_sequences(part)
        kinds[sequence] = types.LongType() if is_new else frame.schema[sequence].dataType
    fields = [types.StructField(name, kinds[name]) for name in _names(part.schema)]
    return types.StructType(fields + [types.StructField(x, types.LongType()) for x in counters])


class _Task:
    """Runs one part on a worker."""

    def __init__(self, part: TransformProcess, names: list[str], schema: types.StructType) -> None:
        self.part, self.names, self.schema = part, names, schema
        self._tested = part._state.tested  # A process is pickled as its steps alone.

    def on_rows(self, batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            yield from self._batches(
                self._apply(pl.DataFrame(batch.rename_columns(self.names)), None)
            )

    def on_groups(self, batches: Iterable[Any]) -> Iterator[Any]:
        """Add `_GROUP`, the place of the group's first row in the input, and `_ROW`."""
        if not (held := [*batches]):
            return
        table = pl.DataFrame(pa.Table.from_batches(held).rename_columns(self.names))
        result = self._apply(table, _ROW)
        place = pl.lit(table[_PLACE]).gather(pl.col(_ROW))
        if (name := self.part.schema.sequence) is None:
            result = result.with_columns(place.alias(_GROUP))
        elif _numbers_sequences(self.part):
            result = result.with_columns(place.alias(_GROUP))
            first = pl.col(_GROUP).min().over(_types.named(name))
            result = result.with_columns(first, first.alias(name))
        else:
            key = _types.named(name)
            firsts = table.group_by(key).agg(pl.col(_PLACE).min().alias(_GROUP))
            result = result.join(firsts, key, "left", nulls_equal=True, maintain_order="left")
        yield from self._batches(result.with_columns(pl.int_range(pl.len()).alias(_ROW)))

    def _apply(self, table: pl.DataFrame, row_index: str | None) -> pl.DataFrame:
        part = self.part
        part._state = replace(part._state, tested=self._tested)
        unread = [pl.lit(None).alias(name) for name in part.input_schema if name not in table]
        try:
            return part.apply(table.with_columns(unread), row_index=row_index).collect()
        except _types.CellError as error:  # It counts the rows of one batch, which users never see.
            raise DataError(f"In a row of the DataFrame: {error.problem or error}") from None

    def _batches(self, result: pl.DataFrame) -> list[Any]:
        table = result.to_arrow(compat_level=pl.CompatLevel.oldest()).select(self.schema.names)
        batches: list[Any] = table.cast(to_arrow_schema(self.schema, timezone="UTC")).to_batches()
        return batches
