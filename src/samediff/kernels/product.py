"""Matrix products, with the transposes around them folded into strides."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff.kernels.finish import Finish
from samediff.kernels.library import Library, floats
from samediff.kernels.packing import Packs
from samediff.kernels.steps import Step, Value
from samediff.kernels.views import compact_strides

_FEWEST_PRODUCTS = 1 << 12  # XLA compiles a smaller one into the loop around it.
_FEWEST_COLUMNS = 4


class _Axis(NamedTuple):
    """A size, and its stride in each array, or 0 in an array that lacks the axis."""

    size: int
    a: int
    b: int
    c: int


_ONE = _Axis(1, 0, 0, 0)


class Product(NamedTuple):
    """A `dot_general` as native/product.cc takes it."""

    operands: tuple[Value, Value]
    shape: tuple[int, ...]
    layout: list[_Axis]
    """The rows, the columns, the depth, and then the axes of the batch."""
    handler: str = "product"

    def call(self, library: Library, a: Array, b: Array, *, finish: Finish) -> Any:
        # The columns can be more than the result's last axis, if that was joined or has size 1.
        if (repeats := self.layout[1].size // self.shape[-1]) != 1:
            scale, shift = (x if x is None else jnp.tile(x, repeats) for x in finish[:2])
            finish = finish._replace(scale=scale, shift=shift)
        return finish.call(library, self.handler, floats(*self.shape), a, b, np.ravel(self.layout))

    def with_packs(self, packs: Packs) -> "Product":
        """The same product, from a packed second operand if that is one matrix of weights."""
        (left, right), (_, columns, depth, *batch) = self.operands, self.layout
        if any(axis.b for axis in batch):
            return self
        packed = packs.request(right, depth.size, columns.size, (depth.b, columns.b))
        return self._replace(operands=(left, packed), handler="product_packed") if packed else self


def find(value: Value) -> Product | None:
    """The product that gives `value`, perhaps through transposes, if the C++ suits it."""
    result, order = _untransposed(value)
    step, between = result.made_by("dot_general"), value
    while between is not result and between.step:
        if (between := between.step.inputs[0]).uses > 1:
            return None
    if step is None or any(x.aval.dtype != np.float32 for x in (*step.inputs, result)):
        return None
    strides = [compact_strides(value.shape)[order.index(axis)] for axis in range(len(order))]
    # An operand that the C++ cannot read in its first order is transposed after all.
    choices = ([_untransposed(x), (x, [*range(len(x.shape))])] for x in step.inputs)
    for (left, a), (right, b) in itertools.product(*choices):
        axes = _merged(_axes(step, _in_order(left, a), _in_order(right, b), strides))
        if (found := _arranged(left, right, value.shape, axes)) and _repays_call(found):
            return found
    return None


def as_it_is(step: Step) -> Product | None:
    """A `dot_general` of any size, with no transposes."""
    (left, right), (y,) = step.inputs, step.outputs
    if any(x.aval.dtype != np.float32 or 0 in x.shape for x in (left, right, y)):
        return None
    axes = _axes(step, *(compact_strides(x.shape) for x in (left, right, y)))
    return _arranged(left, right, y.shape, _merged(axes))


def _repays_call(product: Product) -> bool:
    rows, columns, depth = (axis.size for axis in product.layout[:3])
    return columns >= _FEWEST_COLUMNS and rows * columns * depth >= _FEWEST_PRODUCTS


def _arranged(
    left: Value, right: Value, shape: tuple[int, ...], axes: list[_Axis]
) -> Product | None:
    """Give each axis its role. The operand with the result's last axis comes second."""
    columns = next((axis for axis in axes if axis.c == 1), _ONE)
    if columns.a:
        left, right = right, left
        columns, *axes = (axis._replace(a=axis.b, b=axis.a) for axis in (columns, *axes))
    depth, *deeper = [axis for axis in axes if not axis.c] or [_ONE]
    rows = max((axis for axis in axes if not axis.b), default=_ONE)
    batch = [axis for axis in axes if axis not in (rows, columns, depth)]
    is_matrix = not deeper and not columns.a and 1 in (columns.b, depth.b) and 0 not in shape
    return Product((left, right), shape, [rows, columns, depth, *batch]) if is_matrix else None


def _untransposed(value: Value) -> tuple[Value, list[int]]:
    """What `value` is a transpose of, and which axis of that each of its own is."""
    order = [*range(len(value.shape))]
    while step := value.made_by("transpose"):
        value, order = step.inputs[0], [step.params["permutation"][axis] for axis in order]
    return value, order


def _in_order(value: Value, order: Sequence[int]) -> list[int]:
    strides = compact_strides(value.shape)
    return [strides[axis] for axis in order]


def _axes(step: Step, a: list[int], b: list[int], c: list[int]) -> list[_Axis]:
    """The axes of the result in its order, and then those that are summed."""
    summed, batch = ([*zip(*pair, strict=True)] for pair in step.params["dimension_numbers"])
    left, right = (x.shape for x in step.inputs)
    paired = [*summed, *batch]
    kept = [(left[i], a[i], b[j]) for i, j in batch]
    kept += [(left[i], a[i], 0) for i in range(len(a)) if all(i != x for x, _ in paired)]
    kept += [(right[j], 0, b[j]) for j in range(len(b)) if all(j != x for _, x in paired)]
    axes = [_Axis(*axis, stride) for axis, stride in zip(kept, c, strict=True)]
    return axes + [_Axis(left[i], a[i], b[j], 0) for i, j in summed]


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Join the axes that lie one inside the other in every array."""
    merged: list[_Axis] = []
    for axis in sorted((x for x in axes if x.size != 1), key=lambda x: (x.c, x.a)):
        if merged and axis[1:] == tuple(merged[-1].size * stride for stride in merged[-1][1:]):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * axis.size)
        else:
            merged.append(axis)
    return merged
