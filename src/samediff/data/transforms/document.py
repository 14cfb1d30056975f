"""A process as JSON. It names only our own steps and functions, so it outlives Polars' versions."""

import json
import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from samediff.data.transforms.expressions import Expression, call
from samediff.data.transforms.schema import Column, Schema
from samediff.errors import FormatError, UnsupportedError

FORMAT, VERSION = "samediff.transform_process", 1

Step = tuple[str, dict[str, Any]]


def write(schema: Schema, steps: tuple[Step, ...]) -> str:
    listed = [{"step": name, **_encoded_fields(settings)} for name, settings in steps]
    data = {"format": FORMAT, "version": VERSION, "schema": _encoded(schema), "steps": listed}
    return json.dumps(data, allow_nan=False)


def read(data: Any) -> tuple[Schema, list[Step]]:
    from samediff.data.transforms._state import FUNCTIONS
    from samediff.data.transforms._steps import STEPS

    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise FormatError(
            f"Expected the JSON of a TransformProcess, with the format {FORMAT!r}, but got "
            f"{data!r:.80}. Open one of DataVec's with `samediff.load`."
        )
    if data["version"] != VERSION:
        raise UnsupportedError(
            f"This TransformProcess has version {data['version']!r}, but this samediff reads "
            f"{VERSION}. Upgrade samediff."
        )
    unknown = {step["step"] for step in data["steps"]} - {*STEPS}
    unknown |= {*_functions_in(data["steps"])} - {*FUNCTIONS, "col", "constant"}
    if unknown:
        raise UnsupportedError(
            f"This TransformProcess needs {', '.join(sorted(unknown))}. Upgrade samediff."
        )
    steps = [(step.pop("step"), _decoded_fields(step)) for step in map(dict, data["steps"])]
    return _decoded(data["schema"]), steps


def _functions_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and "op" in data:
        yield data["op"]
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _functions_in(item)


def _encoded_fields(fields: Any) -> dict[str, Any]:
    return {name: _encoded(value) for name, value in fields.items()}


def _decoded_fields(fields: Any) -> dict[str, Any]:
    return {name: _decoded(value) for name, value in fields.items()}


def _encoded(value: Any) -> Any:
    """Users' names are never keys, so an object's keys tell what it stands for."""
    match value:
        case Expression():
            operands = {"of": _encoded(value._operands)} if value._operands else {}
            return {"op": value._op, **operands, **_encoded_fields(value._options)}
        case Schema():
            return {"columns": _encoded(tuple(value.items())), "sequence": value.sequence}
        case Column():
            return {"type": value.type, **value._given()}
        case tuple():
            return [*map(_encoded, value)]
        case datetime():
            return {"time": value.isoformat()}
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
    return value


def _decoded(data: Any) -> Any:
    match data:
        case list():
            return tuple(map(_decoded, data))
        case {"op": op, **rest}:
            return call(op, *_decoded(rest.pop("of", [])), **_decoded_fields(rest))
        case {"columns": columns, "sequence": sequence}:
            return Schema(dict(_decoded(columns)), sequence=sequence)
        case {"type": _}:
            return Column(**data)
        case {"time": text}:
            return datetime.fromisoformat(text)
        case {"float": text}:
            return float(text)
    return data
