"""Short cuts into Pillow's decoder for small, sound, 8-bit PNGs. Other files are for `Image.open`.

On a digit-sized file, that spends several times as long in Python as in decoding, and threads
cannot share such work.
"""

import os
import struct
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.arrays import Array
from samediff.data.images._pillow import pillow

if TYPE_CHECKING:
    from PIL.Image import Image

SMALL_FILE = 1 << 16
_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB", b"\x08\x06\0\0\0": "RGBA"}
# These change no pixel. Text is not among them, as it may hold an EXIF orientation.
_HARMLESS = {b"IHDR", b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"tIME", b"bKGD"}
_MAX_SIDE = 512


def plain_png(data: bytes) -> "Image | None":
    """Decode one file's bytes, if they are of this kind."""
    if (parts := _parts(data)) is None:
        return None
    mode, size, packed = parts
    image: Image = pillow().frombytes(mode, size, packed, "zip", mode)
    return image


def plain_pngs(paths: Sequence[Any], mode: str, size: tuple[int, int]) -> Array | None:
    """Decode files as one tall image, if all are of this kind, mode and size.

    Returns `(files, height, width, channels)` bytes. After None, reading them one by one names
    any fault.
    """
    width, height = size
    line = 1 + width * len(mode)  # It starts with its filter.
    lines = []
    try:
        for path in paths:
            with open(os.fspath(path), "rb", buffering=0) as file:  # noqa: PTH123  A Path is slow.
                parts = _parts(file.read(SMALL_FILE))
            if parts is None or parts[:2] != (mode, size):
                return None
            unpacker = zlib.decompressobj()
            # Filters look at the line above, which must be zeros for an image's first.
            lines += [bytes(line), unpacker.decompress(parts[2], height * line + 1)]
            if len(lines[-1]) != height * line or not unpacker.eof:
                return None
        tall = width, (height + 1) * len(paths)
        image = pillow().frombytes(mode, tall, zlib.compress(b"".join(lines), 0), "zip", mode)
    except (OSError, ValueError, zlib.error):
        return None
    return np.asarray(image).reshape(-1, height + 1, width, len(mode))[:, 1:]


def _parts(data: bytes) -> tuple[str, tuple[int, int], bytes] | None:
    """The mode, the size and the deflated lines."""
    if not data.startswith(_START) or (mode := _MODES.get(data[24:29])) is None:
        return None
    width, height = struct.unpack_from(">II", data, 16)
    if not (0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE):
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
    return mode, (width, height), b"".join(packed)
