"""Files. Each model format is an adapter between its bytes and a `Snapshot` or a graph."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from samediff.arrays import as_array, is_array
from samediff.config import FLAG, one_of
from samediff.data import DataSet, Normalizer, TransformProcess
from samediff.data.preprocessing import Encoder, Preprocessing
from samediff.errors import ConfigError, UnsupportedError
from samediff.evaluation._base import BaseEvaluation
from samediff.files import PathLike, as_path, replacing
from samediff.formats import content, dl4j, flat_graph, native, onnx_export, preprocessing
from samediff.formats.archive import write_archive
from samediff.formats.dl4j import binary, datasets, user_classes
from samediff.formats.dl4j import normalizer as normalizer_file
from samediff.graph import SameDiff
from samediff.graph.document import Document
from samediff.nn.network import ComputationGraph, restore
from samediff.nn.snapshot import Snapshot
from samediff.nn.to_graph import to_samediff

__all__ = ["load", "save"]

_MODEL_SUFFIXES = {
    ".samediff": content.NATIVE,
    ".zip": content.ZIP,
    ".fb": content.FLAT_GRAPH,
    ".onnx": content.ONNX,
}


def load(
    path: PathLike,
    *,
    classes: user_classes.Classes | None = None,
    weights: PathLike | None = None,
    layers: Mapping[str, Any] | None = None,
) -> Any:
    """Open a file by its content, whatever its suffix. No code from the file is run.

    A model of samediff, DL4J, Keras, ONNX or TensorFlow gives a `MultiLayerNetwork`, a
    `ComputationGraph` or a `SameDiff`. DL4J's other files give an array,
    a `DataSet`, a normalizer, an evaluation or a `TransformProcess`. A `.preprocessing.json` gives
    what `net.preprocessing` takes.

    `classes` has a function for each of your own Java classes in a DL4J network. It gets the
    object's JSON, and returns the layer, activation or loss that stands in for it.

    For Keras, `weights` is the file that goes with a model's JSON, and `layers` has the layers that
    take the place of Lambda and custom ones, by name or by class.
    """
    if classes is not None:
        user_classes.check(classes)
    saved = read(path, classes=classes, weights=weights, layers=layers)
    return restore(saved) if isinstance(saved, Snapshot) else saved


def save(
    value: Any,
    path: PathLike,
    *,
    updater: bool | None = None,
    dtype: str | None = None,
    masks: bool | None = None,
    normalizer: bool | None = None,
    outputs: Sequence[str] | None = None,
) -> None:
    """Save anything that `load` returns. If that fails, `path` is untouched.

    An array, a `DataSet` or a normalizer goes to a `.bin` in DL4J's format, and an evaluation or
    preprocessing to a `.json`. A model goes by the suffix, as with its own `save`.

    `updater=False` leaves out a model's updater state, so further training starts it afresh.

    `dtype` is for a normalizer, which DL4J can revert only on data of the type of its statistics:
    "float32", the default, or "float64".

    For an `.onnx` file, `masks` adds an input for the mask of each sequence, `normalizer` folds in
    the network's normalizer, and `outputs` names the layers or variables to give.
    """
    options = {"updater": updater, "masks": masks, "normalizer": normalizer, "outputs": outputs}
    if dtype is not None and not isinstance(value, Normalizer):
        raise ConfigError(
            f"`dtype` of save is for a normalizer, but got a {type(value).__name__}. "
            "Leave it out, and convert the value with `astype`."
        )
    if isinstance(value, ComputationGraph | SameDiff):
        write(value.__getstate__(), path, **options)
        return
    what, suffix, to_bytes = _writer(value, dtype)
    content.options(suffix, "`save`", **options)
    if not as_path(path).name.lower().endswith(suffix):
        raise ConfigError(
            f"{what} is saved as a {suffix} file, but got the path {path}. "
            f"End the name with {suffix}."
        )
    _write_bytes(to_bytes(value), path)


def read(path: PathLike, **options: Any) -> Any:
    """Like `load`, but a network is a `Snapshot`, with no array on the device."""
    with content.opened(path) as found:
        return found.read(**content.options(found.format, f"`load` of {path}", **options))


def detect(path: PathLike) -> str:
    """The name of the format that a file is in."""
    with content.opened(path) as found:
        return found.format


def write(saved: Snapshot | Document, path: PathLike, **options: Any) -> None:
    """Save a model in the format that the suffix of `path` stands for."""
    write_alone(saved, path, **options)
    if isinstance(saved, Snapshot) and leaves_preprocessing(saved, path):
        preprocessing.write_beside(saved, path, normalizes=bool(options.get("normalizer")))
        warnings.warn(preprocessing.remark(path), stacklevel=3)


def leaves_preprocessing(saved: Snapshot, path: PathLike) -> bool:
    """Whether `write` puts a second file beside `path`."""
    if (found := saved.preprocessing) is None or (chosen := check_suffix(path)) == content.NATIVE:
        return False
    # A zip has a normalizer and names, which is all that a table of plain numbers needs.
    return not (chosen == content.ZIP and isinstance(found, Encoder) and found._is_plain)


def write_alone(saved: Snapshot | Document, path: PathLike, **options: Any) -> None:
    """Like `write`, but with no file beside it."""
    options = content.options(chosen := check_suffix(path), f"`save` to {path}", **options)
    if not FLAG.check(options.pop("updater", True), "`updater` of save"):
        saved = saved.without_updater_state()
    if chosen == content.NATIVE:
        write_archive(path, native.entries(saved))
    elif chosen == content.FLAT_GRAPH:
        _write_bytes(flat_graph.to_bytes(_as_graph(saved)), path)
    elif chosen == content.ONNX:
        model = saved if isinstance(saved, Snapshot) else SameDiff._from(saved)
        _write_bytes(onnx_export.to_bytes(model, **options), path)
    elif isinstance(saved, Snapshot):
        write_archive(path, dl4j.entries(saved))
    else:
        raise UnsupportedError(
            f"A {content.ZIP} holds a network of layers, not a SameDiff graph. "
            "Save it as a .samediff file, or for Java as a .fb file. "
            "`samediff convert` turns a graph into layers where it can."
        )


def check_suffix(path: PathLike) -> str:
    """The model format that the suffix of `path` stands for."""
    for suffix, name in _MODEL_SUFFIXES.items():
        if as_path(path).name.lower().endswith(suffix):
            return name
    suffixes = " or ".join(f"{suffix} ({name})" for suffix, name in _MODEL_SUFFIXES.items())
    raise ConfigError(
        f"Cannot tell which format to write {path} in from its suffix {Path(path).suffix!r}. "
        f"End the name with {suffixes}."
    )


def _as_graph(saved: Snapshot | Document) -> SameDiff:
    if isinstance(saved, Document):
        return SameDiff._from(saved)
    around = ("normalizer", "class_names", "feature_names", "label_name", "attachments")
    if lost := [name for name in around if getattr(saved, name)]:
        warnings.warn(
            f"A .fb file holds only the graph, and not the network's {', '.join(lost)}. "
            "Keep a .samediff file too; for Java, `samediff.save` writes a normalizer alone.",
            stacklevel=5,
        )
    return to_samediff(saved, features_mask=False, labels_mask=False)


def _writer(value: Any, dtype: str | None) -> tuple[str, str, Callable[[Any], bytes]]:
    if isinstance(value, DataSet):
        return "A DataSet", ".bin", datasets.to_bytes
    if isinstance(value, Normalizer):
        return "A normalizer", ".bin", partial(_normalizer_bytes, dtype=dtype or "float32")
    if isinstance(value, BaseEvaluation):
        return "An evaluation", ".json", lambda result: result.to_json().encode()
    if isinstance(value, Preprocessing):
        return "Preprocessing", ".json", preprocessing.to_bytes
    if isinstance(value, TransformProcess):
        return "A TransformProcess", ".json", lambda process: process.to_json().encode()
    if is_array(value):
        return "An array", ".bin", _array_bytes
    raise ConfigError(
        "`save` takes a model, an array, a DataSet, a normalizer, preprocessing or an evaluation, "
        f"and then the path, but got a {type(value).__name__} first. "
        "For a list of numbers, use np.array."
    )


def _array_bytes(value: Any) -> bytes:
    is_bfloat16 = str(getattr(value, "dtype", None)) == "bfloat16"  # `as_array` would widen it.
    return binary.array_bytes(np.asarray(value) if is_bfloat16 else as_array(value, "the array"))


def _normalizer_bytes(value: Normalizer, dtype: str) -> bytes:
    dtype = one_of("a floating-point type", ("float32", "float64")).check(dtype, "`dtype` of save")
    if obstacle := normalizer_file.obstacle(value):
        raise UnsupportedError(f"{obstacle}. Save this one as the `normalizer` of a network.")
    return normalizer_file.to_bytes(value, dtype)


def _write_bytes(data: bytes, path: PathLike) -> None:
    with replacing(path) as file:
        file.write(data)
