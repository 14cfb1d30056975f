"""The transforms that change the pixels' values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np

from samediff.config import one_of
from samediff.data.images._canvas import Canvas
from samediff.data.images._decoding import gray
from samediff.data.images._pillow import pillow
from samediff.data.images.transform import ImageTransform, named
from samediff.errors import ConfigError

if TYPE_CHECKING:
    from PIL.Image import Image

_HALF_DEGREES = [round((hue + 0.5) * 180 / 255) % 180 for hue in range(256)]
# Pillow's own conversion rounds down, by up to two levels.
_YCRCB = (
    *(0.299, 0.587, 0.114, 0),
    *(0.5, -0.4187, -0.0813, 128),
    *(-0.1687, -0.3313, 0.5, 128),
)


@named("convert_color")
@dataclass(frozen=True)
class ConvertColor(ImageTransform):
    """From RGB to "gray", "hsv" or "ycrcb", in OpenCV's ranges: hue is 0 to 179.

    Gray fills all three channels. The loader's `channel_order` does not apply to the others.
    """

    space: Annotated[str, one_of("a colour space", ("gray", "hsv", "ycrcb"))]

    counts_pixels = False

    def _change(self, canvas: Canvas) -> None:
        image = canvas.image
        if image.mode != "RGB":
            raise ConfigError(
                f"ConvertColor starts from RGB, but got an image in mode {image.mode}. "
                "Use it once, in a loader with channels=3."
            )
        if self.space == "gray":
            canvas.image = gray(image).convert("RGB")
        elif self.space == "hsv":
            hue, *others = image.convert("HSV").split()
            canvas.image = pillow().merge("HSV", [hue.point(_HALF_DEGREES), *others])
        else:
            # The mode only marks the bands as brightness and two differences.
            canvas.image = pillow().merge("YCbCr", image.convert("RGB", _YCRCB).split())


@named("equalize")
@dataclass(frozen=True)
class Equalize(ImageTransform):
    """Spread the brightness evenly over 0 to 255, as OpenCV's `equalizeHist` does. Hues stay."""

    counts_pixels = False

    def _change(self, canvas: Canvas) -> None:
        image = canvas.image
        if not image.mode.startswith("RGB"):
            canvas.image = _equalized(image, band=2 if image.mode == "HSV" else 0)
            return
        luma, pixels = gray(image), np.array(image, np.int16)
        pixels[..., :3] += (np.array(_equalized(luma, band=0), np.int16) - np.array(luma))[
            ..., None
        ]
        canvas.image = pillow().fromarray(pixels.clip(0, 255).astype(np.uint8))


def _equalized(image: "Image", band: int) -> "Image":
    bands = list(image.split())
    counts = np.array(bands[band].histogram())
    darkest = counts[counts.nonzero()[0][0]]
    if darkest == counts.sum():
        return image
    step = np.float32(255) / np.float32(counts.sum() - darkest)
    levels = np.rint((counts.cumsum() - darkest).clip(0).astype(np.float32) * step)
    bands[band] = bands[band].point(levels.astype(int).tolist())
    result: Image = pillow().merge(image.mode, bands)
    return result
