"""Adam's update in one pass, and the rules for a large gradient that has a smaller form."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff.kernels import product
from samediff.kernels.finish import AS_IT_IS
from samediff.kernels.library import Library, floats
from samediff.kernels.lookup import few_rows
from samediff.kernels.packing import Pack
from samediff.kernels.primitive import Kernel
from samediff.kernels.program import Call
from samediff.kernels.steps import Step, Value

_NO_IDS = np.zeros(0, np.int32)
_FEWEST_IN_PRODUCT = 1 << 17  # A smaller gradient stays in the cache.
_MOST_IN_FACTOR = 1 << 18  # A larger second factor does not.
_FAR_FROM_OVERFLOW = 1e18


class Settings(NamedTuple):
    """In the order of `Update` in native/adam.cc. A `rest` is 1 less its `beta`."""

    rate: Any
    beta1: Any
    rest1: Any
    beta2: Any
    rest2: Any
    eps: Any
    l2: Any
    shrink: Any
    wanted: Any
    """If false, nothing changes."""


def adam(param: Array, m: Array, v: Array, grad: Array, settings: Settings) -> Any:
    """The next `param`, `m` and `v`."""
    # Apart from the rate, the settings of most arrays are the same, and are stacked only once.
    rate, *others = (jnp.asarray(x, param.dtype) for x in settings)
    return update(param, m, v, grad, rate, jnp.stack(others))


def _twin(param: Array, m: Array, v: Array, grad: Array, rate: Array, others: Array) -> list[Array]:
    s = Settings(rate, *others)
    grad += s.l2 * param
    new_m, new_v = s.beta1 * m + s.rest1 * grad, s.beta2 * v + s.rest2 * grad**2
    new = param - (s.rate * new_m / (jnp.sqrt(new_v) + s.eps) + s.shrink * param)
    return [jnp.where(s.wanted, *pair) for pair in ((new, param), (new_m, m), (new_v, v))]


def _native(library: Library, *operands: Array, ids: Any = _NO_IDS) -> Any:
    return library.call("adam", [floats(*operands[0].shape)] * 3, *operands, ids, in_place=3)


def _squares_native(library: Library, x: Array) -> Any:
    return library.call("sum_of_squares", floats(), x)


update = Kernel("adam", twin=_twin, native=_native, multiple_results=True)
sum_of_squares = Kernel("sum_of_squares", twin=lambda x: jnp.vdot(x, x), native=_squares_native)
"""It is for telling whether that sum overflows: up to 1e18 it may give a larger number."""
_GRADIENT_PLACES = {update.primitive.name: 3, sum_of_squares.primitive.name: 0}


def by_rows(library: Library, step: Step) -> Call | None:
    """The rule for either kernel on a gradient that adds a few rows to a table of zeros."""
    place = _GRADIENT_PLACES.get(step.name)
    if place is None or (sparse := few_rows(step.inputs[place])) is None:
        return None
    others = step.inputs[:place] + step.inputs[place + 1 :]

    def call(arrays: Mapping[Value, Any]) -> Any:
        ids, rows = sparse.gathered(library, arrays)
        if not others:
            return _squares_native(library, rows)
        *state, rate, settings = (arrays[value] for value in others)
        return _native(library, *state, rows, rate, settings, ids=ids)

    return Call([sparse.ids, sparse.rows, *others], call)


def bound_by_rows(library: Library, step: Step) -> Call | None:
    """The rule for `sum_of_squares` of such a gradient, where nothing else gathers its rows."""
    if step.name != sum_of_squares.primitive.name or not (sparse := few_rows(step.inputs[0])):
        return None
    ids, rows = sparse.ids.aval.size, sparse.rows.aval.size // sparse.rows.shape[-1]

    def call(arrays: Mapping[Value, Any]) -> Any:
        # Each row serves `ids / rows` ids, and at worst all ids are the same.
        bound = _squares_native(library, arrays[sparse.rows]) * (ids * ids / rows)
        return _squares_unless_below(library, bound, lambda: sparse.gathered(library, arrays)[1])

    return Call([sparse.ids, sparse.rows], call)


def _squares_unless_below(library: Library, bound: Array, grad: Callable[[], Array]) -> Any:
    is_far = bound <= _FAR_FROM_OVERFLOW
    return jax.lax.cond(is_far, lambda: bound, lambda: _squares_native(library, grad()))


def by_factors(library: Library, step: Step) -> Call | None:
    """The rule for either kernel on a gradient that is a product of two thin matrices."""
    place = _GRADIENT_PLACES.get(step.name)
    if place is None or (dot := _thin_product(step.inputs[place])) is None:
        return None
    others = step.inputs[:place] + step.inputs[place + 1 :]
    _, columns, depth = dot.layout

    def call(arrays: Mapping[Value, Any]) -> Any:
        x, dy = (arrays[value] for value in dot.operands)
        if not others:
            bound = _squares_native(library, x) * _squares_native(library, dy)
            grad = partial(dot.call, library, x, dy, finish=AS_IT_IS)
            return _squares_unless_below(library, bound, grad)
        *state, rate, settings = (arrays[value] for value in others)
        packed = Pack(library, depth.size, columns.size, (depth.b, columns.b))(dy)
        results = [floats(*dot.shape)] * 3
        operands = *state, x, packed, rate, settings
        return library.call("adam_of_product", results, *operands, in_place=3)

    return Call([*dot.operands, *others], call)


def _thin_product(grad: Value) -> product.Product | None:
    """The product `x.T @ dy` that `grad` is, if only the two kernels read it."""
    if len(grad.shape) != 2 or grad.uses != 2 or grad.aval.size < _FEWEST_IN_PRODUCT:
        return None
    if not (dot := product.find(grad)) or len(dot.layout) != 3:
        return None
    rows, columns, depth = dot.layout
    is_transposed = (rows.size, columns.size) == grad.shape and rows.a == 1
    is_thin = 2 * depth.size * sum(grad.shape) <= grad.aval.size
    fits = depth.size * columns.size <= _MOST_IN_FACTOR
    return dot if is_transposed and is_thin and fits else None
