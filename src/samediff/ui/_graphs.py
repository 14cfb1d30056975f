"""A `SameDiff` graph as a subject."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from samediff.graph import SameDiff
from samediff.graph.model import Value, unique
from samediff.graph.routine import Frame, Routine
from samediff.graph.training import _Loss
from samediff.ops.table import describe
from samediff.train.schedules import Clock
from samediff.train.step import Values
from samediff.train.trainer import Trainer
from samediff.ui._subject import RELUS, Part, Subject, shown

_MOST_WATCHED = 200
"""Each watched op adds to the time that compiling takes."""
_LAYER_OPS = ("nn.", "cnn.", "rnn.")


def subject(sd: SameDiff, trainer: Trainer) -> Subject:
    graph, loss = sd._graph, trainer.objective.loss
    assert isinstance(loss, _Loss)
    steps = loss._routine.steps
    made = [value for step in steps for value in step.outputs if graph.holds(value)]
    values = [*(value for value in loss._routine.free if value.kind != "constant"), *made]
    floats = [value for value in values if value.is_inexact and not value.is_stored]
    ranked = sorted(floats, key=lambda value: not _op(value).startswith(_LAYER_OPS))
    watched = {value: _channels_last(value) for value in ranked[:_MOST_WATCHED]}
    routine, drawn = Routine(steps, watched), set(values)

    def part(value: Value) -> Part:
        node, is_variable = value.node, value.kind == "variable"
        family = {"placeholder": "input", "variable": "variable"}.get(value.kind, "op")
        settings = dict(node.attributes) if node else {}
        if is_variable:
            settings["updater"] = sd._training.rule_of(value).updater
        return Part(
            value.name,
            _op(value) or value.kind,
            "output" if value in graph.losses else family,
            describe(value.dtype, value.shape),
            [source.name for source in unique(node.reads if node else ()) if source in drawn],
            {name: shown(x) for name, x in settings.items() if x is not None},
            {"": loss.keys[value]} if is_variable else {},
            math.prod(size or 0 for size in value.shape or ()) if is_variable else 0,
            watched=value in watched,
            relu=_op(value).removeprefix("nn.") in RELUS and bool(value.shape),
            image=watched.get(value) is not None and len(value.shape or ()) == 4,
        )

    def activations(arrays: Values, batch: Any, key: Array, clock: Clock) -> dict[str, Array]:
        given: dict[Value, Any] = {value: arrays[name] for value, name in loss.keys.items()}
        given |= loss.frozen | dict(zip(loss._fed, batch, strict=True))
        with jax.default_matmul_precision("highest"):
            results = routine(given, Frame(key, True, {}, differentiating=True))
        return {
            value.name: jnp.moveaxis(x, 1, -1) if last is False else jnp.asarray(x)
            for (value, last), x in zip(watched.items(), results, strict=True)
        }

    parts = [*map(part, values)]
    facts = {
        "Model": "SameDiff",
        "Ops": f"{len(steps):,}",
        "Parameters": f"{sum(part.size for part in parts):,}",
        "Type": sd.dtype,
    }
    return Subject(parts, facts, activations)


def _op(value: Value) -> str:
    return value.node.op if value.node else ""


def _channels_last(value: Value) -> bool | None:
    """The layout of what a convolution or pool gave, and that later ops left in its shape."""
    while (node := value.node) and len(value.shape or ()) > 2:
        if node.op.startswith("cnn."):
            return bool(node.attributes.get("channels_last"))
        alike = [x for x in node.inputs if isinstance(x, Value) and x.shape == value.shape]
        if not alike or not node.op.startswith(("nn.", "math.")):
            break
        value = alike[0]
    return None
