"""A list of calls to handlers, as native/direct.cc runs it."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from samediff.kernels.library import Library
from samediff.kernels.views import View


class _Call(NamedTuple):
    handler: str
    operands: Sequence[View]
    results: Sequence[View]
    layout: np.ndarray[Any, Any] | None
    numbers: np.ndarray[Any, Any] | None


class Script:
    """The calls, and the slots of memory that they read and write."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        """The number of elements in each slot."""
        self._calls: list[_Call] = []

    def __len__(self) -> int:
        return len(self._calls)

    def new(self, kind: Any) -> View:
        """A slot for an array of this shape and dtype."""
        view = View.whole(len(self.sizes), kind.dtype, kind.shape)
        self.sizes.append(view.size)
        return view

    def call(
        self,
        handler: str,
        operands: Sequence[View],
        results: Sequence[View],
        layout: Any = None,
        numbers: Any = None,
    ) -> None:
        layout = None if layout is None else np.array(layout, np.int64)
        numbers = None if numbers is None else np.array(numbers, np.float32)
        self._calls.append(_Call(handler, operands, results, layout, numbers))

    def encoded(
        self, library: Library, given: set[int], pieces: int, cut: set[int]
    ) -> np.ndarray[Any, Any]:
        """The program, which points into this object. It allocates the slots not `given`.

        It runs once for each of the `pieces`, of which each has its own part of the slots in `cut`.
        """
        arrays = [[*call.operands, *call.results] for call in self._calls]
        uses = [view.slot for views in arrays for view in views]
        last = {slot: use for use, slot in enumerate(uses)}
        first = {slot: use for use, slot in reversed([*enumerate(uses)])}
        counter = iter(range(len(uses)))

        def numbers(call: _Call, views: Sequence[View]) -> Iterator[int]:
            yield library.address(call.handler)
            for attribute in call.layout, call.numbers:
                yield from (0, 0) if attribute is None else (attribute.ctypes.data, attribute.size)
            yield from (len(call.operands), len(call.results))
            for view, use in zip(views, counter, strict=False):
                slot, is_own = view.slot, view.slot not in given
                room = self.sizes[slot] + 1 if is_own and use == first[slot] else 0
                yield from (slot, view.first, self.sizes[slot] * (slot in cut))
                yield from (view.dtype != np.float32, room)
                yield from (is_own and use == last[slot], len(view.shape), *view.shape)

        calls = [x for pair in zip(self._calls, arrays, strict=True) for x in numbers(*pair)]
        return np.array([_threads(), pieces, len(self.sizes), len(self._calls), *calls], np.int64)


def _threads() -> int:
    """As many as XLA has."""
    for name in "PJRT_NPROC", "NPROC":
        if (value := os.environ.get(name, "")).isdecimal():
            return max(int(value), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
