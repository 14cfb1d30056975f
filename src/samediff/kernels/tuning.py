"""`jit` with our kernels in place of the steps that they run faster.

Ops and their gradients are written in plain JAX. Only the finished computation is searched, when
all derivatives have been taken, so these kernels need no rules of their own, and serve networks,
graphs and users' layers alike.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import jax
from jax.sharding import Mesh

from samediff.errors import UnsupportedError
from samediff.kernels import (
    adam,
    batch_norm,
    columns,
    cudnn,
    deferring,
    fusing,
    lookup,
    narrowing,
    pool,
    runtime,
    sharding,
)
from samediff.kernels.library import Library
from samediff.kernels.packing import Packs
from samediff.kernels.program import OpaqueError, Program, Rule

_T = TypeVar("_T")


def jit(
    function: Callable[..., _T],
    *,
    static_argnums: tuple[int, ...] = (),
    bfloat16: bool = False,
    mesh: Mesh | None = None,
    **options: Any,
) -> Callable[..., _T]:
    """Like `jax.jit`, for a function that is never differentiated or mapped.

    With `bfloat16` its products are rounded. A `mesh` has the devices that share its batch.
    """

    def tuned(*arguments: Any) -> _T:
        if not (rules := _rules(bfloat16, mesh)):
            return function(*arguments)
        plain = jax.jit(partial(function), static_argnums=static_argnums)
        traced = plain.trace(*arguments)
        try:
            program = Program(traced.jaxpr, rules)
        except OpaqueError as error:
            if bfloat16:
                raise UnsupportedError(
                    f"Mixed precision cannot reach the products of a model with {error}. "
                    'Train it with precision="full".'
                ) from None
            program = None
        if not program or not program.changed:
            return cast(_T, plain(*arguments))  # JAX remembers the trace.
        given = [x for n, x in enumerate(arguments) if n not in static_argnums]
        results = program(*jax.tree.leaves(given))
        return cast(_T, jax.tree.unflatten(jax.tree.structure(traced.out_info), results))

    return jax.jit(tuned, static_argnums=static_argnums, **options)


def _rules(bfloat16: bool, mesh: Mesh | None) -> list[Rule]:
    rules: list[Rule] = [narrowing.in_bfloat16] if bfloat16 else []
    if mesh is not None:
        return [*rules, partial(sharding.by_shard, mesh)]
    if runtime.cudnn_in_use():
        return [partial(cudnn.where_it_fits, bfloat16), *rules]
    if bfloat16 or (library := runtime.library_in_use()) is None:
        return rules
    rules = native_rules(library)
    return [partial(deferring.tables_in_loop, library, rules), *rules]


def native_rules(library: Library, packs: Packs | None = None) -> list[Rule]:
    """The rules that call the C++."""
    others = [batch_norm.through_relu, pool.through_relu, lookup.rows, columns.sums]
    others += [adam.by_rows, adam.by_factors]
    return [partial(fusing.finished, library, packs), *(partial(rule, library) for rule in others)]
