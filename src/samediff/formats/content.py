"""Telling what a file holds from its content, whatever its name."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from samediff import evaluation
from samediff.arrays import Array
from samediff.data.transforms import TransformProcess, document
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.files import PathLike, as_path, open_to_read
from samediff.formats import dl4j, flat_graph, keras, native, onnx, preprocessing, tensorflow
from samediff.formats.archive import Archive, LooseFiles, blaming, open_archive
from samediff.formats.dl4j import datasets, datavec, evaluations, java_objects, normalizer
from samediff.formats.dl4j.binary import Reader, starts_array

NATIVE, ZIP, CONFIGURATION = "native file", "DL4J zip", "DL4J configuration"
FLAT_GRAPH = "SameDiff FlatBuffers"
ARRAY, NORMALIZER = "ND4J array", "DL4J normalizer"
DATA_SET, MULTI_DATA_SET = "DL4J DataSet", "DL4J MultiDataSet"
EVALUATION, DL4J_EVALUATION = "evaluation", "DL4J evaluation"
PREPROCESSING, PROCESS, DATAVEC = "preprocessing", "transform process", "DataVec transform process"
KERAS, ONNX, TENSORFLOW = "Keras model", "ONNX model", "TensorFlow graph"
IMPORTED = (KERAS, ONNX, TENSORFLOW)

_OPTIONS = {
    "classes": (ZIP, CONFIGURATION),
    **dict.fromkeys(("weights", "layers"), (KERAS,)),
    "updater": (ZIP, NATIVE, FLAT_GRAPH),
    **dict.fromkeys(("masks", "normalizer", "outputs"), (ONNX,)),
}
_KERAS_TOOLS = {
    "Tokenizer": "text.WordTokenizer.load",
    "TimeseriesGenerator": "data.TimeSeriesGenerator.from_json",
}
_HEAD_BYTES = 4096
_SAVED_MODEL = "saved_model.pb"


class Content(NamedTuple):
    """An open file."""

    format: str
    read: Callable[..., Any]
    archive: Archive | None = None


def options(format: str, place: str, **offered: Any) -> dict[str, Any]:
    """The options of reading or writing that were given, if they all belong to this format."""
    given = {name: value for name, value in offered.items() if value is not None}
    for name in given:
        if format not in _OPTIONS[name]:
            formats = " or ".join(map(repr, _OPTIONS[name]))
            raise ConfigError(
                f"{place} got `{name}`, which is for the format {formats}, but the file's is "
                f"{format!r}. Leave it out."
            )
    return given


@contextmanager
def opened(path: PathLike) -> Iterator[Content]:
    """Open a file, or a folder with a DL4J configuration, or say why it is none that we read."""
    with suppress(OSError):  # Opening the path will say what is wrong with it.
        if (inside := as_path(path).expanduser() / dl4j.CONFIGURATION).is_file():
            path = inside
        elif inside.with_name(_SAVED_MODEL).is_file() or inside.parent.name == _SAVED_MODEL:
            raise UnsupportedError(
                f"{path} is TensorFlow's SavedModel, which samediff does not read. Save a Keras "
                "model as a .keras or .h5 file; freeze any other, or convert it with tf2onnx."
            )
    with open_to_read(path) as file:
        head, size = file.read(_HEAD_BYTES), os.fstat(file.fileno()).st_size
    if head.startswith(java_objects.MAGIC):
        raise UnsupportedError(
            f"{path} is in Java serialization, which samediff never interprets, since that means "
            "running the classes that it names. Read it with the DL4J that wrote it, and save it "
            "with ModelSerializer.writeModel."
        )
    for name, starts, read in _BINARY:
        if starts(head):
            yield Content(name, partial(_read_binary, path, size, read))
            return
    for name, is_graph, read_graph in _GRAPHS:
        if is_graph(head, size):
            yield Content(name, partial(read_graph, path))
            return
    if head.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"{"):  # In any Unicode encoding.
        yield _json_content(path)
        return
    if keras.is_keras(path, head, None):
        yield Content(KERAS, partial(keras.read, path))
        return
    if re.match(rb"\x80[\x02-\x05]", head):
        raise UnsupportedError(
            f"{path} is a Python pickle, and reading it means running the code that it names. "
            "If PyTorch wrote it, write the model with torch.onnx.export, and open that file."
        )
    with open_archive(path) as archive:
        yield _zip_content(archive, head)


def _zip_content(archive: Archive, head: bytes) -> Content:
    if dl4j.CONFIGURATION in archive.names:
        return Content(ZIP, partial(dl4j.read, archive), archive)
    if native.MODEL in archive.names:
        return Content(NATIVE, partial(native.read, archive), archive)
    if keras.is_keras(archive.path, head, archive.names):
        return Content(KERAS, partial(keras.read, archive.path))
    if any(name.endswith("/data.pkl") for name in archive.names):
        raise UnsupportedError(
            f"{archive.path} is PyTorch's, and reading it means running the code that it names. "
            "Write the model with torch.onnx.export, and open that file."
        )
    if "syn0.txt" in archive.names:
        raise UnsupportedError(
            f"{archive.path} holds DL4J's word vectors, not a model. "
            "Open it with samediff.text.WordVectors.load."
        )
    raise FormatError(
        f"{archive.path} is a zip, but not a model: expected the entry {native.MODEL} ({NATIVE}) "
        f"or {dl4j.CONFIGURATION} ({ZIP}), but it has {archive.names[:6] or 'none'}. "
        "Pass a file that `save` or DL4J's ModelSerializer wrote."
    )


def _json_content(path: PathLike) -> Content:
    with blaming(path, path):
        data = LooseFiles(path, {"": path}).json("")
    if "confs" in data or "vertices" in data:
        return Content(CONFIGURATION, partial(dl4j.read, archive := dl4j.loose(path)), archive)
    if datavec.is_process(data):
        return Content(DATAVEC, blaming(path, path)(partial(datavec.read, data)))
    if data.get("format") == document.FORMAT:
        read_process = partial(TransformProcess.from_json, json.dumps(data))
        return Content(PROCESS, blaming(path, path)(read_process))
    if reader := _KERAS_TOOLS.get(str(data.get("class_name"))):
        raise UnsupportedError(
            f"{path} is Keras's {data['class_name']}, not a model. Open it with samediff.{reader}."
        )
    if "class_name" in data:
        return Content(KERAS, partial(keras.read, path))
    if "@class" in data:
        return Content(DL4J_EVALUATION, blaming(path, path)(partial(evaluations.read, data)))
    if data.get("format") == preprocessing.FORMAT:
        return Content(PREPROCESSING, blaming(path, path)(partial(preprocessing.read, data)))
    if data.get("format") == "samediff.evaluation" and data.get("type") in evaluation.__all__:
        read = partial(getattr(evaluation, data["type"]).from_json, json.dumps(data))
        return Content(EVALUATION, blaming(path, path)(read))
    raise FormatError(
        f"{path} is JSON, but not a model or an evaluation: expected the key `confs`, `vertices` "
        f"or `@class`, but it has {[*data][:6] or 'none'}. Pass what DL4J's toJson wrote."
    )


def _read_binary(path: PathLike, size: int, read: Callable[[Reader], Any]) -> Any:
    with open_to_read(path) as file, blaming(path, path):
        return read(Reader(file, size))


def _read_array(reader: Reader) -> Array:
    array = reader.array()
    reader.finish()
    return array


_GRAPHS: list[tuple[str, Callable[[bytes, int], bool], Callable[[PathLike], Any]]] = [
    (FLAT_GRAPH, flat_graph.is_flat_graph, flat_graph.read),
    (ONNX, onnx.is_onnx, onnx.read),
    (TENSORFLOW, tensorflow.is_graph_def, tensorflow.read),
]
_BINARY: list[tuple[str, Callable[[bytes], bool], Callable[[Reader], Any]]] = [
    (ARRAY, starts_array, _read_array),
    (DATA_SET, datasets.starts_single, datasets.read_single),
    (MULTI_DATA_SET, datasets.starts_multi, datasets.read_multi),
    (NORMALIZER, lambda head: head.startswith(normalizer.MAGIC), normalizer.read),
]
