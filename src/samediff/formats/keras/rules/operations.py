"""Arithmetic between the layers of a functional model: `keras.ops`, and Keras 2's TFOpLambda."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from samediff import nn, ops
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule, found_in
from samediff.formats.keras.rules.activations import activate
from samediff.formats.keras.rules.merging import combined, concatenated
from samediff.formats.keras.rules.normalization import affine
from samediff.formats.keras.rules.spatial import cropped
from samediff.ops.table import Tensor

_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
    "TrueDivide": operator.truediv,
    "Power": operator.pow,
    "Matmul": operator.matmul,
    "Maximum": ops.math.maximum,
    "Minimum": ops.math.minimum,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Greater": operator.gt,
    "Less": operator.lt,
    "LogicalAnd": ops.math.minimum,
    "LogicalOr": ops.math.maximum,
}
_AS_LAYERS = {"Add": "add", "Subtract": "subtract", "Multiply": "product", "Maximum": "max"}
_UNARY = {"Absolute": "abs"} | {
    x: x.lower() for x in ("Abs", "Exp", "Log", "Sqrt", "Square", "Sin", "Cos")
}
_ACTIVATIONS = ("Relu", "Relu6", "Sigmoid", "Tanh", "Silu", "Softplus", "Softsign", "Selu")
_REDUCTIONS = {"Mean": "mean", "Sum": "sum", "Max": "max", "Min": "min", "Any": "max", "All": "min"}
_OF_TENSORFLOW = {
    "truediv": "Divide",
    "concat": "Concatenate",
    "pow": "Power",
    "getitem": "GetItem",
    "clip_by_value": "Clip",
}
_MOST_PICKED = 4
"""Channels that are picked one by one take a layer each."""


def _setting(call: Call, key: str, place: int = 1, default: Any = None) -> Any:
    """Keras 3 keeps it in the config, and TensorFlow's functions take it as an argument."""
    return call.get(key, call.kwargs.get(key, [*call.args, *[default] * 3][place]))


def _binary(call: Call, kind: str) -> Flow:
    a, b = [*call.args, *(value for key, value in call.kwargs.items() if key != "name")][:2]
    if isinstance(a, Flow) and isinstance(b, Flow):
        if kind in _AS_LAYERS and a.rank == b.rank:
            return combined(call, [a, b], _AS_LAYERS[kind])
        return call.compute(_of_two, a, b, kind=kind)
    x, constant = (a, np.array(b, float)) if isinstance(a, Flow) else (b, np.array(a, float))
    x, is_first = x.masked_by(None), x is a
    match kind:
        case "Add":
            return affine(call, x, 1, constant)
        case "Subtract":
            return affine(call, x, 1, -constant) if is_first else affine(call, x, -1, constant)
        case "Multiply":
            return affine(call, x, constant)
        case "Divide" | "TrueDivide" if is_first:
            return affine(call, x, 1 / constant)
    return call.compute(_with_constant, x, kind=kind, constant=constant, is_first=is_first)


def _of_two(a: Tensor, b: Tensor, *, kind: str) -> Tensor:
    y = _BINARY[kind](a, b)
    return y if y.dtype == a.dtype else ops.base.cast(y, dtype=a.dtype.name)


def _with_constant(x: Tensor, *, kind: str, constant: Any, is_first: bool) -> Tensor:
    other = constant.astype(x.dtype) if constant.ndim else constant.item()
    y = _BINARY[kind](x, other) if is_first else _BINARY[kind](other, x)
    return y if y.dtype == x.dtype else ops.base.cast(y, dtype=x.dtype.name)


def _reduction(call: Call, name: str) -> Flow:
    if (axis := _setting(call, "axis")) is None:
        raise UnsupportedError("a reduction over the batch")
    settings = {"axis": call.axes(axis, call.x), "keepdims": _setting(call, "keepdims", 2, False)}
    return call.compute(getattr(ops.base, name), call.x, **settings)


def _get_item(call: Call) -> Flow:
    x, key = call.x, call.kwargs.get("slice_spec", _setting(call, "key"))
    if found_in(key, Flow):
        raise UnsupportedError("an index that is a tensor")
    key = tuple(map(_as_index, key if isinstance(key, list) else [key]))
    if x.rank < 4 and x.shape[-1] and key[:-1] in ((...,), (slice(None),) * x.rank):
        if isinstance(key[-1], slice) and (picked := range(x.shape[-1])[key[-1]]):
            if picked.step == 1 or len(picked) <= _MOST_PICKED:
                return _channels(call, x, picked)
        elif isinstance(key[-1], int) and x.rank > 1:
            first = range(x.shape[-1])[key[-1]]
            y = call.compute(ops.base.squeeze, _channels(call, x, range(first, first + 1)), axis=-1)
            y.node.drops_last_axis = True
            return y
    match key:
        case (slice(start=None, stop=None, step=None), int(step), *rest) if x.rank == 2:
            if (steps := x.shape[0]) and rest in ([], [slice(None)], [...]):
                before = range(steps)[step]
                one = cropped(call, call.laid_out(x), [(before, steps - before - 1)])
                return call.reshaped(one, [None]).masked_by(None)
    return call.compute(_indexed, x, key=key)


