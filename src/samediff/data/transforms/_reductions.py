"""The functions of several rows: those of a group, of a sequence, or else of the whole table."""

from collections.abc import Callable
from functools import partial

import polars as pl

from samediff.config import Accepts, is_whole, one_of, whole
from samediff.data.transforms import _types as types
from samediff.data.transforms._functions import truth
from samediff.data.transforms._types import BOOL, FLOAT, INT, NUMBERS, TEXT, TEXTS, Value
from samediff.data.transforms.schema import Column

STEPS = Accepts("a whole number", lambda v: is_whole(v, -(2**62)) and v < 2**62)
_LISTED_SIZE = Accepts("at most 1,000 for this reduction", lambda v: v <= 1000)
_COUNT = Column("integer", min=0)


def _total(op: Callable[[pl.Expr], pl.Expr], value: Value) -> Value:
    column = FLOAT if value.type == "number" else INT
    return Value(op(value.of(*NUMBERS, "boolean").cast(types.dtype_of(column))), column)


def _sum(op: Callable[[pl.Expr], pl.Expr], value: Value) -> Value:
    if value.type != "integer":
        return _total(op, value)
    return Value(types.narrowed(op(value.expr.cast(pl.Int128)), f"The sum of {value.label}"), INT)


def _product(value: Value) -> Value:
    result = _total(pl.Expr.product, value)
    if value.type != "integer":
        return result
    # No width holds every product. One that has wrapped around is far from that of floats.
    rough = value.expr.cast(pl.Float64).product().fill_nan(0)
    is_exact = (rough - result.expr).abs() < 2.0**62
    wide = pl.when(is_exact).then(result.expr.cast(pl.Int128)).otherwise(pl.lit(2**64, pl.Int128))
    return Value(types.narrowed(wide, f"The product of {value.label}"), INT)


def _statistic(op: Callable[[pl.Expr], pl.Expr], value: Value) -> Value:
    value.of(*NUMBERS, "boolean", "datetime")
    return Value(op(types.cast(value, to=FLOAT).expr), FLOAT)


def _extreme(op: Callable[[pl.Expr], pl.Expr], value: Value) -> Value:
    return Value(op(value.of(*NUMBERS, *TEXTS, "datetime")), value.column)


def _join(value: Value, *, separator: str = "", reverse: bool = False) -> Value:
    texts = value.of(*TEXTS).reverse() if reverse else value.of(*TEXTS)
    separator = Accepts("text", lambda v: isinstance(v, str)).check(separator, "`separator`")
    return Value(texts.str.join(separator), TEXT)


REDUCTIONS: dict[str, Callable[..., Value]] = {
    "sum": partial(_sum, pl.Expr.sum),
    "product": _product,
    "mean": partial(_statistic, pl.Expr.mean),
    "median": partial(_statistic, lambda x: x.fill_nan(None).median()),  # Polars ranks NaN on top.
    "std": partial(_statistic, pl.Expr.std),
    "var": partial(_statistic, pl.Expr.var),
    "population_var": partial(_statistic, lambda x: x.var(ddof=0)),
    "min": partial(_extreme, pl.Expr.min),
    "max": partial(_extreme, pl.Expr.max),
    "first": lambda v: Value(v.expr.drop_nulls().first(), v.column),
    "last": lambda v: Value(v.expr.drop_nulls().last(), v.column),
    "count": lambda v: Value(v.expr.count().cast(pl.Int64), _COUNT),
    "count_unique": lambda v: Value(v.expr.drop_nulls().n_unique().cast(pl.Int64), _COUNT),
    "size": lambda v: Value(v.expr.len().cast(pl.Int64), _COUNT),
    "any": lambda v: Value(truth(v).any(), BOOL),
    "all": lambda v: Value(truth(v).all(), BOOL),
    "join": _join,
}


def position() -> pl.Expr:
    return pl.int_range(pl.len(), dtype=pl.Int64)


def _rolling(value: Value, *, reduction: str, size: int) -> Value:
    reduction = one_of("a reduction", REDUCTIONS).check(reduction, "`reduction` of rolling")
    size = whole(1).check(size, "`size` of rolling")
    reduced = REDUCTIONS[reduction](Value(pl.element(), value.column, value.label))
    if value.type in NUMBERS and reduction == "sum":
        return _sum(lambda x: x.rolling_sum(size, min_samples=1), value)
    if value.type in NUMBERS and reduction in ("mean", "median", "std", "var", "min", "max"):
        expr = getattr(value.expr, f"rolling_{reduction}")(size, min_samples=1)
        return Value(expr.cast(types.dtype_of(reduced.column)), reduced.column)
    value.of(*NUMBERS, *TEXTS, "datetime", "boolean")
    lags = reversed(range(_LISTED_SIZE.check(size, "`size` of rolling")))
    window = pl.concat_list(value.expr.shift(lag) for lag in lags)
    window = window.list.tail((position() + 1).clip(upper_bound=size))
    return Value(window.list.eval(reduced.expr).list.first(), reduced.column)


def _shift(value: Value, *, steps: int) -> Value:
    return Value(value.expr.shift(STEPS.check(steps, "`steps` of shift")), value.column)


ALONG_ROWS: dict[str, Callable[..., Value]] = {
    "position": lambda _: Value(position(), _COUNT),
    "cum_sum": partial(_sum, pl.Expr.cum_sum),
    "cum_max": partial(_total, pl.Expr.cum_max),
    "fill_forward": lambda v: Value(v.present.forward_fill(), v.column),
    "shift": _shift,
    "rolling": _rolling,
}
