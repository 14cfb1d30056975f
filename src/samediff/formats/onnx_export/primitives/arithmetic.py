"""The primitives that compute: element by element, reductions and products."""

import math
from functools import partial, reduce

import numpy as np
from jax import lax

from samediff.formats.onnx_export import control
from samediff.formats.onnx_export.primitives.equation import Equation, Primitive
from samediff.formats.onnx_export.wires import Wire

_ALIKE = {
    **{name: name.title() for name in ("abs", "add", "ceil", "div", "erf", "exp", "floor", "log")},
    **{name: name.title() for name in ("max", "min", "mul", "neg", "sqrt", "sub")},
    **{name: name.title() for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name.title() for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "add_any": "Add",
    "logistic": "Sigmoid",
    "sign": "Sign",
}


def _alike(operator: str, e: Equation, *xs: Wire) -> Wire:
    return e.g.op(operator, *xs)


def _logic(operator: str, e: Equation, *xs: Wire) -> Wire:
    return e.g.op(operator if xs[0].dtype == bool else f"Bitwise{operator}", *xs)


def _select(e: Equation, which: Wire, *cases: Wire) -> Wire:
    y = cases[0]
    for number, case in enumerate(cases[1:], 1):
        y = (which if which.dtype == bool else which.op("Equal", number)).where(case, y)
    return y


def _integer_pow(e: Equation, x: Wire) -> Wire:
    return reduce(Wire.__mul__, [x] * e["y"]) if 0 < e["y"] <= 4 else x.op("Pow", e["y"])


def _log1p(e: Equation, x: Wire) -> Wire:
    """For small `x`, make up for what the sum has rounded away."""
    total = x + 1
    small = total.op("Equal", 1).where(x, total.op("Log") * (x / (total - 1)))
    return (x < 1).where(small, total.op("Log"))


def _expm1(e: Equation, x: Wire) -> Wire:
    half = (x * 0.5).op("Tanh")
    return (x.op("Abs") < 0.5).where(2 * half / (1 - half), x.op("Exp") - 1)


def _round(e: Equation, x: Wire) -> Wire:
    if e["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN:
        return x.op("Round")
    is_half = (x - x.op("Floor")).op("Equal", 0.5)
    return is_half.where(x + 0.5 * x.op("Sign"), x.op("Round"))


def _atan2(e: Equation, y: Wire, x: Wire) -> Wire:
    angle = y.op("Equal", 0).where(0, (y.op("Abs") / x.op("Abs")).op("Atan"))
    angle = _is_negative(x).where(math.pi - angle, angle)
    return _is_negative(y).where(angle.op("Neg"), angle)


def _is_negative(x: Wire) -> Wire:
    """True of -0.0 too."""
    return (x + x.op("Reciprocal")) < 0


def _bits(x: Wire) -> Wire:
    return x.cast(f"uint{8 * x.dtype.itemsize}").cast("uint64")


def _shift(direction: str, e: Equation, x: Wire, by: Wire) -> Wire:
    shifted = _bits(x).op("BitShift", _bits(by), direction=direction)
    return (_bits(by) < 8 * x.dtype.itemsize).where(shifted, 0).cast(x.dtype)


def _shift_with_sign(e: Equation, x: Wire, by: Wire) -> Wire:
    flipped = _shift("RIGHT", e, x.op("BitwiseNot"), by).op("BitwiseNot")
    return (x < 0).where(flipped, _shift("RIGHT", e, x, by))


def _population_count(e: Equation, x: Wire) -> Wire:
    places = e.g.constant(np.arange(8 * x.dtype.itemsize), "uint64")
    bits = _bits(x).unsqueeze(-1).op("BitShift", places, direction="RIGHT").op("BitwiseAnd", 1)
    return bits.op("ReduceSum", [-1], keepdims=0)


def _reduce(operator: str, e: Equation, x: Wire) -> Wire:
    return x.op(operator, e["axes"], keepdims=0) if e["axes"] else x


def _any(e: Equation, x: Wire) -> Wire:
    return _reduce("ReduceSum", e, x.cast("int64")) > 0


def _place_of(operator: str, e: Equation, x: Wire) -> Wire:
    return x.op(operator, axis=int(e["axes"][0]), keepdims=0, dtype="int64")


def _cumsum(e: Equation, x: Wire) -> Wire:
    return x.op("CumSum", e.g.constant(e["axis"], "int64"), reverse=int(e["reverse"]))


def _cumprod(e: Equation, x: Wire) -> Wire:
    axes = sorted(range(len(e.shapes[0])), key=lambda axis: axis != e["axis"])
    ones = e.g.constant(1, x.dtype).expand(*(e.size(e.shapes[0][axis]) for axis in axes[1:]))
    _, y = control.scan([ones], [x.transpose(axes)], lambda xs: [xs[0] * xs[1]] * 2, e["reverse"])
    return y.transpose(np.argsort(axes))


def _dot(e: Equation, a: Wire, b: Wire) -> Wire:
    a, b = a.cast(e.result.dtype), b.cast(e.result.dtype)
    (summed_a, summed_b), (batch_a, batch_b) = e["dimension_numbers"]
    shape_a, shape_b = e.shapes
    own_a = [axis for axis in range(len(shape_a)) if axis not in (*summed_a, *batch_a)]
    own_b = [axis for axis in range(len(shape_b)) if axis not in (*summed_b, *batch_b)]
    a, b = a.transpose([*batch_a, *own_a, *summed_a]), b.transpose([*batch_b, *summed_b, *own_b])
    if len(summed_a) == len(own_b) == 1 and (len(own_a) == 1 or not batch_a):
        return a.op("MatMul", b)

    def matrices(x: Wire, shape: tuple[int, ...], *groups: list[int]) -> Wire:
        return e.reshape(x, [math.prod(shape[axis] for axis in group) for group in groups])

    a = matrices(a, shape_a, batch_a, own_a, summed_a)
    return e.reshape(a.op("MatMul", matrices(b, shape_b, batch_b, summed_b, own_b)), e.result.shape)


TABLE: dict[str, Primitive] = {
    **{name: partial(_alike, operator) for name, operator in _ALIKE.items()},
    **{name: partial(_logic, name.title()) for name in ("and", "or", "xor", "not")},
    **{
        f"reduce_{x}": partial(_reduce, f"Reduce{x.title()}") for x in ("sum", "prod", "max", "min")
    },
    **dict.fromkeys(("convert_element_type", "copy", "stop_gradient"), lambda e, x: x),
    "argmax": partial(_place_of, "ArgMax"),
    "argmin": partial(_place_of, "ArgMin"),
    "atan2": _atan2,
    "clamp": lambda e, low, x, high: x.op("Max", low).op("Min", high),
    "cumprod": _cumprod,
    "cumsum": _cumsum,
    "dim_as_value": lambda e: e.g.wire(e.size(e["dim"]), "int64").reshape(),
    "dot_general": _dot,
    "erfc": lambda e, x: 1 - x.op("Erf"),
    "expm1": _expm1,
    "integer_pow": _integer_pow,
    "is_finite": lambda e, x: x.op("Abs") < math.inf,
    "log1p": _log1p,
    "ne": lambda e, x, y: x.op("Equal", y).op("Not"),
    "platform_index": lambda e: e.g.constant(len(e["platforms"]) - 1),
    "population_count": _population_count,
    "pow": lambda e, x, y: x.op("Pow", y.cast(x.dtype)),
    "reduce_and": lambda e, x: _any(e, x.op("Not")).op("Not"),
    "reduce_or": _any,
    "rem": lambda e, x, y: x - x / y * y if x.dtype.kind in "iu" else x.op("Mod", y, fmod=1),
    "round": _round,
    "rsqrt": lambda e, x: x.op("Sqrt").op("Reciprocal"),
    "select_n": _select,
    "shift_left": partial(_shift, "LEFT"),
    "shift_right_arithmetic": _shift_with_sign,
    "shift_right_logical": partial(_shift, "RIGHT"),
    "square": lambda e, x: x * x,
}
