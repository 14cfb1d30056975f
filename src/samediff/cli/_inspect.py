"""`samediff inspect`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from samediff.cli._arguments import ModelPath
from samediff.cli._console import listing, say, say_facts

if TYPE_CHECKING:
    from samediff.nn.architecture import Architecture


def inspect(
    model: ModelPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
) -> None:
    """Show MODEL's layers, and what is saved with it."""
    from samediff import formats
    from samediff.nn.summary import summary

    saved = formats.read(model)
    facts: dict[str, Any] = {
        "format": formats.detect(model),
        "iteration": saved.iteration,
        "epoch": saved.epoch,
        "normalizer": saved.normalizer and type(saved.normalizer).__name__,
        "feature_names": saved.feature_names,
        "label_name": saved.label_name,
        "class_names": saved.class_names,
    }
    if as_json:
        say(json.dumps(facts | _structure(saved.architecture), indent=2))
        return
    say(f"{summary(saved.architecture)}\n")
    say_facts(
        (
            name.replace("_", " ").capitalize(),
            listing(value) if isinstance(value, list | tuple) else value,
        )
        for name, value in facts.items()
        if value is not None
    )


def _structure(architecture: "Architecture") -> dict[str, Any]:
    layers = [
        {
            "name": node.name,
            "type": type(node.layer).__name__,
            "inputs": node.sources,
            "output_shape": node.output_type.shape,
            "num_params": sum(param.size for param in node.params.values()),
        }
        for node in architecture.nodes.values()
    ]
    return {
        "num_params": sum(param.size for param in architecture.params.values()),
        "inputs": {name: source.shape for name, source in architecture.inputs.items()},
        "outputs": architecture.outputs,
        "layers": layers,
    }
