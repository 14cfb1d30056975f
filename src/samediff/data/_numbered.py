"""Finding a series of files, in the order of their numbers."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from samediff.config import is_whole
from samediff.errors import ConfigError, FileError
from samediff.files import PathLike, as_path

Files = PathLike | Iterable[PathLike]

_PLACE = re.compile(r"%(0[0-9]{1,2})?d")


def find(files: Files, numbers: Iterable[int] | None = None) -> list[Path]:
    """The files of a list, a folder or a glob, or of a pattern with `%d` for each of `numbers`."""
    if numbers is not None:
        paths: Iterable[Path] = _numbered(files, numbers)
    elif isinstance(files, str | os.PathLike) or not isinstance(files, Iterable):
        path = as_path(files).expanduser()
        paths = [path] if path.is_file() else matching(path)
    else:
        paths = (as_path(path).expanduser() for path in files)
    found = []
    for path in paths:
        if not path.is_file():
            raise FileError(f"Cannot read {path}: there is no such file. Check the path.")
        found.append(path)
    if not found:
        raise FileError(
            f"Found no files at {files}. Check the path; a pattern with %d needs `numbers`."
        )
    return found


def _numbered(pattern: Files, numbers: Iterable[int]) -> Iterable[Path]:
    text = str(pattern)
    if not isinstance(pattern, str | os.PathLike) or len(places := [*_PLACE.finditer(text)]) != 1:
        raise ConfigError(
            f"`numbers` needs a path with one %d for the number, but got {pattern!r}. "
            'Write "features/%d.csv", or %03d for leading zeros.'
        )
    for number in numbers if isinstance(numbers, Iterable) else [None]:
        if not is_whole(number, 0):
            raise ConfigError(f"`numbers` must be like range(450), but got {numbers!r}.")
        yield Path(_PLACE.sub(places[0][0] % number, text)).expanduser()


def matching(path: Path) -> list[Path]:
    """The files of a folder or a glob."""
    if path.is_dir():
        # Spark leaves files such as _SUCCESS beside its tables, and Excel ones such as ~$a.csv.
        found = [x for x in path.iterdir() if not x.name.startswith((".", "_", "~$"))]
    else:
        found = [*map(Path, glob.glob(str(path), recursive=True))]  # noqa: PTH207
    return sorted((x for x in found if not x.is_dir()), key=_natural)


def _natural(path: Path) -> tuple[list[str | int], Path]:
    """Put 2 before 10."""
    pieces = enumerate(re.split("([0-9]+)", str(path)))
    return [int(piece) if index % 2 else piece for index, piece in pieces], path
