"""Finding the images under a folder."""

import os
from pathlib import Path
from typing import NoReturn

from samediff.errors import FileError
from samediff.files import PathLike, as_path

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"),
)


def list_images(root: PathLike) -> tuple[list[str], list[str]]:
    """The paths of the images at any depth, and of the other files, in one order on every system.

    Hidden files and folders, which systems and editors leave, are in neither. Links are followed.
    """

    def refuse(error: OSError) -> NoReturn:
        raise FileError(
            f"Cannot list {error.filename}: {str(error.strerror).lower()}. "
            "Give the path of a folder that may be read; unpack an archive first."
        ) from error

    images: list[str] = []
    others: list[str] = []
    top = as_path(root).expanduser().absolute()
    for folder, inner, files in os.walk(top, onerror=refuse, followlinks=True):
        here = Path(folder)
        above = {path.resolve() for path in (here, *here.parents)}  # A link to these is a loop.
        inner[:] = [name for name in _shown(inner) if (here / name).resolve() not in above]
        for name in _shown(files):
            (images if name.lower().endswith(SUFFIXES) else others).append(folder + os.sep + name)
    return images, others


def _shown(names: list[str]) -> list[str]:
    return sorted(n for n in names if not n.startswith(".") and n not in ("__MACOSX", "@eaDir"))
