"""The run database: its tables, and how it is opened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from samediff.errors import FileError, FormatError, UnsupportedError

VERSION = 1
_APPLICATION = int.from_bytes(b"SDUI")
_OUT_OF_REACH = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_READONLY")

SCORES_PER_ROW = 1000
BINS = 32
FIGURES = ("magnitude", "mean", "deviation", "low", "high", "rate", "dead")
RECORD = np.dtype([*((name, "<f4") for name in FIGURES), ("counts", "<u2", BINS)])
"""What a sample holds for each of a run's `tracks`. A figure that does not apply is NaN."""

VALIDATION_SCORE = "validation score"

TABLES = {
    # The JSON of what stays the same: the name, facts, nodes and tracks.
    "runs": "run TEXT PRIMARY KEY, started REAL, name TEXT, description TEXT",
    "progress": (
        "run TEXT PRIMARY KEY, updated REAL, state TEXT, message TEXT, "
        "iteration INTEGER, epoch INTEGER, score REAL"
    ),
    # Consecutive scores as float64, so that a million of them are a thousand rows.
    "scores": "run TEXT, first INTEGER, scores BLOB, PRIMARY KEY (run, first)",
    # Points and samples are numbered from 0, so that a reader can fetch every n-th by its key.
    "points": (
        "run TEXT, name TEXT, number INTEGER, iteration INTEGER, value REAL, "
        "PRIMARY KEY (run, name, number)"
    ),
    "samples": (
        "run TEXT, number INTEGER, iteration INTEGER, records BLOB, PRIMARY KEY (run, number)"
    ),
    # The latest of each node, as bytes of the shape (channels, height, width).
    "pictures": (
        "run TEXT, node INTEGER, iteration INTEGER, height INTEGER, width INTEGER, pixels BLOB, "
        "PRIMARY KEY (run, node)"
    ),
}


def holds_runs(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether this is a run database. One from a later release is refused."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        return False
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise UnsupportedError(
            f"{path} is a run database of version {version}, but this samediff knows versions up "
            f"to {VERSION}. Upgrade samediff."
        )
    return True


def table_names(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


def prepare(connection: sqlite3.Connection, path: Path) -> None:
    """Make the tables of a new file. Another program's database is left as it is."""
    with connection:
        connection.execute("BEGIN")  # Another trainer may be making the tables right now.
        ours, empty = holds_runs(connection, path), not table_names(connection)
    if not (ours or empty):
        raise FormatError(f"{path} is a database of something other than runs. Name another file.")
    # With a write-ahead log, readers never hold up the trainer, and a killed trainer leaves
    # nothing for them to repair.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    if not ours:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for table, columns in TABLES.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
            connection.execute(f"PRAGMA application_id = {_APPLICATION}")
            connection.execute(f"PRAGMA user_version = {VERSION}")


def connect_to_read(path: Path) -> sqlite3.Connection:
    """A connection that cannot change the file."""
    address = f"{path.resolve().as_uri()}?mode=ro"
    connection = sqlite3.connect(address, timeout=1, uri=True)
    try:
        table_names(connection)
    except sqlite3.Error as error:
        connection.close()
        if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY")):
            raise
        # Reading a log takes a file beside it, which cannot be made in a read-only folder.
        return sqlite3.connect(f"{address}&immutable=1", uri=True)
    return connection


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """The database as it is at one moment. Rows that make no sense count as damage."""
    try:
        with closing(connect_to_read(path)) as connection:
            connection.execute("BEGIN")
            yield connection
    except (sqlite3.Error, ValueError, TypeError, LookupError, RecursionError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_OUT_OF_REACH):
            raise FileError(f"Cannot read {path}: {error}. Check the path.") from error
        raise damaged(path, error) from error


def damaged(path: Path, cause: Exception) -> FormatError:
    return FormatError(f"{path} is damaged, or is no database of runs: {cause}. Name another file.")
