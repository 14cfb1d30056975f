"""The functions of one row: arithmetic, conditions, missing values and categories."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from samediff.config import FLAG, Accepts
from samediff.data.transforms import _types as types
from samediff.data.transforms._types import BOOL, FLOAT, INT, NUMBERS, TEXT, TEXTS, VECTOR, Value
from samediff.data.transforms.schema import Column
from samediff.errors import ConfigError

LIST = Accepts("a list", lambda v: isinstance(v, tuple))
_LONGEST_SPAN = 10**15
_Op = Callable[..., pl.Expr]


def _remainder(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.abs() % b.abs() * a.sign()


def divide(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Polars multiplies by the inverse of a constant, so 49 / 49 < 1. So it gets a column."""
    return a / (b - a.is_null().cast(pl.Float64))


def _by_numpy(function: Callable[..., Any], *operands: pl.Expr) -> pl.Expr:
    def compute(columns: Sequence[pl.Series]) -> pl.Series:
        with np.errstate(all="ignore"):
            result = pl.Series(function(*(x.to_numpy() for x in columns)))
        return result.set(
            reduce(operator.or_, (x.is_null() for x in types.nameless(columns))), None
        )

    return pl.map_batches(operands, compute, pl.Float64, is_elementwise=True)


_KEEP_INTEGERS: dict[str, _Op] = {
    "add": lambda *xs: reduce(operator.add, xs),
    "multiply": lambda *xs: reduce(operator.mul, xs),
    "subtract": operator.sub,
    "floor_divide": operator.floordiv,
    "modulo": operator.mod,
    "quotient": lambda a, b: a.abs() // b.abs() * a.sign() * b.sign(),  # These two round to 0.
    "remainder": _remainder,
    "negative": operator.neg,
    "trunc": lambda x: x.abs().floor() * x.sign(),
    **{name: getattr(pl.Expr, name) for name in ("abs", "sign", "floor", "ceil")},
}
_GIVE_FLOATS: dict[str, _Op] = {
    "divide": divide,
    "power": operator.pow,
    "atan2": pl.arctan2,
    **{f"a{name}": getattr(pl.Expr, f"arc{name}") for name in ("sin", "cos", "tan")},
    **{name: getattr(pl.Expr, name) for name in ("sqrt", "exp", "log", "log1p")},
    "log10": partial(_by_numpy, np.log10),  # By Polars, that of 1,000 is under 3.
    **{name: getattr(pl.Expr, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_OF_FLOATS: dict[str, _Op] = {
    "floor_divide": partial(_by_numpy, np.floor_divide),
    "modulo": partial(_by_numpy, np.mod),
    "quotient": partial(_by_numpy, lambda a, b: np.trunc(a / b)),
    "remainder": partial(_by_numpy, np.fmod),
}
"""Polars takes these from a rounded quotient, by which 49.0 % 49 is 49 and 1e17 % 3 is 0."""
_COMPARISONS = {
    "equal": operator.eq,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def _math(name: str, *values: Value) -> Value:
    kinds = {value.type for value in values}
    if name == "add" and kinds <= {*TEXTS}:
        return Value(pl.concat_str(value.expr for value in values), TEXT)
    if name in ("add", "subtract") and values[0].type == "datetime":
        return _time_math(name, *values)
    op = _KEEP_INTEGERS.get(name) or _GIVE_FLOATS[name]
    if "vector" in kinds:
        return _vector_math(name, _OF_FLOATS.get(name, op), values)
    column = INT if name in _KEEP_INTEGERS and kinds <= {"integer", "boolean"} else FLOAT
    operands = [value.of(*NUMBERS, "boolean").cast(types.dtype_of(column)) for value in values]
    if column is INT and name in ("add", "subtract", "multiply"):
        what = f"The result of `{name}` on {' and '.join(value.label for value in values)}"
        exact = reduce(lambda a, b: types.narrowed(op(a.cast(pl.Int128), b), what), operands)
        return Value(exact, INT)
    result = Value((op if column is INT else _OF_FLOATS.get(name, op))(*operands), column)
    if column is INT and name in ("floor_divide", "modulo", "quotient", "remainder"):
        return types.guarded(result, values[1], "other than 0, to divide by it", operands[1] == 0)
    return result


def _time_math(name: str, time: Value, other: Value) -> Value:
    column = Column("datetime", zone=(other if time.constant else time).column.zone)
    start = types.in_zone(time, column.zone)
    if name == "subtract" and other.type == "datetime":
        return Value((start - types.in_zone(other, column.zone)).dt.total_milliseconds(), INT)
    span = types.narrowed(other.of("integer"), f"As milliseconds, {other.label}", _LONGEST_SPAN)
    return Value(_KEEP_INTEGERS[name](start, pl.duration(milliseconds=span)), column)


def _vector_math(name: str, op: _Op, values: tuple[Value, ...]) -> Value:
    operands = [value.of("vector", *NUMBERS) for value in values]
    if len(varying := [value for value in values if not value.constant]) == 1:
        elements = (v.expr.cast(pl.Float64) if v.constant else pl.element() for v in values)
        return Value(varying[0].expr.list.eval(op(*elements)), VECTOR)
    if name not in ("add", "subtract", "multiply", "divide"):
        raise ConfigError(f"`{name}` of a vector takes a constant, but got another column.")

    def compute(columns: Sequence[pl.Series]) -> pl.Series:
        try:
            return pl.select(op(*map(pl.lit, columns))).to_series()
        except pl.exceptions.ShapeError:
            labels = " and ".join(value.label for value in varying)
            raise types.CellError(
                f"`{name}` needs vectors of one length, but {labels} differ in a row. "
                "Filter by their `length`."
            ) from None

    dtype = types.dtype_of(VECTOR)
    return Value(pl.map_batches(operands, compute, dtype, is_elementwise=True), VECTOR)


def _bound(beats: _Op, a: Value, b: Value) -> Value:
    """The smaller or larger of two, which is missing or NaN if either is."""

    def pick(x: pl.Expr, y: pl.Expr) -> pl.Expr:
        return pl.when(beats(y, x)).then(y).when(~beats(y, x)).then(x)

    def pick_float(x: pl.Expr, y: pl.Expr) -> pl.Expr:
        return pl.when(x.is_nan() | y.is_nan()).then(float("nan")).otherwise(pick(x, y))

    if a.type == "vector":
        return _vector_math("minimum or maximum", pick_float, (a, b))
    (a, b), column = types.unified(a, b)
    expr = (pick_float if a.type == "number" else pick)(a.of(*NUMBERS, "datetime"), b.expr)
    return Value(expr, Column(column.type, zone=column.zone))


def _compare(op: _Op, a: Value, b: Value) -> Value:
    if a.untyped or b.untyped:
        raise ConfigError("Nothing compares with None. Use `is_missing`.")
    (a, b), _ = types.unified(a, b)
    a.of(*NUMBERS, *TEXTS, "datetime", "boolean")
    return Value(op(a.present, b.present).fill_null(False), BOOL)


def _logic(op: _Op, *values: Value) -> Value:
    return Value(reduce(op, map(truth, values)), BOOL)


def truth(value: Value) -> pl.Expr:
    return value.of("boolean").fill_null(False)


def _members(value: Value, given: Any, place: str) -> pl.Series:
    """Constants as a series of the type that they share with `value`."""
    members = [types.constant(member) for member in LIST.check(given, place)]
    if value.type in TEXTS and all(isinstance(member, str) for member in given):
        return pl.Series(given, dtype=pl.String)
    (_, *members), column = types.unified(value, *members)
    items = pl.select(m.expr.alias(str(i)) for i, m in enumerate(members)).rows()
    return pl.Series(items[0] if items else [], dtype=types.dtype_of(column))


def _is_in(value: Value, *, values: Any) -> Value:
    members = _members(value, values, "`values` of is_in")
    return Value(value.expr.cast(members.dtype).is_in(members.implode()).fill_null(False), BOOL)


def _map(value: Value, default: Value | None = None, *, old: Any, new: Any) -> Value:
    keys, other = _members(value, old, "The keys of map"), default or value
    if other.untyped:
        other = types.constant(next((item for item in new if item is not None), None))
        default = types.cast(types.constant(None), to=other.column)
    results = _members(other, new, "The values of map")
    column = types.column_of("", results.dtype)
    if default is None and value.type == "category":
        renamed = dict(zip(old, new, strict=True))
        names = dict.fromkeys(renamed.get(name, name) for name in value.column.categories)
        column = Column("category", categories=[name for name in names if name is not None])
    rest = types.cast(default or value, to=column).expr
    expr = value.expr.cast(keys.dtype).replace_strict(keys, results, default=rest)
    return Value(expr.cast(results.dtype), column)


def _choose(condition: Value, a: Value, b: Value) -> Value:
    (a, b), column = types.unified(a, b)
    return Value(pl.when(condition.of("boolean")).then(a.expr).otherwise(b.expr), column)


def _fill_missing(value: Value, filler: Value) -> Value:
    (value, filler), column = types.unified(value, filler)
    return Value(value.present.fill_null(filler.expr), column)


def is_valid(value: Value) -> Value:
    x, column = value.expr, value.column
    measure = x.dt.epoch("ms") if column.type == "datetime" else x
    measure = x.str.len_chars() if column.type == "text" else measure
    tests = [x.is_finite() if column.type == "number" else x.is_not_null()]
    if column.min is not None:
        tests.append(measure >= column.min)
    if column.max is not None:
        tests.append(measure <= column.max)
    if column.pattern is not None:
        tests.append(x.str.contains(f"^(?:{types.regex(column.pattern)})$"))
    if column.categories:
        tests.append(x.is_in(column.categories))
    valid = pl.all_horizontal(tests)
    valid = valid | x.is_nan() if column.nan else valid
    return Value((valid | x.is_infinite() if column.infinite else valid).fill_null(False), BOOL)


def index(value: Value) -> Value:
    """A category's position, from 0."""
    names = value.column.categories
    codes = value.of("category").cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64)
    result = Value(codes, Column("integer", min=0, max=len(names) - 1))
    expected = f"one of the categories {[*names]!r:.300}. Correct it, or `map` it to one"
    return types.guarded(result, value, expected)


def _cast(value: Value, *, to: Column, strict: bool) -> Value:
    return types.cast(value, to=to, strict=FLAG.check(strict, "`strict` of cast"))


def _float_test(test: _Op, value: Value) -> Value:
    return Value(test(value.of(*NUMBERS).cast(pl.Float64)).fill_null(False), BOOL)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(_math, name) for name in (*_KEEP_INTEGERS, *_GIVE_FLOATS)},
    **{name: partial(_compare, op) for name, op in _COMPARISONS.items()},
    "not_equal": lambda a, b: Value(~_compare(operator.eq, a, b).expr, BOOL),
    "minimum": partial(_bound, operator.lt),
    "maximum": partial(_bound, operator.gt),
    "and": partial(_logic, operator.and_),
    "or": partial(_logic, operator.or_),
    "xor": partial(_logic, operator.xor),
    "not": lambda value: Value(~truth(value), BOOL),
    "is_nan": partial(_float_test, pl.Expr.is_nan),
    "is_infinite": partial(_float_test, pl.Expr.is_infinite),
    "is_missing": lambda value: Value(value.present.is_null(), BOOL),
    "vector_sum": lambda value: Value(value.of("vector").list.sum(), FLOAT),
    "is_valid": is_valid,
    "is_in": _is_in,
    "map": _map,
    "choose": _choose,
    "fill_missing": _fill_missing,
    "index": index,
    "cast": _cast,
}
