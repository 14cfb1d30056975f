"""Spark's DataFrames: checking one, and finding its columns."""

from collections.abc import Sequence
from typing import Any

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from samediff.errors import DataError, UnsupportedError


def check_frame(frame: Any, place: str) -> DataFrame:
    """Return `frame`, if it belongs to a session that has a SparkContext."""
    if not isinstance(frame, DataFrame):
        raise DataError(
            f"{place} takes a Spark DataFrame, but got a {type(frame).__name__}. "
            "Make one with createDataFrame of the session."
        )
    if ".connect." in type(frame).__module__:
        raise UnsupportedError(
            f"{place} needs broadcasts and RDDs, which Spark Connect lacks. "
            "Start the session with a master, or run the program with spark-submit."
        )
    return frame


def plain(frame: DataFrame, name: str, dtype: str = "float64") -> Column:
    """The column with this very name, dots and all. ML vectors become arrays of `dtype`."""
    column = sql.col("`" + name.replace("`", "``") + "`")
    if isinstance(frame.schema[name].dataType, VectorUDT):
        return sql.when(column.isNotNull(), vector_to_array(column, dtype))
    return column


def found(frame: DataFrame, names: Sequence[str]) -> list[str]:
    """The frame's own spelling of each name."""
    from samediff.data.encoding.names import matched

    wanted = [*dict.fromkeys(names)]
    spellings = dict(zip(wanted, matched(wanted, frame.columns, "The DataFrame"), strict=True))
    return [spellings[name] for name in names]
