"""The `samediff` command. Subcommands import what they need when they run, so help is quick."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import samediff
from samediff.cli import (
    _convert,
    _doctor,
    _evaluate,
    _inspect,
    _predict,
    _search,
    _serve,
    _train,
    _ui,
)
from samediff.cli._console import note, say, visible

__all__ = ["main"]

_app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    _train.train,
    _search.search,
    _predict.predict,
    _evaluate.evaluate,
    _inspect.inspect,
    _convert.convert,
    _serve.serve,
    _ui.ui,
    _doctor.doctor,
):
    _app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"samediff {samediff.__version__}")
        raise typer.Exit


@_app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train and run neural networks, and exchange them with Deeplearning4j."""


def _warning_text(message: object, *_: object, **__: object) -> str:
    return visible(f"Warning: {message}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command on `arguments`, or on those of the process, and return its exit status."""
    if arguments is None:  # The process is the command's own.
        os.environ.setdefault("SAMEDIFF_COMPILE_CACHE", "on")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the encoding.
    usual, warnings.formatwarning = warnings.formatwarning, _warning_text
    try:
        _app(arguments, prog_name="samediff")
    except (samediff.SameDiffError, OSError) as error:  # The latter: standard output is full.
        note(f"Error: {error}")
        return 1
    except SystemExit as stop:
        return int(stop.code or 0)
    finally:
        warnings.formatwarning = usual
    return 0
