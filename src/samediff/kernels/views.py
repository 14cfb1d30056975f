"""Arrays as places in memory, so that a transpose, a slice or a broadcast moves nothing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple


def compact_strides(shape: Sequence[int]) -> list[int]:
    """Those of an array with no gaps, whose last axis is innermost."""
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class View(NamedTuple):
    """Element `index` is number `first + dot(index, strides)` of a slot. Each has four bytes."""

    slot: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    first: int = 0

    @classmethod
    def whole(cls, slot: int, dtype: Any, shape: Sequence[int]) -> "View":
        return cls(slot, dtype, tuple(shape), tuple(compact_strides(shape)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_compact(self) -> bool:
        axes = zip(self.shape, self.strides, compact_strides(self.shape), strict=True)
        return self.size == 0 or all(size == 1 or a == b for size, a, b in axes)

    def reshaped(self, shape: Sequence[int]) -> "View":
        """It must be compact."""
        return View.whole(self.slot, self.dtype, shape)._replace(first=self.first)

    def with_axes(self, axes: Sequence[int]) -> "View":
        """These axes in this order. Of any other, index 0."""
        shape, strides = (tuple(x[axis] for axis in axes) for x in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides)

    def spread(self, shape: Sequence[int], axes: Sequence[int]) -> "View":
        """Broadcast to `shape`, in which its own are these `axes`."""
        own = zip(axes, self.shape, self.strides, strict=True)
        strides = {axis: stride for axis, size, stride in own if size != 1}
        spread = (strides.get(axis, 0) for axis in range(len(shape)))
        return self._replace(shape=tuple(shape), strides=tuple(spread))

    def along(self, axis: int, indices: range) -> "View":
        shape, strides = [*self.shape], [*self.strides]
        first = self.first + indices.start * strides[axis]
        shape[axis], strides[axis] = len(indices), indices.step * strides[axis]
        return self._replace(shape=tuple(shape), strides=tuple(strides), first=first)


def loops(views: Sequence[View]) -> list[list[int]]:
    """The fewest loops over views of one shape, outermost first: a size, and each one's stride."""
    found: list[list[int]] = []
    for size, *strides in zip(views[0].shape, *(x.strides for x in views), strict=True):
        if found and found[-1][1:] == [size * stride for stride in strides]:
            found[-1] = [found[-1][0] * size, *strides]
        elif size != 1:
            found.append([size, *strides])
    return found or [[1] + [0] * len(views)]
