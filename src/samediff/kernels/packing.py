"""What prediction computes from the weights alone: once, and not in every call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array

from samediff.kernels.library import Library, floats
from samediff.kernels.primitive import KERNELS
from samediff.kernels.program import Call
from samediff.kernels.steps import Step, Value

_SIZES = range(1 << 12, 1 << 24)  # A smaller array stays in the cache, and a larger is not doubled.
_WINOGRAD_PLANES = 36
_DEEPEST, _LONGEST = 16, 256  # The steps of a formula: one after another, and in all
_NO_PREPARATION = {"dot_general", "conv_general_dilated", "dynamic_slice", "gather", "iota"}
_VIEWS = {"reshape", "squeeze", "broadcast_in_dim", "stop_gradient", "copy"}

Formula = int | tuple[Any, ...]
"""The place of a weight, or a function and the formulas of its arguments.

Equal formulas give equal arrays, so programs for all shapes can share those.
"""


@dataclass(frozen=True)
class Pack:
    """Lays out an array as the matrix with these sizes and strides."""

    library: Library
    depth: int
    columns: int
    strides: tuple[int, int] | None
    """None for a filter that becomes Winograd's planes."""

    @property
    def type(self) -> jax.ShapeDtypeStruct:
        count = 1 if self.strides else _WINOGRAD_PLANES
        return floats(1, 1, count, self.library.packed_floats(self.depth, self.columns))

    def __call__(self, weights: Array) -> Any:
        name = "pack" if self.strides else "pack_winograd"
        layout = np.array([self.depth, self.columns, *(self.strides or ())], np.int64)
        return self.library.call(name, self.type, weights, layout=layout)


@dataclass(frozen=True)
class _Bound:
    primitive: Any
    params: tuple[tuple[str, Any], ...]
    result: int | None
    """Which, if there are several."""

    @classmethod
    def giving(cls, value: Value) -> "_Bound | None":
        if not (step := value.step) or not _is_preparation(step):
            return None
        primitive, params = step.equation.primitive, (*step.params.items(),)
        if step.name == "split":
            return cls(primitive, params, step.outputs.index(value))
        return None if primitive.multiple_results else cls(primitive, params, None)

    def __call__(self, *inputs: Array) -> Any:
        found = self.primitive.bind(*inputs, **dict(self.params))
        return found if self.result is None else found[self.result]


@dataclass(frozen=True)
class _Number:
    dtype: np.dtype[Any]
    bits: bytes

    def __call__(self) -> Any:
        return np.frombuffer(self.bits, self.dtype)[0]


class Packs:
    """What the rules ask for while they search one program. Each becomes an argument of it."""

    def __init__(self, library: Library, weights: int) -> None:
        """The first `weights` arguments of the program seldom change."""
        self._library, self._weights, self._steps_left = library, weights, 0
        self.values: dict[Formula, Value] = {}

    def request(
        self, value: Value, depth: int, columns: int, strides: tuple[int, int] | None
    ) -> Value | None:
        """The packed form of `value`, if that follows from weights and repays it."""
        while (step := value.made_by("reshape")) and not step.params.get("dimensions"):
            value = step.inputs[0]
        if not (strides is None or value.aval.size in _SIZES):
            return None
        pack = Pack(self._library, depth, columns, strides)
        return self.derived(pack, [value], pack.type)

    def beforehand(self, step: Step) -> Call | None:
        """The rule for any other step on weights alone, whose result is no larger than they are."""
        y = step.outputs[0]
        if step.equation.primitive.multiple_results or step.name in _VIEWS:
            return None
        most = min(sum(x.aval.size for x in step.inputs), _SIZES.stop)
        if y.aval.dtype != np.float32 or y.aval.size > most or not (bound := _Bound.giving(y)):
            return None
        made = self.derived(bound, step.inputs, y.aval)
        return Call([made], itemgetter(made)) if made else None

    def derived(
        self, function: Callable[..., Any], inputs: Sequence[Value], kind: Any
    ) -> Value | None:
        """The result of a hashable function, if its inputs follow from weights in a few steps."""
        self._steps_left = _LONGEST
        formula = self._applied(function, inputs, _DEEPEST)
        if formula is None or not _has_weight(formula):  # Else it could be for a loop's body.
            return None
        return self.values.setdefault(formula, Value(kind))

    def _applied(self, function: Any, inputs: Sequence[Value], depth: int) -> Formula | None:
        arguments = []
        for x in inputs:
            if (formula := self._formula(x, depth)) is None:
                return None
            arguments.append(formula)
        return function, *arguments

    def _formula(self, value: Value, depth: int) -> Formula | None:
        if value.place is not None:
            return value.place if value.place < self._weights else None
        if isinstance(value.constant, int | float | np.generic | np.ndarray) and not value.shape:
            return (
                _Number(value.aval.dtype, np.array(value.constant, value.aval.dtype).tobytes()),
            )
        if not (depth and self._steps_left and value.step and (bound := _Bound.giving(value))):
            return None
        self._steps_left -= 1
        return self._applied(bound, value.step.inputs, depth - 1)


def _is_preparation(step: Step) -> bool:
    """Whether it is light work on whole arrays.

    A product may be the model itself, on an input that is kept in a variable. A part of a weight,
    or a weight spread out, is mostly cut to the size of the data, and would be kept for each size.
    """
    (x, *_), y = step.inputs or step.outputs, step.outputs[0]
    if step.name == "slice":
        return y.shape == (1, *x.shape[1:])  # As one direction of a recurrent layer is
    if step.name == "broadcast_in_dim":
        return bool(x.aval.size == y.aval.size)
    return step.name not in _NO_PREPARATION and step.name not in KERNELS


def _has_weight(formula: Formula) -> bool:
    return isinstance(formula, int) or any(map(_has_weight, formula[1:]))
