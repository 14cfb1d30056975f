"""`SDVariable`: a value of a graph, with NumPy's operators and methods."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from samediff import ops
from samediff.arrays import Array
from samediff.config import is_whole
from samediff.errors import ConfigError, ShapeError
from samediff.graph import edits, gradients, indexing, intake, reshaping
from samediff.graph.model import Value
from samediff.ops.table import Op, Tensor, describe, is_float

if TYPE_CHECKING:
    from samediff.graph.samediff import SameDiff

Axis = int | tuple[int, ...] | None
_Binary = Callable[["SDVariable", Any], "SDVariable"]


def _operator(op: Callable[..., Tensor]) -> _Binary:
    return lambda self, other: op(self, other)


def _operators(op: Callable[..., Tensor]) -> tuple[_Binary, _Binary]:
    """An operator and its reflection."""
    return _operator(op), lambda self, other: op(other, self)


def _reduction(op: Callable[..., Tensor]) -> Callable[..., "SDVariable"]:
    def reduce(self: "SDVariable", axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return op(self, axis=axis, keepdims=keepdims)

    reduce.__name__, reduce.__doc__ = op.__name__, f"`ops.base.{op.__name__}` of it."
    return reduce


class SDVariable:
    """A variable, constant, placeholder or array of a `SameDiff` graph, which makes them.

    Operators and ops add to the graph, and take arrays and numbers too. `==` compares element by
    element, and indexing is NumPy's.
    """

    __array_ufunc__ = None  # So that `ndarray + variable` comes here.
    __array_priority__ = 1000

    def __init__(self, sd: "SameDiff", value: Value) -> None:
        self._sd, self._value = sd, value

    # What it is

    @property
    def graph(self) -> "SameDiff":
        """The graph that it belongs to."""
        return self._sd

    @property
    def name(self) -> str:
        """Its name, with its name scopes."""
        return self._value.name

    @property
    def kind(self) -> str:
        """ "variable" (trained), "constant", "placeholder" (fed) or "array" (computed)."""
        return self._value.kind

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._value.dtype

    @property
    def shape(self) -> Any:
        """A tuple with None for each size that only a run will tell. None if the rank varies."""
        if (shape := self._value.shape) and self._sd._graph.like_arrays:
            return tuple(self.length(axis) if n is None else n for axis, n in enumerate(shape))
        return shape

    @property
    def ndim(self) -> int | None:
        return None if self._value.shape is None else len(self._value.shape)

    @property
    def op(self) -> str | None:
        """The name of the op that computes it."""
        return self._value.node.op if self._value.node else None

    @property
    def inputs(self) -> tuple["SDVariable", ...]:
        """The variables that its op reads."""
        reads = self._value.node.reads if self._value.node else ()
        return tuple(map(self._sd._variable, dict.fromkeys(reads)))

    def __repr__(self) -> str:
        return f"<SDVariable {self.name!r}: {self.kind}, {describe(self.dtype, self._value.shape)}>"

    # Its contents

    def eval(self, feeds: Mapping[Any, Any] | None = None, *, training: bool = False) -> Array:
        """Compute it, given an array for each placeholder that it needs."""
        if self._sd.eager and not feeds and not training:
            return self.value
        return self._sd.output(feeds or {}, self, training=training)[self.name]

    @property
    def value(self) -> Array:
        """A copy of what it holds. That of a variable or a constant can be assigned."""
        sd, value = self._sd, self._own()
        if value.is_stored:
            return sd._graph.store.read(value)
        now = sd._runner.computed(value) if sd.eager and value.scope is None else None
        return sd.output({}, self)[self.name] if now is None else now

    @value.setter
    def value(self, array: Any) -> None:
        if not (value := self._own()).is_stored:
            raise ConfigError(
                f"Only a variable or a constant holds a value, but {self.name!r} is of the kind "
                f"{self.kind!r}. Feed it by name when you run the graph."
            )
        new = intake.fitting(array, value).astype(value.dtype, order="C")
        self._sd._graph.store.write(value, new)
        if not value.is_inexact:  # It may serve as a size.
            reshaping.refresh(self._sd._graph, [value])

    # Gradients

    def mark_as_loss(self, is_loss: bool = True) -> Self:
        """Count it among the losses, all of whose elements are summed; or no longer."""
        graph, value = self._sd._graph, edits.check_top_level(self._own(), "A loss")
        if is_loss and not is_float(value.dtype):
            raise ConfigError(f"A loss must hold floats, but {value!r} does not. Cast it first.")
        others = tuple(loss for loss in graph.losses if loss is not value)
        graph.losses = (*others, value) if is_loss else others
        return self

    @property
    def has_gradient(self) -> bool:
        """Whether floating-point values lead from it to a loss."""
        return is_float(self.dtype) and self._own() in gradients.sources(self._sd._graph.losses)

    @property
    def gradient(self) -> "SDVariable":
        """The derivative by it of the losses that are marked now, as a variable of the graph."""
        return self._sd._gradient_of(self._own())

    # Editing

    def rename(self, name: str) -> Self:
        edits.rename(self._sd._graph, self._own(), name)
        return self

    def dup(self) -> "SDVariable":
        """For a variable or a constant, another that starts out equal; else, its identity."""
        graph, value = self._sd._graph, self._own()
        if not value.is_stored:
            return self._apply(ops.base.identity)
        name = graph.automatic_name(value.name.rpartition("/")[2])
        return self._sd._variable(graph.add_stored(name, value.kind, self.value))

    def convert_to_constant(self) -> Self:
        """Freeze a variable: training leaves it as it is."""
        edits.convert(self._sd._graph, self._own(), "constant")
        return self

    def convert_to_variable(self) -> Self:
        """Have training change a constant."""
        edits.convert(self._sd._graph, self._own(), "variable")
        return self

    def add_control_dependency(self, *others: "SDVariable") -> Self:
        """Compute `others` whenever it is computed, so that their checks are made."""
        edits.add_dependencies(self._sd._graph, self._own(), [*map(self._sd._value, others)])
        return self

    def replace_with(self, other: "SDVariable") -> None:
        """Have all that reads it read `other` instead, except `other`'s own computation."""
        edits.replace(self._sd._graph, self._own(), self._sd._value(other))

    def update_in_fit(self, new: "SDVariable | None") -> Self:
        """Have each step of `fit` set this constant to `new`, as for running statistics."""
        value = None if new is None else self._sd._value(new)
        edits.update_in_fit(self._sd._graph, self._own(), value)
        return self

    # Operators

    __add__, __radd__ = _operators(ops.math.add)
    __sub__, __rsub__ = _operators(ops.math.subtract)
    __mul__, __rmul__ = _operators(ops.math.multiply)
    __truediv__, __rtruediv__ = _operators(ops.math.divide)
    __floordiv__, __rfloordiv__ = _operators(ops.math.floor_divide)
    __mod__, __rmod__ = _operators(ops.math.mod)
    __pow__, __rpow__ = _operators(ops.math.power)
    __matmul__, __rmatmul__ = _operators(ops.base.matmul)
    __and__, __rand__ = _operators(ops.bitwise.and_)
    __or__, __ror__ = _operators(ops.bitwise.or_)
    __xor__, __rxor__ = _operators(ops.bitwise.xor)
    __lshift__, __rlshift__ = _operators(ops.bitwise.left_shift)
    __rshift__, __rrshift__ = _operators(ops.bitwise.right_shift)
    __lt__, __gt__ = _operator(ops.base.less), _operator(ops.base.greater)
    __le__, __ge__ = _operator(ops.base.less_equal), _operator(ops.base.greater_equal)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return NotImplemented if _is_no_number(other) else ops.base.equal(self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if _is_no_number(other) else ops.base.not_equal(self, other)

    def __neg__(self) -> "SDVariable":
        return self._apply(ops.math.negative)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> "SDVariable":
        return self._apply(ops.math.abs)

    def __invert__(self) -> "SDVariable":
        return self._apply(ops.bitwise.invert)

    def __bool__(self) -> bool:
        raise ConfigError(
            f"{self.name!r} is part of a graph, and is neither true nor false. To branch on it use "
            "sd.cond or ops.base.where, for logic &, | and ~, and to compare variables `is`."
        )

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise ConfigError(
            f"{self.name!r} is part of a graph, and NumPy cannot take it, alone or in a list. Use "
            "its `eval()`; give an op several as `*variables`, or join them with ops.base.stack."
        )

    def mmul(
        self, other: Any, *, transpose_a: bool = False, transpose_b: bool = False
    ) -> "SDVariable":
        """The matrix product, as `@` gives."""
        return self._apply(ops.base.matmul, other, transpose_a=transpose_a, transpose_b=transpose_b)

    def dot(self, other: Any, axis: Axis = None, *, keepdims: bool = False) -> "SDVariable":
        """The sum of the products of the elements, as in DL4J. For matrices use `@`."""
        if self._sd._graph.like_arrays:
            second_last = -min(getattr(other, "ndim", None) or np.ndim(other), 2)
            return self._apply(ops.base.tensordot, other, axes=((-1,), (second_last,)))
        return self._apply(ops.base.dot, other, axis=axis, keepdims=keepdims)

    def squared_difference(self, other: Any) -> "SDVariable":
        return self._apply(ops.math.squared_difference, other)

    def assign(self, value: Any) -> "SDVariable":
        """A new array with its shape and dtype that holds `value`. To change it, set `.value`."""
        return self._apply(ops.base.assign, value)

    def astype(self, dtype: Any) -> "SDVariable":
        return self._apply(ops.base.cast, dtype=intake.dtype_of(dtype, "astype").name)

    # Reductions

    sum, mean, prod = map(_reduction, (ops.base.sum, ops.base.mean, ops.base.prod))
    min, max = map(_reduction, (ops.base.min, ops.base.max))
    argmin, argmax = map(_reduction, (ops.base.argmin, ops.base.argmax))
    norm1, norm2, normmax = map(_reduction, (ops.base.norm1, ops.base.norm2, ops.base.normmax))
    any, all = map(_reduction, (ops.base.any, ops.base.all))

    def std(
        self, axis: Axis = None, *, keepdims: bool = False, bias_corrected: bool = False
    ) -> "SDVariable":
        """The standard deviation. With `bias_corrected`, the divisor is `n - 1`."""
        return self._apply(
            ops.base.std, axis=axis, keepdims=keepdims, bias_corrected=bias_corrected
        )

    def var(
        self, axis: Axis = None, *, keepdims: bool = False, bias_corrected: bool = False
    ) -> "SDVariable":
        """The variance. With `bias_corrected`, the divisor is `n - 1`."""
        return self._apply(
            ops.base.var, axis=axis, keepdims=keepdims, bias_corrected=bias_corrected
        )

    # Shapes. Sizes may be variables.

    def runtime_shape(self) -> "SDVariable":
        """Its shape in each run, as a vector."""
        return self._apply(ops.base.shape)

    def rank(self) -> "SDVariable":
        """Its number of axes in each run."""
        return self._apply(ops.base.rank)

    def length(self, axis: int | None = None) -> "SDVariable":
        """Its number of elements in each run, or the size of `axis`."""
        return self._apply(ops.base.size, axis=axis)

    def reshape(self, *shape: Any) -> "SDVariable":
        """Give it these sizes, one of which may be -1."""
        return self._apply(ops.base.reshape, shape=_spread(shape))

    def permute(self, *axes: Any) -> "SDVariable":
        """Reorder the axes; with none given, reverse them."""
        return self._apply(ops.base.permute, axes=_spread(axes or self._axes()[::-1]))

    transpose = permute

    @property
    def T(self) -> "SDVariable":  # noqa: N802
        return self.permute()

    def swapaxes(self, first: int, second: int) -> "SDVariable":
        axes = self._axes()
        if not all(is_whole(axis, -len(axes)) and axis < len(axes) for axis in (first, second)):
            raise ShapeError(f"{self._value!r} has no axes {first} and {second} to swap.")
        axes[first], axes[second] = axes[second], axes[first]
        return self.permute(axes)

    def squeeze(self, axis: Axis = None) -> "SDVariable":
        return self._apply(ops.base.squeeze, axis=axis)

    # Indexing

    def __getitem__(self, index: Any) -> "SDVariable":
        with self._sd._graph.all_or_nothing():
            entries, arrays = indexing.encode(index)
            return self._apply(indexing.get, *arrays, index=entries)

    def put(self, index: Any, values: Any) -> "SDVariable":
        """A copy with `values` at `index`. Write slices with `np.s_`: `x.put(np.s_[:, 0], 1)`."""
        with self._sd._graph.all_or_nothing():
            entries, arrays = indexing.encode(index)
            return self._apply(indexing.put, values, *arrays, index=entries)

    def __setitem__(self, index: Any, values: Any) -> None:
        raise ConfigError(
            f"{self.name!r} cannot be changed in place. Write y = x.put(np.s_[...], values)."
        )

    def __iter__(self) -> Iterator["SDVariable"]:
        if not (shape := self._value.shape) or shape[0] is None:
            raise ShapeError(
                f"Python can loop only over a first axis of known size, but got {self._value!r}. "
                "Use sd.scan."
            )
        return (self[index] for index in range(shape[0]))

    def __samediff_op__(
        self, op: Op, inputs: tuple[Tensor, ...], attributes: Mapping[str, Any]
    ) -> Tensor:
        return self._sd._add_op(op, inputs, attributes)

    def _apply(self, op: Callable[..., Tensor], *others: Any, **attributes: Any) -> "SDVariable":
        result: SDVariable = op(self, *others, **attributes)
        return result

    def _own(self) -> Value:
        return self._sd._value(self)

    def _axes(self) -> list[int]:
        if self.ndim is None:
            raise ShapeError(f"The rank of {self.name!r} is not known. Give `permute` every axis.")
        return list(range(self.ndim))


def _spread(items: Any) -> Any:
    """Sizes given one by one, or as one sequence."""
    whole = len(items) == 1 and (
        isinstance(items[0], tuple | list) or getattr(items[0], "ndim", None)
    )
    return items[0] if whole else items


def _is_no_number(value: object) -> bool:
    return value is None or isinstance(value, str)
