"""What the readers of ops are given, and share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from samediff.errors import FormatError, UnsupportedError
from samediff.formats.flat_graph.schema import ALL_AXES, TYPES, FlatNode
from samediff.graph import SameDiff, SDVariable
from samediff.ops.table import Tensor

Reader = Callable[..., Any]
"""Takes a `Call` and the op's inputs. Gives a variable, or one for each output."""

MOST_CELLS = 16_384
"""The limit on a kernel's cells and an image's new side, by which building an op takes time."""
_T = TypeVar("_T")


@dataclass
class Call:
    """A node, with short names for its arguments."""

    sd: SameDiff
    node: FlatNode
    dtype: str
    """The type that the file declares for its first result."""

    @property
    def i(self) -> tuple[int, ...]:
        return self.node.ints

    @property
    def t(self) -> tuple[float, ...]:
        return self.node.floats

    @property
    def count(self) -> int:
        """The number of its results."""
        return len(self.node.outputs)

    def integer(self, place: int, default: int = 0) -> int:
        return self.i[place] if place < len(self.i) else default

    def real(self, place: int, default: float = 0.0) -> float:
        return self.t[place] if place < len(self.t) else default

    def flag(self, place: int, default: bool = False) -> bool:
        return self.node.flags[place] if place < len(self.node.flags) else default

    def scalar(self, given: Tensor = None) -> Any:
        """The number that the op holds, unless it has an input in its place."""
        if given is not None:
            return known(given)
        return self.t[0] if self.node.scalar is None else self.node.scalar.item()

    def over(self, given: Tensor = None) -> dict[str, Any]:
        """`axis` and `keepdims` of a reduction."""
        keepdims = self.flag(0, bool(self.node.properties.get("keepDims")))
        axis = axes(self.node.axes or self.i) if given is None else known(given)
        return {"axis": axis, "keepdims": keepdims}

    def option(self, options: Sequence[_T] | Mapping[int, _T], number: int, what: str) -> _T:
        table = options if isinstance(options, Mapping) else dict(enumerate(options))
        if number not in table:
            raise UnsupportedError(f"{self.node.op} with the {what} number {number}")
        return table[number]

    def constant(self, number: float) -> SDVariable:
        graph = self.sd._graph
        return self.sd._variable(graph.as_value(np.array(number), np.dtype(np.float64)))

    def type_named(self, code: int) -> str:
        return self.option(TYPES, code, "type").name


def plain(function: Callable[..., Any], **attributes: Any) -> Reader:
    """The reader of an op whose arguments say nothing."""
    return lambda _, *inputs: function(*inputs, **attributes)


def axes(numbers: Sequence[int]) -> tuple[int, ...] | None:
    return None if not numbers or ALL_AXES in numbers else tuple(dict.fromkeys(numbers))


def known(x: SDVariable) -> Any:
    """A tensor as an attribute: Python's numbers as far as it is constant."""
    if x.kind == "constant":
        return _tuples(x.value.tolist())
    node = x._value.node
    if node and node.op == "base.stack" and node.attributes["axis"] == 0:
        return tuple(known(x.graph._variable(value)) for value in node.inputs)
    return x


def listed(x: SDVariable) -> tuple[Any, ...]:
    """`known`, with an entry for each element of a vector."""
    if isinstance(items := known(x), tuple):
        return items
    if x.shape == ():
        return (items,)
    if x.ndim != 1 or x.shape[0] is None:
        raise UnsupportedError(f"sizes or axes of unknown number, in {x.name!r}")
    return tuple(x[place] for place in range(limited(x.shape[0])))


def limited(size: _T) -> _T:
    if isinstance(size, int) and abs(size) > MOST_CELLS:
        raise FormatError(f"it has the size {size:,}, where the limit is {MOST_CELLS:,}")
    return size


def rank(x: SDVariable) -> int:
    if x.ndim is None:
        raise UnsupportedError(f"an op that needs the rank of {x.name!r}, which is not stated")
    return x.ndim


def _tuples(item: Any) -> Any:
    return tuple(map(_tuples, item)) if isinstance(item, list) else item
