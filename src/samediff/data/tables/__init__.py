"""Typed tables from files and frames, read a chunk at a time. Polars does the parsing.

Each file or frame is a `Part`, which yields cells as it holds them. `survey` finds how each column
is spelled, and `Table` joins the parts and converts their cells.
"""

from samediff.data._names import name_key
from samediff.data.tables.chunk import Chunk
from samediff.data.tables.reading import open_table, read_table, reopened
from samediff.data.tables.records import Records
from samediff.data.tables.sources import Source
from samediff.data.tables.table import Table
from samediff.data.tables.writing import csv_bytes, write_table

__all__ = [
    "Chunk",
    "Records",
    "Source",
    "Table",
    "csv_bytes",
    "name_key",
    "open_table",
    "read_table",
    "reopened",
    "write_table",
]
