"""What `save` of DL4J's `DataSet` and `MultiDataSet` writes."""

import struct
import warnings

import numpy as np

from samediff.arrays import Array
from samediff.data.dataset import PARTS, DataSet, each
from samediff.errors import FormatError
from samediff.formats.dl4j.binary import Reader, array_bytes, starts_array

_BITS = {"features": 1, "labels": 2, "features_mask": 8, "labels_mask": 16}
_LABELS_ARE_FEATURES, _JAVA_OBJECTS = 4, 32 | 64
_COUNTS = struct.Struct(">4i")
_NO_MASK = np.array([-1], np.float32)


def starts_single(head: bytes) -> bool:
    """Whether a `DataSet` begins with these bytes."""
    return starts_array(head[1:])


def starts_multi(head: bytes) -> bool:
    """Whether a `MultiDataSet` begins with these bytes."""
    return starts_array(head[_COUNTS.size :])


def read_single(reader: Reader) -> DataSet:
    """Read a `DataSet`."""
    flags = reader.number("B")
    parts = {part: reader.array() if flags & bit else None for part, bit in _BITS.items()}
    if flags & _LABELS_ARE_FEATURES:
        parts["labels"] = parts["features"]
    _finish(reader, bool(flags & _JAVA_OBJECTS))
    return DataSet(**parts)


def read_multi(reader: Reader) -> DataSet:
    """Read a `MultiDataSet`. Each part is a list, even of one array."""
    counts = [reader.count() for _ in PARTS]
    features, labels, *masks = [[reader.array() for _ in range(count)] for count in counts]
    if (more := reader.left > 0) and (flag := reader.number("i")) != 1:
        raise FormatError(f"expected its end or metadata after the arrays, but it has {flag}")
    _finish(reader, more)
    given = [[None if _is_no_mask(mask) else mask for mask in part] for part in masks]
    return DataSet(*(part or None for part in (features, labels, *given)))


def to_bytes(data: DataSet) -> bytes:
    """Write a `MultiDataSet` if any part is a list, and else a `DataSet`."""
    parts = {part: getattr(data, part) for part in PARTS}
    if any(isinstance(value, list) for value in parts.values()):
        lists = [xs if any(x is not None for x in xs) else [] for xs in map(each, parts.values())]
        head = _COUNTS.pack(*map(len, lists))
        arrays = [_NO_MASK if x is None else x for part in lists for x in part]
    else:
        same = data.labels is data.features
        stored = {k: x for k, x in parts.items() if x is not None and not (same and k == "labels")}
        head = bytes([sum(_BITS[part] for part in stored) + same * _LABELS_ARE_FEATURES])
        arrays = [*stored.values()]
    return b"".join([head, *map(array_bytes, arrays)])


def _is_no_mask(mask: Array) -> bool:
    return mask.size == 1 and mask.item() == -1


def _finish(reader: Reader, java_objects_follow: bool) -> None:
    if java_objects_follow:
        warnings.warn(
            "The data set's label names or metadata are in Java serialization, and are left out.",
            stacklevel=2,
        )
    else:
        reader.finish()
