"""The rules by which an image changes size. A model needs the one that it was trained with."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from samediff.arrays import Array
from samediff.data.images._decoding import Size
from samediff.data.images._pillow import pillow

if TYPE_CHECKING:
    from PIL.Image import Image

RULES = ("antialias", "pillow", "bicubic", "opencv", "nearest")
_FILTERS = {"bicubic": "BICUBIC", "nearest": "NEAREST"}
_ONE = 2048  # OpenCV's weights have 11 bits after the point.


def resize(image: "Image", size: Size, rule: str) -> "Image":
    if rule != "opencv":
        return image.resize(size, pillow().Resampling[_FILTERS.get(rule, "BILINEAR")])
    pixels = _opencv_bilinear(np.atleast_3d(np.asarray(image)), size)
    result: Image = pillow().frombytes(image.mode, size, pixels.tobytes())
    return result


def _opencv_bilinear(pixels: Array, size: Size) -> Array:
    """`cv2.resize` of `(height, width, channels)` bytes, with its integer arithmetic.

    Pillow's filters all widen when shrinking, and round in other places.
    """
    columns, across = _taps(pixels.shape[1], size[0], snap=True)
    rows, down = _taps(pixels.shape[0], size[1], snap=False)
    total = np.full((size[1], size[0], pixels.shape[2]), 2, np.int32)
    for row, weight in zip(rows, down, strict=True):
        lines = pixels.take(row, axis=0)
        left, right = (lines.take(columns[i], axis=1) * across[i, :, None] for i in (0, 1))
        total += ((left + right) >> 4) * weight[:, None, None] >> 16
    return (total >> 2).astype(np.uint8)


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, *, snap: bool) -> tuple[Array, Array]:
    """The two neighbours of each new pixel and their weights, both `(2, new)`.

    With `snap`, a pixel beyond the edge gives all its weight to one neighbour, which rounds
    differently from giving that neighbour two shares. OpenCV does so for columns only.
    """
    centres = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    if snap:
        centres = centres.clip(0, old - 1)
    first = np.floor(centres)
    share = centres - first
    neighbours = np.stack([first, first + 1]).clip(0, old - 1).astype(np.intp)
    return neighbours, np.rint(np.stack([1 - share, share]) * _ONE).astype(np.int32)
