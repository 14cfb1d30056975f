"""Formulas over columns, as data. `_functions` and its neighbours give them their meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from samediff.data.transforms.schema import ColumnLike, as_column
from samediff.errors import ConfigError

MAX_DEPTH = 100


def col(name: str) -> Expression:
    """The column of this name, from which operators and methods build a formula."""
    return call("col", name=name)


def call(op: str, /, *operands: Any, **options: Any) -> Expression:
    """The function `op` of `operands`, each a formula or a constant."""
    parts = tuple(map(as_expression, operands))
    depth = 1 + max((part._depth for part in parts), default=0)
    if depth > MAX_DEPTH:
        raise ConfigError(
            f"A formula may nest {MAX_DEPTH} deep, but this one goes deeper. "
            "Give a part of it a column of its own."
        )
    return Expression(op, parts, {name: frozen(value) for name, value in options.items()}, depth)


def as_expression(value: Any) -> Expression:
    return value if isinstance(value, Expression) else call("constant", value=value)


def frozen(value: Any) -> Any:
    """A copy that its giver cannot change, of the types that JSON will give back."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple | range | np.ndarray | Iterator | KeysView | ValuesView):
        return tuple(map(frozen, value))
    if isinstance(value, timedelta):
        return value // timedelta(milliseconds=1)
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value
    return datetime(value.year, value.month, value.day) if isinstance(value, date) else value


def _unary(op: str) -> Callable[[Expression], Expression]:
    return lambda self: call(op, self)


def _binary(op: str) -> Callable[[Expression, Any], Expression]:
    return lambda self, other: call(op, self, other)


def _reflected(op: str) -> Callable[[Expression, Any], Expression]:
    return lambda self, other: call(op, other, self)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A formula, made by `col`. Its types are checked when a step takes it.

    A condition is true or false, never missing: only `!=` holds of a missing value.
    """

    _op: str
    _operands: tuple[Expression, ...]
    _options: Mapping[str, Any]
    _depth: int

    __array_ufunc__ = None
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("modulo"), _reflected("modulo")
    __pow__, __rpow__ = _binary("power"), _reflected("power")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __neg__, __invert__, __abs__ = _unary("negative"), _unary("not"), _unary("abs")

    abs, sign, floor, ceil, trunc = map(_unary, ("abs", "sign", "floor", "ceil", "trunc"))
    sqrt, exp, log, log10, log1p = map(_unary, ("sqrt", "exp", "log", "log10", "log1p"))
    sin, cos, tan, asin, acos, atan = map(_unary, ("sin", "cos", "tan", "asin", "acos", "atan"))
    sinh, cosh, tanh = map(_unary, ("sinh", "cosh", "tanh"))
    minimum, maximum = _binary("minimum"), _binary("maximum")

    is_missing, is_valid = _unary("is_missing"), _unary("is_valid")
    is_nan, is_infinite = _unary("is_nan"), _unary("is_infinite")
    fill_missing = _binary("fill_missing")
    lower, upper, strip, length = map(_unary, ("lower", "upper", "strip", "length"))
    index = _unary("index")

    sum, product, mean, median = map(_unary, ("sum", "product", "mean", "median"))
    min, max, first, last = map(_unary, ("min", "max", "first", "last"))
    count, count_unique, size = map(_unary, ("count", "count_unique", "size"))
    std, var, any, all = map(_unary, ("std", "var", "any", "all"))
    position, cum_sum, fill_forward = map(_unary, ("position", "cum_sum", "fill_forward"))

    def cast(self, type: ColumnLike, *, strict: bool = True) -> Expression:
        """Convert. A value that does not fit is an error, or missing if `strict` is False."""
        return call("cast", self, to=as_column(type), strict=strict)

    def choose(self, if_true: Any, if_false: Any = None) -> Expression:
        """One of two values, by this condition."""
        return call("choose", self, if_true, if_false)

    def is_in(self, values: Iterable[Any]) -> Expression:
        return call("is_in", self, values=values)

    def map(self, mapping: Mapping[Any, Any], default: Any = ...) -> Expression:
        """Look values up. Others stay as they are, or become `default` if that is given."""
        if not isinstance(mapping, Mapping):
            raise ConfigError(f"`map` takes a dictionary, but got {mapping!r}. Files hold no code.")
        rest = () if default is ... else (default,)
        return call("map", self, *rest, old=[*mapping], new=[*mapping.values()])

    def matches(self, pattern: str) -> Expression:
        """Whether the whole text matches a regular expression."""
        return call("matches", self, pattern=pattern)

    def replace(self, pattern: str, replacement: str) -> Expression:
        """Replace each match of a regular expression. `${1}` stands for its first group."""
        return call("replace", self, pattern=pattern, replacement=replacement)

    def extract(self, pattern: str) -> Expression:
        """The first group of the first match of a regular expression."""
        return call("extract", self, pattern=pattern)

    def count_words(
        self, vocabulary: Sequence[str], *, separator: str = r"\s+", strict: bool = True
    ) -> Expression:
        """A vector of how often each word occurs. With `strict`, another word is an error."""
        return call("count_words", self, vocabulary=vocabulary, separator=separator, strict=strict)

    def parse_time(self, *formats: str, zone: str = "UTC", strict: bool = True) -> Expression:
        """Read text by the first `strptime` format that fits; `zone` is for text that has none."""
        return call("parse_time", self, formats=formats, zone=zone, strict=strict)

    def format_time(self, format: str) -> Expression:
        return call("format_time", self, format=format)

    def time_part(self, part: str) -> Expression:
        """A number such as the "hour" or the "weekday" (Monday is 1), in the column's zone."""
        return call("time_part", self, part=part)

    def join(self, separator: str = "") -> Expression:
        """The texts of a group, one after another."""
        return call("join", self, separator=separator)

    def shift(self, steps: int = 1) -> Expression:
        """The value that many rows earlier, or later for a negative number."""
        return call("shift", self, steps=steps)

    def rolling(self, reduction: str, size: int) -> Expression:
        """A reduction, such as "mean", of this row and up to `size - 1` rows before it."""
        return call("rolling", self, reduction=reduction, size=size)

    def __bool__(self) -> bool:
        raise ConfigError(
            "A formula has no truth value until it runs. Combine conditions with &, | and ~, "
            "each in parentheses, and not with `and`, `or`, `not` or `a < x < b`."
        )

    def __repr__(self) -> str:
        if self._op == "constant":
            return repr(self._options["value"])
        return (
            f"{self._op}({', '.join(repr(x) for x in (*self._operands, *self._options.values()))})"
        )
