"""The rule for a loop of steps that each read and train a few rows of a table.

Adam moves every row in every step, and that pass over the memory is most of such a step. So inside
the loop a row moves only when it is read, and at the end all catch up: native/adam_deferred.cc.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from samediff.kernels import adam, lookup
from samediff.kernels.library import Library
from samediff.kernels.program import Call, Program, Rule
from samediff.kernels.steps import Step, Value

_MOST_NOTED = 128
_ALL_ROWS = np.zeros(0, np.int32)


@dataclass
class _Table:
    """A parameter and its moments. While the loop's body is traced, it follows their arrays."""

    library: Library
    places: Sequence[int]
    """Where the three are among the arguments of the body."""
    arrays: Sequence[Array] = field(default_factory=list)
    """The three, and the ledger."""

    def run(self, name: str, *operands: Any) -> Sequence[Array]:
        types = [*map(jax.typeof, self.arrays)]
        self.arrays = self.library.call(name, types, *self.arrays, *operands, in_place=4)
        return [*self.arrays[:3]]

    def reading(self, step: Step) -> Call | None:
        found = lookup.rows(self.library, step)
        if not found or found.reads[0].place != self.places[0]:
            return None
        (table, ids), take = found

        def call(arrays: Mapping[Value, Any]) -> Any:
            wanted = lookup.narrowed(arrays[ids])
            return take({table: self.run("adam_catch_up", wanted)[0], ids: wanted})

        return Call([ids], call)

    def training(self, step: Step) -> Call | None:
        if step.name != adam.update.primitive.name or step.inputs[0].place != self.places[0]:
            return None
        *_, grad, rate, settings = step.inputs
        sparse = lookup.few_rows(grad)
        assert sparse

        def call(arrays: Mapping[Value, Any]) -> Any:
            ids, rows = sparse.inside(arrays), arrays[sparse.rows]
            return self.run("adam_deferred", rows, arrays[rate], arrays[settings], ids)

        return Call([sparse.ids, sparse.rows, rate, settings], call)


def tables_in_loop(library: Library, others: Sequence[Rule], step: Step) -> Call | None:
    """Run the loop with a ledger for each such table, and with the `others` for its body."""
    if step.name != "while":
        return None
    params = step.params
    start, fixed = params["cond_nconsts"], params["body_nconsts"]
    goes_on = Program(params["cond_jaxpr"], [], inner=True)
    tested = {fixed + n for n, x in enumerate(goes_on.arguments[start:]) if x.uses}
    found = _deferrable(Program(params["body_jaxpr"], []), fixed)
    if not (tables := [_Table(library, x) for x in found if tested.isdisjoint(x)]):
        return None
    own = [rule for table in tables for rule in (table.reading, table.training)]
    body = Program(params["body_jaxpr"], [*own, partial(adam.bound_by_rows, library), *others])

    def follow(arguments: Sequence[Array], ledgers: Sequence[Array]) -> None:
        for table, ledger in zip(tables, ledgers, strict=True):
            table.arrays = [*(arguments[place] for place in table.places), ledger]

    def turn(constants: Sequence[Array], state: Any) -> Any:
        arguments = [*constants, *state[0]]
        follow(arguments, state[1])
        return body(*arguments), [table.arrays[3] for table in tables]

    def call(arrays: Mapping[Value, Any]) -> Any:
        given = [arrays[value] for value in step.inputs]
        limits, constants, first = given[:start], given[start:][:fixed], given[start + fixed :]
        last, ledgers = lax.while_loop(
            lambda state: goes_on(*limits, *state[0])[0],
            partial(turn, constants),
            (first, [_ledger(len(given[start + table.places[0]])) for table in tables]),
        )
        follow([*constants, *last], ledgers)
        for table in tables:
            for place, x in zip(table.places, table.run("adam_catch_up", _ALL_ROWS), strict=True):
                last[place - fixed] = x
        return last

    return Call(step.inputs, call)


def _ledger(rows: int) -> Array:
    return jnp.zeros(1 + rows + _MOST_NOTED * len(adam.Settings._fields), np.int32)


def _deferrable(body: Program, fixed: int) -> list[list[int]]:
    """The places of each table that nothing sees but lookups, and after those its update."""
    carried = dict(zip(body.arguments[fixed:], body.results, strict=True))
    found = []
    for count, step in enumerate(body.steps):
        if step.name != adam.update.primitive.name or not lookup.few_rows(step.inputs[3]):
            continue
        param, m, v = state = step.inputs[:3]
        live = (x for x in body.steps[:count] if any(y.uses for y in x.outputs))
        lookups = sum(lookup.takes_rows(x) and x.inputs[0] is param for x in live)
        is_unseen = all(x.uses == 1 for x in (m, v, *step.outputs)) and param.uses == lookups + 1
        # A sum of rows takes them from the table itself, so it too must come before the update.
        sums = (x.inputs[0].made_by("gather") for x in body.steps[count:] if x.name == "reduce_sum")
        is_unseen &= not any(gather and gather.inputs[0] is param for gather in sums)
        if is_unseen and [*map(carried.get, state)] == step.outputs:
            found.append([*map(body.arguments.index, state)])
    return found
