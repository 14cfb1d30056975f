"""`jit` with our kernels in place of the steps that they run faster.

Ops and their gradients are written in plain JAX. Only the finished computation is searched, when
all derivatives have been taken, so these kernels need no rules of their own, and serve networks,
graphs and users' layers alike.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import jax

from samediff.kernels import adam, batch_norm, columns, fusing, runtime
from samediff.kernels.program import OpaqueError, Program

_T = TypeVar("_T")
_RULES = fusing.finished, batch_norm.through_relu, columns.sums, adam.by_rows


def jit(
    function: Callable[..., _T], *, static_argnums: tuple[int, ...] = (), **options: Any
) -> Callable[..., _T]:
    """Like `jax.jit`, for a function that is never differentiated or mapped."""

    def tuned(*arguments: Any) -> _T:
        if (library := runtime.library_in_use()) is None:
            return function(*arguments)
        plain = jax.jit(partial(function), static_argnums=static_argnums)
        traced = plain.trace(*arguments)
        with suppress(OpaqueError):
            program = Program(traced.jaxpr, (partial(rule, library) for rule in _RULES))
            if program.changed:
                given = [x for n, x in enumerate(arguments) if n not in static_argnums]
                results = program(*jax.tree.leaves(given))
                return cast(_T, jax.tree.unflatten(jax.tree.structure(traced.out_info), results))
        return cast(_T, plain(*arguments))  # JAX remembers the trace.

    return jax.jit(tuned, static_argnums=static_argnums, **options)
