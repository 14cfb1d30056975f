"""The arguments that several subcommands share."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from samediff.errors import FileError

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
