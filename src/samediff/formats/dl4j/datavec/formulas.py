"""DataVec's transforms that give one column new values, as formulas."""

import math
from collections.abc import Callable

from samediff.data import Column, Expression, Schema, col
from samediff.data.transforms.expressions import call
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.datavec import java, values
from samediff.formats.dl4j.datavec.values import Json, number, text

_OPS = {
    **{name: name.lower() for name in ("Add", "Subtract", "Multiply", "Divide")},
    "Modulus": "remainder",
    "ScalarMin": "minimum",
    "ScalarMax": "maximum",
}
_FUNCTIONS = [
    "abs",
    "acos",
    "asin",
    "atan",
    "ceil",
    "cos",
    "cosh",
    "exp",
    "floor",
    "log",
    "log10",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]
_MATH = {"SIGNUM": "sign", **{name.upper(): name for name in _FUNCTIONS}}
_DATES = ("%Y-%m-%d", "%m/%d/%Y", "%Y:%m:%d")
_CLOCKS = ("T%H:%M:%S", "T%H:%M:%SZ", "T%H:%M:%S%#z", " %H:%M:%S")
_GUESSED_FORMATS = (
    *(date + clock for date in _DATES for clock in _CLOCKS),
    *("%Y-%m-%d", "%Y%m%d", "%m/%d/%Y %H:%M"),
)
NUMBERS = {"Integer": "integer", "Long": "integer", "Double": "number", "Float": "number"}


def arithmetic(op: str, operands: list[Expression | float], type: str) -> Expression:
    """As Java computes it: whole numbers are divided towards 0."""
    if op.startswith("Reverse"):
        op, operands = op.removeprefix("Reverse"), operands[::-1]
    return call("quotient" if (op, type) == ("Divide", "integer") else _OPS[op], *operands)


def _scalar_math(type: str) -> "Formula":
    def formula(x: str, schema: Schema, c: Json) -> Expression:
        scalar = int(c["scalar"]) if type == "integer" else float(c["scalar"])
        result = arithmetic(c["mathOp"], [number(x, schema, type), scalar], type)
        limits = [_moved(limit, c["mathOp"], scalar) for limit in (schema[x].min, schema[x].max)]
        if c["mathOp"] == "ReverseSubtract" or (
            c["mathOp"] in ("Multiply", "Divide") and scalar < 0
        ):
            limits.reverse()
        low, high = (x if x is None or type == "number" else math.trunc(x) for x in limits)
        return result.cast(Column(type, min=low, max=high))

    return formula


def _moved(limit: float | None, op: str, scalar: float) -> float | None:
    """A limit after arithmetic, where one follows from it."""
    if limit is None:
        return None
    moved = {
        "Add": limit + scalar,
        "Subtract": limit - scalar,
        "ReverseSubtract": scalar - limit,
        "Multiply": limit * scalar,
        "Divide": limit / scalar if scalar else math.nan,
        "ScalarMin": min(limit, scalar),
        "ScalarMax": max(limit, scalar),
    }.get(op, math.nan)
    return moved if math.isfinite(moved) else None


def _time_math(x: str, schema: Schema, c: Json) -> Expression:
    span = values.milliseconds(c["timeQuantity"], c["timeUnit"])
    result = arithmetic(c["mathOp"], [col(x).cast("integer"), span], "integer")
    return result.cast(Column("datetime", zone=schema[x].zone))


def _to_time(x: str, schema: Schema, c: Json) -> Expression:
    cell, formats = text(x, schema).strip(), _GUESSED_FORMATS
    if c.get("timeFormat") is None:
        cell = cell.replace(r"\.[0-9]+", "")
    else:
        formats = (format := java.time_format(c["timeFormat"]).replace("%-", "%"),)
        has_words = any(code in format for code in ("%a", "%A", "%b", "%B", "%p"))
        if has_words and not (c.get("locale") or "en").startswith("en"):
            raise UnsupportedError(f"the locale {c['locale']}")
        if "%I" in format and "%p" not in format:  # Joda takes such an hour for the morning.
            cell, formats = (cell != "").choose(cell + " AM"), (f"{format} %p",)
    return cell.parse_time(*formats, zone=c["timeZone"]).cast(values.column("datetime", c))


