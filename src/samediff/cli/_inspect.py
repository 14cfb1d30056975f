"""`samediff inspect`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from samediff.cli._arguments import ModelPath
from samediff.cli._console import listing, say, say_facts
from samediff.nn.working_state import listed

if TYPE_CHECKING:
    from samediff import SameDiff
    from samediff.nn.architecture import Architecture


def inspect(
    model: ModelPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
) -> None:
    """Show MODEL's layers or variables, and what is saved with it."""
    from samediff import SameDiff, formats
    from samediff.nn.summary import summary

    saved = formats.read(model)
    if isinstance(saved, SameDiff):
        _inspect_graph(saved, formats.detect(model), as_json)
        return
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
            listing([*map(str, value)]) if isinstance(value, list | tuple) else value,
        )
        for name, value in facts.items()
        if value is not None
    )


def _inspect_graph(sd: "SameDiff", kind: str, as_json: bool) -> None:
    facts: dict[str, Any] = {"format": kind, "iteration": sd.iteration, "epoch": sd.epoch}
    if not as_json:
        say(f"{sd.summary()}\n")
        say_facts((name.capitalize(), value) for name, value in facts.items())
        return
    facts["losses"] = [loss.name for loss in sd.losses]
    facts["variables"] = [
        {
            "name": variable.name,
            "kind": variable.kind,
            "dtype": variable.dtype.name,
            "shape": variable.shape,
            "op": variable.op,
            "inputs": [source.name for source in variable.inputs],
        }
        for variable in sd.variables()
    ]
    say(json.dumps(facts, indent=2))


def _structure(architecture: "Architecture") -> dict[str, Any]:
    from samediff.nn.architecture import type_name

    layers = [
        {
            "name": node.name,
            "type": type_name(node.layer),
            "inputs": node.sources,
            "output_shape": node.output_type.shape,
            "num_params": sum(param.size for param in listed(node.params).values()),
        }
        for node in architecture.nodes.values()
    ]
    return {
        "num_params": sum(param.size for param in architecture.listed.values()),
        "inputs": {name: source.shape for name, source in architecture.inputs.items()},
        "outputs": architecture.outputs,
        "layers": layers,
    }
