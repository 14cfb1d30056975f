"""Tensors whose values are known while importing, and the arithmetic on sizes that makes them.

Exporters spell `x.reshape(len(x), 12, -1)` as a dozen nodes on vectors. Those are worked out here,
entry by entry, so that the graph gets one op whose settings are numbers wherever they can be.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from samediff import ops
from samediff.arrays import Array
from samediff.formats.onnx.tensors import dtype_of
from samediff.graph import SDVariable
from samediff.ops.table import Tensor, is_float

_MOST_VALUES = 256


@dataclass(frozen=True, eq=False)
class Open:
    """An int64 that only a run will tell. NumPy would look inside a bare variable."""

    variable: SDVariable


@dataclass(eq=False)
class Known:
    """A tensor that joins the graph only if an op reads it. Some entries may be `Open`."""

    array: Array
    name: str = ""
    is_stored: bool = False
    """Whether the file lists it among its initializers."""

    @property
    def is_whole(self) -> bool:
        return bool(self.array.dtype != object)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype if self.is_whole else np.dtype(np.int64)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def is_weight(self) -> bool:
        """Scalars are factors and epsilons, and what holds an infinity is a mask."""
        is_candidate = self.is_stored and is_float(self.dtype) and self.array.ndim > 0
        return is_candidate and bool(np.isfinite(self.array).all())

    def entries(self) -> Any:
        """The values in nested tuples, with a variable for each that is open."""

        def unpacked(item: Any) -> Any:
            return tuple(map(unpacked, item)) if isinstance(item, list) else _bare(item)

        return unpacked((self.array.astype(float) if is_float(self.dtype) else self.array).tolist())


def vector(entries: Sequence[Any]) -> Known:
    """A vector of int64, from numbers and scalar variables."""
    return _settled(np.array([*map(_wrapped, entries)], object))


def fold(op: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Known | None:
    """The result of a node on small known tensors, if it is one of those that compute sizes."""
    given = [x for x in inputs if x is not None]
    if op not in _FOLDS or not given or not all(map(_is_foldable, given)):
        return None
    arrays = [x and x.array for x in inputs]
    # What is not worked out here is left to the op's translator, which also reports any fault.
    with suppress(TypeError, ValueError, IndexError, ArithmeticError), np.errstate(all="ignore"):
        return _settled(np.asarray(_FOLDS[op](*arrays, **attributes)))
    return None


def _is_foldable(x: Any) -> bool:
    return isinstance(x, Known) and x.array.size <= _MOST_VALUES and not x.is_weight


def _bare(entry: Any) -> Any:
    return entry.variable if isinstance(entry, Open) else entry


def _wrapped(entry: Any) -> Any:
    return Open(entry) if isinstance(entry, SDVariable) else entry


def _settled(array: Array) -> Known:
    if array.dtype == object and not any(isinstance(entry, Open) for entry in array.flat):
        array = array.astype(np.int64)
    return Known(array)


def _whole(*arrays: Array) -> tuple[Array, ...]:
    if any(array.dtype == object for array in arrays):
        raise TypeError("an entry is open")
    return arrays


def _by_entry(function: Callable[..., Tensor]) -> Callable[[Array, Array], Array]:
    """Arithmetic that adds a scalar op to the graph for each open entry."""
    each = np.frompyfunc(lambda a, b: _wrapped(function(_bare(a), _bare(b))), 2, 1)

    def apply(a: Array, b: Array) -> Array:
        _check_size(np.broadcast_shapes(a.shape, b.shape))
        if object in (a.dtype, b.dtype):
            return np.asarray(each(a, b), object)
        return np.asarray(function(a, b), a.dtype)

    return apply


def _check_size(shape: Sequence[int]) -> Sequence[int]:
    if np.prod(shape, dtype=float) > _MOST_VALUES:
        raise ValueError("the result is large")
    return shape


def _divide(a: Any, b: Any) -> Tensor:
    if isinstance(a, SDVariable) or isinstance(b, SDVariable):
        return ops.math.truncate_divide(a, b)
    if is_float(np.asarray(a).dtype):
        return a / b
    if not np.all(b):
        raise ZeroDivisionError
    quotient = (a - np.fmod(a, b)) // b
    return quotient if isinstance(a, np.ndarray) else int(quotient)


def _equal(a: Array, b: Array) -> Array:
    def decide(m: Any, n: Any) -> bool:
        if isinstance(n, Open) or (
            isinstance(m, Open) and (m.variable.op != "base.size" or n >= 0)
        ):
            raise TypeError("only a run will tell")
        return bool(m == n)

    return np.asarray(np.frompyfunc(decide, 2, 1)(a, b), bool)


def _cast(x: Array, *, to: int, **_for_float8: Any) -> Array:
    if dtype_of(to) == np.int64 and x.dtype == object:
        return x
    return _whole(x)[0].astype(dtype_of(to))


def _slice(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    index = [slice(None)] * x.ndim
    for place, axis in enumerate(range(len(starts)) if axes is None else axes):
        start = max(starts[place], -x.shape[axis])  # Going back, Python would find nothing there.
        index[axis] = slice(start, ends[place], None if steps is None else steps[place])
    return x[tuple(index)]


def _reshape(x: Array, shape: Any, *, allowzero: int = 0) -> Array:
    return x.reshape([n if n or allowzero else x.shape[axis] for axis, n in enumerate(shape)])


def _range(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    steps = range(start.item(), limit.item(), delta.item())
    _check_size([len(steps)])
    return np.array(steps, start.dtype)


def _filled(shape: Array, *, value: Array | None = None) -> Array:
    sizes = _check_size(_whole(shape)[0].tolist())
    return np.full(sizes, np.float32(0) if value is None else value.reshape(()))


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: function(*_whole(*arrays))


_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": _by_entry(operator.add),
    "Sub": _by_entry(operator.sub),
    "Mul": _by_entry(operator.mul),
    "Div": _by_entry(_divide),
    "Equal": _equal,
    "Cast": _cast,
    "Slice": _slice,
    "Reshape": _reshape,
    "Range": _range,
    "ConstantOfShape": _filled,
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Gather": lambda x, indices, *, axis=0: np.asarray(x.take(indices, axis), x.dtype),
    "Squeeze": lambda x, axes=None: x.squeeze(None if axes is None else tuple(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(np.ravel(axes))),
    "Transpose": lambda x, *, perm=None: x.transpose(perm),
    "Where": lambda condition, x, y: np.where(condition, x, y),
    "Mod": _by_entry(operator.mod),
    "Neg": _strict(np.negative),
    "Abs": _strict(np.abs),
    "Sqrt": _strict(np.sqrt),
    "Floor": _strict(np.floor),
    "Ceil": _strict(np.ceil),
    "Less": _strict(np.less),
    "Greater": _strict(np.greater),
    "Not": _strict(np.logical_not),
    "And": _strict(np.logical_and),
    "Or": _strict(np.logical_or),
}
