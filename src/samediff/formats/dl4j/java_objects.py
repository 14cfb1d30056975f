"""Java serialization, which is recognized and written, and never read."""

import struct
from collections.abc import Sequence

from samediff.formats.dl4j.binary import text_bytes

MAGIC = b"\xac\xed\x00\x05"

# An array of a new class, that class's serial number, "serializable", no fields and no superclass.
_STRING_ARRAY = b"ur" + text_bytes("[Ljava.lang.String;") + bytes.fromhex("add256e7e91d7b47")
_STRING_ARRAY += b"\x02\x00\x00xp"


def strings_bytes(texts: Sequence[str]) -> bytes:
    """A `String[]`."""
    return b"".join([MAGIC, _STRING_ARRAY, struct.pack(">i", len(texts)), *map(_string, texts)])


def _string(text: str) -> bytes:
    # Java's UTF-8 encodes each UTF-16 unit alone, and never has a zero byte.
    units = struct.iter_unpack(">H", text.encode("utf-16-be", "surrogatepass"))
    encoded = b"".join(chr(unit).encode("utf-8", "surrogatepass") for (unit,) in units)
    encoded = encoded.replace(b"\0", b"\xc0\x80")
    short = len(encoded) < 1 << 16
    return struct.pack(">cH" if short else ">cq", b"t" if short else b"|", len(encoded)) + encoded
