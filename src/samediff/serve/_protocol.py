"""The Open Inference Protocol (KServe v2) over HTTP, with its extension for binary tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError, choices
from samediff.serve import _json, _wire
from samediff.serve._images import pixels
from samediff.serve._limits import check_count
from samediff.serve._model import TEXTS, Feeds, Job, Model, Output
from samediff.serve._records import Records
from samediff.serve._tensors import TEXT, Tensor, check_names, shape_text, shown

VERSION = "1"
"""It stays through reloads, so that clients which name it go on working."""
_JSON_LENGTH = "inference-header-content-length"


def metadata(model: Model, name: str) -> dict[str, Any]:
    def described(x: Tensor) -> dict[str, Any]:
        shape = [-1 if size is None else size for size in ((None,) if x.shape is None else x.shape)]
        return {"name": x.name, "datatype": _wire.DATATYPES[x.dtype], "shape": shape}

    return {
        "name": name,
        "versions": [VERSION],
        "platform": "samediff",
        "inputs": [*map(described, _inputs(model))],
        "outputs": [described(x) for x, _ in _outputs(model).values()],
    }


def _inputs(model: Model) -> list[Tensor]:
    """A table of numbers is one matrix, and any other has an input for each column."""
    if model.tokenizer is not None:
        return [Tensor(TEXTS, TEXT, (None, None) if model.tokenizer._takes_pairs else (None,))]
    if (records := model.records) is None:
        return model.inputs
    if len(records.numeric) == len(records.kinds):
        (only,) = model.inputs
        return [Tensor(only.name, only.dtype, (None, len(records.kinds)))]
    number = np.dtype("float64")
    return [Tensor(x, number if x in records.numeric else TEXT, (None,)) for x in records.kinds]


def _outputs(model: Model) -> dict[str, tuple[Tensor, int]]:
    """The model's outputs and then their labels, each with the index of its result."""
    found: dict[str, tuple[Tensor, int]] = {x.name: (x, i) for i, x in enumerate(model.outputs)}
    for index, x in enumerate(model.outputs):
        if x.classes is not None and not x.multi_label:
            name = "label" if len(model.outputs) == 1 and x.name != "label" else f"{x.name}.label"
            shape = [*(x.shape or ())]
            del shape[x.axis]
            found.setdefault(name, (Tensor(name, TEXT, (*shape,)), index))
    return found


class Inference:
    """One request, and then its reply."""

    def __init__(self, name: str, model: Model, body: bytes, headers: Mapping[str, str]) -> None:
        length = headers.get(_JSON_LENGTH, str(len(body)))
        if not (length.isdecimal() and len(length) < 20 and int(length) <= len(body)):
            raise DataError(
                f"The header Inference-Header-Content-Length must be at most {len(body)}, the "
                f"body's length, but is {shown(length)}."
            )
        request = _object(_json.parsed(body[: int(length)]), "The body")
        self._head = {"model_name": name, "model_version": VERSION}
        if (given := request.get("id")) is not None:
            if not isinstance(given, str):
                raise DataError(f"id must be text, but is {shown(given)}.")
            self._head["id"] = given
        self._offered = _outputs(model)
        self._wanted = self._requested(request)
        self.job = _job(model, _feeds(request, body, int(length)))

    def _requested(self, request: dict[str, Any]) -> dict[str, bool]:
        """For each output that is asked for, whether it is wanted in binary."""
        usual = _parameter(request, "", "binary_data_output", bool) or False
        wanted = {}
        for field, name, entry in _entries(request.get("outputs") or [], "outputs"):
            if name not in self._offered:
                raise DataError(
                    f"{field}.name cannot be {shown(name)}. {choices(name[:100], self._offered)}"
                )
            binary = _parameter(entry, f"{field}.", "binary_data", bool)
            wanted[name] = usual if binary is None else binary
        return wanted or dict.fromkeys(self._offered, usual)

    def reply(self, results: list[Array]) -> tuple[bytes, dict[str, str]]:
        results, entries, tail = self.job.finish(results), [], []
        for name, is_binary in self._wanted.items():
            spec, index = self._offered[name]
            y = results[index]
            if not isinstance(spec, Output):
                labels = self.job.model.outputs[index].labels(y)
                y = np.array([*map(str, labels.ravel())], object).reshape(labels.shape)
            entry: dict[str, Any] = {"name": name, "datatype": _wire.DATATYPES[y.dtype]}
            entry["shape"] = y.shape
            if is_binary:
                tail.append(_wire.to_bytes(y))
                entry["parameters"] = {"binary_data_size": len(tail[-1])}
            else:
                entry["data"] = y.ravel()
            entries.append(entry)
        remarks = self.job.remarks
        parameters = {"parameters": {"warnings": " ".join(remarks)}} if remarks else {}
        head = _json.written({**self._head, **parameters, "outputs": entries})
        if not tail:
            return head, {"content-type": "application/json"}
        headers = {"content-type": "application/octet-stream", _JSON_LENGTH: str(len(head))}
        return b"".join([head, *tail]), headers


