"""Branches, loops and calls whose bodies are functions, and the ops that only pass values on."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

from samediff.formats.flat_graph.dataflow import Blank
from samediff.formats.tensorflow.translators.tools import Translator, known, rank
from samediff.ops import base
from samediff.ops.table import Tensor, is_symbolic


class Function(Protocol):
    def __call__(self, *arguments: Any) -> list[Any]:
        """Add its body to the graph, and return its results."""

    def keeps(self, place: int) -> bool:
        """Whether it returns this argument as it came."""


def _truth(x: Tensor) -> Tensor:
    """A number is true unless it is 0, and a tensor with axes unless it is empty."""
    if x.dtype == bool and not x.ndim:
        return x
    return x.length() > 0 if rank(x) else x != 0


def _if(condition: Tensor, *arguments: Any, then_branch: Function, else_branch: Function) -> Any:
    if condition.shape == () and not is_symbolic(truth := known(condition)):
        return (then_branch if truth else else_branch)(*arguments)
    branches = partial(then_branch, *arguments), partial(else_branch, *arguments)
    return condition.graph.cond(_truth(condition), *branches)


def _case(index: Tensor, *arguments: Any, branches: Sequence[Function]) -> Any:
    """An index out of range takes the last branch. Halving keeps the nesting shallow."""
    place = base.where(index < 0, len(branches), index)

    def among(first: int, stop: int) -> Any:
        if (middle := (first + stop) // 2) == first:
            return branches[first](*arguments)
        halves = partial(among, first, middle), partial(among, middle, stop)
        return index.graph.cond(place < middle, *halves)

    return among(0, len(branches))


def _while(*start: Any, cond: Function, body: Function) -> list[Any]:
    """What a turn leaves alone is no part of the state, so constants stay constants."""
    moving = [place for place in range(len(start)) if not body.keeps(place)]

    def whole(state: Sequence[Any]) -> list[Any]:
        moved = dict(zip(moving, state, strict=True))
        return [moved.get(place, first) for place, first in enumerate(start)]

    def turn(*state: Any) -> list[Any]:
        results = body(*whole(state))
        return [results[place] for place in moving]

    state = [start[place] for place in moving]
    if any(blanks := [isinstance(x, Blank) and x.is_blank() for x in state]):
        triples = zip(state, turn(*state), blanks, strict=True)
        state = [x.shaped_as(turned) if blank else x for x, turned, blank in triples]
    sd = next(x.graph for x in start if is_symbolic(x))
    return whole(sd.while_loop(lambda *state: _truth(*cond(*whole(state))), turn, state))


def _call(*arguments: Any, f: Function) -> list[Any]:
    return f(*arguments)


def _copy(x: Any, *printed: Any) -> list[Any]:
    return [x]


def _copies(*xs: Any) -> list[Any]:
    return [*xs]


def _assert(condition: Tensor, *data: Any) -> Tensor:
    words = " ".join(item for item in data if isinstance(item, str))
    return base.assert_true(condition, message=words or "The graph's assertion failed.")


_COPIES = ("Identity", "Snapshot", "DeepCopy", "Copy", "GuaranteeConst", "ReadVariableOp", "Print")

TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(_COPIES, _copy),
    **dict.fromkeys(("Case", "StatelessCase"), _case),
    **dict.fromkeys(("If", "StatelessIf"), _if),
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), _call),
    **dict.fromkeys(("While", "StatelessWhile"), _while),
    "Assert": _assert,
    "IdentityN": _copies,
}
