"""What Java's `DataOutputStream` writes, and on it the arrays of `Nd4j.write`. All big-endian."""

import math
import struct
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError

_TYPES = {"INT": ">i4", "LONG": ">i8", "HALF": ">f2", "FLOAT": ">f4", "DOUBLE": ">f8"}
_TYPE_BITS = {"FLOAT": 1 << 13, "DOUBLE": 1 << 14}
_MODE = "MIXED_DATA_TYPES"
_COUNTS = {"DIRECT": "i", "HEAP": "i", "JAVACPP": "i", "LONG_SHAPE": "q", _MODE: "q"}

JAVA_TYPES = {"float32": "FLOAT", "float64": "DOUBLE"}


class Reader:
    """Reads values in turn. Every size is checked against the bytes that are left."""

    def __init__(self, content: bytes) -> None:
        self._left = memoryview(content)

    def number(self, code: str) -> Any:
        """Read one value of a `struct` type."""
        return struct.unpack(f">{code}", self._take(struct.calcsize(f">{code}")))[0]

    def text(self) -> str:
        """Read what `writeUTF` wrote."""
        return str(self._take(self.number("H")), "utf-8", "replace")

    def array(self) -> Array:
        """Read an array, as a view of the bytes."""
        rank, *info = self._buffer().tolist()
        if len(info) != 2 * rank + 3:
            raise FormatError(f"an array of rank {rank} has {len(info) + 1} numbers for its shape")
        shape, strides, data = info[:rank], info[rank : 2 * rank], self._buffer()
        # Go by the strides: DL4J's order flag can disagree with them.
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if min(shape + strides, default=0) < 0 or max(last + 1, math.prod(shape)) > len(data):
            raise FormatError(f"an array of shape {tuple(shape)} has only {len(data)} values")
        steps = [stride * data.itemsize for stride in strides]
        return np.lib.stride_tricks.as_strided(data, shape, steps, writeable=False)

    def _buffer(self) -> Array:
        if (mode := self.text()) not in _COUNTS:
            raise FormatError(f"expected an ND4J array, but it starts with {mode[:20]!r}")
        count, kind = self.number(_COUNTS[mode]), self.text()
        if kind not in _TYPES:
            raise UnsupportedError(f"it has an array of type {kind[:20]!r}, which samediff lacks.")
        dtype = np.dtype(_TYPES[kind])
        return np.frombuffer(self._take(count * dtype.itemsize), dtype)

    def _take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self._left):
            raise FormatError(f"expected {size:,} more bytes, but it has {len(self._left):,}")
        taken, self._left = self._left[:size], self._left[size:]
        return taken


def text_bytes(text: str) -> bytes:
    """What `writeUTF` writes for ASCII text."""
    return struct.pack(">H", len(text)) + text.encode("ascii")


def row_bytes(vector: Array) -> bytes:
    """A vector of float32 or float64 as an array of shape `(1, n)`, as DL4J stores them."""
    kind = JAVA_TYPES[vector.dtype.name]
    shape_info = np.array([2, 1, len(vector), 1, 1, _TYPE_BITS[kind], 1, ord("c")])
    return _buffer_bytes(shape_info, "LONG") + _buffer_bytes(vector, kind)


def _buffer_bytes(values: Array, kind: str) -> bytes:
    header = text_bytes(_MODE) + struct.pack(">q", len(values)) + text_bytes(kind)
    return header + values.astype(_TYPES[kind]).tobytes()
