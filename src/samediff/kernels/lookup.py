"""Taking whole rows of a table, perhaps summed as they are taken, and the gradient of that."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from samediff.kernels.chain import number
from samediff.kernels.library import Library, floats
from samediff.kernels.program import Call
from samediff.kernels.steps import Step, Value

_NARROWEST, _LAST_ID = 16, 2**31 - 1
_LEAST_SPARSITY = 4  # The table's rows, over those of its gradient.


def rows(library: Library, step: Step) -> Call | None:
    """An embedding, with the sum over the last axis of its ids if nothing else needs the rows."""
    y, gather, terms = step.outputs[0], step, 1
    if step.name == "reduce_sum":
        (x,) = step.inputs
        if x.uses > 1 or not x.step or tuple(step.params["axes"]) != (len(x.shape) - 2,):
            return None
        gather, terms = x.step, x.shape[-2]
    if not takes_rows(gather):
        return None
    (table, ids), fill = gather.inputs, gather.params["fill_value"]
    numbers = np.array([math.nan if fill is None else fill], np.float32)

    def call(arrays: Mapping[Value, Any]) -> Any:
        operands = arrays[table], narrowed(arrays[ids]).reshape(-1, terms)
        return library.call("lookup", floats(*y.shape), *operands, numbers=numbers)

    return Call(gather.inputs, call)


def takes_rows(step: Step) -> bool:
    """Whether the C++ can do this gather."""
    if step.name != "gather" or step.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return False
    (table, ids), (y,) = step.inputs, step.outputs
    if table.aval.dtype != np.float32 or ids.aval.dtype not in (np.int32, np.int64):
        return False
    is_wide = _moves_whole_rows(step, y) and y.shape[-1] >= _NARROWEST
    return is_wide and y.aval.size > 0 and table.shape[0] <= _LAST_ID


def narrowed(ids: Any) -> Any:
    """In int32, where an id outside the table stays outside."""
    return ids if ids.dtype == np.int32 else jnp.clip(ids, -1, _LAST_ID).astype(np.int32)


class FewRows(NamedTuple):
    """A table of `size` rows of zeros, to which `rows` are added at `ids`."""

    size: int
    ids: Value
    rows: Value
    """If it lacks the last axis of the ids, each is added for all ids along that."""

    def inside(self, arrays: Mapping[Value, Any]) -> Any:
        """The ids, with -1 for those outside the table."""
        ids = arrays[self.ids]
        return jnp.where(ids < self.size, jnp.maximum(ids, -1), -1).astype(np.int32)

    def gathered(self, library: Library, arrays: Mapping[Value, Any]) -> Any:
        """The ids in order, each once, and their sums. Ids past any table fill the room left."""
        count = self.ids.aval.size
        places = jax.ShapeDtypeStruct((count,), np.int32)  # type: ignore[no-untyped-call]
        results = places, floats(count, self.rows.shape[-1])
        return library.call("gather_rows", results, self.inside(arrays), arrays[self.rows])


def few_rows(grad: Value) -> FewRows | None:
    """The small form of a table's gradient."""
    if not (step := grad.made_by("scatter-add")) or grad.aval.dtype != np.float32:
        return None
    table, ids, rows = step.inputs
    few = 0 < rows.aval.size * _LEAST_SPARSITY <= table.aval.size and table.shape[0] <= _LAST_ID
    drops = step.params["mode"] != lax.GatherScatterMode.CLIP
    if not (_moves_whole_rows(step, rows) and few and drops and number(table, spread=True) == 0):
        return None
    if (spread := rows.made_by("broadcast_in_dim")) and len(rows.shape) > 1:
        *leading, _, last = range(len(rows.shape))
        (source, *_), axes = spread.inputs, (*leading, last)
        is_whole = source.shape == tuple(rows.shape[axis] for axis in axes)
        rows = source if is_whole and spread.params["broadcast_dimensions"] == axes else rows
    return FewRows(table.shape[0], ids, rows)


def _moves_whole_rows(step: Step, rows: Value) -> bool:
    """Whether a gather takes, or a scatter puts, one of `rows` for each id of a table."""
    table, ids = step.inputs[:2]
    is_whole = len(table.shape) == 2 and rows.shape == (*ids.shape[:-1], table.shape[1])
    by_first_axis = (len(rows.shape) - 1,), (0,), (0,), (), ()
    return is_whole and tuple(step.params["dimension_numbers"]) == by_first_axis
