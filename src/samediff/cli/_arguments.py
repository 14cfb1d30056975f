"""The arguments that several subcommands share."""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from samediff.errors import ConfigError, FileError


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


ModelPath = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A model of samediff, DL4J, Keras, ONNX or TensorFlow."),
]
Weights = Annotated[
    str | None, typer.Option(metavar="FILE", help="The weights, if MODEL is Keras's JSON.")
]
Paths = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="A table in one or more files, images, or an .npz."),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        help="How to read 03/04/2024, if the table does not show it.",
        show_default=False,
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar="MARK", help="The decimal mark, if the table does not show it: . or ,"),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether a table's first row has names. By default, its cells decide.",
        show_default=False,
    ),
]
Label = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The labels: a column's name or number (from 1), or an .npz key."
    ),
]
ModelOut = Annotated[
    str, typer.Option(metavar="MODEL", help="Where to save: .samediff, or .zip for DL4J.")
]
TaskName = Annotated[
    Task | None,
    typer.Option(
        "--task",
        metavar="TASK",
        help="classification or regression. By default, the labels decide.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=KIND",
        help="Take a column as number, category, text, date or time, or ignore it. Repeatable.",
    ),
]


def kinds_of(columns: list[str] | None) -> dict[str, str]:
    """What the `--column` options say."""
    kinds = {}
    for text in columns or []:
        name, _, kinds[name] = text.rpartition("=")
        if not name:
            raise ConfigError(f"--column takes NAME=KIND, such as zip=category, but got {text!r}.")
    return kinds


def check_out(out: str, *inputs: str) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is an input."""
    target = Path(out).expanduser()
    try:
        if target.exists():
            if not target.is_file():
                raise OSError("it is not an ordinary file")
            sources = [Path(path).expanduser() for path in inputs]
            if any(source.exists() and source.samefile(target) for source in sources):
                raise OSError("it is an input of this command")
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise FileError(
            f"Cannot write {out}: {reason}. Name another file, in a folder that exists."
        ) from error
