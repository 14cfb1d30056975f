"""Printing. Text from users' files is never read as markup or as a terminal's control codes."""

import re
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text


def say(text: object = "") -> None:
    """Print a result on standard output."""
    print(visible(str(text)), flush=True)


def note(text: str) -> None:
    """Print a remark on standard error."""
    print(visible(text), file=sys.stderr, flush=True)


def say_facts(facts: Iterable[tuple[str, object]]) -> None:
    """Print names and values in two columns."""
    console = Console()
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in facts:
        table.add_row(name, Text(visible(str(value))))
    # Only a terminal has a width to wrap at.
    console.width = console.width if console.is_terminal else 10_000
    with console.capture() as captured:
        console.print(table)
    print(re.sub(r"(?m) +$", "", captured.get()), end="", flush=True)


def visible(text: str) -> str:
    """Spell out control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)
