"""From what the caller names to the parts of a table."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from samediff.data._numbered import matching
from samediff.data.tables.delimited import Delimited
from samediff.data.tables.documents import Document, JsonLines, Matches
from samediff.data.tables.frames import Frame, from_pandas
from samediff.data.tables.part import Options, Part
from samediff.data.tables.text import File
from samediff.errors import ConfigError, DataError, FileError
from samediff.files import PathLike


class _Pandas(Protocol):
    def itertuples(self) -> Any: ...


_One = PathLike | pl.DataFrame | pl.LazyFrame | _Pandas
Source = _One | Sequence[_One]

FORMATS = ("csv", "parquet", "arrow", "jsonl", "json", "xml", "yaml")
_SUFFIXES = {"jsonl": "jsonl", "ndjson": "jsonl", "yaml": "yaml", "yml": "yaml"}


def open_parts(source: Source, options: Options) -> list[Part]:
    """Open every file and frame that holds a table."""
    parts: list[Part] = []
    empty: list[str] = []
    for one in _expand(source):
        part = _open_file(one, options) if isinstance(one, str) else _open_frame(one, options)
        if not part.dtypes:
            empty.append(part.path)
            continue
        if not parts and part.header:
            options = replace(options, expected=part.header)
        parts.append(part)
    if not parts:
        raise DataError(f"{empty[0]} is empty." if empty else "The list of files is empty.")
    for path in empty:
        options.notes.add(f"{path} is empty.")
    if isinstance(first := parts[0], Delimited) and not first.header and options.header is None:
        options.notes.add(
            f"{first.path} has no header, so line {first.first_line} is the first example."
        )
    return parts


def _expand(source: Source) -> Iterator[Any]:
    if isinstance(source, list | tuple):
        for one in source:
            yield from _expand(one)
    elif isinstance(source, str | os.PathLike):
        yield from paths(os.fspath(source))
    else:
        yield source


def paths(name: str) -> list[str]:
    """Return the files of a folder or a pattern, with part-2 before part-10."""
    path = Path(name).expanduser()
    if not path.is_dir() and (path.exists() or not re.search(r"[*?[]", name)):
        return [name]
    if not (found := matching(path)):
        raise FileError(f"Cannot read {name}: there is no file there. Check the path.")
    return [*map(str, found)]


def _open_frame(frame: Any, options: Options) -> Part:
    _refuse_options(options, "a frame", ())
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Frame(frame)
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        return Frame(from_pandas(frame, zones=options.zones))
    raise ConfigError(
        "Expected a path, a pattern, a frame of Polars or pandas, or a list of those, "
        f"but got {type(frame).__name__}."
    )


def _open_file(path: str, options: Options) -> Part:
    file = File(path, options)
    if options.pattern is not None:
        _refuse_options(options, "lines read by a pattern", ("pattern", "skip", "encoding"))
        return Matches(file, options)
    kind = options.format or _format(file, options)
    if kind == "csv":
        return Delimited(file, options)
    if kind == "jsonl":
        _refuse_options(options, f"{path}, which is JSON Lines", ("format", "skip", "encoding"))
        return JsonLines(file, options)
    if kind in ("parquet", "arrow"):
        _refuse_options(options, f"{path}, which is {kind.title()}", ("format",))
        return Frame(scan_store(file, kind), path)
    _refuse_options(options, f"{path}, which is {kind.upper()}", ("format", "encoding"))
    return Document(file, options, kind)


def scan_store(file: File, kind: str) -> pl.LazyFrame:
    scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    # The copy of a pipe lasts only as long as `file`.
    return scan(file.location.read_bytes() if file.is_copy else file.location, glob=False)


def store_format(file: File) -> str | None:
    return (
        {b"PAR1": "parquet", b"ARRO": "arrow"}.get(file.start[:4]) if b"\0" in file.start else None
    )


def _format(file: File, options: Options) -> str:
    """Go by the content, and by the name where that cannot tell."""
    if kind := store_format(file):
        return kind
    text = file.head().lstrip()
    suffix = file.path.lower().removesuffix(".gz").rpartition(".")[2]
    if options.separator or suffix in ("csv", "tsv"):
        return "csv"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if re.match(r'\{\s*"|\[\s*[{\]]', text):
        return "jsonl" if re.match(r"\{.*\}[ \t]*(\n|$)", text) else "json"
    if suffix == "xml" or text.startswith("<?xml"):
        return "xml"
    lines = [line for line in text[:4096].split("\n")[:20] if line.strip()]
    is_yaml = len(lines) > 1 and all(re.match(r"---|[ -]*\w+:( [^,;\t]*)?$", n) for n in lines)
    return "yaml" if is_yaml else "csv"


def _refuse_options(options: Options, what: str, allowed: Sequence[str]) -> None:
    for name in ("format", "separator", "header", "skip", "encoding", "pattern"):
        if name not in allowed and getattr(options, name) is not None:
            raise ConfigError(f"`{name}` does not apply to {what}. Leave it out.")
