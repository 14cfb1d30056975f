"""Running some steps of a `TransformProcess` on a worker, in Polars."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.pandas.types import to_arrow_schema

from samediff.data import TransformProcess
from samediff.data.transforms import _types
from samediff.errors import DataError
from samediff.spark._nested import to_polars

PLACE, GROUP, ROW = "samediff place", "samediff group", "samediff row"
NUMBERING = ("to_sequence", "split_sequences")


def alias(name: str) -> str:
    """A column's name in Spark, which would read a dot as a struct's field and ignore case."""
    return "c" + name.encode().hex()


def _names(aliases: Iterable[str]) -> list[str]:
    return [bytes.fromhex(name[1:]).decode() for name in aliases]


def _table(batch: Any) -> pl.DataFrame:
    return to_polars(batch.rename_columns(_names(batch.schema.names)))


def numbers_sequences(part: TransformProcess) -> bool:
    """Whether the part makes new sequences."""
    return any(name in NUMBERING for name, _ in part._steps)


class Task:
    """Runs one part. The columns that come and go have aliases, and `schema` has the latter."""

    def __init__(self, part: TransformProcess, schema: types.StructType) -> None:
        self.part, self.schema = part, schema
        self._tested = part._state.tested  # A process is pickled as its steps alone.

    def on_rows(self, batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            yield from self._batches(self._apply(_table(batch), None))

    def on_groups(self, batches: Iterable[Any]) -> Iterator[Any]:
        """Add `GROUP`, the place of the group's first row in the input, and `ROW`."""
        if not (held := [*batches]):
            return
        table = _table(pa.Table.from_batches(held)).drop_nulls(PLACE)
        result = self._apply(table, ROW)
        place = pl.lit(table[PLACE]).gather(pl.col(ROW))
        if (name := self.part.schema.sequence) is None:
            result = result.with_columns(place.alias(GROUP))
        elif numbers_sequences(self.part):
            result = result.with_columns(place.alias(GROUP))
            first = pl.col(GROUP).min().over(_types.named(name))
            result = result.with_columns(first, first.alias(name))
        else:
            key = _types.named(name)
            firsts = table.group_by(key).agg(pl.col(PLACE).min().alias(GROUP))
            result = result.join(firsts, key, "left", nulls_equal=True, maintain_order="left")
        yield from self._batches(result.with_columns(pl.int_range(pl.len()).alias(ROW)))

    def _apply(self, table: pl.DataFrame, row_index: str | None) -> pl.DataFrame:
        part = self.part
        part._state = replace(part._state, tested=self._tested)
        unread = [pl.lit(None).alias(name) for name in part.input_schema if name not in table]
        try:
            return part.apply(table.with_columns(unread), row_index=row_index).collect()
        except _types.CellError as error:  # It counts the rows of one batch, which users never see.
            raise DataError(f"In a row of the DataFrame: {error.problem or error}") from None

    def _batches(self, result: pl.DataFrame) -> list[Any]:
        table = result.to_arrow(compat_level=pl.CompatLevel.oldest())
        table = table.select(_names(self.schema.names)).rename_columns(self.schema.names)
        batches: list[Any] = table.cast(to_arrow_schema(self.schema, timezone="UTC")).to_batches()
        return batches
