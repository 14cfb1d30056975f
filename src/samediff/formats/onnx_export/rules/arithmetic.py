"""Activations, products, reductions and norms that ONNX has an operator for."""

from functools import reduce
from typing import Any

import numpy as np

from samediff.formats.onnx_export.rules.table import Call, Results, moved, rule, several
from samediff.formats.onnx_export.wires import Wire
from samediff.ops.table import is_float

_ELEMENT_WISE = {
    "base": "equal not_equal less less_equal greater greater_equal where",
    "bitwise": "and_ or_ xor invert left_shift right_shift rotate_left rotate_right",
    "math": """add subtract multiply divide floor_divide mod truncate_divide fmod power
        squared_difference negative abs maximum minimum clip exp expm1 log log1p sqrt rsqrt square
        cube reciprocal sign floor ceil round step sin cos tan asin acos atan atan2 sinh cosh asinh
        acosh atanh erf erfc rational_tanh rectified_tanh logical_and logical_or logical_xor
        logical_not isfinite isinf isnan""",
    "nn": """relu relu6 leaky_relu elu selu sigmoid log_sigmoid hard_sigmoid tanh hard_tanh softplus
        softsign swish gelu precise_gelu exact_gelu tanh_gelu hard_tanh_derivative
        leaky_relu_derivative softsign_derivative""",
}
ELEMENT_WISE = {f"{space}.{op}" for space, ops in _ELEMENT_WISE.items() for op in ops.split()}

_ACTIVATIONS = {
    "nn.elu": "Elu",
    "nn.hard_sigmoid": "HardSigmoid",
    "nn.leaky_relu": "LeakyRelu",
    "nn.selu": "Selu",
    "nn.softplus": "Softplus",
    "nn.softsign": "Softsign",
}


@rule(*_ACTIVATIONS, promotes=True)
def _activation(c: Call, x: Wire, **settings: float) -> Results:
    attributes = {key: float(value) for key, value in settings.items()}
    return x.op(_ACTIVATIONS[c.op], **attributes) if x.dtype == np.float32 else None


@rule("nn.relu", promotes=True)
def _relu(c: Call, x: Wire, *, cutoff: float) -> Results:
    return x.op("Max", cutoff) if cutoff or not is_float(x.dtype) else x.op("Relu")


@rule("nn.relu6", promotes=True)
def _relu6(c: Call, x: Wire, *, cutoff: float) -> Results:
    return x.op("Clip", cutoff, 6)


@rule("math.clip", computed="low high", promotes=True)
def _clip(c: Call, x: Wire, *, low: Any, high: Any) -> Results:
    if not is_float(x.dtype) and not isinstance(low, Wire) and not isinstance(high, Wire):
        return None  # The bounds may lie outside the type.
    return x.op("Max", c.g.wire(low, x.dtype)).op("Min", c.g.wire(high, x.dtype))


@rule("math.abs", promotes=True)
def _abs(c: Call, x: Wire) -> Results:
    return x.op("Abs")


@rule("math.merge_add", "math.merge_avg", "math.merge_max", promotes=True)
def _merge(c: Call, *xs: Wire) -> Results:
    y = reduce(lambda a, b: a.op("Max" if c.op == "math.merge_max" else "Add", b), xs)
    return y / len(xs) if c.op == "math.merge_avg" else y


@rule("nn.softmax", "nn.log_softmax", promotes=True)
def _softmax(c: Call, x: Wire, *, axis: Any) -> Results:
    operator = "Softmax" if c.op == "nn.softmax" else "LogSoftmax"
    return x.op(operator, axis=axis) if isinstance(axis, int) else None


@rule("base.sum", "base.mean", "base.prod", "base.min", "base.max", computed="axis", promotes=True)
def _reduce(c: Call, x: Wire, *, axis: Any, keepdims: bool) -> Results:
    operator = f"Reduce{c.op.removeprefix('base.').title()}"
    if axis is None:
        return x.op(operator, keepdims=int(keepdims))
    axes = c.g.ints(axis) % max(x.rank, 1) if x.shape is not None else c.g.ints(axis)
    return x if axis == () else x.op(operator, axes, keepdims=int(keepdims), noop_with_empty_axes=1)


@rule("base.matmul", promotes=True)
def _matmul(c: Call, a: Wire, b: Wire, *, transpose_a: bool, transpose_b: bool) -> Results:
    a, b = moved(a, -1, -2) if transpose_a else a, moved(b, -1, -2) if transpose_b else b
    return a.op("MatMul", b)


@rule("nn.linear", promotes=True)
def _linear(c: Call, x: Wire, w: Wire, b: Wire | None) -> Results:
    return x.op("MatMul", w) if b is None else x.op("MatMul", w) + b.reshape(-1)


@rule("nn.batch_norm", promotes=True)
def _batch_norm(c: Call, x: Wire, *parts: Wire, axis: Any, eps: float) -> Results:
    axis, *others = several(axis)
    if others or x.dtype != np.float32 or x.rank < 2 or axis % x.rank == 0:
        return None
    mean, variance, gamma, beta = (part.reshape(-1).expand(x.size(axis)) for part in parts)
    first = moved(x, axis, 1)
    y = first.op("BatchNormalization", gamma, beta, mean, variance, epsilon=float(eps))
    return moved(y.shaped(first.shape), 1, axis)


@rule("nn.layer_norm", promotes=True)
def _layer_norm(c: Call, x: Wire, *parts: Wire | None, axis: Any, eps: float) -> Results:
    is_last = several(axis) in ((-1,), (x.rank - 1,)) and x.sizes[-1]
    fits = all(part is None or part.shape == x.sizes[-1:] for part in parts)
    if not (is_last and fits and x.dtype == np.float32 and np.float32(eps) > 0):
        return None
    gain = parts[0] or c.g.constant(np.ones(is_last), x.dtype)
    return x.op("LayerNormalization", gain, *filter(None, parts[1:]), epsilon=float(eps))
