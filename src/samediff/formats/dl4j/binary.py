"""What Java's `DataOutputStream` writes, and on it the arrays of `Nd4j.write`. All big-endian."""

import gzip
import io
import math
import struct
from typing import IO, Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.archive import MAX_EXPANSION
from samediff.graph.intake import DTYPES

_UNSIGNED, _EMPTY = 1 << 23, 1 << 3
_TYPES = {  # ND4J's name for each of ours, and its bits among the flags of the shape.
    "bfloat16": ("BFLOAT16", 1 << 11),
    "float16": ("HALF", 1 << 12),
    "float32": ("FLOAT", 1 << 13),
    "float64": ("DOUBLE", 1 << 14),
    "int8": ("BYTE", 1 << 15),
    "int16": ("SHORT", 1 << 16),
    "int32": ("INT", 1 << 17),
    "int64": ("LONG", 1 << 18),
    "uint8": ("UBYTE", 1 << 15 | _UNSIGNED),
    "uint16": ("UINT16", 1 << 16 | _UNSIGNED),
    "uint32": ("UINT32", 1 << 17 | _UNSIGNED),
    "uint64": ("UINT64", 1 << 18 | _UNSIGNED),
    "bool": ("BOOL", 1 << 19),
}
_BY_NAME = {java: DTYPES[name] for name, (java, _) in _TYPES.items()}
_BY_BITS = {bits: DTYPES[name] for name, (_, bits) in _TYPES.items()}
_TYPE_BITS = _UNSIGNED | (1 << 20) - (1 << 11)
_MODE = "MIXED_DATA_TYPES"
_COUNTS = {"DIRECT": "i", "HEAP": "i", "JAVACPP": "i", "LONG_SHAPE": "q", _MODE: "q"}
_MAX_RANK = 32
_BYTES_AT_A_TIME = 1 << 20

JAVA_TYPES = {name: java for name, (java, _) in _TYPES.items()}


