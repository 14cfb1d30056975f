"""The layers found so far, and views of their outputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.nn.inputs import InputType, of_shape
from samediff.nn.layers.base import Layer

_PLACE_BITS, _EXAMPLE_BITS = 28, 14
EXAMPLE = 1 << _PLACE_BITS
PART = EXAMPLE << _EXAMPLE_BITS
"""A tag is `part.number * PART + example * EXAMPLE + place`, which counts in the user's layout."""


@dataclass(eq=False)
class Part:
    """A layer in its place, or an input."""

    number: int
    kinds: Sequence[InputType]
    """The type of its output in each trial."""
    layer: Any = None
    sources: tuple["Part", ...] = ()
    weights: dict[str, Array] = field(default_factory=dict)
    """In the shapes that the layer's ops take them."""
    is_settled: bool = True
    """Where an input has its channels is left to the first layer that reads it."""

    @property
    def channels_last(self) -> bool:
        return bool(getattr(self.kinds[0], "channels_last", False))

    @property
    def kind(self) -> InputType:
        """Its type, in which the sizes that differ between the trials are free."""
        return of_shape(agreed([kind.shape for kind in self.kinds]), self.channels_last)


@dataclass(frozen=True, eq=False)
class View:
    """A tensor that depends on the data: for each trial, an array of tags in its shape."""

    tags: Sequence[Array]

    @property
    def ndim(self) -> int:
        return self.tags[0].ndim

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tags.shape for tags in self.tags]

    def moved(self, move: Callable[[Array], Array]) -> "View":
        return View([move(tags) for tags in self.tags])


@dataclass(frozen=True, eq=False)
class Fixed:
    """A tensor that follows from weights and shapes: its array in each trial."""

    arrays: Sequence[Array]

    @property
    def array(self) -> Array:
        first, *others = self.arrays
        if not all(x is first or np.array_equal(x, first) for x in others):
            raise UnsupportedError("weights that depend on the size of the data")
        return first


class Draft:
    def __init__(self, batches: Sequence[int]) -> None:
        self.batches = batches
        """The number of examples in each trial."""
        self.parts: list[Part] = []
        self._without_weights: dict[tuple[Any, ...], Part] = {}

    def start(self, shapes: Sequence[tuple[int, ...]]) -> Part:
        """An input whose examples have these shapes."""
        kinds = [of_shape(shape, False) for shape in shapes]
        self.parts.append(Part(len(self.parts), kinds, is_settled=False))
        return self.parts[-1]

    def add(self, layer: Layer, *sources: Part, **weights: Array) -> Part:
        if not weights and (known := self._without_weights.get((layer, *sources))):
            return known
        given = zip(*(source.kinds for source in sources), strict=True)
        kinds = [layer.output_type(*each) for each in given]
        self.parts.append(part := Part(len(self.parts), kinds, layer, sources, weights))
        if not weights:
            self._without_weights[layer, *sources] = part
        return part

    def view(self, part: Part) -> View:
        """The output of a part, in the user's layout."""

        def tags(batch: int, shape: Any) -> Array:
            if batch * math.prod(shape) > EXAMPLE or batch >= PART // EXAMPLE:
                raise UnsupportedError(
                    f"a batch as large as {(batch, *shape)}; leave its size free"
                )
            starts = part.number * PART + np.arange(batch)[:, None] * EXAMPLE
            return (starts + np.arange(math.prod(shape))).reshape(batch, *shape)

        return View([tags(n, kind.shape) for n, kind in zip(self.batches, part.kinds, strict=True)])


def agreed(tuples: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    """What the trials agree on, with None where they do not.

    >>> agreed([(2, 5), (3, 5)])
    (None, 5)
    """
    return tuple(each[0] if len(set(each)) == 1 else None for each in zip(*tuples, strict=True))
