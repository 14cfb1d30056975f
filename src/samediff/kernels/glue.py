"""The steps of a traced function as calls of a `Script`. The small ones go to native/glue.cc."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from samediff.kernels import product
from samediff.kernels.library import Library
from samediff.kernels.script import Script
from samediff.kernels.steps import Step, Value
from samediff.kernels.views import View, loops

_OF_FLOATS = (
    *("add", "sub", "mul", "div", "max", "min", "neg", "exp", "tanh", "logistic"),
    *("lt", "gt", "ge", "eq", "ne", "convert_element_type"),
)
_FUNCTIONS = (
    *(("copy", None), ("select_n", "bool")),
    *((name, "float32") for name in _OF_FLOATS),
    *(("add", "int32"), ("lt", "int32")),
)
"""A primitive and the type of its first operand, in the order of `Map` in native/glue.cc."""
_REDUCTIONS = {"reduce_sum": "row_sums", "reduce_max": "row_maxima"}
_MOST_ARRAYS = 16  # As in native/direct.cc


class NeedsXlaError(Exception):
    """A step is not among those known here, or XLA would be faster."""


class Glue:
    """Writes steps into `script`, and keeps the view of each value."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.elements = self.from_kernels = 0
        """How many the small steps pass over, and how many the kernels give."""
        self.kernels = 0
        self.script = Script()
        self.views: dict[Value, View] = {}
        self.constants: dict[int, np.ndarray[Any, Any]] = {}
        """By their slots."""

    @property
    def steps(self) -> int:
        """The number of calls that are not to kernels."""
        return len(self.script) - self.kernels

    def view(self, value: Value) -> View:
        if value not in self.views:
            array = np.array(value.constant, value.aval.dtype, order="C")
            self.views[value] = view = self.given(value.aval)
            self.constants[view.slot] = array
        return self.views[value]

    def given(self, kind: Any) -> View:
        """A slot for an array that comes from outside, or goes there."""
        if kind.dtype not in (np.float32, np.int32):
            raise NeedsXlaError(kind)
        return self.script.new(kind)

    def write(self, step: Step) -> None:
        if step.name == "ffi_call":
            results = self._kernel(step)
        elif step.name == "split":
            x = self.view(step.inputs[0])
            ends = accumulate(map(int, step.params["sizes"]), initial=0)
            results = [x.along(step.params["axis"], range(*pair)) for pair in pairwise(ends)]
        elif len(step.outputs) == 1 and step.outputs[0].aval.dtype in (np.float32, np.int32, bool):
            results = [self._moved(step) or self._computed(step)]
        else:
            raise NeedsXlaError(step.name)
        self.views.update(zip(step.outputs, results, strict=True))

    def copy(self, x: View, target: View) -> View:
        return self._map(0, [x], target)

    def _kernel(self, step: Step) -> list[View]:
        params = step.params
        handler = self._library.handler_of(params["target_name"])
        is_wide = len(step.inputs) + len(step.outputs) > _MOST_ARRAYS
        if handler is None or is_wide or params["input_output_aliases"]:
            raise NeedsXlaError(params["target_name"])
        operands = [self._compact(self.view(x)) for x in step.inputs]
        results = [self.script.new(y.aval) for y in step.outputs]
        self.kernels += 1
        self.from_kernels += sum(y.size for y in results)
        self.script.call(handler, operands, results, **{k: x.val for k, x in params["attributes"]})
        return results

    def _moved(self, step: Step) -> View | None:
        """The result of a step that only rearranges."""
        params, y = step.params, step.outputs[0]
        if not step.inputs:
            return None
        x = self.view(step.inputs[0])
        match step.name:
            case "stop_gradient" | "copy" | "convert_element_type" if x.dtype == y.aval.dtype:
                return x
            case "transpose":
                return x.with_axes(params["permutation"])
            case "squeeze":
                return x.with_axes(
                    [n for n in range(len(x.shape)) if n not in params["dimensions"]]
                )
            case "broadcast_in_dim":
                return x.spread(y.shape, params["broadcast_dimensions"])
            case "reshape":
                order = params["dimensions"] or range(len(x.shape))
                return self._compact(x.with_axes(order)).reshaped(y.shape)
            case "rev":
                for axis in params["dimensions"]:
                    x = x.along(axis, range(x.shape[axis])[::-1])
                return x
            case "slice":
                strides = params["strides"] or [1] * len(x.shape)
                ranges = map(range, params["start_indices"], params["limit_indices"], strides)
                for axis, indices in enumerate(ranges):
                    x = x.along(axis, indices)
                return x
        return None

    def _computed(self, step: Step) -> View:
        operands, y = [*map(self.view, step.inputs)], self.script.new(step.outputs[0].aval)
        function = step.name, str(operands[0].dtype) if operands else None
        if step.name == "concatenate":
            axis, start = step.params["dimension"], 0
            for x in operands:
                self.copy(x, y.along(axis, range(start, start := start + x.shape[axis])))
        elif step.name == "dot_general" and (dot := product.as_it_is(step)):
            absent = [View.whole(y.slot, np.float32, [0])] * 4
            factors = [self._compact(self.view(x)) for x in dot.operands]
            self.elements += factors[0].size * dot.layout[1].size // 16
            self.script.call("product", factors + absent, [y], dot.layout, [-np.inf, np.inf])
        elif step.name in _REDUCTIONS and function[1] == "float32" and operands[0].size:
            (x,), axes = operands, step.params["axes"]
            rows = x.with_axes([*(n for n in range(len(x.shape)) if n not in axes), *axes])
            self.elements += x.size
            self.script.call(_REDUCTIONS[step.name], [self._compact(rows)], [y])
        elif function in _FUNCTIONS and _is_plain(step):
            spread = [x.spread(y.shape, range(len(x.shape))) for x in operands]
            self._map(_FUNCTIONS.index(function), spread, y)
        else:
            raise NeedsXlaError(step.name)
        return y

    def _compact(self, x: View) -> View:
        return x if x.is_compact else self.copy(x, self.script.new(x))

    def _map(self, function: int, operands: Sequence[View], y: View) -> View:
        self.elements += y.size
        three = [*operands, *operands, *operands][:3]
        *outer, inner = axes = loops([*three, y])
        if outer and inner[0] < min(16, outer[-1][0]):  # Vectors run along the last loop.
            axes[-2:] = inner, outer[-1]
        if y.size:
            self.script.call("map", three, [y], [function, *np.ravel(axes)])
        return y


def _is_plain(step: Step) -> bool:
    """Whether it is the form of its primitive that the C++ has."""
    if step.name == "convert_element_type":
        return bool(step.params["new_dtype"] == np.int32)
    return step.name != "select_n" or len(step.inputs) == 3
