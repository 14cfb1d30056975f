"""Text files as blocks of whole lines in UTF-8, whatever their encoding and compression."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, AnyStr, TypeVar, cast

import numpy as np

from samediff.data.tables.part import Options, first_line
from samediff.data.threads import read_ahead
from samediff.errors import DataError
from samediff.files import open_to_read

FIRST_BLOCK = 1 << 16
"""The layout is judged by the first block, which is small so that opening is quick."""
BLOCK = 1 << 23
LONGEST_ROW = 1 << 25
_T = TypeVar("_T")


class File:
    """A file that can be read many times, even if it is a pipe."""

    def __init__(self, path: str, options: Options) -> None:
        self.path, self.location, self._options = path, Path(path).expanduser(), options
        with open_to_read(path) as file:
            self.is_copy = not self.location.is_file()
            if self.is_copy:
                with tempfile.NamedTemporaryFile(delete=False) as copy:
                    self.location = Path(copy.name)
                    weakref.finalize(self, self.location.unlink)
                    shutil.copyfileobj(file, copy)
        self.location = self.location.absolute()
        with self._open() as file:
            self.start: bytes = file.read(1 << 16)

    def blocks(self, *, quoted: bool = False) -> Iterator[bytes]:
        """Yield some whole lines at a time. If `quoted`, no block ends between quotes."""
        size = FIRST_BLOCK
        with self._open() as file:
            read = self._line_reader(file)
            while block := read(size):
                rest = bytearray()
                is_open = quoted and count(block, b'"') % 2 == 1
                while is_open and len(rest) < LONGEST_ROW and (line := read(0)):
                    rest += line
                    is_open = line.count(b'"') % 2 == 0
                yield block + rest if rest else block
                size = min(4 * size, BLOCK)

    def decode(self, block: bytes, line: int) -> str:
        """Return the block that starts on `line`, with one kind of line end and of accent."""
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            if self._options.encoding or not block[: error.start].isascii():
                line += block.count(b"\n", 0, error.start)
                raise DataError(
                    f"{self.path}, line {line}: the text is not UTF-8, unlike that above it. "
                    "Save the file as UTF-8, or state its encoding."
                ) from error
            text = block.decode("cp1252", errors="replace")
            self._options.notes.add(f"{self.path} is not UTF-8, so it was read as Windows-1252.")
        text = text.removeprefix("\ufeff").removesuffix("\x1a")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return unicodedata.normalize("NFC", text)

    def texts(self) -> Iterator[tuple[int, str]]:
        """Yield each block as text, with the number of its first line."""
        line = 1
        for block in self.blocks():
            text = self.decode(block, line)
            yield line, text
            line += text.count("\n")

    def head(self) -> str:
        """Return the first block, if it is text."""
        if self.start.startswith(np.lib.format.MAGIC_PREFIX):
            raise DataError(
                f"{self.path} is an .npy file, not a table. Open it with read_npy, or for the "
                "command save it with its labels: numpy.savez(path, x=features, y=labels)."
            )
        text = next(self.texts(), (1, ""))[1]
        if re.search(r"[\x01-\x08\x0e-\x19]", text[:1024]):
            raise DataError(
                f"{self.path} is neither text nor Parquet nor Arrow. Save it as CSV, "
                "uncompressed or with gzip."
            )
        return text

    def _line_reader(self, binary: IO[bytes]) -> Callable[[int], bytes]:
        """Return a function that reads so many bytes or characters, and on to the line's end."""

        def line(file: IO[AnyStr]) -> AnyStr:
            if len(data := file.readline(LONGEST_ROW)) == LONGEST_ROW:
                raise DataError(
                    f"{self.path} has a line of over {LONGEST_ROW >> 20} MB. "
                    "Put each row on a line of its own."
                )
            return data

        def in_one_piece(size: int) -> bytes:
            """Find the end first, which saves copying the block to add its last line."""
            start = binary.tell()
            binary.seek(start + size)
            size += len(line(binary))
            binary.seek(start)
            return binary.read(size)

        encoding = self._encoding()
        if encoding or (b"\r" in self.start and b"\n" not in self.start):
            # Latin-1 passes bytes through, so that only the line ends change.
            text = _BorrowedText(binary, encoding or "latin-1")
            target = "utf-8" if encoding else "latin-1"
            return lambda size: (text.read(size) + line(text)).encode(target)
        if isinstance(binary, gzip.GzipFile):
            return lambda size: binary.read(size) + line(binary)
        return in_one_piece

    def _encoding(self) -> str | None:
        """Return the encoding, or None for UTF-8 and what may pass for it."""
        if stated := self._options.encoding:
            return None if codecs.lookup(stated).name.startswith("utf-8") else stated
        head = self.start[:1024]
        if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            return "utf-32"
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if head.count(0) > len(head) / 3:
            return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
        return None

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with open_to_read(self.location) as file:
            is_packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file
            except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
                raise DataError(
                    f"{self.path} is damaged, cut short or in another encoding: "
                    f"{first_line(error)}. Save it again, or state its encoding."
                ) from error


class _BorrowedText(io.TextIOWrapper):
    def __del__(self) -> None:
        """Leave the file to the `with` that opened it."""


def ahead(items: Iterator[_T]) -> Iterator[_T]:
    """Make the next item in a thread while the caller works. A glance at the top needs none."""
    yield from islice(items, 3)
    yield from read_ahead(items, "text", 1)


def count(block: bytes, character: bytes) -> int:
    """Do what `block.count(character)` does, several times faster."""
    if character not in block:
        return 0
    codes, step = np.frombuffer(block, np.uint8), 1 << 18  # A step fits the processor's cache.
    starts = range(0, len(codes), step)
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(character))) for at in starts)
