"""From image files to the arrays that a network takes."""

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np

from samediff.arrays import Array, as_array
from samediff.config import Accepts, Config, is_whole, one_of
from samediff.data.images._canvas import Canvas
from samediff.data.images._decoding import decode, in_mode, name_of
from samediff.data.images._png import plain_pngs
from samediff.data.images._resizing import RULES
from samediff.data.images.geometry import Resize
from samediff.data.images.pictures import CHANNEL_ORDER, SWAP_RED_AND_BLUE
from samediff.data.images.transform import Side, Steps, named
from samediff.errors import DataError, ShapeError

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_CHANNELS = Accepts("1, 3 or 4", lambda v: is_whole(v, 1) and v in _MODES, int)
_LEVEL = Accepts("a grey level from 0 to 255, or None", lambda v: is_whole(v, 0) and v < 256, int)
_SEED = Accepts(
    "a whole number of at least 0, or a tuple of them",
    lambda v: v is None or all(is_whole(part, 0) for part in (v if isinstance(v, tuple) else (v,))),
)

Seed = int | tuple[int, ...] | None


@named("loader")
@dataclass(frozen=True)
class ImageLoader(Config):
    """Decode an image, turn it upright, apply `transforms`, and stretch it to one size.

    An image is a path, a file's bytes, a Pillow image, or a `(height, width, channels)` array in
    RGB. The result is float32, from 0 to 255. `resizing` is "antialias", "pillow", "bicubic",
    "opencv" or "nearest". `background` is the grey level behind transparent pixels; None ignores
    alpha.

    >>> red = np.full((40, 60, 3), (255, 0, 0))
    >>> ImageLoader(2, 2, channel_order="bgr").load(red)[:, 0, 0].tolist()
    [0.0, 0.0, 255.0]
    """

    height: Side
    width: Side
    channels: Annotated[int, _CHANNELS] = 3
    _: KW_ONLY
    channel_order: Annotated[str, CHANNEL_ORDER] = "rgb"
    channels_last: bool = False
    resizing: Annotated[str, one_of("a resizing rule", RULES)] = "antialias"
    background: Annotated[int, _LEVEL] | None = 255
    transforms: Steps = ()

    @classmethod
    def like_dl4j(cls, height: int, width: int, channels: int = 3, **settings: Any) -> Self:
        """The loader that gives the pixels of DL4J's `NativeImageLoader`."""
        settings = {"channel_order": "bgr", "resizing": "opencv", "background": None, **settings}
        return cls(height, width, channels, **settings)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of one loaded image."""
        size = self.height, self.width
        return (*size, self.channels) if self.channels_last else (self.channels, *size)

    def load(self, image: Any, *, seed: Seed = None) -> Array:
        """One image. With a `seed` the transforms act as in training, and draw from it."""
        return self.trace(image, seed=seed).pixels

    def load_all(self, images: Iterable[Any], *, seeds: Sequence[Seed] | None = None) -> Array:
        """Several images as a batch, with a seed for each if they are for training."""
        if isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Iterable):
            raise DataError(
                f"Expected a list of images, but got one {type(images).__name__}. "
                "Put it in a list, or call `load`."
            )
        images = list(images)
        seeds = [None] * len(images) if seeds is None else [_SEED.check(s, "a seed") for s in seeds]
        if len(seeds) != len(images):
            raise ShapeError(f"Expected a seed for each of {len(images)} images, not {len(seeds)}.")
        batch = np.empty((len(images), *self.shape), np.float32)
        mode, size = _MODES[self.channels], (self.width, self.height)
        only_paths = images and all(isinstance(image, str | os.PathLike) for image in images)
        pixels = plain_pngs(images, mode, size) if only_paths and not self.transforms else None
        if pixels is not None:
            batch[:] = self._arranged(pixels, mode)
            return batch
        for row, canvas in enumerate(map(self._draw, images, seeds)):
            batch[row] = self._pixels(canvas)
        return batch

    def trace(self, image: Any, *, seed: Seed = None) -> "TracedImage":
        """Like `load`, and also tell where the transforms moved each point."""
        canvas = self._draw(image, _SEED.check(seed, "`seed`"))
        matrix = functools.reduce(np.matmul, reversed(canvas.moves), np.eye(3))
        return TracedImage(self._pixels(canvas).astype(np.float32, order="C"), matrix)

    def _draw(self, source: Any, seed: Seed) -> Canvas:
        random = np.random.default_rng(seed) if seed is not None and self.transforms else None
        image, (width, height) = decode(source, at_least=self._enough_pixels)
        try:
            image = in_mode(image, _MODES[self.channels], self.background)
            canvas = Canvas(image, self.resizing, random)
            canvas.scale_and_shift(image.width / width, image.height / height)
            for step in self.transforms:
                step._apply(canvas)
            canvas.resize((self.width, self.height))
        except DataError as error:
            raise DataError(f"Cannot use {name_of(source)}: {error}") from None
        return canvas

    @functools.cached_property
    def _enough_pixels(self) -> int | None:
        """The side to which a JPEG may shrink as it is decoded, which is several times faster."""
        if self.resizing != "antialias":
            return None
        first = next((step for step in self.transforms if step.counts_pixels), self)
        if first is self or (isinstance(first, Resize) and first.probability == 1):
            # Twice the size leaves the filter enough to work on, as in Pillow's `thumbnail`.
            return 2 * max(first.height, first.width)
        return None

    def _pixels(self, canvas: Canvas) -> Array:
        pixels = np.frombuffer(canvas.image.tobytes(), np.uint8)
        return self._arranged(pixels.reshape(self.height, self.width, -1), canvas.image.mode)

    def _arranged(self, pixels: Array, mode: str) -> Array:
        """Put `(..., height, width, channels)` in the channel order and layout."""
        if self.channel_order == "bgr" and mode.startswith("RGB"):
            pixels = pixels[..., SWAP_RED_AND_BLUE[: self.channels]]
        return pixels if self.channels_last else pixels.swapaxes(-1, -2).swapaxes(-2, -3)


@dataclass(frozen=True, eq=False)
class TracedImage:
    """Loaded `pixels`, and the `matrix` that takes `(x, y, 1)` of the upright original to them.

    (0, 0) is the top left corner of the top left pixel. `inverse=True` maps to the original.
    """

    pixels: Array
    matrix: Array

    def points(self, points: Any, *, inverse: bool = False) -> Array:
        """Map points `(..., 2)`, each `(x, y)`."""
        matrix = np.linalg.inv(self.matrix) if inverse else self.matrix
        moved = _coordinates(points, "points", ("x", "y")) @ matrix[:, :2].T + matrix[:, 2]
        return np.asarray(moved[..., :2] / moved[..., 2:])

    def boxes(self, boxes: Any, *, inverse: bool = False) -> Array:
        """Map `(..., 4)` boxes `(left, top, right, bottom)` to the boxes around them, unclipped."""
        edges = _coordinates(boxes, "boxes", ("left", "top", "right", "bottom"))
        corners = self.points(edges[..., [[0, 1], [2, 1], [2, 3], [0, 3]]], inverse=inverse)
        return np.concatenate([corners.min(axis=-2), corners.max(axis=-2)], axis=-1)


def _coordinates(value: Any, what: str, names: tuple[str, ...]) -> Array:
    array = as_array(value, f"the {what}")
    if array.shape == (0,):
        return array.reshape(0, len(names))
    if array.shape[-1:] != (len(names),):
        raise ShapeError(
            f"Expected {what} with ({', '.join(names)}) along the last axis, but got {array.shape}."
        )
    return array
