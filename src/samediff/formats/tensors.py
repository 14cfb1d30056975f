"""Arrays of any of a graph's dtypes as safetensors, which lacks some of them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from samediff.arrays import Array
from samediff.formats.archive import MAX_TEXT_BYTES, Archive
from samediff.graph.document import Document
from samediff.graph.intake import DTYPES

_STAND_INS = {"bfloat16": "uint16", "complex64": "float32", "complex128": "float64"}
_MOST_COPIES = 8  # An array, and its updater state.


def pack(arrays: Mapping[str, Array]) -> bytes:
    """A type that the format lacks is stored by its bits, along one more axis."""

    def packed(x: Array) -> Array:
        x = np.asarray(x, order="C")
        return x[..., None].view(_STAND_INS[x.dtype.name]) if x.dtype.name in _STAND_INS else x

    return safetensors.save({name: packed(x) for name, x in arrays.items()})


def unpacked(x: Array, dtype: np.dtype[Any]) -> Array:
    """Undo `pack` for an array that should be of `dtype`."""
    return x.view(dtype).squeeze(-1) if dtype.name in _STAND_INS else x


def read_document(archive: Archive, entry: str, data: dict[str, Any]) -> Document:
    """Join a graph's JSON with its arrays. Call within `reading`."""
    stored = {
        str(place): (DTYPES[value["dtype"]], value["shape"])
        for place, value in enumerate(data["values"])
        if value["kind"] in ("variable", "constant")
    }
    size = sum(dtype.itemsize * math.prod(map(int, shape)) for dtype, shape in stored.values())
    with archive.reading(entry):
        arrays = safetensors.load(archive.read(entry, _MOST_COPIES * size + MAX_TEXT_BYTES))
        arrays = {key: unpacked(x, stored[key.partition("/")[0]][0]) for key, x in arrays.items()}
    return Document(data, arrays)
