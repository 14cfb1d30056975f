"""The arrays that `packing` asks for, kept until the weights that they follow from change."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
from jax import Array

from samediff.kernels.packing import Formula


class _Made(NamedTuple):
    array: Array
    places: Sequence[int]
    """Those of the weights that it follows from."""


class Packed:
    """The values of formulas for the latest weights.

    Beside what its most demanding user needs, it holds at most as many bytes as the weights do.
    """

    def __init__(self) -> None:
        # As a function of its own, so that JAX drops what it compiles together with this object.
        self._evaluate = jax.jit(partial(_evaluate), static_argnums=0)
        self._weights: Any = None
        self._leaves: list[Array] = []
        self._made: dict[Formula, _Made] = {}
        self._results: dict[Hashable, Any] = {}
        self._most_needed = 0

    def given_to(self, user: Callable[..., Any], weights: Any, formulas: Sequence[Formula]) -> Any:
        """`user(values)`, which is kept as long as they are. It always has the same formulas."""
        if weights is not self._weights:
            self._change(weights)
        if (found := self._results.get(user)) is None:
            needed: dict[Formula, _Made]
            needed = {x: self._make(x) for x in formulas if not isinstance(x, int)}
            self._keep(needed)
            values = [self._leaves[x] if isinstance(x, int) else needed[x].array for x in formulas]
            found = self._results[user] = user(values)
        return found

    def forget(self, user: Hashable) -> None:
        self._results.pop(user, None)

    def _change(self, weights: Any) -> None:
        leaves, self._results = jax.tree.leaves(weights), {}
        same = {n for n, (a, b) in enumerate(zip(leaves, self._leaves, strict=False)) if a is b}
        self._made = {x: made for x, made in self._made.items() if same.issuperset(made.places)}
        self._leaves, self._weights = leaves, weights

    def _make(self, formula: Formula) -> _Made:
        if made := self._made.get(formula):
            return made
        places: list[int] = []
        alike = _renumbered(formula, places)  # So that layers of one shape share what is compiled.
        return _Made(self._evaluate(alike, [self._leaves[place] for place in places]), places)

    def _keep(self, needed: dict[Formula, _Made]) -> None:
        def size(some: dict[Formula, _Made]) -> int:
            return sum(made.array.nbytes for made in some.values())

        self._made |= needed
        self._most_needed = max(self._most_needed, size(needed))
        if size(self._made) > self._most_needed + sum(x.nbytes for x in self._leaves):
            self._results, self._made = {}, needed


def _renumbered(formula: Formula, places: list[int]) -> Formula:
    """The formula in terms of `places`, to which it adds the weights that it reads."""
    if not isinstance(formula, int):
        return formula[0], *(_renumbered(part, places) for part in formula[1:])
    if formula not in places:
        places.append(formula)
    return places.index(formula)


def _evaluate(formula: Formula, weights: Sequence[Array]) -> Any:
    if isinstance(formula, int):
        return weights[formula]
    return formula[0](*(_evaluate(part, weights) for part in formula[1:]))
