"""`jit` for a function whose first argument, the weights, seldom changes."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import jax

from samediff.kernels import allocator, runtime, tuning
from samediff.kernels.packing import Formula, Packed, Packs
from samediff.kernels.program import OpaqueError, Program

_MOST_KINDS = 1024


class _Compiled(NamedTuple):
    run: Callable[..., Any]
    """It takes the data and the values of `formulas`, or if that is None, weights and data."""
    formulas: tuple[Formula, ...] | None
    is_large: bool


class Prediction:
    """Runs `function(weights, data)`. Calls must not overlap.

    The weights count as the same while they are the same object.
    """

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = function
        self._library = runtime.library_in_use()
        self._packed = Packed()
        self._compiled: dict[Hashable, _Compiled] = {}

    def __call__(self, weights: Any, data: Any, kind: Hashable) -> Any:
        """`kind` must differ between data of different shapes or types."""
        if (found := self._compiled.get(kind)) is None:
            if len(self._compiled) == _MOST_KINDS:
                self._packed.forget(self._compiled.pop(next(iter(self._compiled))).run)
            found = _Compiled(*self._compile(weights, data), allocator.is_large(data))
            self._compiled[kind] = found
        run, formulas, is_large = found
        data = allocator.arrived(data) if is_large else data
        if formulas is None:
            return run(weights, data)
        return run(data, *self._packed.of(weights, formulas, run))

    def _compile(
        self, weights: Any, data: Any
    ) -> tuple[Callable[..., Any], tuple[Formula, ...] | None]:
        plain = jax.jit(partial(self._function))
        if self._library is None:
            return plain, None
        traced, count = plain.trace(weights, data), len(jax.tree.leaves(weights))
        packs = Packs(self._library, count)
        try:
            program = Program(traced.jaxpr, tuning.native_rules(self._library, packs))
        except OpaqueError:
            return plain, None
        # Each argument adds to the time of a call, so it gets only those that it reads.
        known = dict(enumerate(program.arguments[:count])) | packs.values
        read = {formula: value for formula, value in known.items() if value in program.wanted}
        program.arguments = [*program.arguments[count:], *read.values()]
        structure = jax.tree.structure(traced.out_info)

        def tuned(*arguments: Any) -> Any:
            return jax.tree.unflatten(structure, program(*jax.tree.leaves(arguments)))

        return jax.jit(tuned), (*read,)