class Reader:
    """Reads values in turn, from bytes or from a stream of `size` bytes.

    Every size is checked against the bytes that are left.
    """

    def __init__(self, source: bytes | IO[bytes] | gzip.GzipFile, size: int = 0) -> None:
        self._stream = io.BytesIO(source) if isinstance(source, bytes) else source
        self.left = len(source) if isinstance(source, bytes) else size

    def number(self, code: str) -> Any:
        """Read one value of a `struct` type."""
        return struct.unpack(f">{code}", self._take(struct.calcsize(f">{code}")))[0]

    def count(self) -> int:
        """Read how many items follow."""
        if not 0 <= (count := int(self.number("i"))) <= self.left:
            raise FormatError(f"it counts {count:,} items in {self.left:,} bytes")
        return count

    def text(self) -> str:
        """Read what `writeUTF` wrote."""
        return str(self._take(self.number("H")), "utf-8", "replace")

    def array(self) -> Array:
        """Read an array. It is the only copy of its values that is held."""
        info = self._buffer(compressed=False)
        if info.dtype.kind != "i" or not 4 <= len(info) <= 2 * _MAX_RANK + 4:
            raise FormatError(f"an array has {len(info)} values of {info.dtype} for its shape")
        rank, *sizes, flags, _, _ = info.tolist()
        if len(sizes) != 2 * rank and (rank, len(sizes)) != (0, 2):  # A scalar may be padded.
            raise FormatError(f"an array of rank {rank} has {len(info)} numbers for its shape")
        shape, strides = sizes[:rank], sizes[rank : 2 * rank]
        if flags & _EMPTY and (0 in shape or not shape):
            dtype = self._buffer().dtype if self.left else _BY_BITS[flags & _TYPE_BITS]
            return np.zeros(shape or (0,), dtype)

        data = self._buffer()
        # Go by the strides: DL4J's order flag can disagree with them.
        strides = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if min(shape + strides, default=0) < 0 or max(last + 1, math.prod(shape)) > len(data):
            raise FormatError(f"an array of shape {tuple(shape)} has only {len(data)} values")
        array: Array = np.ndarray(shape, data.dtype, data, 0, [n * data.itemsize for n in strides])
        return array if array.flags.forc else array.copy()

    def finish(self) -> None:
        """Refuse anything more. Reaching the end is also what checks a zip entry's checksum."""
        if self.left:
            raise FormatError(f"it has {self.left:,} bytes after its end")

    def _buffer(self, *, compressed: bool = True) -> Array:
        if (mode := self.text()) not in _COUNTS:
            raise FormatError(f"expected an ND4J array, but it starts with {mode[:20]!r}")
        count, kind = self.number(_COUNTS[mode]), self.text()
        if kind == "COMPRESSED" and compressed:
            return self._inflate()
        if kind == "UTF8":
            raise UnsupportedError("it has an array of text, of which DL4J saves no values.")
        if kind not in _BY_NAME:
            raise FormatError(f"expected the type of an array, but it has {kind[:20]!r}")
        dtype = _BY_NAME[kind]
        self._require(count * dtype.itemsize)
        bits, step = np.empty(count, f"u{dtype.itemsize}"), _BYTES_AT_A_TIME // dtype.itemsize
        for start in range(0, count, step):
            part = bits[start : start + step]
            part[:] = np.frombuffer(self._take(part.nbytes), f">u{dtype.itemsize}")
        return bits != 0 if kind == "BOOL" else bits.view(dtype)

    def _inflate(self) -> Array:
        algorithm, size = self.text(), self.number("q")
        if algorithm != "GZIP":
            raise UnsupportedError(
                f"it has an array that is compressed with {algorithm[:20]!r}, and samediff reads "
                "only GZIP. Decompress it in DL4J."
            )
        self._take(20)  # The original size, count and type, which the payload states again.
        with gzip.GzipFile(fileobj=io.BytesIO(self._take(size))) as stream:
            data = Reader(stream, size * MAX_EXPANSION)._buffer(compressed=False)
            stream.read(1)  # The checksum comes last.
        return data

    def _require(self, size: int) -> None:
        if not 0 <= size <= self.left:
            raise FormatError(f"expected {size:,} more bytes, but it has {self.left:,}")

    def _take(self, size: int) -> bytes:
        self._require(size)
        if len(taken := self._stream.read(size)) < size:
            raise FormatError(f"expected {size:,} more bytes, but it has {len(taken):,}")
        self.left -= size
        return taken


def starts_array(head: bytes) -> bool:
    """Whether an array begins with these bytes."""
    return head.startswith(tuple(map(text_bytes, _COUNTS)))


def text_bytes(text: str) -> bytes:
    """What `writeUTF` writes for ASCII text."""
    return struct.pack(">H", len(text)) + text.encode("ascii")


def array_bytes(array: Array) -> bytes:
    """What `Nd4j.write` writes."""
    if array.dtype.name not in _TYPES or not array.size or array.ndim > _MAX_RANK:
        raise UnsupportedError(
            f"DL4J reads arrays of real numbers that are not empty, but got {array.dtype.name} of "
            f"shape {array.shape}. Save it with np.save."
        )
    strides = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    if array.shape[:-1] == (1,):  # So ND4J has it for a row.
        strides = [1, 1]
    flags = _TYPES[array.dtype.name][1]
    info = np.array([array.ndim, *array.shape, *strides, flags, 1, ord("c")], np.int64)
    return b"".join([*_buffer_parts(info), *_buffer_parts(array)])


def row_bytes(vector: Array) -> bytes:
    """A vector as an array of shape `(1, n)`, as DL4J stores them."""
    return array_bytes(vector[None])


def _buffer_parts(array: Array) -> tuple[bytes, memoryview]:
    kind, bits = JAVA_TYPES[array.dtype.name], np.dtype(f"u{array.itemsize}")
    values = array.reshape(-1).view(bits.newbyteorder(array.dtype.byteorder))
    header = text_bytes(_MODE) + struct.pack(">q", array.size) + text_bytes(kind)
    return header, np.ascontiguousarray(values, bits.newbyteorder(">")).data
