"""`jit` for a function whose first argument, the weights, seldom changes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import jax

from samediff.kernels import allocator, pieces, runtime, tuning
from samediff.kernels.direct import Direct
from samediff.kernels.glue import NeedsXlaError
from samediff.kernels.library import Library
from samediff.kernels.packed import Packed
from samediff.kernels.packing import Formula, Packs
from samediff.kernels.primitive import natively
from samediff.kernels.program import OpaqueError, Program
from samediff.kernels.steps import Value

_MOST_KINDS = 1024


class _Compiled(NamedTuple):
    run: Callable[..., Any]
    """It takes the values of `formulas` and gives a function of the data.

    If that is None, it takes the weights and the data.
    """
    formulas: tuple[Formula, ...] | None


class Prediction:
    """Runs `function(weights, data)`. Calls must not overlap.

    The weights count as the same while they are the same object. With `by_example`, each row of
    the results depends on that row of the data alone.
    """

    def __init__(self, function: Callable[[Any, Any], Any], *, by_example: bool = False) -> None:
        self._function, self._by_example = function, by_example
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
        if (library := self._library) is None:
            return _Compiled(tuning.jit(self._function), None)
        plain = jax.jit(partial(self._function))
        try:
            tuned, traced, read = _tuned(library, plain, weights, data)
        except OpaqueError:
            return _Compiled(plain, None)
        if (count := self._pieces(traced, data, read)) > 1:
            with suppress(NeedsXlaError):
                piece = jax.tree.map(partial(_piece, count), data)
                _, traced_piece, needs = _tuned(library, plain, weights, piece)
                return _Compiled(Direct(library, traced_piece, len(needs), count), (*needs,))
        with suppress(NeedsXlaError):
            return _Compiled(Direct(library, traced, len(read)), (*read,))

        def through_xla(arrays: Sequence[Any]) -> Callable[[Any], Any]:
            return lambda data: tuned(allocator.arrived(data) if is_large else data, *arrays)

        is_large = allocator.is_large(data)
        return _Compiled(through_xla, (*read,))

    def _pieces(self, traced: Any, data: Any, read: Mapping[Formula, Value]) -> int:
        if not self._by_example:
            return 1
        weights = sum(value.aval.size for value in read.values())
        return pieces.count(traced, len(jax.tree.leaves(data)[0]), weights)


def _tuned(
    library: Library, plain: Any, weights: Any, data: Any
) -> tuple[Any, Any, dict[Formula, Value]]:
    """The function with our kernels, its trace, and what it takes after the data."""
    traced, count = plain.trace(weights, data), len(jax.tree.leaves(weights))
    packs = Packs(library, count)
    rules = tuning.native_rules(library, packs)
    program = Program(traced.jaxpr, [packs.beforehand, *rules, partial(natively, library)])
    # Each argument adds to the time of a call, so it gets only those that it reads.
    known = dict(enumerate(program.arguments[:count])) | packs.values
    read = {formula: value for formula, value in known.items() if value in program.wanted}
    program.arguments = [*program.arguments[count:], *read.values()]
    structure = jax.tree.structure(traced.out_info)

    @jax.jit
    def tuned(*arguments: Any) -> Any:
        return jax.tree.unflatten(structure, program(*jax.tree.leaves(arguments)))

    return tuned, tuned.trace(data, *(value.aval for value in read.values())), read


def _piece(count: int, x: Any) -> Any:
    return x[: len(x) // count]
