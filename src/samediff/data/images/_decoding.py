"""From a file in any mode to an upright 8-bit image in the mode that is wanted."""

import io
import os
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from samediff.arrays import is_array
from samediff.data.images._pillow import pillow
from samediff.data.images._png import SMALL_FILE, plain_png
from samediff.data.images.pictures import to_image
from samediff.errors import DataError, SameDiffError
from samediff.files import open_to_read

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 80_000_000
# Pillow knows more, but opens some of those by running another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_ORIENTATION = 0x0112
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
# OpenCV's weights. Pillow's own differ in the last bit, and so would some pixels.
_LUMA = (9798 / 32768, 19235 / 32768, 3735 / 32768, 0)

Size = tuple[int, int]
"""Width and height, in Pillow's order."""


def name_of(source: Any) -> str:
    """How messages refer to `source`."""
    if isinstance(source, str | os.PathLike):
        return f"the image {os.fspath(source)}"
    return f"the image of {len(source)} bytes" if isinstance(source, bytes) else "the image"


def decode(source: Any, *, at_least: int | None = None) -> tuple["Image", Size]:
    """Return the upright image and its full size.

    Given `at_least`, a JPEG is decoded at the smallest scale that keeps both sides so long.
    """
    module = pillow()
    try:
        if isinstance(source, str | os.PathLike):
            with open_to_read(source) as file:
                if len(data := file.read(SMALL_FILE)) == SMALL_FILE:
                    return _upright(_open(file), at_least)
        elif isinstance(source, bytes | bytearray | memoryview):
            data = bytes(source)
        elif isinstance(source, module.Image):
            return _upright(source, None)
        elif is_array(source):
            return _upright(to_image(source, channels_last=True), None)
        else:
            raise DataError(
                "Expected an image as a path, bytes, a Pillow image or a (height, width, "
                f"channels) array, but got {type(source).__name__}."
            )
        if (image := plain_png(data)) is not None:
            return image, image.size
        return _upright(_open(io.BytesIO(data)), at_least)
    except (SameDiffError, MemoryError):
        raise
    except (module.DecompressionBombError, module.DecompressionBombWarning) as error:
        raise DataError(
            f"Cannot use {name_of(source)}: it has more than {MAX_PIXELS:,} pixels, "
            "which is the limit. Shrink it, or cut it into tiles."
        ) from error
    except Exception as error:  # Pillow's plugins raise many types on damaged files.
        unknown = isinstance(error, module.UnidentifiedImageError)
        reason = f"it is none of {', '.join(_FORMATS)}" if unknown else f"it is damaged ({error})"
        raise DataError(
            f"Cannot read {name_of(source)}: {reason}. Replace it or remove it."
        ) from error


def _open(file: BinaryIO) -> "Image":
    image: Image = pillow().open(file, formats=_FORMATS)
    if image.format == "PNG":
        image.verify()  # Decoding alone skips the checksums, and may give wrong pixels.
        image = pillow().open(file, formats=["PNG"])
    return image


def _upright(image: "Image", at_least: int | None) -> tuple["Image", Size]:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise pillow().DecompressionBombError
    if not width * height:
        raise ValueError("it has no pixels")
    if not (at_least and image.draft(None, (at_least, at_least))):
        image.load()  # This turns a TIFF, and removes its orientation.
        width, height = image.size
    orientation = image.getexif().get(_ORIENTATION)
    image.load()
    if orientation not in _TURNS:
        return image, (width, height)
    turned = image.transpose(pillow().Transpose[_TURNS[orientation]])
    return turned, (height, width) if orientation >= 5 else (width, height)


def in_mode(image: "Image", mode: str, background: int | None) -> "Image":
    """Convert to L, RGB or RGBA. Without alpha, `background` shows through what is transparent."""
    if image.mode[0] in "IF":
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if mode != "RGBA" and background is not None:
            behind = pillow().new("RGB", image.size, (background,) * 3)
            behind.paste(image, mask=image)
            image = behind
    if image.mode == mode:
        return image
    return gray(image) if mode == "L" else image.convert(mode)


def gray(image: "Image") -> "Image":
    return (image if image.mode == "RGB" else image.convert("RGB")).convert("L", _LUMA)


def _eight_bits(image: "Image") -> "Image":
    """Pillow's own conversion would turn every value above 255 white."""
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 65535:
        raise DataError(
            f"expected pixels of 8 or 16 bits, but got {values.dtype} values from {values.min()} "
            f"to {values.max()}, whose scale is unknown. Convert it, or train on arrays."
        )
    result: Image = pillow().fromarray((values >> 8).astype(np.uint8))
    return result
