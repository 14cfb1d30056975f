"""A network or a graph, as the nodes that the page shows and the arrays that each one has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jax import Array

from samediff.train.schedules import Clock
from samediff.train.step import Values

RELUS = ("relu", "relu6")


@dataclass(frozen=True)
class Part:
    """An input, a layer, a variable or an op."""

    name: str
    kind: str
    family: str
    """What it is drawn as: "input", "layer", "variable", "op" or "output"."""
    shape: str
    sources: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    arrays: Mapping[str, str] = field(default_factory=dict)
    """The trainer's key for each of its arrays."""
    size: int = 0
    watched: bool = False
    """Whether its activations are recorded."""
    relu: bool = False
    image: bool = False


class Subject(NamedTuple):
    """What is recorded of a model while one trainer has it."""

    parts: Sequence[Part]
    facts: Mapping[str, str]
    activations: Callable[[Values, Any, Array, Clock], Mapping[str, Array]]
    """From the arguments of the loss to the watched parts' outputs, channels-last."""
    pretrains: str | None = None
    """The name of the layer, if it is being pretrained."""


def shown(value: object) -> str:
    """A setting as text of a length that the page has room for."""
    text = value if isinstance(value, str) else repr(value)
    return text if len(text) <= 300 else f"{text[:299]}…"
