"""NumPy's indexing as two ops. The index is an attribute, and its arrays are further inputs."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff import ops
from samediff.arrays import as_array
from samediff.errors import ConfigError, ShapeError
from samediff.ops.checks import CAME, require
from samediff.ops.table import Tensor, is_symbolic, op

Index = tuple[Any, ...]
"""Each entry is an integer, None, "...", "array", "mask" or a slice's `(start, stop, step)`."""


def encode(index: Any) -> tuple[Index, list[Tensor]]:
    """Split what stood in the brackets into the attribute and the inputs."""
    entries: list[Any] = []
    arrays: list[Tensor] = []
    for item in index if isinstance(index, tuple) else (index,):
        if item is None or item is Ellipsis:
            entries.append(item and "...")
        elif isinstance(item, slice):
            entries.append((item.start, item.stop, item.step))
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            entries.append(int(item))
        elif (array := _index_array(item)).dtype == bool:
            entries.append("mask")
            arrays += [array, *(ops.base.nonzero(array) if is_symbolic(array) else array.nonzero())]
        else:
            entries.append("array")
            arrays.append(array)
    return tuple(entries), arrays


def _index_array(item: Any) -> Tensor:
    if isinstance(item, list) and any(map(is_symbolic, item)):
        item = ops.base.stack(*item)
    empty = isinstance(item, list) and not item
    array = item if is_symbolic(item) else np.zeros(0, int) if empty else as_array(item, "an index")
    kind = np.dtype(array.dtype).kind
    if kind not in "iub" or (kind == "b" and not array.ndim):
        raise ConfigError(
            "An index is made of integers, slices, None, ... and arrays of integers or booleans, "
            f"but got {item!r}. Cast it to an integer type."
        )
    return array


@op("index.get")
def get(x: Array, *arrays: Array, index: Index) -> Array:
    """`x[index]`."""
    return x[_decode(x, index, arrays)]


@op("index.put")
def put(x: Array, values: Array, *arrays: Array, index: Index) -> Array:
    """A copy of `x` with `values` at `index`."""
    if jnp.result_type(x, values) != x.dtype and {x.dtype.kind, values.dtype.kind} - {"i", "u"}:
        raise ShapeError(f"The values would lose digits as {x.dtype}. Cast them, or the array.")
    if x.dtype.kind in "iu":
        problem = f"The value {CAME} does not fit {x.dtype}. Cast the array to a wider type."
        require(values.astype(x.dtype) == values, problem, values)
    return x.at[_decode(x, index, arrays)].set(values.astype(x.dtype))


def _decode(x: Array, index: Index, arrays: tuple[Array, ...]) -> tuple[Any, ...]:
    """The index as NumPy writes it, with its range checked: JAX would clamp it."""
    items = list(_items(index, iter(arrays)))
    axes = sum(item is not None and item is not Ellipsis for item, _ in items)
    if axes > x.ndim:
        raise ShapeError(f"The index has {axes} axes, but the array only {x.ndim}. Drop some.")
    axis = 0
    for item, masked in items:
        if item is None or item is Ellipsis:
            axis += 0 if item is None else x.ndim - axes
            continue
        size = x.shape[axis]
        if masked not in (None, size):
            raise ShapeError(f"Axis {axis} has size {size}, but its mask {masked}. Match them.")
        problem = f"is outside axis {axis}, of size {size}. Use -{size} to {size - 1}."
        if isinstance(item, int) and not -size <= item < size:
            raise ShapeError(f"The index {item} {problem}")
        if isinstance(item, Array) and masked is None:
            require((item >= -size) & (item < size), f"The index {CAME} {problem}", item)
        axis += 1
    return tuple(item for item, _ in items)


def _items(index: Index, arrays: Iterator[Array]) -> Iterator[tuple[Any, int | None]]:
    """Each entry, with the size of the mask's axis if it comes from one."""
    for entry in index:
        if entry == "mask":
            yield from [(next(arrays), size) for size in next(arrays).shape]
        elif entry == "array":
            yield next(arrays).astype(int), None
        elif isinstance(entry, tuple):
            yield slice(*entry), None
        else:
            yield Ellipsis if entry == "..." else entry, None
