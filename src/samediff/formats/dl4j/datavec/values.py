"""What DataVec's steps are made of: schemas, cells and conditions."""

import base64
import operator
from collections.abc import Callable
from typing import Any

from samediff.data import Column, Expression, Schema, col
from samediff.data.transforms.expressions import as_expression, call
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.datavec import java

Json = dict[str, Any]

TYPES = {
    "Integer": "integer",
    "Long": "integer",
    "Double": "number",
    "Float": "number",
    "String": "text",
    "Boolean": "boolean",
    "Boloean": "boolean",
    "Categorical": "category",
    "Time": "datetime",
    "NDArray": "vector",
    "Binary": "bytes",
}
_LIMITS = {
    **dict.fromkeys(("minAllowedValue", "minValidTime", "minLength"), "min"),
    **dict.fromkeys(("maxAllowedValue", "maxValidTime", "maxLength"), "max"),
    "stateNames": "categories",
    "timeZone": "zone",
    "regex": "pattern",
    "allowNaN": "nan",
    "allowInfinite": "infinite",
}
_NO_LIMIT = (None, "Infinity", "-Infinity")
_MILLISECONDS = {"MILLISECONDS": 1, "SECONDS": 1000, "MINUTES": 60_000, "HOURS": 3_600_000}
_NANOSECONDS = {
    "NANOSECONDS": 1,
    "MICROSECONDS": 1000,
    "DAYS": 86_400 * 10**9,
    **{unit: count * 10**6 for unit, count in _MILLISECONDS.items()},
}
_COMPARISONS: dict[str, Callable[[Any, Any], Expression]] = {
    "LessThan": operator.lt,
    "LessOrEqual": operator.le,
    "Equal": operator.eq,
    "GreaterThan": operator.gt,
    "GreaterOrEqual": operator.ge,
    "NotEqual": operator.ne,
}
EARLIER = "{} (earlier)"
"""DataVec lets a new column take a name in use. The old one is renamed so."""


def unwrapped(data: Json) -> tuple[str, Json]:
    """An object's class and fields. Only DataVec's own classes lose their package."""
    if "@class" not in data:
        ((name, fields),) = data.items()
        return name, fields
    name = data["@class"]
    return name.rpartition(".")[2] if name.startswith("org.datavec.") else name, data


def custom_reduction(data: Json) -> tuple[str, Json]:
    """DataVec writes no class for these, so its own one is known by its fields."""
    if "@class" in data:
        return unwrapped(data)
    is_midpoint = "delim" in data and {*data} <= {"delim", "newColumnName", "inputSchema"}
    return "GeographicMidpointReduction" if is_midpoint else "a custom reduction", data


def schema(data: Json) -> Schema:
    kind, fields = unwrapped(data)
    columns = {}
    for name, meta in map(unwrapped, fields["columns"]):
        if (type := TYPES.get(name.removesuffix("MetaData"))) is None:
            raise UnsupportedError(f"it needs the column type {name}. Use one of DataVec's own.")
        if meta["name"] in columns:
            raise UnsupportedError(f"its schema has {meta['name']!r} twice. Rename one.")
        columns[meta["name"]] = column(type, meta)
    return Schema(columns, sequence=sequence_name(columns) if kind == "SequenceSchema" else None)


def column(type: str, fields: Json) -> Column:
    limits = {
        ours: fields[key] for key, ours in _LIMITS.items() if fields.get(key) not in _NO_LIMIT
    }
    if "pattern" in limits:
        limits["pattern"] = java.regex(limits["pattern"])
    return Column(type, **limits)


def sequence_name(columns: Any) -> str:
    return "sequence_number" if "sequence" in columns else "sequence"


def milliseconds(count: int, unit: str | None) -> int:
    return int(count * _NANOSECONDS[unit] / 10**6) if unit else 0


def cell(data: Json, like: Column) -> Expression:
    """A `Writable` as a constant of a column's type."""
    name, fields = unwrapped(data)
    value: object
    if name == "Text":
        value = base64.b64decode(fields["bytes"])[: fields["length"]].decode() or None
    elif name == "NullWritable":
        value = None
    elif name.removesuffix("Writable") in ("Int", "Long", "Byte", "Boolean"):
        value = fields["value"]
    elif name in ("DoubleWritable", "FloatWritable"):
        value = float(fields["value"])
    else:
        raise UnsupportedError(f"a constant {name}")
    return as_expression(value).cast(like)


def text(name: str, schema: Schema) -> Expression:
    """A cell as Java prints it: a missing one is empty, and a time is a number."""
    x = col(name).cast("integer") if schema[name].type == "datetime" else col(name)
    return x.cast("text").fill_missing("")


def number(name: str, schema: Schema, type: str = "number") -> Expression:
    x = col(name)
    return (x.trunc() if (schema[name].type, type) == ("number", "integer") else x).cast(type)


def is_valid(name: str, schema: Schema) -> Expression:
    return (col(name).fill_missing("") if schema[name].type == "text" else col(name)).is_valid()


def _compared(
    x: Expression, fields: Json, read: Callable[[Any], Any], key: str = "value"
) -> Expression:
    if fields["op"] in _COMPARISONS:
        return _COMPARISONS[fields["op"]](x, read(fields[key]))
    inside = x.is_in([*map(read, fields["set"])])
    return {"InSet": inside, "NotInSet": ~inside}[fields["op"]]


_Test = Callable[[str, Schema, Json], Expression]
_TESTS: dict[str, _Test] = {
    **{
        f"{name}ColumnCondition": lambda x, s, c: _compared(number(x, s, "integer"), c, int)
        for name in ("Integer", "Long", "Time")
    },
    **{
        f"{name}ColumnCondition": lambda x, s, c: _compared(number(x, s), c, float)
        for name in ("Double", "Float")
    },
    **{
        f"{name}ColumnCondition": lambda x, s, c: _compared(text(x, s), c, str)
        for name in ("String", "Categorical")
    },
    "StringRegexColumnCondition": lambda x, s, c: text(x, s).matches(java.regex(c["regex"])),
    "BooleanColumnCondition": lambda x, s, c: col(x).cast("boolean"),
    "InvalidValueColumnCondition": lambda x, s, c: ~is_valid(x, s),
    "NaNColumnCondition": lambda x, s, c: number(x, s).is_nan(),
    "InfiniteColumnCondition": lambda x, s, c: number(x, s).is_infinite(),
    "NullWritableColumnCondition": lambda x, s, c: text(x, s) == "",
    "TrivialColumnCondition": lambda x, s, c: col(x).is_missing() | True,
}
PARTS = {*_TESTS, "BooleanCondition", "SequenceLengthCondition"}


def condition(data: Json, schema: Schema, *, whole_sequence: bool = False) -> Expression:
    """Of a row, or of a sequence: then a column's test need hold for only one step."""
    name, fields = unwrapped(data)
    if name == "BooleanCondition":
        parts = (condition(c, schema, whole_sequence=whole_sequence) for c in fields["conditions"])
        return call({x: x.lower() for x in ("AND", "OR", "XOR", "NOT")}[fields["type"]], *parts)
    if name == "SequenceLengthCondition":
        return _compared(col(next(iter(schema))).size(), fields, int, "length")
    tested = fields["columnName"]
    tested = EARLIER.format(tested) if EARLIER.format(tested) in schema else tested
    holds = _TESTS[name](tested, schema, fields)
    return holds.any() if whole_sequence else holds
