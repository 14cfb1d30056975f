"""Writing tables, a chunk at a time."""

import gzip
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, cast

import polars as pl

from samediff.data.tables.frames import naming
from samediff.data.tables.names import cells_of
from samediff.data.tables.reading import read_table
from samediff.data.tables.records import GROUP
from samediff.data.tables.sources import Source
from samediff.errors import ConfigError, DataError, choices
from samediff.files import PathLike, as_path, replacing

_TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")
_BINARY = (".parquet", ".arrow", ".feather")


def write_table(source: Source, path: PathLike) -> None:
    """Write what `read_table` takes to `path`, a chunk at a time, in the format of its suffix.

    That is `.parquet`, `.arrow`, or `.csv`, `.tsv` or `.jsonl` with or without `.gz`. In CSV and
    TSV, text that a spreadsheet would run as a formula gets a leading `'`.
    """
    name = as_path(path).name.lower()
    suffix = "." + name.removesuffix(".gz").rpartition(".")[2]
    if suffix not in (_TEXT if name.endswith(".gz") else _TEXT + _BINARY):
        known = [*_BINARY, *_TEXT, *(f"{text}.gz" for text in _TEXT)]
        raise ConfigError(f"{path} has no suffix of a table. {choices(suffix, known)}")
    frame = read_table(source)
    with replacing(path) as target, ExitStack() as stack, naming(f"The table for {path}"):
        file: IO[bytes] = target
        if name.endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, target, 0)))
        if suffix == ".parquet":
            frame.sink_parquet(file, row_group_size=GROUP)
        elif suffix in _BINARY:
            frame.sink_ipc(file, compression="uncompressed")
        elif suffix in (".csv", ".tsv"):
            _write_csv(frame, file, "\t" if suffix == ".tsv" else ",")
        else:
            # Given the GzipFile itself, Polars would write past it, to its descriptor.
            for chunk in frame.collect_batches():
                _check_for_json(chunk)
                file.write(chunk.write_ndjson().encode())


def csv_bytes(frame: pl.DataFrame, *, separator: str = ",", header: bool = True) -> bytes:
    """Return `frame` as UTF-8 CSV whose text, names included, stays text in a spreadsheet.

    >>> csv_bytes(pl.DataFrame({"@a": ["=1+1", "-1", "-x", "cat"]}))
    b"'@a\\n'=1+1\\n-1\\n'-x\\ncat\\n"
    """
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
            raise DataError(f"CSV cannot hold column {name!r}, of type {dtype}. Write Parquet.")
    names = pl.DataFrame([pl.Series(frame.columns, dtype=pl.String)]).select(_as_text(pl.first()))
    texts = pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()
    parts = [names.transpose()] if header else []
    parts.append(frame.with_columns(_as_text(texts.cast(pl.String)).name.keep()))
    return "".join(p.write_csv(separator=separator, include_header=False) for p in parts).encode()


def _as_text(text: pl.Expr) -> pl.Expr:
    is_number = text.str.contains(r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$")
    is_formula = text.str.contains(r"^(\s*[-+=@]|[\t\r])") & ~is_number
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)


def _check_for_json(frame: pl.DataFrame) -> None:
    """Polars would write an infinity as null, and panic at bytes."""
    for name in frame.columns:
        for values in _innermost(cells_of(frame, name)):
            if values.dtype in (pl.Binary, pl.Object):
                what = f"values of type {values.dtype}"
            elif values.dtype.is_float() and values.is_infinite().any():
                what = "infinity"
            else:
                continue
            raise DataError(f"JSON cannot hold the {what} in column {name!r}. Write Parquet.")


def _innermost(cells: pl.Series) -> Iterator[pl.Series]:
    if cells.dtype == pl.Struct:
        fields = cells.struct.unnest()
        for name in fields.columns:
            yield from _innermost(cells_of(fields, name))
    elif cells.dtype in (pl.List, pl.Array):
        yield from _innermost(cells.explode())
    else:
        yield cells


def _write_csv(frame: pl.LazyFrame, file: IO[bytes], separator: str) -> None:
    file.write(csv_bytes(pl.DataFrame(schema=frame.collect_schema()), separator=separator))
    for chunk in frame.collect_batches():
        file.write(csv_bytes(chunk, separator=separator, header=False))