def _feeds(request: dict[str, Any], body: bytes, start: int) -> Feeds:
    feeds = {}
    for field, name, entry in _entries(request.get("inputs"), "inputs"):
        binary = None
        if (size := _parameter(entry, f"{field}.", "binary_data_size", int)) is not None:
            if not 0 <= size <= len(body) - start:
                raise DataError(
                    f"{field}.parameters.binary_data_size is {size}, but the body has "
                    f"{len(body) - start} bytes left."
                )
            binary, start = body[start : start + size], start + size
        feeds[name] = _wire.read(entry, binary, field)
    if start != len(body):
        raise DataError(f"The body has {len(body) - start} bytes that no binary_data_size covers.")
    return feeds


def _job(model: Model, feeds: Feeds) -> Job:
    names = [x.name for x in model.inputs]
    if model.tokenizer is not None:
        check_names(feeds, [TEXTS], "inputs")
        return model.prepare({TEXTS: _texts(feeds[TEXTS])})
    if model.records is not None:
        features, remarks = model.records.features(_columns(model, model.records, feeds))
        job = model.prepare({names[0]: features})
        job.remarks = remarks
        return job
    check_names(feeds, names, "inputs")
    if model.loader is not None and (files := feeds[names[0]]).dtype == TEXT:
        feeds = {names[0]: pixels(model.loader, files.ravel().tolist(), names[0])}
    return model.prepare(feeds)


def _texts(given: Array) -> Array:
    """Texts as a vector, or pairs as two columns."""
    if given.dtype != TEXT or given.shape[1:] not in ((), (1,), (2,)) or not given.ndim:
        raise DataError(
            f"The input {TEXTS!r} must be BYTES of the shape [texts], or [pairs, 2], but has the "
            f"shape {[*given.shape]} and the type {given.dtype}."
        )
    cells = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in given.ravel()]
    return np.array(cells, object).reshape(given.shape if given.shape[1:] == (2,) else -1)


def _columns(model: Model, records: Records, feeds: Feeds) -> dict[str, list[Any]]:
    if feeds.keys() != records.kinds.keys():
        first, *_ = specs = _inputs(model)
        check_names(feeds, [x.name for x in specs], "inputs")
        if (matrix := feeds[first.name]).shape[1:] != (len(records.kinds),):
            raise ShapeError(
                f"The input {first.name!r} must have the shape {shape_text(first.shape or ())}, "
                f"where -1 is any size, but has {shape_text(matrix.shape)}."
            )
        feeds = dict(zip(records.kinds, matrix.T, strict=True))
    count, columns = next(iter(feeds.values())).size, {}
    check_count(count)
    for name, x in feeds.items():
        if x.shape not in ((count,), (count, 1)):
            raise ShapeError(
                f"The input {name!r} must have a value for each example, as the shape [{count}], "
                f"but has {shape_text(x.shape)}."
            )
        try:
            columns[name] = [c.decode() if type(c) is bytes else c for c in x.ravel().tolist()]
        except UnicodeDecodeError:
            raise DataError(f"The input {name!r} must hold text in UTF-8.") from None
    return columns


def _object(value: Any, field: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DataError(f"{field} must be an object, but is {shown(value)}.")
    return value


def _entries(listed: Any, field: str) -> list[tuple[str, str, dict[str, Any]]]:
    """The place, the name and the whole of each entry."""
    if not isinstance(listed, list):
        raise DataError(f"{field} must be a list, but is {shown(listed)}.")
    found: dict[str, tuple[str, str, dict[str, Any]]] = {}
    for index, entry in enumerate(listed):
        name = _object(entry, place := f"{field}[{index}]").get("name")
        if not isinstance(name, str) or name in found:
            raise DataError(f"{place}.name must be text that no other has, but is {shown(name)}.")
        found[name] = place, name, entry
    return [*found.values()]


def _parameter(owner: dict[str, Any], prefix: str, name: str, kind: type) -> Any:
    """The one parameter that is known in this place. Any other is refused."""
    field = f"{prefix}parameters"
    parameters = _object(owner.get("parameters") or {}, field)
    for other in parameters.keys() - {name}:
        raise DataError(f"{field} has {shown(other)}, which this server lacks. Leave it out.")
    if (value := parameters.get(name)) is not None and type(value) is not kind:
        raise DataError(f"{field}.{name} must be of type {kind.__name__}, but is {shown(value)}.")
    return value
