"""The table of rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.onnx_export.wires import Builder, Wire

Results = Wire | Sequence[Wire] | None
"""None leaves the op to be written from its definition."""
_Write = TypeVar("_Write", bound=Callable[..., Results])


@dataclass(frozen=True)
class Call:
    g: Builder
    op: str
    dtype: np.dtype[Any]
    """That of the first result."""


@dataclass(frozen=True)
class Rule:
    write: Callable[..., Results]
    """Takes a `Call`, and then what the op takes, with wires for its tensors."""
    computed: frozenset[str]
    """The settings that may hold wires."""
    promotes: bool
    """Whether all tensors are first cast to the type of the result."""

    def operands(self, call: Call, inputs: Sequence[Any]) -> list[Wire | None]:
        wires = (x if x is None or isinstance(x, Wire) else call.g.constant(x) for x in inputs)
        return [x.cast(call.dtype) if x and self.promotes else x for x in wires]


RULES: dict[str, Rule] = {}


def rule(*ops: str, computed: str = "", promotes: bool = False) -> Callable[[_Write], _Write]:
    def enter(write: _Write) -> _Write:
        RULES.update(dict.fromkeys(ops, Rule(write, frozenset(computed.split()), promotes)))
        return write

    return enter


def several(setting: Any) -> tuple[Any, ...]:
    return setting if isinstance(setting, tuple) else (setting,)


def spread(setting: Any) -> tuple[Any, ...]:
    """A setting's items, also where one wire holds them all."""
    if not isinstance(setting, Wire) or not setting.rank:
        return several(setting)
    if (count := setting.sizes[0]) is None:
        raise UnsupportedError("the length of one of its settings is unknown. State it")
    items = (setting.op("Gather", setting.g.constant(n, "int64")) for n in range(count))
    return tuple(item.shaped(setting.sizes[1:]) for item in items)


def moved(x: Wire, source: int, target: int) -> Wire:
    axes = [*range(x.rank)]
    axes.insert(target % x.rank, axes.pop(source))
    return x.transpose(axes)
