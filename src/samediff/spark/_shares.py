"""Dealing a DataFrame's rows into shares: what one worker trains on in one round.

A share is a row of a cached DataFrame. Spark knows the least and greatest round in every 4 MB of
that cache, and so reads little more for a round than the round's own shares.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from samediff.errors import DataError

_SCHEMA = "round string, rows long, content long, order long, batch binary"
_DIGEST = 2**24
"""The digests are sums of remainders by this, which Spark adds without overflow."""


@dataclass(frozen=True)
class Deal:
    """The shares of one epoch."""

    shares: DataFrame
    rounds: int
    rows: int
    content: int
    """A digest of the rows."""
    order: int
    """A digest of the rows with their workers and places."""

    def of_round(self, number: int) -> "RDD[Any]":
        """A partition for each worker, with its share if it has one. `unpacked` reads it."""
        return self.shares.where(sql.col("round") == _label(number)).select("batch").rdd


def numbered(
    frame: DataFrame, columns: list[Column], workers: int | None, shuffle: bool
) -> DataFrame:
    """These columns in a partition for each worker, with `content`, a hash, and `place`."""
    names = [f"c{at}" for at in range(len(columns))]
    rows = frame.select(*columns).toDF(*names).withColumn("content", sql.xxhash64(*names))
    place = sql.monotonically_increasing_id()
    if not shuffle:
        rows = rows.withColumn("place", place)
    if workers is not None:
        rows = rows.repartition(workers)
    if shuffle:  # A partition that is computed again may have its rows in another order.
        # The hash alone has ties: it skips nulls, and the bounds of arrays.
        rows = rows.sortWithinPartitions("content", *names).withColumn("place", place)
    return rows


@contextmanager
def cached(frame: DataFrame) -> Iterator[DataFrame]:
    """A cache of its own. Equal plans share one, which the first of parallel fits would free."""
    frame = frame.where(sql.lit(uuid4().hex).isNotNull())
    try:
        yield frame.persist()
    finally:
        frame.unpersist()


@contextmanager
def dealt(rows: DataFrame, size: int, salt: str | None) -> Iterator[Deal]:
    """Cut `numbered` rows into shares of `size`, after shuffling each partition by `salt`."""
    keys = [] if salt is None else [sql.xxhash64("place", sql.lit(salt))]
    order = sql.xxhash64("content", "place", sql.spark_partition_id(), sql.lit(salt or ""))
    ordered = rows.sortWithinPartitions(*keys, "place").withColumn("place", order)
    with cached(ordered.mapInArrow(partial(_cut, size), _SCHEMA)) as shares:
        totals = shares.agg(sql.max("round"), *map(sql.sum, ("rows", "content", "order")))
        last, *sums = totals.collect()[0]
        if last is None:
            raise DataError("The DataFrame has no rows. Pass at least one.")
        yield Deal(shares, int(last) + 1, *sums)


def unpacked(share: Any) -> Any:
    """The Arrow batch in a row of `Deal.of_round`."""
    return pa.ipc.open_stream(pa.py_buffer(share[0])).read_next_batch()


def _label(number: int) -> str:
    """As text: Spark would compile its filter anew for each number."""
    return f"{number:012}"


def _cut(size: int, batches: Iterable[Any]) -> Iterator[Any]:
    numbers, waiting, rows = count(), [], 0
    for batch in batches:
        while len(batch):
            piece, batch = batch.slice(0, size - rows), batch.slice(size - rows)
            waiting.append(piece)
            if (rows := rows + len(piece)) == size:
                yield _share(next(numbers), waiting)
                waiting, rows = [], 0
    if waiting:
        yield _share(next(numbers), waiting)


def _share(number: int, pieces: list[Any]) -> Any:
    batch = pa.concat_batches(pieces)
    content, order = (int((batch[x].to_numpy() % _DIGEST).sum()) for x in ("content", "place"))
    batch, sink = batch.drop_columns(["content", "place"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    row = {"round": _label(number), "rows": len(batch), "content": content, "order": order}
    return pa.RecordBatch.from_pylist([row | {"batch": sink.getvalue().to_pybytes()}])
