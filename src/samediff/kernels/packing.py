"""Prediction with the weights laid out for the kernels once, and not in every call."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from samediff.kernels.library import Library, floats
from samediff.kernels.program import Value

_SIZES = range(1 << 14, 1 << 24)  # A smaller array stays in the cache, and a larger is not doubled.
_WINOGRAD_PLANES = 36


class Pack(NamedTuple):
    """How to lay out the argument in this `place`, as the matrix with these sizes and strides."""

    place: int
    depth: int
    columns: int
    strides: tuple[int, int] | None
    """None for a 3x3 filter, which becomes Winograd's planes."""

    def type(self, library: Library) -> jax.ShapeDtypeStruct:
        count = 1 if self.strides else _WINOGRAD_PLANES
        return floats(1, 1, count, library.packed_floats(self.depth, self.columns))

    def make(self, library: Library, weights: Array) -> Any:
        name = "pack" if self.strides else "pack_winograd"
        layout = np.array([self.depth, self.columns, *(self.strides or ())], np.int64)
        return library.call(name, self.type(library), weights, layout=layout)


class Packs:
    """What the rules ask for while they search one program. Each becomes an argument of it."""

    def __init__(self, library: Library, weights: int) -> None:
        """The first `weights` arguments of the program seldom change."""
        self._library, self._weights = library, weights
        self.values: dict[Pack, Value] = {}

    def request(
        self, value: Value, depth: int, columns: int, strides: tuple[int, int] | None
    ) -> Value | None:
        """The packed form of `value`, if that is a weight and repays it."""
        while (step := value.made_by("reshape")) and not step.params.get("dimensions"):
            value = step.inputs[0]
        repays = strides is None or value.aval.size in _SIZES
        if value.place is None or value.place >= self._weights or not repays:
            return None
        pack = Pack(value.place, depth, columns, strides)
        return self.values.setdefault(pack, Value(pack.type(self._library)))


class Packed:
    """The packs of the latest weights, which programs for all shapes share."""

    def __init__(self, library: Library) -> None:
        self._make = jax.jit(partial(_make_all, library), static_argnums=0)
        self._weights: Any = None
        self._packs: dict[Pack, Array] = {}

    def of(self, weights: Any, packs: tuple[Pack, ...]) -> list[Array]:
        if weights is not self._weights:
            self._weights, self._packs = weights, {}
        if missing := tuple([pack for pack in packs if pack not in self._packs]):
            self._packs.update(zip(missing, self._make(missing, weights), strict=True))
        return [self._packs[pack] for pack in packs]


def _make_all(library: Library, packs: Sequence[Pack], weights: Any) -> list[Array]:
    arrays = jax.tree.leaves(weights)
    return [pack.make(library, arrays[pack.place]) for pack in packs]
