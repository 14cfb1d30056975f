"""Reading and writing files so that a failure is named and loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from samediff.errors import ConfigError, FileError

PathLike = str | os.PathLike[str]


class _MissingFileError(FileError, FileNotFoundError):
    """So that `except FileNotFoundError` works as it does for `open`."""


def cache_folder() -> Path:
    """Where downloads and compiled programs are kept."""
    if chosen := os.environ.get("SAMEDIFF_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "samediff")


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"Expected the path of a file, but got {path!r}. Pass text or a Path.")
    return Path(path)


def open_to_read(path: PathLike) -> BinaryIO:
    """Open `path` for reading bytes, or raise an error that names it."""
    try:
        return as_path(path).expanduser().open("rb")
    except OSError as error:
        kind = _MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"Cannot read {path}: {_reason(error)}. Check the path.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a temporary file that takes the place of `path` once it is whole and on the disk."""
    target = as_path(path).expanduser().resolve()  # A link keeps pointing at the new content.
    temporary = target.with_name(f".samediff-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not target.is_file():
            raise OSError("it is not an ordinary file")
        temporary.replace(target)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {_reason(error)}. Nothing was overwritten. "
            "Check that the folder exists, may be written to and has room."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, on the systems that can open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
