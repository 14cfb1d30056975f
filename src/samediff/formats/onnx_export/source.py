"""What a file is written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from samediff.graph.builder import Graph
from samediff.graph.model import Value


@dataclass
class Source:
    graph: Graph
    inputs: list[Value]
    outputs: dict[str, Value]
    axes: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)
    """For some inputs and outputs, what to call each axis if it is free."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """What is already known to stand in the way."""
    notes: list[str] = field(default_factory=list)
    """Warnings, for when the file has been made."""
