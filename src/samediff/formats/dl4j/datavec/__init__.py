"""The JSON of DataVec's `TransformProcess`, in its old dialect and its present one."""

from typing import Any

from samediff.data import TransformProcess
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.formats.dl4j.datavec import columns, reducers, sequences, values
from samediff.formats.dl4j.datavec.values import Json, unwrapped

_ACTIONS = columns.ACTIONS | reducers.ACTIONS | sequences.ACTIONS
_KNOWN = {*_ACTIONS, *values.PARTS, *reducers.PARTS, *sequences.PARTS}
_UNNAMED = {"convertToSequence": "ConvertToSequence", "convertFromSequence": "ConvertFromSequence"}
_NAMED = {
    *("transform", "filter", "sequenceSplit", "reducer", "calculateSortedRank"),
    *("condition", "conditions", "comparator", "windowFunction"),
}
_USERS_KEYS = {"map", "opMap", "wordIndexMap", "characterIndexMap", "inputSchema"}
_INSTEAD = {
    **dict.fromkeys(
        ("Schema", "SequenceSchema"),
        "Save new TransformProcess.Builder(schema).build().toJson(), and take `input_schema` of "
        "what `load` returns.",
    ),
    **dict.fromkeys(
        ("DataAnalysis", "SequenceDataAnalysis"), "Run samediff.data.analyze on the table."
    ),
    "ImageTransformProcess": "Give an ImageLoader the like steps of samediff.data.images.",
}


def is_process(data: Json) -> bool:
    """Whether it is a process, or other JSON of DataVec's, for which `read` says what to do."""
    return ("initialSchema" in data and "actionList" in data) or _other_kind(data) is not None


def _other_kind(data: Json) -> str | None:
    if "transformList" in data:
        return "ImageTransformProcess"
    if str(name := data.get("@class")).startswith("org.datavec."):
        return str(name).rpartition(".")[2]
    return next((name for name in _INSTEAD if [*data] == [name]), None)


def read(data: Json) -> TransformProcess:
    """The same process in our steps, or an error that lists all that has no counterpart."""
    if kind := _other_kind(data):
        fix = _INSTEAD.get(kind, "Save the whole process that it is part of, with its toJson.")
        raise UnsupportedError(
            f"it is DataVec's {kind}, and of DataVec's JSON only a TransformProcess is read. {fix}"
        )
    missing = [name for name in _classes(data["actionList"]) if name not in _KNOWN]
    process = TransformProcess(values.schema(data["initialSchema"]))
    for number, action in enumerate(data["actionList"], 1):
        ((key, body),) = ((key, body) for key, body in action.items() if body is not None)
        name, fields = (_UNNAMED[key], body) if key in _UNNAMED else unwrapped(body)
        if any(part not in _KNOWN for part in _classes(action)):
            continue
        try:
            process = _ACTIONS[name](process, fields)
        except UnsupportedError as error:
            missing.append(f"{error} in {name}")
        except (ConfigError, KeyError) as error:
            if not missing:  # Otherwise the columns of a step that was left out may be the cause.
                cause = f"found no {error}" if isinstance(error, KeyError) else error
                raise FormatError(f"action {number}, {name}, does not fit: {cause}") from None
    if missing:
        raise UnsupportedError(
            f"it needs {', '.join(dict.fromkeys(missing))}. Save the process without those steps, "
            "and add their like to the TransformProcess that `load` then returns."
        )
    return process


def _classes(data: Any) -> list[str]:
    """The classes of all steps, conditions, comparators, windows and reductions in `data`."""
    if isinstance(data, list):
        return [name for item in data for name in _classes(item)]
    found = []
    for key, value in data.items() if isinstance(data, dict) else ():
        if key in _USERS_KEYS or not value:
            continue
        if key == "customReductions":
            found += [values.custom_reduction(item)[0] for item in value.values()]
            continue
        items = value if isinstance(value, list) else [value]
        if key in _NAMED:
            found += [unwrapped(item)[0] for item in items]
        found += _classes([*value.values()] if key == "conditionalReductions" else items)
    return found
