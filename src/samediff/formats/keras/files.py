"""Keras's three ways to store a model: a zip, one HDF5 file, and JSON beside its weights."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from samediff.errors import ConfigError, UnsupportedError
from samediff.files import PathLike, open_to_read
from samediff.formats.archive import LooseFiles, blaming, open_archive
from samediff.formats.keras import hdf5
from samediff.formats.keras.description import Json, Origin, Spec, describe, plain
from samediff.formats.keras.weights import attach, backend_of

_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"


class Saved(NamedTuple):
    """What a file holds."""

    model: Spec
    origin: Origin
    compiled: Json
    """The arguments of `compile`; empty if it was never called."""


def is_keras(path: PathLike, head: bytes, zip_names: list[str] | None) -> bool:
    """Whether a file that starts with `head`, and has these entries if it is a zip, is Keras's."""
    if zip_names is not None:
        return _CONFIG in zip_names and _METADATA in zip_names
    if head.lstrip().startswith(b"{"):
        return re.search(rb'"class_name"\s*:', head) is not None
    return head.startswith(hdf5.MAGIC)


def opened(path: PathLike, weights: PathLike | None) -> Saved:
    """Read the model at `path`, with its own weights or with those of the file `weights`."""
    head = _head(path)
    if head.startswith(hdf5.MAGIC):
        with _weights_in(path) as top:
            entry, compiled = top.json("model_config"), top.json("training_config")
            version = top.text("keras_version")
        if entry is None:
            raise UnsupportedError(
                f"{path} holds no Keras model, at most its weights. Load the model's JSON, and "
                "pass this file as `weights`."
            )
    elif head.lstrip().startswith(b"{"):
        with blaming(path, path):
            entry = LooseFiles(path, {"": path}).json("")
        compiled = entry.get("compile_config")
        version = entry.get("keras_version", "3" if "module" in entry else "")
        if weights is None:
            raise ConfigError(
                f"{path} describes a Keras model, but has no weights. Pass the file that "
                '`save_weights` wrote too, as in samediff.load(path, weights="model.weights.h5").'
            )
    else:
        with open_archive(path) as archive:
            with archive.reading(_CONFIG):
                entry = archive.json(_CONFIG)
            with archive.reading(_METADATA):
                version = archive.json(_METADATA)["keras_version"]
        compiled = entry.get("compile_config")
    with _weights_in(path if weights is None else weights) as top:
        with blaming(path, path):
            origin = Origin.of(version or top.text("keras_version") or "1", backend_of(top))
            model, compiled = describe(entry, origin), plain(compiled or {})
        if model.children:
            attach(model, top, origin)
    return Saved(model, origin, compiled)


def _head(path: PathLike) -> bytes:
    with open_to_read(path) as file:
        return file.read(4096)


@contextmanager
def _weights_in(path: PathLike) -> Iterator[hdf5.Group]:
    if not _head(path).startswith(b"PK"):
        with open_to_read(path) as file, blaming(path, path), hdf5.root(file) as top:
            yield top
        return
    with open_archive(path) as archive, archive.reading(_WEIGHTS):
        # The archive holds an entry's size to what its packed bytes can give.
        content = io.BytesIO(archive.read(_WEIGHTS, sys.maxsize - 1))
        with hdf5.root(content) as top:
            yield top
