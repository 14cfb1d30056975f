"""The bodies of requests and replies, as OpenAPI describes them for one model."""

import copy
import math
from typing import Any

from samediff.serve import _protocol, _wire
from samediff.serve._model import Model, Output
from samediff.serve._tensors import Tensor

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_REFUSALS = {
    "400": "The request is malformed. The message names the field.",
    "413": "The body is too large, or has too many examples.",
    "503": "The queue is full, or the model is still loading.",
}
_SHOWN_IN_FULL = 100


def completed(routes: Schema, model: Model, name: str) -> Schema:
    """FastAPI's description of the `routes`, with all that depends on the model."""
    whole = copy.deepcopy(routes)
    whole.setdefault("components", {})["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"}
    }
    whole["security"] = [{"token": []}, {}]
    paths = whole["paths"]
    for operation in (x for path in paths if "{name}" in path for x in paths[path].values()):
        only = _TEXT | {"enum": [name]}
        operation["parameters"] = [{"name": "name", "in": "path", "required": True, "schema": only}]
    _describe(predict := paths["/predict"]["post"], _request(model), _reply(model))
    if model.loader:
        predict["requestBody"]["content"]["image/*"] = {"schema": _TEXT | {"format": "binary"}}
    tensors = _protocol.metadata(model, name)
    _describe(
        paths["/v2/models/{name}/infer"]["post"],
        _object({"inputs": _tensors(tensors["inputs"])}, id=_TEXT),
        _object({"model_name": _TEXT, "outputs": _tensors(tensors["outputs"])}, id=_TEXT),
    )
    return whole


def _describe(operation: Schema, request: Schema, reply: Schema) -> None:
    def body(schema: Schema) -> Schema:
        return {"content": {"application/json": {"schema": schema}}}

    error = body(_object({"error": _TEXT}))
    operation["requestBody"] = {"required": True, **body(request)}
    operation["responses"] = {
        "200": {"description": "The results.", **body(reply)},
        **{status: {"description": text, **error} for status, text in _REFUSALS.items()},
    }


def _request(model: Model) -> Schema:
    if not model.by_example:
        return _object({x.name: _array(x, 0) for x in model.inputs})
    if records := model.records:
        samples = {"date": "2024-01-31", "datetime": "2024-01-31T12:00:00", "time": "12:00:00"}
        one = _object(
            {
                name: {"type": ["number" if name in records.numeric else "string", "null"]}
                | ({"examples": [samples[kind]]} if kind in samples else {})
                for name, kind in records.kinds.items()
            }
        )
    elif model.tokenizer is not None:
        return {
            "anyOf": [_list(_TEXT), _TEXT, *[_list(_list(_TEXT))] * model.tokenizer._takes_pairs]
        }
    elif model.loader:
        one = _TEXT | {"contentEncoding": "base64"}
    else:
        one = _object({x.name: _array(x, 1) for x in model.inputs})
    return {"anyOf": [_list(one), one]}


def _reply(model: Model) -> Schema:
    if not model.by_example:
        return _object({"outputs": _object({y.name: _array(y, 0) for y in model.outputs})})
    each = {y.name: _prediction(y) for y in model.outputs}
    one = _object(each) if len(each) > 1 else each[model.outputs[0].name]
    return _object({"predictions": _list(one)}, warnings=_list(_TEXT))


def _prediction(output: Output) -> Schema:
    shape = output.shape or ()
    if output.classes is None:
        return _object({"value": _NUMBER if shape[1:] == (1,) else _array(output, 1)})
    label: Schema = {"enum": [*output.classes]}
    label, probability = _list(label) if output.multi_label else label, _NUMBER
    for _ in shape[2:]:
        label, probability = _list(label), _list(probability)
    return _object(
        {
            "labels" if output.multi_label else "label": label,
            "probabilities": _object({str(name): probability for name in output.classes}),
        }
    )


def _tensors(described: list[Schema]) -> Schema:
    fields = {
        "name": {"enum": [x["name"] for x in described]},
        "datatype": {"enum": [*_wire.DATATYPES.values()]},
        "shape": _list({"type": "integer"}),
    }
    return _list(_object(fields, data={"type": "array"}, parameters={"type": "object"}))


def _array(x: Tensor, first_axis: int) -> Schema:
    if x.shape is None:
        return {}
    schema: Schema = {
        "type": {"b": "boolean", "i": "integer", "u": "integer"}.get(x.dtype.kind, "number")
    }
    sizes = x.shape[first_axis:]
    # The page writes out an example of the least size.
    is_small = math.prod(size or 1 for size in sizes) <= _SHOWN_IN_FULL
    for size in reversed(sizes):
        least = {"minItems": size} if is_small else {}
        schema = _list(schema) | ({} if size is None else {**least, "maxItems": size})
    return schema


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _object(required: Schema, **optional: Schema) -> Schema:
    return {"type": "object", "properties": required | optional, "required": [*required]}
