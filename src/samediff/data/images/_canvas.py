"""An image on its way through transforms, with a record of where its points have moved."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.arrays import Array
from samediff.data.images._decoding import MAX_PIXELS, Size
from samediff.data.images._pillow import pillow
from samediff.data.images._resizing import resize
from samediff.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass
class Canvas:
    """`random` is None outside training. Each of `moves` is a 3 by 3 matrix on `(x, y, 1)`."""

    image: "Image"
    resizing: str
    random: np.random.Generator | None
    moves: list[Any] = field(default_factory=list)

    def scale_and_shift(self, x: float, y: float, right: float = 0, down: float = 0) -> None:
        """Record a move that keeps the axes."""
        self.moves.append(((x, 0, right), (0, y, down), (0, 0, 1)))

    def resize(self, size: Size) -> None:
        if size[0] * size[1] > MAX_PIXELS:
            raise DataError(
                f"resizing would give {size[1]} by {size[0]} pixels, and the limit is "
                f"{MAX_PIXELS:,}. Crop it first."
            )
        if size != self.image.size:
            self.scale_and_shift(size[0] / self.image.width, size[1] / self.image.height)
            self.image = resize(self.image, size, self.resizing)

    def crop(self, left: int, top: int, size: Size) -> None:
        """What lies outside the image is filled with zeros."""
        self.scale_and_shift(1, 1, -left, -top)
        self.image = self.image.crop((left, top, left + size[0], top + size[1]))

    def project(self, move: Array) -> None:
        """Move every point by a matrix, within the same frame."""
        module, back = pillow(), np.linalg.inv(move)
        method = module.Transform["PERSPECTIVE" if move[2, :2].any() else "AFFINE"]
        sampling = module.Resampling["NEAREST" if self.resizing == "nearest" else "BILINEAR"]
        coefficients = (back / back[2, 2]).ravel()[:8].tolist()
        self.moves.append(move)
        self.image = self.image.transform(self.image.size, method, coefficients, sampling)

    def draw(self, span: float | tuple[float, float]) -> float:
        """A number from a range, or its middle outside training."""
        if not isinstance(span, tuple):
            return span
        return sum(span) / 2 if self.random is None else self.random.uniform(*span)
