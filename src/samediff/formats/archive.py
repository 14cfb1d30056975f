"""Zip files, read so that every kind of damage becomes an error that names the entry."""

import json
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from safetensors import SafetensorError

from samediff.errors import (
    ConfigError,
    DataError,
    FormatError,
    ShapeError,
    UnsupportedError,
)
from samediff.files import PathLike, open_to_read, replacing

Entries = Mapping[str, bytes]

MAX_TEXT_BYTES = 64 << 20
MAX_DEPTH = 64

# What the zip module raises for a broken file, and what reading a field of the wrong kind does.
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, struct.error)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SafetensorError)
_FIX = "Copy or save the file again."


class Archive:
    """An open zip."""

    def __init__(self, path: PathLike, file: zipfile.ZipFile) -> None:
        self.path = path
        self.names = file.namelist()
        self._file = file

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Blame the entry `name` for whatever goes wrong in making sense of it."""
        try:
            yield
        except UnsupportedError as error:
            raise UnsupportedError(f"Cannot open {self.path}: {error}") from None
        except (*_BROKEN, *_MALFORMED, ConfigError, DataError, FormatError, ShapeError) as error:
            if str(error).endswith(_FIX):  # Another entry, read meanwhile, has been blamed.
                raise
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise FormatError(f"{name} in {self.path} is damaged: {cause}. {_FIX}") from error

    def read(self, name: str, limit: int) -> bytes:
        """The bytes of an entry, unless it unpacks to more than `limit`. Call within `reading`."""
        if name not in self.names:
            raise FormatError("the entry is missing")
        info = self._file.getinfo(name)
        if info.file_size > limit:
            raise FormatError(f"expected at most {limit:,} bytes, but it has {info.file_size:,}")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"expected deflate, but it has compression {info.compress_type}")
        with self._file.open(info) as entry:
            return entry.read(info.file_size + 1)

    def json(self, name: str) -> dict[str, Any]:
        """The object that an entry holds. Call within `reading`."""
        raw = self.read(name, MAX_TEXT_BYTES)
        try:
            data = json.loads(raw)
        except UnicodeDecodeError:  # Java writes in the platform's character set.
            data = json.loads(raw.decode("cp1252"))
        if not isinstance(data, dict):
            raise FormatError(f"expected a JSON object, but it holds a {type(data).__name__}")
        _check_depth(data)
        return data


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(MAX_DEPTH):
        inside = (x.values() if isinstance(x, dict) else x for x in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise FormatError(f"its JSON is nested more than {MAX_DEPTH} deep")


@contextmanager
def open_archive(path: PathLike) -> Iterator[Archive]:
    """Open a zip, or say what the file is instead."""
    with open_to_read(path) as file:
        start = file.read(8)
        try:
            opened = zipfile.ZipFile(file)
        except (*_BROKEN, *_MALFORMED) as error:
            if start.startswith(b"PK"):
                raise FormatError(
                    f"{path} is cut short or damaged: it starts as a zip, but the list of entries "
                    f"at its end cannot be read. {_FIX}"
                ) from error
            came = f"starts with {start!r}" if start else "is empty"
            raise FormatError(
                f"{path} is not a model that samediff reads: expected a native file or a DL4J zip, "
                f"but it {came}. Pass a file that `save` or DL4J's ModelSerializer wrote."
            ) from error
        with opened:
            yield Archive(path, opened)


def write_archive(path: PathLike, entries: Entries) -> None:
    """Write a zip with no dates in it. Weights would hardly shrink, so only text is packed."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in entries.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = 0o644 << 16
            packed = zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
            archive.writestr(info, content, packed)


def json_bytes(data: Any, indent: int | None = 1) -> bytes:
    """JSON in ASCII, which reads the same in any character set."""
    text = json.dumps(data, indent=indent).encode("ascii")
    if len(text) > MAX_TEXT_BYTES:
        raise UnsupportedError(
            f"The model's description has {len(text):,} bytes, and a file holds at most "
            f"{MAX_TEXT_BYTES:,}. Write what repeats as a loop or a function."
        )
    return text