def _replaced(x: str, schema: Schema, c: Json) -> Expression:
    result = text(x, schema)
    for pattern, replacement in (c.get("map") or {}).items():
        result = result.replace(java.regex(pattern), java.replacement(replacement))
    return result


def _min_max(x: str, schema: Schema, c: Json) -> Expression:
    value, low, high = number(x, schema), c["newMin"], c["newMax"]
    ratio = (high - low) / (c["max"] - c["min"]) if c["max"] != c["min"] else math.inf
    result = value.is_nan().choose(0.0, ratio * (value - c["min"]) + low)
    return result.cast(Column("number", min=min(low, high), max=max(low, high)))


def _log2(x: str, schema: Schema, c: Json) -> Expression:
    value = number(x, schema)
    log = ((value - c["columnMin"]) / (c["columnMean"] - c["columnMin"]) + 1).log() / math.log(2)
    return value.is_nan().choose(0.0, c["scalingFactor"] * log).cast(Column("number", min=0))


def _to_category(x: str, schema: Schema, c: Json) -> Expression:
    names = col(x).map({int(key): name for key, name in c["map"].items()}, None)
    return names.cast([*dict.fromkeys(c["map"].values())])


Formula = Callable[[str, Schema, Json], Expression]
FORMULAS: dict[str, Formula] = {
    **{f"{name}MathOpTransform": _scalar_math(type) for name, type in NUMBERS.items()},
    **dict.fromkeys(
        ("DoubleMathFunctionTransform", "FloatMathFunctionTransform"),
        lambda x, s, c: call(_MATH[c["mathFunction"]], number(x, s)),
    ),
    "NDArrayMathFunctionTransform": lambda x, s, c: call(_MATH[c["mathFunction"]], col(x)),
    "NDArrayScalarOpTransform": lambda x, s, c: arithmetic(
        c["mathOp"], [col(x), float(c["scalar"])], "vector"
    ),
    "Log2Normalizer": _log2,
    "MinMaxNormalizer": _min_max,
    "StandardizeNormalizer": lambda x, s, c: (number(x, s) - c["mean"]) / c["stdev"],
    "SubtractMeanNormalizer": lambda x, s, c: number(x, s) - c["mean"],
    "ConvertToDouble": lambda x, s, c: number(x, s),
    "ConvertToFloat": lambda x, s, c: number(x, s),
    "ConvertToInteger": lambda x, s, c: number(x, s, "integer"),
    "ConvertToString": lambda x, s, c: text(x, s),
    "ConvertToStringTransform": lambda x, s, c: text(x, s),
    "ReplaceEmptyIntegerWithValueTransform": lambda x, s, c: col(x).fill_missing(c["value"]),
    "ReplaceInvalidWithIntegerTransform": lambda x, s, c: (
        col(x).is_valid().choose(col(x), c["value"])
    ),
    "CategoricalToIntegerTransform": lambda x, s, c: col(x).index(),
    "IntegerToCategoricalTransform": _to_category,
    "StringToCategoricalTransform": lambda x, s, c: text(x, s).cast(c["stateNames"]),
    "AppendStringColumnTransform": lambda x, s, c: text(x, s) + c["toAppend"],
    "ChangeCaseStringTransform": lambda x, s, c: call(
        {"LOWER": "lower", "UPPER": "upper"}[c["caseType"]], text(x, s)
    ),
    "MapAllStringsExceptListTransform": lambda x, s, c: (
        text(x, s).is_in(c["exceptions"]).choose(text(x, s), c["newValue"])
    ),
    "RemoveWhiteSpaceTransform": lambda x, s, c: text(x, s).replace(java.regex(r"\s"), ""),
    "ReplaceEmptyStringTransform": lambda x, s, c: text(x, s).map({"": c["value"]}),
    "ReplaceStringTransform": _replaced,
    "StringMapTransform": lambda x, s, c: text(x, s).map(c["map"]),
    "StringToTimeTransform": _to_time,
    "TimeMathOpTransform": _time_math,
}
