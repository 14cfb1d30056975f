"""Which columns of a DataFrame a network reads. The driver settles it before any job runs."""

from collections.abc import Sequence
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, types

from samediff.data import ImageLoader, TableEncoder
from samediff.data.encoding.names import find
from samediff.errors import ConfigError, DataError
from samediff.nn import ComputationGraph
from samediff.nn.labels import needs_labels
from samediff.spark._examples import Reader
from samediff.spark._frames import found, plain


def choose(
    stage: Any, network: ComputationGraph, frame: DataFrame, *, labels: bool
) -> tuple[Reader, list[Column]]:
    """What reads the examples on a worker, and the columns to send it."""

    def names(param: str, owners: Sequence[str], *, optional: bool = False) -> list[Any]:
        listed = one_each(stage.getOrDefault(param), param, owners)
        if not optional and not all(listed):
            raise ConfigError(f"`{param}` needs a column for each of {[*owners]}, but has a gap.")
        return [name and found(frame, [name])[0] for name in listed]

    inputs, outputs = [*network.inputs], network.outputs
    encoder = None if stage.isSet("featuresCol") else _encoder(network, frame)
    encodes_labels = bool(labels and encoder and encoder.label_name and not stage.isSet("labelCol"))
    raw = found(frame, encoder._needed(labels=encodes_labels)) if encoder else []
    features = [] if encoder else names("featuresCol", inputs)
    supervised = any(needs_labels(network._architecture.nodes[name]) for name in outputs)
    truths: list[str] = []
    if labels and supervised and not encodes_labels:
        own = None if stage.isSet("labelCol") else _own_column(frame, network.label_name)
        truths = [own] if own else names("labelCol", outputs)
    masks = names("featuresMaskCol", inputs, optional=True)
    labels_masks = names("labelMaskCol", outputs, optional=True) if labels else []
    for name in filter(None, (*features, *truths, *masks, *labels_masks)):
        files = name in features and isinstance(network.preprocessing, ImageLoader)
        _check_type(frame, name, files, name in truths and network.class_names is not None)
    reader = Reader(encoder, raw, encodes_labels, features, truths, masks, labels_masks)
    # A normalizer may subtract an offset in which float32 would have lost the differences.
    dtype = "float64" if network.normalizer else network._architecture.arithmetic
    return reader, [plain(frame, name, dtype) for name in reader.names]


def one_each(given: Any, param: str, owners: Sequence[str]) -> list[Any]:
    """A column's name, or None, for each input or output."""
    listed = [given] if isinstance(given, str) else [None] * len(owners) if given is None else given
    if len(listed) != len(owners):
        raise ConfigError(
            f"`{param}` needs a column for each of {[*owners]}, but got {given!r}. Pass a list in "
            "that order. To make one input of several columns, use a VectorAssembler."
        )
    return [name or None for name in listed]


def _encoder(network: ComputationGraph, frame: DataFrame) -> TableEncoder | None:
    """What finds the features by their names, if the network knows them."""
    if isinstance(network.preprocessing, TableEncoder):
        return network.preprocessing
    if not (names := network.feature_names) or "features" in frame.columns:
        return None
    if _own_column(frame, "features") and not all(_own_column(frame, name) for name in names):
        return None
    return TableEncoder._plain(names)


def _own_column(frame: DataFrame, name: str | None) -> str | None:
    """The frame's spelling of a column that it may lack."""
    return name and find(name, frame.columns, "The DataFrame")


def _check_type(frame: DataFrame, name: str, takes_files: bool, takes_names: bool) -> None:
    kind = inner = frame.schema[name].dataType
    while isinstance(inner, types.ArrayType):
        inner = inner.elementType
    if isinstance(inner, types.NumericType | types.BooleanType) or isinstance(kind, VectorUDT):
        return
    if takes_names and isinstance(inner, types.StringType):
        return
    if not (takes_files and isinstance(kind, types.StringType | types.BinaryType)):
        raise DataError(
            f"Column {name!r} must hold numbers, vectors or arrays of numbers, but is "
            f"{kind.simpleString()}. Cast or encode it. For labels that are text, set the "
            "network's `class_names`."
        )
