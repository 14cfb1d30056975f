"""Ops that work value by value, and random draws."""

import operator
from functools import reduce

import numpy as np

from samediff.formats.tensorflow.translators.tools import (
    Translator,
    bare,
    known,
    only,
    rank,
    size,
    typed,
)
from samediff.ops import base, bitwise, fft, math, random
from samediff.ops.table import Tensor

_ALIKE: dict[str, Translator] = {
    "Abs": math.abs,
    "Acos": math.acos,
    "Acosh": math.acosh,
    "Add": math.add,
    "AddV2": math.add,
    "Angle": fft.angle,
    "Asin": math.asin,
    "Asinh": math.asinh,
    "Atan": math.atan,
    "Atan2": math.atan2,
    "Atanh": math.atanh,
    "BitwiseAnd": bitwise.and_,
    "BitwiseOr": bitwise.or_,
    "BitwiseXor": bitwise.xor,
    "Ceil": math.ceil,
    "Complex": fft.complex,
    "ComplexAbs": math.abs,
    "Conj": fft.conj,
    "Cos": math.cos,
    "Cosh": math.cosh,
    "Equal": base.equal,
    "Erf": math.erf,
    "Erfc": math.erfc,
    "Exp": math.exp,
    "Expm1": math.expm1,
    "Floor": math.floor,
    "FloorDiv": math.floor_divide,
    "FloorMod": math.mod,
    "Greater": base.greater,
    "GreaterEqual": base.greater_equal,
    "Imag": fft.imag,
    "Invert": bitwise.invert,
    "IsFinite": math.isfinite,
    "IsInf": math.isinf,
    "IsNan": math.isnan,
    "LeftShift": bitwise.left_shift,
    "Less": base.less,
    "LessEqual": base.less_equal,
    "Log": math.log,
    "Log1p": math.log1p,
    "LogicalAnd": math.logical_and,
    "LogicalNot": math.logical_not,
    "LogicalOr": math.logical_or,
    "Maximum": math.maximum,
    "Minimum": math.minimum,
    "Mod": math.fmod,
    "Mul": math.multiply,
    "Neg": math.negative,
    "NotEqual": base.not_equal,
    "Pow": math.power,
    "Real": fft.real,
    "RightShift": bitwise.right_shift,
    "Rsqrt": math.rsqrt,
    "SelectV2": base.where,
    "Sign": math.sign,
    "Sin": math.sin,
    "Sinh": math.sinh,
    "Sqrt": math.sqrt,
    "Square": math.square,
    "SquaredDifference": math.squared_difference,
    "Sub": math.subtract,
    "Tan": math.tan,
    "TruncateDiv": math.truncate_divide,
    "TruncateMod": math.fmod,
}


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return math.truncate_divide(x, y) if x.dtype.kind in "iu" else x / y


def _reciprocal(x: Tensor) -> Tensor:
    return math.truncate_divide(1, x) if x.dtype.kind in "iu" else math.reciprocal(x)


def _zero_with_first(function: Translator) -> Translator:
    """`function`, but 0 where its first input is, with no NaN in the gradient either."""
    return lambda x, y: base.where(x == 0, 0, function(x, base.where(x == 0, 1, y)))


def _cast(x: Tensor, *, dstt: str) -> Tensor:
    return typed(fft.real(x) if x.dtype.kind == "c" and "complex" not in dstt else x, dstt)


def _select(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A vector chooses between rows."""
    if condition.ndim == 1 and rank(x) > 1:
        condition = base.expand_dims(condition, axis=tuple(range(1, x.ndim)))
    return base.where(condition, x, y)


def _add_all(*xs: Tensor, shape: object = None) -> Tensor:
    return reduce(operator.add, xs)


def _bucketize(x: Tensor, *, boundaries: tuple[float, ...] = ()) -> Tensor:
    return typed((x[..., None] >= np.array(boundaries)).sum(-1), "int32")


def _check_numerics(x: Tensor, *, message: str = "") -> Tensor:
    finite = base.assert_true(math.isfinite(x).all(), message=f"{message}: NaN or infinity.")
    return base.where(finite, x, 0)


def _fake_quant(
    x: Tensor, low: Tensor, high: Tensor, *, num_bits: int = 8, narrow_range: bool = False
) -> Tensor:
    """Round to evenly spaced levels, which are moved so that 0 is one of them."""
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (last - first)
    zero = math.round(math.clip(first - low / step, low=first, high=last))
    low, high = (first - zero) * step, (last - zero) * step
    clipped = math.minimum(math.maximum(x, low), high)
    rounded = math.floor((clipped - low) / step + 0.5) * step + low
    return base.stop_gradient(rounded) + (clipped - base.stop_gradient(clipped))


def _fake_quant_args(
    x: Tensor, *, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False
) -> Tensor:
    low, high = np.float32(min), np.float32(max)
    return _fake_quant(x, low, high, num_bits=num_bits, narrow_range=narrow_range)


def _drawing(draw: Translator) -> Translator:
    def translate(shape: Tensor, *, dtype: str) -> Tensor:
        return draw(shape.graph.key(), shape=known(shape), dtype=dtype)

    return translate


def _random_integers(shape: Tensor, low: Tensor, high: Tensor) -> Tensor:
    unit = random.uniform(shape.graph.key(), shape=known(shape), dtype="float64")
    return typed(unit * typed(high - low, "float64"), low.dtype) + low


def _shuffle(x: Tensor) -> Tensor:
    if not rank(x):
        return x
    return base.gather(x, base.argsort(random.uniform(x.graph.key(), shape=(size(x, 0),))))


def _bitcast(x: Tensor, *, type: str) -> Tensor:
    """Between integers of one width, a cast keeps the bits."""
    only("type", type.removeprefix("u"), x.dtype.name.removeprefix("u"))
    return typed(x, type)


TRANSLATORS: dict[str, Translator] = {
    **{name: bare(op) for name, op in _ALIKE.items()},
    **dict.fromkeys(("AddN", "AccumulateNV2"), _add_all),
    **dict.fromkeys(("Div", "RealDiv"), _divide),
    **dict.fromkeys(("Inv", "Reciprocal"), _reciprocal),
    **dict.fromkeys(("Rint", "Round"), bare(math.round, halves="even")),
    "ApproximateEqual": lambda x, y, *, tolerance=1e-5: abs(x - y) < tolerance,
    "Bitcast": _bitcast,
    "Bucketize": _bucketize,
    "Cast": _cast,
    "CheckNumerics": _check_numerics,
    "ClipByValue": lambda x, low, high: math.maximum(math.minimum(x, high), low),
    "DivNoNan": lambda x, y: base.where(y == 0, 0, x / base.where(y == 0, 1, y)),
    "FakeQuantWithMinMaxArgs": _fake_quant_args,
    "FakeQuantWithMinMaxVars": _fake_quant,
    "FakeQuantWithMinMaxVarsPerChannel": _fake_quant,
    "MulNoNan": lambda x, y: _zero_with_first(operator.mul)(y, x),
    "RandomShuffle": _shuffle,
    "RandomStandardNormal": _drawing(random.normal),
    "RandomUniform": _drawing(random.uniform),
    "RandomUniformInt": _random_integers,
    "Select": _select,
    "TruncatedNormal": _drawing(random.normal_truncated),
    "Xdivy": _zero_with_first(operator.truediv),
    "Xlog1py": _zero_with_first(lambda x, y: x * math.log1p(y)),
    "Xlogy": _zero_with_first(lambda x, y: x * math.log(y)),
}
