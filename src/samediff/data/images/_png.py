"""A short cut into Pillow's decoder for plain PNGs.

On a digit-sized file, `Image.open` spends several times as long in Python as in decoding, and
threads cannot share that work.
"""

import struct
import zlib
from typing import TYPE_CHECKING

from samediff.data.images._pillow import pillow

if TYPE_CHECKING:
    from PIL.Image import Image

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB", b"\x08\x06\0\0\0": "RGBA"}
# These change no pixel. Text is not among them, as it may hold an EXIF orientation.
_HARMLESS = {b"IHDR", b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"tIME", b"bKGD"}
_MAX_SIDE = 512


def plain_png(data: bytes) -> "Image | None":
    """Decode a small, sound, 8-bit PNG. Any other file gives None, and is for `Image.open`."""
    if not data.startswith(_START) or (mode := _MODES.get(data[24:29])) is None:
        return None
    size = struct.unpack_from(">II", data, 16)
    if not 0 < min(size) <= max(size) <= _MAX_SIDE:
        return None
    start, packed = 8, []
    while (kind := data[start + 4 : start + 8]) != b"IEND":
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if zlib.crc32(data[start + 4 : end]).to_bytes(4) != data[end : end + 4]:
            return None
        if kind == b"IDAT":
            packed.append(data[start + 8 : end])
        elif kind not in _HARMLESS:
            return None
        start = end + 4
    image: Image = pillow().frombytes(mode, size, b"".join(packed), "zip", mode)
    return image
