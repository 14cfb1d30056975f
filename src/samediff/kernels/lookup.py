"""The rule for taking whole rows of a table, and for summing them as they are taken."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from jax import lax

from samediff.kernels.library import Library, floats
from samediff.kernels.program import Call, Step, Value

_NARROWEST = 16


def rows(library: Library, step: Step) -> Call | None:
    """An embedding, with the sum over the last axis of its ids if nothing else needs the rows."""
    y, gather, terms = step.outputs[0], step, 1
    if step.name == "reduce_sum":
        (x,) = step.inputs
        if x.uses > 1 or not x.step or tuple(step.params["axes"]) != (len(x.shape) - 2,):
            return None
        gather, terms = x.step, x.shape[-2]
    if not _takes_rows(gather):
        return None
    (table, ids), fill = gather.inputs, gather.params["fill_value"]
    numbers = np.array([math.nan if fill is None else fill], np.float32)

    def call(arrays: Mapping[Value, Any]) -> Any:
        operands = arrays[table], arrays[ids].reshape(-1, terms)
        return library.call("lookup", floats(*y.shape), *operands, numbers=numbers)

    return Call(gather.inputs, call)


def _takes_rows(step: Step) -> bool:
    if step.name != "gather" or step.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return False
    (table, ids), (y,) = step.inputs, step.outputs
    if (table.aval.dtype, ids.aval.dtype) != (np.float32, np.int32):
        return False
    return moves_whole_rows(step, y) and y.shape[-1] >= _NARROWEST and y.aval.size > 0


def moves_whole_rows(step: Step, rows: Value) -> bool:
    """Whether a gather takes, or a scatter puts, one of `rows` for each id of a table."""
    table, ids = step.inputs[:2]
    is_whole = len(table.shape) == 2 and rows.shape == (*ids.shape[:-1], table.shape[1])
    by_first_axis = (len(rows.shape) - 1,), (0,), (0,), (), ()
    return is_whole and tuple(step.params["dimension_numbers"]) == by_first_axis
