"""A `TransformProcess` on Spark, which brings together the rows that Polars needs for each step.

Every part gives its rows in the order that one machine would, since later steps may go by it.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql

from samediff.data import Schema, TransformProcess
from samediff.spark._frames import found, plain
from samediff.spark._part import GROUP, NUMBERING, PLACE, ROW, Task, alias, numbers_sequences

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
    return _aliased(process, frame, tables).toDF(*_names(process.schema))


def _aliased(
    process: TransformProcess, frame: DataFrame, tables: Mapping[str, DataFrame]
) -> DataFrame:
    """The result, with an `alias` for each name."""
    sequence = process.input_schema.sequence
    needed = [*([sequence] if sequence else []), *process.inputs_for()]
    pairs = zip(found(frame, needed), needed, strict=True)
    columns = [plain(frame, own).alias(alias(name)) for own, name in pairs]
    frame = frame.select(columns or sql.lit(0).alias(alias(PLACE)))  # Rows need a column.
    first, *others = _parts(process)
    # The first part reads the cells, and must let pass those whose validity a later one tests.
    first._state = replace(first._state, tested=process._state.tested | process._state.dropping)
    for part in (first, *others):
        frame = _apply_part(part, frame, tables)
    return frame


def _column(name: str) -> Column:
    return sql.col(alias(name))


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
        return name not in (*NUMBERING, "from_sequence", "join")
    return step.row_by_row or name == "split_text"


def _apply_part(
    part: TransformProcess, frame: DataFrame, tables: Mapping[str, DataFrame]
) -> DataFrame:
    name, settings = part._steps[0] if part._steps else ("", {})
    sequence = part.input_schema.sequence
    if name == "from_sequence":
        return frame.select(*map(_column, part.schema))
    if name == "join":
        other = _aliased(TransformProcess(settings["schema"]), tables[settings["table"]], {})
        return _joined(part, frame, other, settings["on"], settings["how"])
    if name == "sort" and not sequence:
        return _sorted(part.schema, frame, settings["by"], settings["descending"])
    if name == "to_sequence" or (name == "reduce" and not sequence):
        return _grouped(part, frame, settings["by"])
    if sequence:
        return _grouped(part, frame, [sequence])
    if len(_parts(part)) == 1:
        task = Task(part, _schema(part, frame))
        return frame.mapInArrow(task.on_rows, task.schema)
    return _grouped(part, frame, [])


def _placed(frame: DataFrame, name: str = PLACE) -> DataFrame:
    return frame.withColumn(alias(name), sql.monotonically_increasing_id())


def _joined(
    part: TransformProcess, left: DataFrame, right: DataFrame, on: Sequence[str], how: str
) -> DataFrame:
    joined = _placed(left).join(_placed(right, ROW), [*map(alias, on)], how)
    ordered = joined.orderBy(_column(PLACE).asc_nulls_last(), _column(ROW))
    return ordered.select(*map(_column, _names(part.schema)))


def _sorted(schema: Schema, frame: DataFrame, by: Sequence[str], descending: bool) -> DataFrame:
    def key(name: str) -> Column:
        x = (
            sql.nanvl(_column(name), sql.lit(None))
            if schema[name].type == "number"
            else _column(name)
        )
        return x.desc_nulls_last() if descending else x.asc_nulls_last()

    return _placed(frame).orderBy(*map(key, by), _column(PLACE)).drop(alias(PLACE))


def _grouped(part: TransformProcess, frame: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Run on whole partitions, each of which has all the rows of some keys."""
    task, frame = Task(part, _schema(part, frame, GROUP, ROW)), _placed(frame)
    if keys:
        moved = frame.repartition(*map(_column, keys))
    else:
        logging.getLogger("samediff").warning(
            "The step %s needs the whole table at once, so one task runs it. Give it keys, or "
            "make sequences first.",
            part._steps[0][0],
        )
        # Spark skips an empty partition, of which `reduce` makes a row. The task drops this one.
        blank = frame.sparkSession.range(1, numPartitions=1).select()
        moved = frame.unionByName(blank, allowMissingColumns=True).repartition(1)
    results = moved.sortWithinPartitions(alias(PLACE)).mapInArrow(task.on_groups, task.schema)
    ordered = results.orderBy(alias(GROUP), alias(ROW)) if keys else results
    return ordered.drop(alias(GROUP), alias(ROW))


def _names(schema: Schema) -> list[str]:
    return [*([schema.sequence] if schema.sequence else []), *schema]


def _schema(part: TransformProcess, frame: DataFrame, *counters: str) -> types.StructType:
    kinds = {name: _TYPES[column.type] for name, column in part.schema.items()}
    if (sequence := part.schema.sequence) is not None:
        is_new = numbers_sequences(part)
        kinds[sequence] = types.LongType() if is_new else frame.schema[alias(sequence)].dataType
    kinds |= dict.fromkeys(counters, types.LongType())
    names = [*_names(part.schema), *counters]
    return types.StructType([types.StructField(alias(name), kinds[name]) for name in names])