def _as_index(part: Any) -> Any:
    """Keras 2 stores a slice as a dictionary."""
    return slice(part["start"], part["stop"], part["step"]) if isinstance(part, dict) else part


def _indexed(x: Tensor, *, key: Any) -> Tensor:
    return x[key]


def _channels(call: Call, x: Flow, picked: range) -> Flow:
    """As layers of DL4J, so that a zip holds the `preprocess_input` that turns RGB into BGR."""
    x = call.laid_out(x)
    if picked.step == 1:
        return call.add(nn.Subset(picked.start, picked.stop), x)
    parts = [call.add(nn.Subset(n, n + 1), x) for n in picked]
    return call.add(nn.Merge(), *parts) if parts[1:] else parts[0]


def _stack(call: Call) -> Flow:
    xs, axis = call.inputs, _setting(call, "axis", default=0)
    if (axis := axis % (xs[0].rank + 2)) == 0:
        raise UnsupportedError("stacking along the batch")
    if axis > xs[0].rank and xs[1:] and all(x.node.drops_last_axis for x in xs):
        return call.add(nn.Merge(), *(Flow(x.node.sources[0]) for x in xs))
    return call.compute(ops.base.stack, *xs, axis=axis)


def _bias_add(call: Call) -> Flow:
    bias = np.array(_constant(call, "bias"), float)
    is_first = str(_setting(call, "data_format", 2)).startswith("NC")
    return affine(call, call.x, 1, bias.reshape(-1, *[1] * (call.x.rank - 1) * is_first))


def _clip(call: Call) -> Flow:
    keys = ("x_min", "x_max") if call.spec.is_operation else ("clip_value_min", "clip_value_max")
    low, high = (_constant(call, key, place) for place, key in enumerate(keys, 1))
    return call.compute(ops.math.clip, call.x, low=low, high=high)


def _constant(call: Call, key: str, place: int = 1) -> Any:
    if found_in(value := _setting(call, key, place), Flow):
        raise UnsupportedError(f"a `{key}` that is a tensor")
    return value


def _cast(call: Call) -> Flow:
    """A network has one type of floats, in which ids and flags come too."""
    dtype = call["dtype"] if call.spec.is_operation else call.kwargs.get("dtype")
    if dtype not in ("float32", "float64"):
        raise UnsupportedError(f"a cast to {dtype}")
    return call.x.masked_by(None)


def _reshape(call: Call) -> Flow:
    batch, *shape = call.get("newshape") or _setting(call, "shape")
    if batch != -1 or not all(call.x.shape) or np.prod(shape) != np.prod(call.x.shape):  # type: ignore[arg-type]
        raise UnsupportedError(f"a reshape to {(batch, *shape)}, which may change the batch")
    return call.reshaped(call.x, shape).masked_by(None)


def _transpose(call: Call) -> Flow:
    batch, *axes = call.get("axes") or _setting(call, "perm") or [None]
    if batch != 0:
        raise UnsupportedError("a transpose that moves the batch")
    return call.add(nn.Permute(tuple(axis % (len(axes) + 1) for axis in axes)), call.x)


def _with_axis(call: Call, function: Callable[..., Tensor]) -> Flow:
    axis = _setting(call, "axis", default=-1)
    return call.compute(function, call.x, axis=tuple(axis) if isinstance(axis, list) else axis)


def _activation(call: Call, name: str) -> Flow:
    return activate(call, call.x, name).masked_by(None)


def _unary(call: Call, name: str) -> Flow:
    return call.compute(getattr(ops.math, name), call.x)


def _gelu(call: Call) -> Flow:
    approximate = _setting(call, "approximate", default=False)
    return call.add(nn.Activation("tanh_gelu" if approximate else "exact_gelu"), call.x)


OPERATIONS: dict[str, Rule] = {
    **{kind: partial(_binary, kind=kind) for kind in _BINARY},
    **{kind: partial(_unary, name=name) for kind, name in _UNARY.items()},
    **{kind: partial(_activation, name=kind.lower()) for kind in _ACTIVATIONS},
    **{kind: partial(_reduction, name=name) for kind, name in _REDUCTIONS.items()},
    "Negative": lambda call: call.add(nn.Scale(-1), call.x),
    "Gelu": _gelu,
    "Concatenate": lambda call: concatenated(call, call.inputs, _setting(call, "axis", default=0)),
    "GetItem": _get_item,
    "Stack": _stack,
    "BiasAdd": _bias_add,
    "Clip": _clip,
    "Cast": _cast,
    "Reshape": _reshape,
    "Transpose": _transpose,
    "Softmax": partial(_with_axis, function=ops.nn.softmax),
    "ExpandDims": partial(_with_axis, function=ops.base.expand_dims),
    "Squeeze": partial(_with_axis, function=ops.base.squeeze),
}


def _of_tensorflow(call: Call) -> Flow | list[Flow]:
    """The function is looked up by its name in the table above, and never imported."""
    name = call["function"].rpartition(".")[2].removeprefix("reduce_")
    if (kind := _OF_TENSORFLOW.get(name, name.title().replace("_", ""))) not in OPERATIONS:
        raise UnsupportedError(f"the function {call['function']!r}")
    return OPERATIONS[kind](call)


RULES: dict[str, Rule] = dict.fromkeys(("TFOpLambda", "SlicingOpLambda"), _of_tensorflow)
