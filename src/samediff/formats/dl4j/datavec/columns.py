"""DataVec's transforms and filters of single rows, as steps."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from samediff.data import Column, Expression, TransformProcess, col
from samediff.data.transforms.expressions import call
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.datavec import java, values
from samediff.formats.dl4j.datavec.formulas import FORMULAS, NUMBERS, Formula, arithmetic
from samediff.formats.dl4j.datavec.values import Json, cell, condition, number, text

Process = TransformProcess
Action = Callable[[Process, Json], Process]

_TEMPORARY = "(new column {})"
_PARTS = {
    "year": "year",
    "yearOfEra": "year",
    "monthOfYear": "month",
    "dayOfMonth": "day",
    "dayOfWeek": "weekday",
    "dayOfYear": "day_of_year",
    "weekOfWeekyear": "week",
    "weekyear": "week_year",
    "hourOfDay": "hour",
    "minuteOfHour": "minute",
    "secondOfMinute": "second",
    "millisOfSecond": "millisecond",
}
_DERIVED_PARTS: dict[str, Callable[[Callable[[str], Expression]], Expression]] = {
    "era": lambda part: (part("year") > 0).cast("integer"),
    "centuryOfEra": lambda part: part("year") // 100,
    "yearOfCentury": lambda part: part("year") % 100,
    "weekyearOfCentury": lambda part: part("weekyear") % 100,
    "halfdayOfDay": lambda part: part("hourOfDay") // 12,
    "hourOfHalfday": lambda part: part("hourOfDay") % 12,
    "clockhourOfHalfday": lambda part: (part("hourOfDay") - 1) % 12 + 1,
    "clockhourOfDay": lambda part: (part("hourOfDay") - 1) % 24 + 1,
    "minuteOfDay": lambda part: part("hourOfDay") * 60 + part("minuteOfHour"),
    "secondOfDay": lambda part: part("minuteOfDay") * 60 + part("secondOfMinute"),
    "millisOfDay": lambda part: part("secondOfDay") * 1000 + part("millisOfSecond"),
}


def add(
    p: Process, new: Mapping[str, Any], after: str | None = None, *, instead: bool = False
) -> Process:
    """Add columns at the end, after a column, or in its place."""
    if after is None and not any(name in p.schema for name in new):
        return p.with_columns(new)
    names = {_TEMPORARY.format(i) if name in p.schema else name: name for i, name in enumerate(new)}
    p = p.with_columns(dict(zip(names, new.values(), strict=True)))
    p = p if after is None else p.move(*names, after=after)
    p = p.drop(after) if after is not None and instead else p
    names = {old: name for old, name in names.items() if old != name}
    earlier = {name: values.EARLIER.format(name) for name in names.values() if name in p.schema}
    return p.rename(names | earlier) if names else p


def _in_place(formula: Formula, p: Process, c: Json) -> Process:
    return p.with_columns({c["columnName"]: formula(c["columnName"], p.schema, c)})


def _columns_math(type: str, p: Process, c: Json) -> Process:
    operands = (col(x) if type == "vector" else number(x, p.schema, type) for x in c["columns"])
    return add(p, {c["newColumnName"]: arithmetic(c["mathOp"], [*operands], type)})


def _distance(p: Process, c: Json) -> Process:
    a, b, total = col(c["firstCol"]), col(c["secondCol"]), partial(call, "vector_sum")
    distances = {
        "COSINE": total(a * b) / (total(a**2) * total(b**2)).sqrt(),  # DataVec gives similarity.
        "EUCLIDEAN": total((a - b) ** 2).sqrt(),
        "MANHATTAN": total(abs(a - b)),
    }
    return add(p, {c["newColumnName"]: distances[c["distance"]]})


def _constant(p: Process, c: Json) -> Process:
    type = values.TYPES[c["newColumnType"]]
    column = Column("category", categories=("true", "false")) if type == "boolean" else Column(type)
    return add(p, {c["newColumnName"]: cell(c["fixedValue"], column)})


def _duplicate(p: Process, c: Json) -> Process:
    """The new names go to the columns in the table's order, whatever the order of the list."""
    originals = sorted(c["columnsToDuplicate"], key=[*p.schema].index)
    for old, new in zip(originals, c["newColumnNames"], strict=True):
        p = add(p, {new: col(old)}, old)
    return p


def _conditional(p: Process, c: Json) -> Process:
    name = c["columnToReplace"]
    like = p.schema[name]
    if "sourceColumn" in c:
        yes, no = col(c["sourceColumn"]).cast(like), col(name)
    elif "newValue" in c:
        yes, no = cell(c["newValue"], like), col(name)
    else:
        yes, no = cell(c["yesVal"], like), cell(c["noVal"], like)
    return p.with_columns({name: condition(c["condition"], p.schema).choose(yes, no).cast(like)})


def _integer_one_hot(p: Process, c: Json) -> Process:
    name, column = c["columnName"], Column("integer", min=c["minValue"], max=c["maxValue"])
    return p.with_columns({name: col(name).cast(column)}).one_hot(name)


