"""`samediff inspect`."""

import json
from typing import Annotated

import typer

from samediff.cli._arguments import Weights
from samediff.cli._console import say, say_facts


def inspect(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A model, or another file that DL4J saved.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    weights: Weights = None,
) -> None:
    """Show what FILE holds, and the Java that loads it."""
    from samediff.cli._description import describe
    from samediff.data.encoding.names import listing

    text, facts, details, java = describe(file, weights)
    if as_json:
        say(json.dumps(facts | details | {"java": java}, indent=2))
        return
    if text:
        say(f"{text}\n")
    say_facts(
        (
            name.replace("_", " ").capitalize(),
            listing([*map(str, value)]) if isinstance(value, list | tuple) else value,
        )
        for name, value in facts.items()
        if value is not None
    )
    if "missing" in details:
        say(f"\n{details['missing']}")
    if java:
        say("\n".join(["\nIn Java:", *(f"  {line}" for line in java)]))
