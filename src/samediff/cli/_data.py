"""What the command line says of DATA, and which kind of data that is."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from samediff.data.images._listing import SUFFIXES, list_images
from samediff.errors import ConfigError, DataError
from samediff.files import open_to_read

TABLE, ARRAYS, IMAGES = "a table", "an .npz", "images"

_ZIP = (b"PK\3\4", b"PK\5\6")
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".arrow", ".jsonl")


@dataclass(frozen=True)
class Data:
    """The paths, and the options for reading them."""

    paths: list[str]
    label: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    header: bool | None = None

    @cached_property
    def kind(self) -> str:
        """`TABLE`, `ARRAYS` or `IMAGES`, if the options suit that."""
        (kind, first), *others = {_kind(path): path for path in reversed(self.paths)}.items()
        for other, path in others:
            raise DataError(f"{first} is {kind}, but {path} is {other}. Give data of one kind.")
        if kind == ARRAYS and len(self.paths) > 1:
            raise DataError(f"Expected one .npz, but got {len(self.paths)}. Join their arrays.")
        if kind != TABLE:
            for_tables: dict[str, object] = {
                "--day-first or --month-first": self.day_first,
                "--decimal": self.decimal,
                "--header or --no-header": self.header,
            }
            refuse(kind, for_tables | {"--label": self.label if kind == IMAGES else None})
        return kind


def refuse(kind: str, options: dict[str, object]) -> None:
    """Raise if one of `options`, which do not apply to data of this `kind`, was given."""
    for name in (name for name, value in options.items() if value is not None):
        raise ConfigError(f"{name} does not apply to {kind}. Leave it out.")


def _kind(name: str) -> str:
    path = Path(name).expanduser()
    if path.is_dir():
        images, others = list_images(path)
        tables = sum(file.lower().endswith(_TABLES) for file in others)
        return IMAGES if len(images) > tables else TABLE
    if not path.is_file():  # A pattern, or a pipe, which can be read only once.
        return IMAGES if name.lower().endswith(SUFFIXES) else TABLE
    with open_to_read(path) as file:
        start = file.read(8)
    if start.startswith(_PICTURES) or name.lower().endswith(SUFFIXES):
        return IMAGES
    return ARRAYS if start.startswith(_ZIP) else TABLE
