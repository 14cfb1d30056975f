"""Putting off the transpose after a kernel, so that it meets the one before the next, and both go.

The kernels have the channels last. A graph with the channels first, as one from ONNX is, wraps each
in two transposes, and the activations and sums between those would hide from the kernels' rules.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from samediff.kernels.steps import Step, Value

_BY_ELEMENT = {
    *("add", "add_any", "sub", "mul", "div", "max", "min", "neg", "abs", "sign", "clamp"),
    *("exp", "expm1", "log", "log1p", "tanh", "logistic", "erf", "erfc"),
    *("pow", "integer_pow", "square", "sqrt", "rsqrt"),
    *("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not", "select_n"),
    *("convert_element_type", "stop_gradient", "copy"),
}
_ALONG_AXIS = {"concatenate": "dimension", "split": "axis"}
_REDUCTIONS = {"reduce_sum", "reduce_max"}
_KEEP_LAYOUT = _BY_ELEMENT | {"reshape", "squeeze", "broadcast_in_dim"}

_Order = tuple[int, ...]


class _Turned(NamedTuple):
    """A value as a transpose of `source`."""

    source: Value
    order: _Order
    equation: Any


class Postponer:
    """Rewrites one list of steps. Those that nothing reads any more stay in it."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._same: dict[Value, Value] = {}
        self._turned: dict[Value, _Turned] = {}
        self._from_kernels: set[Value] = set()

    def rewritten(
        self, steps: Sequence[Step], results: Sequence[Value]
    ) -> tuple[list[Step], list[Value]]:
        for step in steps:
            step.inputs = [self._same.get(x, x) for x in step.inputs]
            turned = next((self._turned[x] for x in step.inputs if x in self._turned), None)
            if turned and (found := self._before(turned, step)):
                self._same.update(zip(step.outputs, found, strict=True))
            else:
                self._keep(step)
        return self._steps, [self._same.get(y, y) for y in results]

    def _keep(self, step: Step) -> None:
        self._steps.append(step)
        follows = not self._from_kernels.isdisjoint(step.inputs)
        if step.name.startswith("samediff_") or (follows and step.name in _KEEP_LAYOUT):
            self._from_kernels.update(step.outputs)
        elif follows and step.name == "transpose":
            order = tuple(step.params["permutation"])
            self._turned[step.outputs[0]] = _Turned(step.inputs[0], order, step.equation)

    def _before(self, turned: _Turned, step: Step) -> list[Value] | None:
        """The outputs of the step, if it can come before the transpose."""
        order, params = turned.order, step.params
        if step.name == "transpose":
            both = tuple(order[axis] for axis in params["permutation"])
            return [self._transposed(turned.source, both, turned.equation)]
        if step.name in _REDUCTIONS:
            kept = [old for axis, old in enumerate(order) if axis not in params["axes"]]
            if kept != sorted(kept):
                return None
            axes = tuple(sorted(order[axis] for axis in params["axes"]))
            return self._add(step.equation, [turned.source], [step.outputs[0].aval], axes=axes)
        if step.name not in _BY_ELEMENT and step.name not in _ALONG_AXIS:
            return None
        if not all(self._is_cheap(x, order, step) for x in step.inputs):
            return None
        changed = {name: order[params[name]]} if (name := _ALONG_AXIS.get(step.name)) else {}
        inputs = [self._unturned(x, turned) for x in step.inputs]
        types = [_permuted(y, _inverse(order)) for y in step.outputs]
        outputs = self._add(step.equation, inputs, types, **changed)
        self._from_kernels.update(outputs)
        return [self._transposed(y, order, turned.equation) for y in outputs]

    def _is_cheap(self, x: Value, order: _Order, step: Step) -> bool:
        """Whether `x` can be had without the transpose, or is small."""
        if x in self._turned and self._turned[x].order == order:
            return True
        is_spread = step.name in _BY_ELEMENT and x.shape != step.outputs[0].shape
        return is_spread or _spread_axes(x, order) is not None

    def _unturned(self, x: Value, like: _Turned) -> Value:
        """The value that gives `x` when it is transposed like that."""
        back = _inverse(like.order)
        if not x.shape:
            return x
        if x in self._turned and self._turned[x].order == like.order:
            return self._turned[x].source
        if x.step and (axes := _spread_axes(x, like.order)) is not None:
            kind = _permuted(x, back)
            params = {"shape": kind.shape, "broadcast_dimensions": axes}
            return self._add(x.step.equation, x.step.inputs, [kind], **params)[0]
        return self._transposed(x, back, like.equation)

    def _transposed(self, x: Value, order: _Order, equation: Any) -> Value:
        if order == tuple(sorted(order)):
            return x
        return self._add(equation, [x], [_permuted(x, order)], permutation=order)[0]

    def _add(
        self, equation: Any, inputs: Sequence[Value], types: Sequence[Any], **params: Any
    ) -> list[Value]:
        step = Step(equation.replace(params={**equation.params, **params}), [*inputs])
        step.outputs = [Value(kind, step) for kind in types]
        self._keep(step)
        return step.outputs


def _spread_axes(x: Value, order: _Order) -> _Order | None:
    """If `x` is a broadcast that can be made without the transpose: where its source's axes go."""
    if not (step := x.made_by("broadcast_in_dim")):
        return None
    axes = tuple(order[axis] for axis in step.params["broadcast_dimensions"])
    return axes if axes == tuple(sorted(axes)) else None


def _inverse(order: _Order) -> _Order:
    return tuple(map(order.index, range(len(order))))


def _permuted(x: Value, order: _Order) -> Any:
    return x.aval.update(shape=tuple(x.shape[axis] for axis in order))
