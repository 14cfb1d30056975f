"""The values and steps of a traced function, each linked to what it comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Value:
    """An argument, a constant, or a result of `step`."""

    aval: Any
    step: "Step | None" = None
    constant: Any = None
    uses: int = 0
    place: int | None = None
    """Which argument of the outermost function it is."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.aval.shape)

    def made_by(self, *names: str) -> "Step | None":
        """The step that gives this value, if its primitive has one of these names."""
        return self.step if self.step and self.step.name in names else None


@dataclass(eq=False)
class Step:
    equation: Any
    inputs: list[Value]
    outputs: list[Value] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.equation.primitive.name)

    @property
    def params(self) -> Mapping[str, Any]:
        return dict(self.equation.params)
