"""A network as a subject."""

import dataclasses
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from samediff.nn import ComputationGraph, pieces
from samediff.nn.architecture import Architecture, Node, type_name
from samediff.nn.forward import FULL_PRECISION, Batch, Pass
from samediff.nn.inputs import ImageInput, InputType, SequenceInput, shape_text
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.objective import MEMORY
from samediff.nn.working_state import listed
from samediff.ops.nn.named import parse
from samediff.train.schedules import Clock
from samediff.train.step import Values
from samediff.train.trainer import Trainer
from samediff.ui._subject import RELUS, Part, Subject, shown


def subject(network: ComputationGraph, trainer: Trainer) -> Subject:
    architecture = network._architecture
    parts = [
        *(_input(name, kind) for name, kind in architecture.inputs.items()),
        *(_layer(node, node.name in architecture.outputs) for node in architecture.nodes.values()),
    ]
    facts = {
        "Model": type(network).__name__,
        "Layers": f"{len(architecture.nodes):,}",
        "Parameters": f"{network.num_params:,}",
        "Type": network.dtype,
    }
    if network.class_names:
        facts["Classes"] = shown(", ".join(map(str, network.class_names)))
    if trainer is network._store.trainer:
        return Subject(parts, facts, partial(_activations, architecture))
    # Pretraining has the arrays of one layer and of those before it, and never runs the rest.
    trained = trainer.objective.rules.keys()
    (layer,) = (part for part in parts if trained & set(part.arrays.values()))
    parts = [
        dataclasses.replace(part, watched=False, arrays=part.arrays if part is layer else {})
        for part in parts
    ]
    return Subject(parts, facts, lambda *_: {}, pretrains=layer.name)


def _input(name: str, kind: InputType) -> Part:
    image = isinstance(kind, ImageInput)
    return Part(name, type(kind).__name__, "input", shape_text(kind), watched=True, image=image)


def _layer(node: Node, is_output: bool) -> Part:
    layer, params = node.layer, listed(node.params)
    settings = {x.name: getattr(layer, x.name) for x in dataclasses.fields(layer) if x.repr}
    if params and not node.frozen and not node.settings.solver:
        settings["updater"] = node.settings.updater
    settings |= {f"shape of {name}": param.shape for name, param in params.items()}
    return Part(
        node.name,
        type_name(layer),
        "output" if is_output else "layer" if params else "op",
        shape_text(node.output_type),
        node.sources,
        {name: shown(x) for name, x in settings.items() if x is not None and x is not False},
        {name: node.key(name) for name in params},
        sum(param.size for param in params.values()),
        watched=True,
        relu=_is_relu(getattr(unwrapped(layer), "activation", None)),
        image=isinstance(node.output_type, ImageInput),
    )


def _is_relu(activation: Any) -> bool:
    """Whether a unit that gives nothing above 0 also gets no gradient."""
    if not isinstance(activation, str) or activation.partition("(")[0] not in RELUS:
        return False
    return not parse(activation)[1].get("negative_slope")


def _activations(
    architecture: Architecture, values: Values, batch: Batch, key: Array, clock: Clock
) -> dict[str, Array]:
    """The outputs of the step's own pass, with NaN at the steps that a mask leaves out."""
    memory = {}
    if batch.continues is not None:
        memory = {
            layer: {k: jnp.where(batch.continues, values[f"{MEMORY}{layer}/{k}"], 0) for k in own}
            for layer, own in pieces.fresh_memory(architecture, 0, "`tbptt`").items()
        }
    with FULL_PRECISION():
        run = Pass(architecture, values, batch._replace(clock=clock, memory=memory), key)
    kinds = {**architecture.inputs, **{k: x.output_type for k, x in architecture.nodes.items()}}

    def unmasked(name: str, x: Array) -> Array:
        mask = run.masks[name]
        if mask is None or not isinstance(kinds[name], SequenceInput) or mask.shape != x.shape[:2]:
            return x
        return jnp.where(mask[..., None] > 0, x, jnp.nan)

    return {name: unmasked(name, x) for name, x in run.results.items()}
