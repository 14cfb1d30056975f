"""Tensors as the Open Inference Protocol writes them: in JSON, or in bytes after it."""

import math
import struct
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.config import is_whole
from samediff.errors import DataError, ShapeError, choices
from samediff.graph.intake import DTYPES
from samediff.serve._limits import check_count
from samediff.serve._tensors import TEXT, converted, numbers, shown

_TYPES = {
    "BOOL": DTYPES["bool"],
    **{name.upper(): dtype for name, dtype in DTYPES.items() if dtype.kind in "iu"},
    **{f"FP{bits}": DTYPES[f"float{bits}"] for bits in (16, 32, 64)},
    "BF16": DTYPES["bfloat16"],
    "BYTES": TEXT,
}
DATATYPES = {dtype: name for name, dtype in _TYPES.items()}
_LENGTH = struct.Struct("<I")
_MAX_AXES = 32


def read(entry: dict[str, Any], binary: bytes | None, field: str) -> Array:
    """The tensor that an entry of `inputs` describes. Its values are `binary`, or its `data`."""
    datatype, shape = entry.get("datatype"), entry.get("shape")
    if not isinstance(datatype, str) or datatype not in _TYPES:
        raise DataError(f"{field}.datatype cannot be {shown(datatype)}. {choices('', _TYPES)}")
    is_list = isinstance(shape, list) and len(shape) <= _MAX_AXES
    if not is_list or not all(is_whole(size, 1) for size in shape or ()):
        raise DataError(f"{field}.shape must be a list of sizes from 1 up, but is {shown(shape)}.")
    sizes: list[int] = shape or []
    dtype, count = _TYPES[datatype], math.prod(sizes)
    if (binary is None) == (entry.get("data") is None):
        raise DataError(f"{field} must have either `data` or the parameter `binary_data_size`.")
    if dtype == TEXT:
        check_count(count)
        values = _texts(entry["data"], field) if binary is None else _split(binary, count, field)
    elif binary is None:
        given = entry["data"]
        values = converted(numbers(given, f"{field}.data"), dtype, f"{field}.data", finite=False)
    elif len(binary) == count * dtype.itemsize:
        values = (
            np.frombuffer(binary, np.uint8) != 0
            if dtype.kind == "b"
            else np.frombuffer(binary, dtype)
        )
    else:
        raise ShapeError(
            f"{field}.parameters.binary_data_size must be {count * dtype.itemsize} for {datatype} "
            f"of shape {sizes}, but is {len(binary)}."
        )
    if values.size != count or (values.ndim > 1 and [*values.shape] != sizes):
        raise ShapeError(
            f"{field}.data must have the shape {sizes}, or its {count} values in one list, but "
            f"has the shape {[*values.shape]}."
        )
    return values.reshape(sizes)


def to_bytes(array: Array) -> bytes:
    if array.dtype != TEXT:
        return array.tobytes()
    return b"".join(_LENGTH.pack(len(x)) + x for x in map(str.encode, array.ravel()))


def _texts(data: Any, field: str) -> Array:
    cells = np.array(data, object)
    for cell in (cell for cell in cells.ravel() if not isinstance(cell, str)):
        raise DataError(f"{field}.data must hold text, as BYTES, but holds {shown(cell)}.")
    return cells


def _split(binary: bytes, count: int, field: str) -> Array:
    """Each element follows its length."""
    cells, end = list[bytes](), 0
    while len(cells) < count and end + _LENGTH.size <= len(binary):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(binary, end)[0]
        cells.append(binary[start:end])
    if len(cells) != count or end != len(binary):
        raise DataError(f"The binary data of {field} must be {count} BYTES, each after its length.")
    return np.array(cells, object)
