"""`/predict`: records, images or arrays in, and labels and probabilities out."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError
from samediff.serve import _json
from samediff.serve._images import pixels
from samediff.serve._limits import StatusError, check_count
from samediff.serve._model import TEXTS, Feeds, Job, Model, Output
from samediff.serve._tensors import Tensor, check_names, numbers, shape_text, shown

_ENVELOPES = ("records", "instances")
_STARTS_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*[\[{"]')


class Prediction:
    """One request, and then its reply."""

    def __init__(self, model: Model, body: bytes, headers: Mapping[str, str]) -> None:
        self.job = _job(model, body, headers.get("content-type", "").lower())

    def reply(self, results: list[Array]) -> tuple[bytes, dict[str, str]]:
        job, outputs = self.job, self.job.model.outputs
        pairs = [*zip(outputs, job.finish(results), strict=True)]
        content: dict[str, Any]
        if job.model.by_example and all(y.shape[:1] == job.arrays[0].shape[:1] for _, y in pairs):
            rows = zip(*(_predictions(*pair) for pair in pairs), strict=True)
            names = [output.name for output in outputs]
            content = {
                "predictions": [
                    row[0] if len(row) == 1 else dict(zip(names, row, strict=True)) for row in rows
                ]
            }
        else:
            content = {"outputs": {output.name: y for output, y in pairs}}
        if job.remarks:
            content["warnings"] = job.remarks
        return _json.written(content), {"content-type": "application/json"}


def _job(model: Model, body: bytes, media_type: str) -> Job:
    if media_type.startswith("multipart/"):
        raise StatusError(
            415, "The body must be JSON or an image, not a form. With curl: --data-binary @FILE."
        )
    if model.loader and body and "json" not in media_type and not _STARTS_JSON.match(body):
        return model.prepare({model.inputs[0].name: pixels(model.loader, [body], "images")})
    if media_type.startswith("image/") and not model.loader:
        raise StatusError(
            415, "This model has no preprocessing for images. Send JSON, as /docs shows."
        )
    given = _json.parsed(body)
    if not model.by_example:
        return model.prepare(_whole_tensors(model, given))
    names = model.records.kinds if model.records else [x.name for x in model.inputs]
    if isinstance(given, dict) and len(given) == 1:
        ((key, inside),) = given.items()
        given = inside if key in _ENVELOPES and key not in names else given
    if model.tokenizer is not None:
        return model.prepare({TEXTS: _texts(given)})
    if model.records is None:
        return model.prepare(_examples(model, given))
    is_one = not isinstance(given, list) or (given and not isinstance(given[0], list | dict))
    features, remarks = model.records.features(model.records.columns([given] if is_one else given))
    job = model.prepare({model.inputs[0].name: features})
    job.remarks = remarks
    return job


def _texts(given: Any) -> Array:
    """One text, or a list of texts or of pairs, perhaps under the key that the protocol has."""
    given = given[TEXTS] if isinstance(given, dict) and given.keys() == {TEXTS} else given
    if not isinstance(given, str | list):
        raise DataError(f"The body must be a text or a list of texts, but is {shown(given)}.")
    return np.fromiter([given] if isinstance(given, str) else given, object)


def _whole_tensors(model: Model, given: Any) -> Feeds:
    names = [x.name for x in model.inputs]
    if not isinstance(given, dict):
        if len(names) != 1:
            raise DataError(f"The body must be an object with the inputs {names}.")
        given = {names[0]: given}
    check_names(given, names, "The body")
    return {name: numbers(given[name], name) for name in names}


def _examples(model: Model, given: Any) -> Feeds:
    """One example or a list of them, each an object by input or else the only input's value."""
    names = [x.name for x in model.inputs]
    if isinstance(given, dict):
        given = [given]
    if isinstance(given, list) and given and isinstance(given[0], dict):
        check_count(len(given))
        for index, example in enumerate(given):
            if not isinstance(example, dict):
                raise DataError(f"records[{index}] must be an object, but is {shown(example)}.")
            check_names(example, names, f"records[{index}]")
        return {x.name: _input(model, x, [one[x.name] for one in given]) for x in model.inputs}
    if len(names) > 1:
        raise DataError(f"Each record must be an object with the inputs {names}.")
    (spec,) = model.inputs
    if not isinstance(given, list):
        return {spec.name: _input(model, spec, [given])}
    if not given:
        check_count(0)
    array = _input(model, spec, given)
    shape = spec.shape or ()
    if len(shape) > 1 and array.ndim == len(shape) - 1:
        if all(n in (None, size) for n, size in zip(shape[1:], array.shape, strict=True)):
            return {spec.name: array[None]}
        if array.ndim == 1 and shape[1] != 1:
            raise ShapeError(
                f"An example of {spec.name!r} must have the shape {shape_text(shape[1:])}, but "
                f"has {shape_text(array.shape)}."
            )
    return {spec.name: array}


def _input(model: Model, spec: Tensor, values: list[Any]) -> Array:
    if model.loader and isinstance(values[0], str):
        return pixels(model.loader, values, "images")
    return numbers(values, spec.name)


def _predictions(output: Output, y: Array) -> list[dict[str, Any]]:
    if output.classes is None:
        return [{"value": row} for row in (y[:, 0] if y.shape[1:] == (1,) else y)]
    scores, names = output.probabilities(y), [*map(str, output.classes)]
    if output.multi_label:
        key, labels = "labels", _chosen(scores > 0.5, output)
    else:
        key, labels = "label", output.labels(y).tolist()
    return [
        {key: label, "probabilities": dict(zip(names, row, strict=True))}
        for label, row in zip(labels, np.moveaxis(scores, -1, 1), strict=True)
    ]


def _chosen(marks: Array, output: Output) -> list[Any]:
    if marks.ndim > 1:
        return [_chosen(row, output) for row in marks]
    return [*compress(output.classes or (), marks)]
