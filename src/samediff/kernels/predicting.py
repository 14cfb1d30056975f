"""`jit` for a function whose first argument, the weights, seldom changes."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import jax

from samediff.kernels import allocator, runtime, tuning
from samediff.kernels.packing import Pack, Packed, Packs
from samediff.kernels.program import OpaqueError, Program

_Compiled = tuple[Callable[..., Any], tuple[Pack, ...]]
_MOST_KINDS = 1024


class Prediction:
    """Runs `function(weights, data)`. Calls must not overlap.

    The weights count as the same while they are the same object.
    """

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = function
        self._library = runtime.library_in_use()
        self._packed = self._library and Packed(self._library)
        self._compiled: dict[Hashable, tuple[_Compiled, bool]] = {}

    def __call__(self, weights: Any, data: Any, kind: Hashable) -> Any:
        """`kind` must differ between data of different shapes or types."""
        if (found := self._compiled.get(kind)) is None:
            if len(self._compiled) == _MOST_KINDS:
                del self._compiled[next(iter(self._compiled))]
            found = self._compiled[kind] = self._compile(weights, data), allocator.is_large(data)
        (run, packs), is_large = found
        data = allocator.arrived(data) if is_large else data
        return run(
            weights, data, *(self._packed.of(weights, packs) if self._packed and packs else ())
        )

    def _compile(self, weights: Any, data: Any) -> _Compiled:
        plain = jax.jit(partial(self._function))
        if self._library is None:
            return plain, ()
        traced, packs = (
            plain.trace(weights, data),
            Packs(self._library, len(jax.tree.leaves(weights))),
        )
        try:
            program = Program(traced.jaxpr, tuning.native_rules(self._library, packs))
        except OpaqueError:
            return plain, ()
        program.arguments += packs.values.values()
        structure = jax.tree.structure(traced.out_info)

        def tuned(*arguments: Any) -> Any:
            return jax.tree.unflatten(structure, program(*jax.tree.leaves(arguments)))

        return jax.jit(tuned) if program.changed else plain, (*packs.values,)