def _first_digit(p: Process, c: Json) -> Process:
    name, digits = c["inputColumn"], [*"0123456789"]
    first = text(name, p.schema).extract("^-?(.?)")
    if c["mode"] == "INCLUDE_OTHER_CATEGORY":
        digit = first.is_in(digits).choose(first, "Other").cast([*digits, "Other"])
    else:
        digit = first.cast(digits).index().cast(digits)  # `index` refuses what is no digit.
    return add(p, {c["outputColumn"]: digit}, name, instead=name == c["outputColumn"])


def _pivot(p: Process, c: Json) -> Process:
    key, value = c["keyColumn"], c["valueColumn"]
    default = cell(c["defaultValue"], p.schema[value])
    new = {
        f"{key}[{name}]": (col(key).index() == i).choose(col(value), default)
        for i, name in enumerate(p.schema[key].categories)
    }
    return add(p, new, key, instead=True).drop(value)


def _concatenate(p: Process, c: Json) -> Process:
    parts = [
        x for name in c["columnsToConcatenate"] for x in (c["delimiter"], text(name, p.schema))
    ]
    return add(p, {c["newColumnName"]: call("add", *parts[1:])})


def _words(function: str, p: Process, c: Json, vocabulary: list[str]) -> Expression:
    options = {"separator": java.regex(c["delimiter"]), "strict": not c.get("ignoreUnknown")}
    return call(function, text(c["columnName"], p.schema), vocabulary=vocabulary, **options)


def _word_set(p: Process, c: Json) -> Process:
    name = c["columnName"]
    p = p.with_columns({name: _words("word_indices", p, c, c["categoryTokens"])})
    new = {
        new: (call("vector_sum", 1 - abs(col(name) - i).sign()) > 0).cast(["true", "false"])
        for i, new in enumerate(c["newColumnNames"])
    }
    return add(p, new, name, instead=True)


def _word_vector(function: str, p: Process, c: Json) -> Process:
    vector = _words(function, p, c, c["vocabulary"])
    if c["binary"]:
        vector = call("sign" if function == "count_words" else "distinct", vector)
    return add(p, {c["newColumnName"]: vector}, c["columnName"], instead=True)


def _time_columns(p: Process, c: Json) -> Process:
    time = col(c["columnName"])

    def part(name: str) -> Expression:
        if name in _PARTS:
            return time.time_part(_PARTS[name])
        if name not in _DERIVED_PARTS:
            raise UnsupportedError(f"the time field {name}")
        return _DERIVED_PARTS[name](part)

    def derived(d: Json) -> Expression:
        if d["columnType"] == "Integer":
            return part(d["fieldType"]["fieldType"])
        zoned = time.cast(Column("datetime", zone=d.get("dateTimeZone", "UTC")))
        return zoned.format_time(java.time_format(d["format"]))

    return add(p, {d["columnName"]: derived(d) for d in c["derivedColumns"]}, c["insertAfter"])


def _filter_invalid(p: Process, c: Json) -> Process:
    names = c.get("columnsToFilterIfInvalid") or p.schema
    valid = call("and", *(values.is_valid(name, p.schema) for name in names))
    return p.filter(valid.all() if p.schema.sequence else valid)


def _keep(p: Process, c: Json) -> Process:
    return p.select(*sorted({*c["columnsToKeep"]}, key=[*p.schema].index))


ACTIONS: dict[str, Action] = {
    **{name: partial(_in_place, formula) for name, formula in FORMULAS.items()},
    **{
        f"{name}ColumnsMathOpTransform": partial(_columns_math, type)
        for name, type in {**NUMBERS, "NDArray": "vector"}.items()
    },
    "NDArrayDistanceTransform": _distance,
    "AddConstantColumnTransform": _constant,
    "DuplicateColumnsTransform": _duplicate,
    "RemoveColumnsTransform": lambda p, c: p.drop(*c["columnsToRemove"]),
    "RemoveAllColumnsExceptForTransform": _keep,
    "RenameColumnsTransform": lambda p, c: p.rename(
        dict(zip(c["oldNames"], c["newNames"], strict=True))
    ),
    "ReorderColumnsTransform": lambda p, c: p.move(*c["newOrder"]),
    "ConditionalCopyValueTransform": _conditional,
    "ConditionalReplaceValueTransform": _conditional,
    "ConditionalReplaceValueTransformWithDefault": _conditional,
    "CategoricalToOneHotTransform": lambda p, c: p.one_hot(c["columnName"]),
    "IntegerToOneHotTransform": _integer_one_hot,
    "FirstDigitTransform": _first_digit,
    "PivotTransform": _pivot,
    "ParseDoubleTransform": lambda p, c: p.with_columns(
        {name: col(name).cast("number") for name, held in p.schema.items() if held.type == "text"}
    ),
    "ConcatenateStringColumns": _concatenate,
    "StringListToCategoricalSetTransform": _word_set,
    "StringListToCountsNDArrayTransform": partial(_word_vector, "count_words"),
    "StringListToIndicesNDArrayTransform": partial(_word_vector, "word_indices"),
    "DeriveColumnsFromTimeTransform": _time_columns,
    "ConditionFilter": lambda p, c: p.filter(
        ~condition(c["condition"], p.schema, whole_sequence=p.schema.sequence is not None)
    ),
    "FilterInvalidValues": _filter_invalid,
    "InvalidNumColumns": lambda p, c: p,  # Every row of a table has all of its columns.
}
