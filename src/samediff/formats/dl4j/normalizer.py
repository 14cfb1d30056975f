"""`normalizer.bin`, as DL4J's `NormalizerSerializer` lays it out."""

import struct

import numpy as np

from samediff.data import Standardizer
from samediff.errors import FormatError, UnsupportedError
from samediff.formats import metadata
from samediff.formats.dl4j.binary import Reader, row_bytes, text_bytes

_MAGIC, _VERSION, _KIND = "NORMALIZER", 1, "STANDARDIZE"


def to_bytes(normalizer: Standardizer, dtype: str) -> bytes:
    """Write a `NormalizerStandardize`. DL4J needs it in the type of the data."""
    rows = [row_bytes(np.asarray(row, dtype)) for row in metadata.statistics(normalizer)]
    header = text_bytes(_MAGIC) + struct.pack(">i", _VERSION) + text_bytes(_KIND)
    return b"".join([header, struct.pack(">?", normalizer.labels), *rows])


def from_bytes(content: bytes) -> Standardizer:
    """Read a `NormalizerStandardize`."""
    if content.startswith(b"\xac\xed"):
        raise UnsupportedError(
            "its normalizer is in Java serialization. Save it with a newer DL4J."
        )
    reader = Reader(content)
    if (found := (reader.text()[:20], reader.number("i"))) != (_MAGIC, _VERSION):
        raise FormatError(f"expected it to start with {(_MAGIC, _VERSION)}, but it has {found}")
    if (kind := reader.text()) != _KIND:
        raise UnsupportedError(
            f"it needs the normalizer {kind[:20]}, and samediff has only {_KIND}. "
            "Save the model without its normalizer."
        )
    return metadata.standardizer([reader.array() for _ in range(4 if reader.number("?") else 2)])
