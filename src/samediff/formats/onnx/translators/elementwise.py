"""Arithmetic, comparisons, logic and casts."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from samediff.formats.onnx.known import Known
from samediff.formats.onnx.table import (
    TRANSLATORS,
    Node,
    Raw,
    Setting,
    Translator,
    chosen,
    is_static,
    rank,
    scalar,
    translates,
)
from samediff.formats.onnx.tensors import dtype_of
from samediff.ops import base, bitwise, math, nn
from samediff.ops.table import Tensor, is_float


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if is_float(a.dtype) else math.truncate_divide(a, b)


def _power(a: Tensor, b: Tensor) -> Tensor:
    if is_float(a.dtype):
        a = a if a.dtype == b.dtype else widened(a)
        return a ** cast(b, a.dtype)
    return a.astype("float64") ** cast(b, "float64") if is_float(b.dtype) else a ** cast(b, a.dtype)


_UNARY: dict[str, Callable[..., Tensor]] = {
    "Abs": math.abs,
    "Acos": math.acos,
    "Acosh": math.acosh,
    "Asin": math.asin,
    "Asinh": math.asinh,
    "Atan": math.atan,
    "Atanh": math.atanh,
    "BitwiseNot": bitwise.invert,
    "Ceil": math.ceil,
    "Cos": math.cos,
    "Cosh": math.cosh,
    "Erf": math.erf,
    "Exp": math.exp,
    "Expm1": math.expm1,
    "Floor": math.floor,
    "IsNaN": math.isnan,
    "Log": math.log,
    "Log1p": math.log1p,
    "Neg": math.negative,
    "Not": math.logical_not,
    "Reciprocal": math.reciprocal,
    "Relu": nn.relu,
    "Round": functools.partial(math.round, halves="even"),
    "Sigmoid": nn.sigmoid,
    "Sign": math.sign,
    "Sin": math.sin,
    "Sinh": math.sinh,
    "Softplus": nn.softplus,
    "Softsign": nn.softsign,
    "Sqrt": math.sqrt,
    "Tan": math.tan,
    "Tanh": nn.tanh,
}
_BINARY: dict[str, Callable[..., Tensor]] = {
    "Add": math.add,
    "And": math.logical_and,
    "BitwiseAnd": bitwise.and_,
    "BitwiseOr": bitwise.or_,
    "BitwiseXor": bitwise.xor,
    "Div": _divide,
    "Equal": base.equal,
    "Greater": base.greater,
    "GreaterOrEqual": base.greater_equal,
    "Less": base.less,
    "LessOrEqual": base.less_equal,
    "Mul": math.multiply,
    "Or": math.logical_or,
    "Pow": _power,
    "Sub": math.subtract,
    "Xor": math.logical_xor,
}
_MERGES = {"Max": math.maximum, "Min": math.minimum, "Sum": math.add}


def _unary(op: Callable[..., Tensor]) -> Translator:
    return lambda x: op(x)


TRANSLATORS.update({name: _unary(op) for name, op in _UNARY.items()})


def cast(x: Tensor, dtype: Any) -> Tensor:
    return x if x.dtype == dtype else x.astype(dtype)


def widened(x: Tensor) -> Tensor:
    """`x` with at least 32 bits, since sums and squares overflow float16 where results do not."""
    return x if x.dtype.itemsize >= 4 else x.astype("float32")


@translates(*_BINARY)
def binary(node: Node, a: Tensor, b: Tensor, *, broadcast: int = 0, axis: int | None = None) -> Any:
    """Before opset 7, `axis` says where in `a` the axes of `b` start."""
    if broadcast and axis is not None and (missing := rank(a) - axis % rank(a) - rank(b)) > 0:
        b = base.expand_dims(b, axis=range(-missing, 0))
    return _BINARY[node.op](a, b)


@translates(*_MERGES)
def merge(node: Node, *xs: Tensor) -> Tensor:
    return functools.reduce(_MERGES[node.op], xs)


@translates("Mean")
def mean(*xs: Tensor) -> Tensor:
    return functools.reduce(math.add, map(widened, xs)) / len(xs)


@translates("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    return math.fmod(a, b) if fmod else math.mod(a, b)


@translates("BitShift")
def bit_shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    """A negative shift counts as one that moves all bits out."""
    shift = chosen(
        {"LEFT": bitwise.left_shift, "RIGHT": bitwise.right_shift}, direction, "direction"
    )
    return shift(x, y if y.dtype.kind == "u" else base.where(y < 0, 8 * x.dtype.itemsize, y))


@translates("IsInf")
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    if detect_negative and detect_positive:
        return math.isinf(x)
    if detect_negative or detect_positive:
        return x == (np.inf if detect_positive else -np.inf)
    return base.zeros_like(x, dtype="bool")


@translates("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return base.where(condition, x, y)


@translates("Clip")
def clip(x: Tensor, min: Setting = None, max: Setting = None) -> Tensor:
    low, high = scalar(min), scalar(max)
    if is_static(low, high) and is_float(x.dtype) and None not in (low, high) and low <= high:
        return nn.relu6(x) if (low, high) == (0, 6) else math.clip(x, low=low, high=high)
    x = x if low is None else math.maximum(x, low)
    return x if high is None else math.minimum(x, high)


@translates("Cast")
def cast_to(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """`saturate` and `round_mode` concern only floats of 8 bits."""
    return cast(x, dtype_of(to))


@translates("CastLike")
def cast_like(node: Node, x: Raw, like: Raw, *, saturate: int = 1, round_mode: str = "up") -> Any:
    if isinstance(x, Known) and x.is_whole and not x.is_weight:
        with np.errstate(all="ignore"):
            return x.array.astype(like.dtype)
    return cast(node.scope.importer.tensor(x), like.dtype)


@translates("Identity")
def identity(x: Raw) -> Any:
    """Exporters store equal weights once. Each copy that this makes is trained by itself."""
    return x


@translates("Shrink")
def shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    return base.where(x < -lambd, x + bias, base.where(x > lambd, x - bias, 0.0))
