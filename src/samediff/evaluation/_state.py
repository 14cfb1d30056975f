"""What an evaluation keeps of its batches, and the JSON document that holds it."""

import json
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samediff.config import is_whole
from samediff.errors import FormatError, UnsupportedError
from samediff.evaluation._batch import Counts

_FORMAT = "samediff.evaluation"
_VERSION = 1


class State(Protocol):
    """A summary of some examples, from which every metric of one evaluation follows."""

    def join(self, other: Self) -> None:
        """Take in the examples of `other`, which stays as it is."""

    def dump(self) -> Any:
        """Return what `json.dumps` takes."""

    def load(self, data: Any) -> None:
        """Fill this empty state from a `dump`. Raise `ValueError` if that does not fit."""

    def examples(self) -> Counts:
        """Return how many examples each class or column has seen."""


@dataclass
class Sums:
    """A state whose fields are arrays of fixed shapes. Their names are the keys in the JSON."""

    def join(self, other: Self) -> None:
        for name, array in vars(self).items():
            array += getattr(other, name)

    def dump(self) -> Any:
        return {name: array.tolist() for name, array in vars(self).items()}

    def load(self, data: Any) -> None:
        for name, array in vars(self).items():
            array[...] = stored_array(data[name], name, array.shape, array.dtype)


def stored_array(data: Any, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Read finite numbers of a known shape. Integers are counts, and so not negative."""
    array, counts = np.asarray(data), np.dtype(dtype).kind == "i"
    if not array.size and 0 in shape:  # An empty list does not show its shape.
        return np.zeros(shape, dtype)
    if array.shape != shape:
        raise ValueError(f"`{name}` should have shape {shape}, but has {array.shape}")
    is_numbers = array.dtype.kind in ("i" if counts else "if") and np.isfinite(array).all()
    if not is_numbers or (counts and (array < 0).any()):
        raise ValueError(f"`{name}` should hold {'counts' if counts else 'finite numbers'}")
    return array.astype(dtype)


def write_document(kind: str, **fields: Any) -> str:
    """Return the JSON of an evaluation of the class named `kind`."""
    return json.dumps({"format": _FORMAT, "version": _VERSION, "type": kind, **fields})


def read_document(text: str | bytes, expected: str) -> dict[str, Any]:
    """Parse what `write_document` wrote for the class named `expected`."""
    try:
        document = json.loads(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise FormatError(
            f"Expected the text that to_json() returns, but this is not JSON: {error}. "
            "For a file, pass its contents."
        ) from error
    if isinstance(document, dict) and "@class" in document:
        raise UnsupportedError(
            "This is DL4J's JSON, but from_json reads only what to_json() writes. "
            "Open the file with samediff.load."
        )
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise FormatError(f'This JSON is no evaluation: it lacks "format": "{_FORMAT}".')
    version, kind = document.get("version"), str(document.get("type"))
    if not is_whole(version, 1):
        raise FormatError(f"The evaluation's JSON is damaged: its version is {version!r}.")
    if document["version"] > _VERSION:
        raise UnsupportedError(
            f"The evaluation's JSON has format version {version}, but this samediff reads up to "
            f"{_VERSION}. Upgrade samediff."
        )
    if kind != expected:
        raise FormatError(
            f"This JSON holds the class {kind}, not {expected}. Use {kind}.from_json."
        )
    return document
