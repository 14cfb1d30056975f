"""Preprocessing in our own JSON, and the file that holds it beside a model of another format."""

import dataclasses
import hashlib
import warnings
from pathlib import Path
from typing import Any

from samediff import config
from samediff.data.images.loader import ImageLoader
from samediff.data.preprocessing import Preprocessing
from samediff.data.text.tokenizer import Tokenizer
from samediff.data.text.wordpiece import WordPieceTokenizer
from samediff.data.text.words import WordTokenizer
from samediff.errors import FormatError, UnsupportedError
from samediff.files import PathLike, as_path, replacing
from samediff.formats import metadata, normalizers
from samediff.formats.archive import LooseFiles, blaming, json_bytes
from samediff.nn.architecture import Architecture
from samediff.nn.raw_data import check_preprocessing
from samediff.nn.snapshot import Snapshot

FORMAT = "samediff.preprocessing"
SUFFIX = ".preprocessing.json"
_VERSION = 1


def to_json(preprocessing: Preprocessing | None) -> dict[str, Any] | None:
    """Preprocessing, under the name of its kind."""
    if preprocessing is None:
        return None
    if isinstance(preprocessing, ImageLoader):
        return {"kind": "images", "loader": config.to_json(preprocessing)}
    if isinstance(preprocessing, Tokenizer):
        return {"kind": "text", "tokenizer": config.to_json(preprocessing)}
    from samediff.data.encoding.encoder import TableEncoder

    assert isinstance(preprocessing, TableEncoder)
    return {"kind": "table", **preprocessing._to_json()}


def from_json(stored: Any, architecture: Architecture | None = None) -> Preprocessing | None:
    """Undo `to_json`, and check the result against the network that it is stored with."""
    if stored is None:
        return None
    result: Preprocessing
    if stored["kind"] == "table":
        from samediff.data.encoding.encoder import TableEncoder

        result = TableEncoder._from_json(stored)
    elif stored["kind"] == "images":
        if not isinstance(result := config.from_json(stored["loader"]), ImageLoader):
            raise FormatError(f"expected an image loader, but it has {result!r}")
    elif stored["kind"] == "text":
        result = config.from_json(stored["tokenizer"])
        if not isinstance(result, WordTokenizer | WordPieceTokenizer):
            raise FormatError(f"expected a tokenizer, but it has {result!r:.80}")
    else:
        raise UnsupportedError(f"it needs the preprocessing {stored['kind']!r}. Upgrade samediff.")
    return result if architecture is None else check_preprocessing(architecture, result)


def to_bytes(preprocessing: Preprocessing, **more: Any) -> bytes:
    """A file of its own."""
    head = {"format": FORMAT, "version": _VERSION}
    return json_bytes(head | {"preprocessing": to_json(preprocessing)} | more)


def read(data: dict[str, Any]) -> Preprocessing | None:
    """The preprocessing in a file of its own."""
    metadata.check_version(data, _VERSION)
    return from_json(data["preprocessing"])


def beside(model: PathLike) -> Path:
    """Where the preprocessing of a model in another format is."""
    return Path(f"{as_path(model).expanduser()}{SUFFIX}")


def write_beside(saved: Snapshot, model: PathLike, *, normalizes: bool = False) -> None:
    """Keep all that stands around the network in the file `model`, which perhaps `normalizes`."""
    assert saved.preprocessing is not None
    content = to_bytes(
        saved.preprocessing,
        normalizer=None if normalizes else normalizers.to_json(saved.normalizer),
        **metadata.names_to_json(saved),
        model_sha256=_digest(model),
    )
    with replacing(beside(model)) as file:
        file.write(content)


def remark(model: PathLike) -> str:
    """What `write_beside` means for the user."""
    return (
        f"The format of {model} cannot hold the model's preprocessing, so another program that "
        f"runs it must prepare the features itself. It is written to {beside(model)}."
    )


def with_beside(saved: Snapshot, model: PathLike) -> Snapshot:
    """Give a network that was read from `model` what `write_beside` kept for that very file."""
    if not (path := beside(model)).is_file():
        return saved
    with blaming(path, path):
        metadata.check_version(data := LooseFiles(path, {"": path}).json(""), _VERSION)
        if data.get("model_sha256") == _digest(model):
            return dataclasses.replace(
                saved,
                preprocessing=from_json(data["preprocessing"], saved.architecture),
                normalizer=normalizers.from_json(data["normalizer"]),
                **metadata.names_from_json(data, saved.architecture),
            )
    warnings.warn(
        f"{path} is not used, since {model} has changed since it was written. If it still fits, "
        "open it with samediff.load and assign it to `net.preprocessing`.",
        stacklevel=4,
    )
    return saved


def _digest(path: PathLike) -> str:
    with as_path(path).expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
