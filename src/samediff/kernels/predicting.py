"""`jit` for a function whose first argument, the weights, seldom changes."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax

from samediff.kernels import allocator, runtime, tuning
from samediff.kernels.direct import Direct
from samediff.kernels.glue import NeedsXlaError
from samediff.kernels.packing import Formula, Packed, Packs
from samediff.kernels.primitive import natively
from samediff.kernels.program import OpaqueError, Program

_MOST_KINDS = 1024


class _Compiled(NamedTuple):
    run: Callable[..., Any]
    """It takes the values of `formulas` and gives a function of the data.

    If that is None, it takes the weights and the data.
    """
    formulas: tuple[Formula, ...] | None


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
            found = self._compiled[kind] = self._compile(weights, data)
        run, formulas = found
        if formulas is None:
            return run(weights, allocator.arrived(data))
        return self._packed.given_to(run, weights, formulas)(data)

    def _compile(self, weights: Any, data: Any) -> _Compiled:
        plain = jax.jit(partial(self._function))
        if self._library is None:
            return _Compiled(plain, None)
        traced, count = plain.trace(weights, data), len(jax.tree.leaves(weights))
        packs = Packs(self._library, count)
        rules = tuning.native_rules(self._library, packs)
        rules.append(partial(natively, self._library))
        try:
            program = Program(traced.jaxpr, rules)
        except OpaqueError:
            return _Compiled(plain, None)
        # Each argument adds to the time of a call, so it gets only those that it reads.
        known = dict(enumerate(program.arguments[:count])) | packs.values
        read = {formula: value for formula, value in known.items() if value in program.wanted}
        program.arguments = [*program.arguments[count:], *read.values()]
        structure = jax.tree.structure(traced.out_info)

        @jax.jit
        def tuned(*arguments: Any) -> Any:
            return jax.tree.unflatten(structure, program(*jax.tree.leaves(arguments)))

        def through_xla(arrays: Sequence[Any]) -> Callable[[Any], Any]:
            return lambda data: tuned(allocator.arrived(data) if is_large else data, *arrays)

        is_large = allocator.is_large(data)
        try:
            retraced = tuned.trace(data, *(value.aval for value in read.values()))
            return _Compiled(Direct(self._library, retraced, len(read)), (*read,))
        except NeedsXlaError:
            return _Compiled(through_xla, (*read,))
