"""Reading a run. Whatever its length, all but its scores are read at a fixed cost."""

import json
import sqlite3
import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samediff.ui._database import RECORD, VALIDATION_SCORE

_SECONDS_TO_BE_SILENT = 120
_MOST_POINTS = 1024
_MOST_SAMPLES = 256
_MOST_RECORDS = 50_000
_LATEST_SAMPLES = 5

Json = dict[str, Any]


class Series(NamedTuple):
    iterations: NDArray[np.int64]
    values: NDArray[Any]


def summaries(connection: sqlite3.Connection, run: str | None = None) -> list[Json]:
    """How far each run is, or only `run`."""
    columns = "run AS id, name, started, updated, state, message, iteration, epoch, score"
    cursor = connection.execute(
        f"SELECT {columns} FROM runs JOIN progress USING (run) WHERE ?1 IS NULL OR run = ?1", (run,)
    )
    found = [dict(zip((name for name, *_ in cursor.description), x, strict=True)) for x in cursor]
    for summary in found:
        if (
            summary["state"] == "running"
            and time.time() - summary["updated"] > _SECONDS_TO_BE_SILENT
        ):
            summary["state"] = "silent"
    return found


def stride(count: int, most: int) -> int:
    """A power of two, so that a growing run keeps the points that it has shown."""
    return 1 << (max(count - 1, 0) // most).bit_length()


class Run:
    """One run, on an open connection."""

    def __init__(self, connection: sqlite3.Connection, run: str) -> None:
        self._connection, self._id = connection, run
        (self.summary,) = summaries(connection, run)
        ((text,),) = self._rows("SELECT description FROM runs WHERE run = ?1")
        description = json.loads(text)
        self.facts: dict[str, str] = description["facts"]
        self.ascends: bool = description["ascends"]
        self.nodes: list[Json] = description["nodes"]
        for node in self.nodes:  # The layers of a chain have numbers for names.
            name = node["name"]
            node["label"] = f"{node['kind']} {name}" if name.isdecimal() else name
        self.tracks: dict[tuple[int, str, str], int] = {
            tuple(track): place for place, track in enumerate(description["tracks"])
        }
        """The place in a sample of each (node, array, kind)."""

    @cached_property
    def scores(self) -> Series:
        """Every step's score."""
        rows = self._rows("SELECT first, scores FROM scores WHERE run = ?1 ORDER BY first")
        steps = [np.arange(first, first + len(block) // 8) for first, block in rows]
        values = np.frombuffer(b"".join(block for _, block in rows), "<f8")
        return Series(np.concatenate([np.zeros(0, np.int64), *steps]), values)

    @cached_property
    def points(self) -> dict[str, Series]:
        """Each figure, such as the speed. Of many points: evenly spaced ones, and the last.

        The best validation score is always among them.
        """
        found, name = {}, ""
        following = "SELECT min(name) FROM points WHERE run = ?1 AND name > ?2"
        while (name := self._rows(following, name)[0][0]) is not None:
            source = "points WHERE run = ?1 AND name = ?2"
            rows = self._spread("iteration, value", source, _MOST_POINTS, 1, name)
            if name == VALIDATION_SCORE:
                query = f"SELECT iteration, {'max' if self.ascends else 'min'}(value) FROM {source}"
                rows += [
                    row for row in self._rows(query, name) if row not in rows and row[1] is not None
                ]
            table = np.array(rows, np.float64)  # SQLite has NULL for NaN.
            table = table[np.argsort(table[:, 0], kind="stable")]
            found[name] = Series(table[:, 0].astype(np.int64), table[:, 1])
        return found

    @cached_property
    def samples(self) -> Series:
        """Evenly spaced samples and the latest few, each a row with a record for each track."""
        most = min(_MOST_SAMPLES, max(8, _MOST_RECORDS // max(len(self.tracks), 1)))
        rows = self._spread("iteration, records", "samples WHERE run = ?1", most, _LATEST_SAMPLES)
        records = np.frombuffer(b"".join(block for _, block in rows), RECORD)
        iterations = np.array([iteration for iteration, _ in rows], np.int64)
        return Series(iterations, records.reshape(len(rows), len(self.tracks)))

    def track(self, node: int, array: str, kind: str) -> NDArray[Any]:
        """The records of one track in `samples`."""
        return self.samples.values[:, self.tracks[node, array, kind]]

    def ratio(self, node: int, array: str) -> NDArray[np.float64]:
        """The mean magnitude of an array's update over its own, as in DL4J; NaN if that is 0."""
        update, size = (
            self.track(node, array, kind)["magnitude"].astype(np.float64)
            for kind in ("updates", "parameters")
        )
        with np.errstate(all="ignore"):
            return np.where(size > 0, update / size, np.nan)

    @cached_property
    def weights(self) -> list[tuple[int, str]]:
        """The trained arrays, but for biases: those start at 0, so their ratios say little."""
        trained = [(node, array) for node, array, kind in self.tracks if kind == "updates"]
        return [(n, array) for n, array in trained if self.nodes[n]["arrays"][array] > 1] or trained

    def picture(self, node: int) -> tuple[int, int, int, bytes] | None:
        """The iteration, height, width and pixels of a node's latest pictures."""
        query = "SELECT iteration, height, width, pixels FROM pictures WHERE run = ?1 AND node = ?2"
        return next(iter(self._rows(query, node)), None)

    def _spread(self, columns: str, source: str, most: int, latest: int, *more: Any) -> list[Any]:
        ((last,),) = self._rows(f"SELECT max(number) FROM {source}", *more)
        if last is None:
            return []
        numbers = {*range(0, last, stride(last, most)), *range(last + 1 - latest, last + 1)}
        chosen = ",".join(map(str, numbers))
        query = f"SELECT {columns} FROM {source} AND number IN ({chosen}) ORDER BY number"
        return self._rows(query, *more)

    def _rows(self, query: str, *more: Any) -> list[Any]:
        return self._connection.execute(query, (self._id, *more)).fetchall()
