"""Zips and loose files, read so that every kind of damage becomes an error that names the entry."""

import json
import os
import struct
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any

from safetensors import SafetensorError

from samediff.errors import (
    ConfigError,
    DataError,
    FileError,
    FormatError,
    ShapeError,
    UnsupportedError,
)
from samediff.files import PathLike, as_path, open_to_read, replacing

Entries = Mapping[str, bytes]

MAX_TEXT_BYTES = 64 << 20
MAX_DEPTH = 64
MAX_ATTACHED_BYTES = 1 << 30
MAX_EXPANSION = 1032  # Deflate cannot do better.

# What the zip module raises for a broken file, and what reading a field of the wrong kind does.
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, struct.error)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SafetensorError)
_FIX = "Copy or save the file again."


@contextmanager
def blaming(place: object, path: PathLike) -> Iterator[None]:
    """Blame `place`, which is `path` or a part of it, for whatever goes wrong in reading it."""
    try:
        yield
    except FileError:
        raise
    except UnsupportedError as error:
        if str(error).startswith("Cannot open"):
            raise
        raise UnsupportedError(f"Cannot open {path}: {error}") from None
    except (*_BROKEN, *_MALFORMED, ConfigError, DataError, FormatError, ShapeError) as error:
        if str(error).endswith(_FIX):  # Another entry, read meanwhile, has been blamed.
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise FormatError(f"{place} is damaged: {cause}. {_FIX}") from error


class Archive(ABC):
    """Entries by name. Read one within `reading`."""

    path: PathLike
    names: list[str]

    @abstractmethod
    def reading(self, name: str) -> AbstractContextManager[None]:
        """Blame the entry `name` for whatever goes wrong in making sense of it."""

    @abstractmethod
    def _size(self, name: str) -> int:
        """The bytes that an entry unpacks to."""

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]:
        """A stream of them."""

    @contextmanager
    def stream(self, name: str, limit: int) -> Iterator[tuple[IO[bytes], int]]:
        """An entry and its size, unless it unpacks to more than `limit`."""
        if (size := self._size(name)) > limit:
            raise FormatError(f"expected at most {limit:,} bytes, but it has {size:,}")
        with self._open(name) as entry:
            yield entry, size

    def read(self, name: str, limit: int) -> bytes:
        """The bytes of an entry, unless it unpacks to more than `limit`."""
        with self.stream(name, limit) as (entry, size):
            return entry.read(size + 1)

    def read_all(self, names: Sequence[str]) -> dict[str, bytes]:
        """Entries that are only carried along. This does its own `reading`."""
        contents, left = {}, MAX_ATTACHED_BYTES
        for name in names:
            with self.reading(name):
                if (left := left - self._size(name)) < 0:
                    raise FormatError(f"extra entries may have {MAX_ATTACHED_BYTES:,} bytes in all")
        for name in names:
            with self.reading(name):
                contents[name] = self.read(name, MAX_ATTACHED_BYTES)
        return contents

    def json(self, name: str) -> dict[str, Any]:
        """The object that an entry holds."""
        raw = self.read(name, MAX_TEXT_BYTES)
        try:
            data = json.loads(raw)
        except UnicodeDecodeError:  # Java writes in the platform's character set.
            data = json.loads(raw.decode("cp1252", "replace"))
        if not isinstance(data, dict):
            raise FormatError(f"expected a JSON object, but it holds a {type(data).__name__}")
        _check_depth(data)
        return data


class _Zip(Archive):
    def __init__(self, path: PathLike, file: zipfile.ZipFile, size: int) -> None:
        self.path, self.names = path, file.namelist()
        self._file, self._packed_size = file, size

    def reading(self, name: str) -> AbstractContextManager[None]:
        return blaming(f"{name} in {self.path}", self.path)

    def _size(self, name: str) -> int:
        try:
            info = self._file.getinfo(name)
        except KeyError:
            raise FormatError("the entry is missing") from None
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"expected deflate, but it has compression {info.compress_type}")
        packed = min(info.compress_size, self._packed_size)
        if info.file_size > packed * (MAX_EXPANSION if info.compress_type else 1):
            raise FormatError(f"it claims {info.file_size:,} bytes, which {packed:,} cannot hold")
        return info.file_size

    def _open(self, name: str) -> IO[bytes]:
        return self._file.open(name)


class LooseFiles(Archive):
    """Files that stand for the entries of a zip."""

    def __init__(self, path: PathLike, files: Mapping[str, PathLike]) -> None:
        self.path, self.names, self._files = path, [*files], files

    def reading(self, name: str) -> AbstractContextManager[None]:
        return blaming(self._files.get(name, name), self.path)

    def _size(self, name: str) -> int:
        return as_path(self._files[name]).expanduser().stat().st_size

    def _open(self, name: str) -> IO[bytes]:
        return open_to_read(self._files[name])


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
                f"{path} is not a model that samediff reads, nor one of DL4J's arrays, data sets, "
                f"normalizers or evaluations: it {came}. Pass a file that `save` or DL4J wrote."
            ) from error
        with opened:
            yield _Zip(path, opened, os.fstat(file.fileno()).st_size)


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
