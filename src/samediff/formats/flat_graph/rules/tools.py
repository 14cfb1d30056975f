"""What the rules share. A size is a number where it is known, and else a variable."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from samediff.errors import UnsupportedError
from samediff.ops import base
from samediff.ops.table import Tensor, is_float, is_symbolic, leaves

Rule = Callable[..., Any]


def rank(x: Tensor) -> int:
    if x.ndim is None:
        raise UnsupportedError("of a tensor whose rank is not stated")
    return int(x.ndim)


def size(x: Tensor, axis: int) -> Any:
    known = x.shape[axis % rank(x)]
    return x.length(axis % rank(x)) if known is None else known


def sizes(x: Tensor) -> list[Any]:
    return [size(x, axis) for axis in range(rank(x))]


def product(items: Sequence[Any]) -> Any:
    return math.prod(items[1:], start=items[0]) if items else 1


def fixed(item: Any, what: str) -> Any:
    """`item`, if it is known before the graph runs."""
    if item is None or any(map(is_symbolic, leaves((item,)))):
        raise UnsupportedError(f"with {what} that only a run will tell")
    return item


def axes_of(x: Tensor, axis: Any) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank(x)))
    return tuple(sorted(normalize_axis_tuple(fixed(axis, "axes"), rank(x))))


def constant(beside: Tensor, value: Any, dtype: Any = None) -> Tensor:
    """`value` in the graph of `beside`, by default with its type."""
    array = np.asarray(value).astype(dtype or beside.dtype)
    return beside.graph._variable(beside.graph._graph.as_value(array))


def full(beside: Tensor, shape: Sequence[Any], value: Any = 0, dtype: Any = None) -> Tensor:
    return base.fill(constant(beside, value, dtype), shape=tuple(shape))


def iota(beside: Tensor, count: Any) -> Tensor:
    """The whole numbers below `count`."""
    if is_symbolic(count):
        return base.arange(stop=count, dtype="int64")
    return constant(beside, np.arange(count), "int64")


def floats(x: Tensor, beside: Tensor = None) -> Tensor:
    if is_float(x.dtype):
        return x
    return x.astype(x.graph.floats if beside is None else floats(beside).dtype)


def learns(x: Tensor) -> bool:
    """Whether training passes a gradient through `x`."""
    return bool(is_symbolic(x) and x.graph.learns(x))


def along(x: Tensor, axis: int, index: Any) -> Tensor:
    return x[*[slice(None)] * (axis % rank(x)), index]


def moved(x: Tensor, source: Any, destination: Any) -> Tensor:
    """NumPy's `moveaxis`."""
    order = np.moveaxis(np.empty(range(rank(x)), bool), source, destination).shape
    return x.permute(order)


def merged(x: Tensor, axis: Any) -> Tensor:
    """`x` with these axes last, as one."""
    axes, count = axes_of(x, axis), rank(x)
    x = moved(x, axes, range(count - len(axes), count))
    shape, kept = sizes(x), count - len(axes)
    return x if len(axes) == 1 else x.reshape([*shape[:kept], product(shape[kept:])])


def unmerged(lines: Tensor, x: Tensor, axis: Any) -> Tensor:
    """Undo `merged(x, axis)`."""
    axes, count = axes_of(x, axis), rank(x)
    if len(axes) != 1:
        lines = lines.reshape([*sizes(lines)[:-1], *(size(x, k) for k in axes)])
    return moved(lines, range(count - len(axes), count), axes)


def to_last(x: Tensor, channels_last: bool) -> Tensor:
    return x if channels_last else moved(x, 1, -1)


def from_last(x: Tensor, channels_last: bool) -> Tensor:
    return x if channels_last else moved(x, -1, 1)


def share(condition: Tensor, like: Tensor) -> Tensor:
    """1 where `condition` holds, and else 0."""
    return condition.astype(like.dtype)


def root(squares: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0."""
    zero = share(squares == 0, squares)
    return (squares + zero) ** 0.5 * (1 - zero)


def ratio(x: Tensor, divisor: Tensor) -> Tensor:
    """A quotient that is 0 where the divisor is."""
    zero = share(divisor == 0, divisor)
    return x / (divisor + zero) * (1 - zero)


def limits(x: Tensor) -> Any:
    """The range of the type of `x`, in `min` and `max`."""
    info: Any = cast(Any, jnp.finfo if is_float(x.dtype) else jnp.iinfo)(x.dtype)
    number = float if is_float(x.dtype) else int
    return SimpleNamespace(min=number(info.min), max=number(info.max))


def listed(items: Any) -> tuple[Any, ...]:
    """An attribute that is a number, several, or a variable for either."""
    if is_symbolic(items) and rank(items):
        return tuple(items[k] for k in range(fixed(items.shape[0], "a number of axes")))
    return items if isinstance(items, tuple) else (items,)
