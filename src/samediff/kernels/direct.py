"""A short program on our kernels alone: a call into JAX takes as long as a small network."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from samediff.kernels.glue import Glue, NeedsXlaError
from samediff.kernels.library import Library
from samediff.kernels.program import Program

_MOST_STEPS, _STEPS_PER_KERNEL = 48, 8  # XLA fuses a longer run of small steps into a few loops.
_MOST_GLUE = 1 << 17  # For more elements, XLA's fused loops on all threads repay the call.
_GLUE_IN_PIECES = 0.5  # Pieces use all threads too, so there it may be this share of the kernels'.


class Direct:
    """Stands for a compiled `function(data, *weights)`, and gives NumPy arrays.

    With several `pieces`, the function was traced for one, and the data and the results have that
    many times its rows. Raises `NeedsXlaError` if it cannot. Calls must not overlap.
    """

    def __init__(self, library: Library, traced: Any, weights: int, pieces: int = 1) -> None:
        program, glue = Program(traced.jaxpr, []), Glue(library)
        glue.views.update((x, glue.given(x.aval)) for x in program.arguments)
        for step in program.steps:
            if any(y.uses for y in step.outputs):
                glue.write(step)

        count = len(program.arguments)
        self._dtypes = [x.aval.dtype for x in program.arguments[: count - weights]]
        self._results: list[tuple[int, tuple[int, ...], Any]] = []
        given = {*range(count)}
        for value in program.results:
            y, own = glue.view(value), glue.given(value.aval)
            is_whole = y.is_compact and y.size == glue.script.sizes[y.slot]
            if not is_whole or y.slot in given or y.slot in glue.constants:
                y = glue.copy(y, own)
            given.add(y.slot)
            shape = (pieces * y.shape[0], *y.shape[1:]) if pieces > 1 else y.shape
            self._results.append((y.slot, shape, y.dtype))

        if glue.steps > _MOST_STEPS + _STEPS_PER_KERNEL * glue.kernels:
            raise NeedsXlaError("many small steps")
        in_pieces = _GLUE_IN_PIECES * glue.from_kernels if pieces > 1 else 0
        if glue.elements > max(_MOST_GLUE, in_pieces):
            raise NeedsXlaError("large arrays")

        self._library = library
        self._structure: Any = jax.tree.structure(traced.out_info)
        of_weights = {*range(count - weights, count)}
        cut = given - of_weights
        self._code = glue.script.encoded(library, given | {*glue.constants}, pieces, cut)
        self._start, self._script, self._constants = (
            self._code.ctypes.data,
            glue.script,
            glue.constants,
        )

    def __call__(self, weights: Sequence[Array]) -> Callable[[Any], Any]:
        """The function of the data alone. The caller keeps the weights alive."""
        addresses = (ctypes.c_void_p * len(self._script.sizes))()
        for slot, array in self._constants.items():
            addresses[slot] = array.ctypes.data
        for slot, x in enumerate(weights, len(self._dtypes)):
            addresses[slot] = x.addressable_data(0).block_until_ready().unsafe_buffer_pointer()
        return partial(self._run, addresses)

    def _run(self, addresses: Any, data: Any) -> Any:
        arrays, results = [*map(np.ascontiguousarray, jax.tree.leaves(data), self._dtypes)], []
        for slot, x in enumerate(arrays):
            addresses[slot] = _address(x)
        for slot, shape, dtype in self._results:
            results.append(y := np.empty(shape, dtype))
            addresses[slot] = _address(y)
        self._library.run(self._start, addresses)
        return self._structure.unflatten(results)


def _address(x: Any) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(x))
    except (TypeError, ValueError):  # It is read-only or empty. This way takes longer.
        return int(x.ctypes.data)
