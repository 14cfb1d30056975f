"""Arrays as pictures to look at."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.arrays import as_array
from samediff.config import one_of, whole
from samediff.data.images._pillow import pillow
from samediff.errors import DataError, ShapeError

if TYPE_CHECKING:
    from PIL.Image import Image

CHANNEL_ORDER = one_of("a channel order", ("rgb", "bgr"))
SWAP_RED_AND_BLUE = [2, 1, 0, 3]


def to_image(pixels: Any, *, channel_order: str = "rgb", channels_last: bool = False) -> "Image":
    """Turn `(channels, height, width)` or `(height, width)` values, 0 to 255, into a Pillow image.

    Values are rounded and clipped. Undo any normalizer first, with its `revert`.

    >>> to_image(np.zeros((3, 20, 30))).size
    (30, 20)
    """
    array = given = as_array(pixels, "the pixels")
    if array.ndim == 3 and not channels_last:
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        layout = "(height, width, channels)" if channels_last else "(channels, height, width)"
        raise ShapeError(
            f"Expected one image, {layout} with 1, 3 or 4 channels, but got {given.shape}. "
            "Take one example of a batch, or move the channels."
        )
    if np.isnan(array).any():
        raise DataError("Expected pixels from 0 to 255, but got NaN. Replace it: np.nan_to_num.")
    array = np.atleast_3d(array)
    if CHANNEL_ORDER.check(channel_order, "`channel_order`") == "bgr" and array.shape[2] > 1:
        array = array[..., SWAP_RED_AND_BLUE[: array.shape[2]]]
    if array.dtype != np.uint8:
        array = np.rint(array.astype(np.float32).clip(0, 255)).astype(np.uint8)
    image: Image = pillow().fromarray(array[..., 0] if array.shape[2] == 1 else array)
    return image


def activation_grid(
    activations: Any, *, columns: int | None = None, channels_last: bool = False
) -> "Image":
    """Tile one example's `(channels, height, width)` activations, with white lines between.

    Each tile runs from black at its least value to white at its greatest. A batch of one will do.

    >>> activation_grid(np.zeros((6, 10, 10))).size
    (32, 21)
    """
    maps = as_array(activations, "the activations").astype(np.float64)
    maps = maps[0] if maps.ndim == 4 and len(maps) == 1 else maps
    if maps.ndim != 3 or not maps.size:
        raise ShapeError(
            f"Expected one example's activations, with channels, height and width, but got "
            f"{maps.shape}. Take one: net.feed_forward(x)[layer][0]."
        )
    if not np.isfinite(maps).all():
        raise DataError("Expected finite activations, but got NaN or infinity. Check the weights.")
    maps = maps.transpose(2, 0, 1) if channels_last else maps
    count, height, width = maps.shape
    columns = math.isqrt(count - 1) + 1 if columns is None else whole(1).check(columns, "`columns`")
    maps -= maps.min(axis=(1, 2), keepdims=True)
    greatest = maps.max(axis=(1, 2), keepdims=True)
    tiles = np.pad(
        255 * maps / np.where(greatest > 0, greatest, 1),
        ((0, -count % columns), (0, 1), (0, 1)),
        constant_values=255,
    )
    rows = tiles.reshape(-1, columns, height + 1, width + 1).transpose(0, 2, 1, 3)
    return to_image(rows.reshape(-1, columns * (width + 1))[:-1, :-1])
