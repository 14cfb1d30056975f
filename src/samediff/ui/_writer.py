"""Writing to the run database, so that its troubles are never the trainer's."""

import sqlite3
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from samediff.errors import FileError
from samediff.ui import _database

_SECONDS_FOR_A_LOCK = 0.25
_SECONDS_BETWEEN_TRIES = 5.0
_SECONDS_BETWEEN_CHECKPOINTS = 1.0
_MOST_BYTES_HELD = 64 << 20
_ROW_BYTES = 300  # About what Python takes for a row beside its arrays.


class Writer:
    """Holds rows until they can be written. A path that will never do is refused at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        self._bytes = 0
        self._failed_at: float | None = None
        self._checkpointed_at = -float("inf")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connected()
        except OSError as error:
            raise _unwritable(path, error.strerror) from None
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise _unwritable(path, error) from None
            self._fail(error)
        except sqlite3.Error as error:
            raise _database.damaged(path, error) from None

    def put(self, table: str, key: tuple[Any, ...], *values: Any) -> None:
        """Add a row, or replace the one that has this key."""
        self._rows[table, *key] = (*key, *values)

    def offer(self, table: str, key: tuple[Any, ...], *values: Any) -> None:
        """Add a row that may be dropped, if the file has long been out of reach."""
        if self._bytes < _MOST_BYTES_HELD:
            self._bytes += _ROW_BYTES + sum(len(x) for x in values if isinstance(x, bytes))
            self.put(table, key, *values)

    def flush(self, *, last: bool = False) -> None:
        """Write all rows in one transaction. After a failure it rests, except at a fit's end."""
        now = time.monotonic()
        resting = self._failed_at is not None and now - self._failed_at < _SECONDS_BETWEEN_TRIES
        if not self._rows or (resting and not last):
            return
        try:
            connection = self._connected()
            self._write(connection)
        except sqlite3.Error as error:
            self._fail(error)
            return
        self._rows, self._bytes, self._failed_at = {}, 0, None
        if last and now - self._checkpointed_at > _SECONDS_BETWEEN_CHECKPOINTS:
            self._checkpointed_at = now
            with suppress(sqlite3.Error):  # This is only so that a copy of the file alone is whole.
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        """Try once more to write what is held, and let go of the file."""
        self.flush(last=True)
        if self._connection:
            self._connection.close()

    def _write(self, connection: sqlite3.Connection) -> None:
        patience = _SECONDS_FOR_A_LOCK if self._failed_at is None else 0
        connection.execute(f"PRAGMA busy_timeout = {int(1000 * patience)}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for (table, *_), row in self._rows.items():
                connection.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", row)

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            patience = _SECONDS_FOR_A_LOCK if self._failed_at is None else 0
            connection = sqlite3.connect(
                self._path, timeout=patience, isolation_level=None, check_same_thread=False
            )
            try:
                _database.prepare(connection, self._path)
            except BaseException:
                connection.close()
                raise
            self._connection = connection
        return self._connection

    def _fail(self, error: sqlite3.Error) -> None:
        first, self._failed_at = self._failed_at is None, time.monotonic()
        if first:
            warnings.warn(
                f"StatsListener cannot write to {self._path}: {error}. Training goes on, and what "
                "is recorded meanwhile is written once the file can be written again.",
                RuntimeWarning,
                stacklevel=2,
            )


def _unwritable(path: Path, reason: object) -> FileError:
    return FileError(
        f"Cannot write {path}: {str(reason).lower()}. Name a file in a folder that can be written."
    )
