"""The transforms that move pixels."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np

from samediff.config import Accepts, NonNegative, number, one_of, whole
from samediff.data.images._canvas import Canvas
from samediff.data.images._pillow import pillow
from samediff.data.images.transform import ImageTransform, Side, named
from samediff.errors import DataError


def _span(each: Accepts) -> Accepts:
    def test(v: Any) -> bool:
        if not isinstance(v, list | tuple):
            return each.test(v)
        return len(v) == 2 and all(map(each.test, v)) and v[0] <= v[1]

    return Accepts(
        f"{each.expected}, or a pair (low, high) of them",
        test,
        lambda v: tuple(map(float, v)) if isinstance(v, list | tuple) else float(v),
    )


Margin = Annotated[int, whole(0)]
Angles = Annotated[float | tuple[float, float], _span(number("of degrees", lambda _: True))]
Scales = Annotated[float | tuple[float, float], _span(number("above 0", lambda v: v > 0))]


@named("resize")
@dataclass(frozen=True)
class Resize(ImageTransform):
    """Stretch by the loader's rule. With `cover`, keep the proportions and exceed one side."""

    height: Side
    width: Side
    _: KW_ONLY
    cover: bool = False

    def _change(self, canvas: Canvas) -> None:
        width, height = canvas.image.size
        if not self.cover:
            size = self.width, self.height
        elif self.width * height >= self.height * width:
            size = self.width, height * self.width // width
        else:
            size = width * self.height // height, self.height
        canvas.resize(size)


@named("crop")
@dataclass(frozen=True, kw_only=True)
class Crop(ImageTransform):
    """Cut pixels off the edges. With `random`, cut up to so many, and only in training."""

    top: Margin = 0
    left: Margin = 0
    bottom: Margin = 0
    right: Margin = 0
    random: bool = False

    def _change(self, canvas: Canvas) -> None:
        cuts = [self.top, self.left, self.bottom, self.right]
        _require_size(self, canvas, self.top + self.bottom + 1, self.left + self.right + 1)
        if self.random:
            if canvas.random is None:
                return
            cuts = canvas.random.integers(0, cuts, endpoint=True).tolist()
        (top, left, bottom, right), (width, height) = cuts, canvas.image.size
        canvas.crop(left, top, (width - left - right, height - top - bottom))


@named("center_crop")
@dataclass(frozen=True)
class CenterCrop(ImageTransform):
    """Keep the middle, and put a black border around an image that is smaller.

    Where the margins cannot be equal, the first is the smaller one, as in DataVec. With `rounded`
    it is the even one, as in torchvision.
    """

    height: Side
    width: Side
    _: KW_ONLY
    rounded: bool = False

    def _change(self, canvas: Canvas) -> None:
        width, height = canvas.image.size
        margins = (width - self.width) / 2, (height - self.height) / 2
        left, top = (round(x) if self.rounded and x > 0 else int(x) for x in margins)
        canvas.crop(left, top, (self.width, self.height))


@named("random_crop")
@dataclass(frozen=True)
class RandomCrop(ImageTransform):
    """Keep a window at a random place, or the middle one outside training."""

    height: Side
    width: Side

    def _change(self, canvas: Canvas) -> None:
        _require_size(self, canvas, self.height, self.width)
        spare = canvas.image.width - self.width, canvas.image.height - self.height
        random = canvas.random
        left, top = (n // 2 if random is None else int(random.integers(n + 1)) for n in spare)
        canvas.crop(left, top, (self.width, self.height))


@named("flip")
@dataclass(frozen=True)
class Flip(ImageTransform):
    """Mirror. "horizontal" swaps left and right."""

    direction: Annotated[str, one_of("a direction", ("horizontal", "vertical"))] = "horizontal"

    counts_pixels = False

    def _change(self, canvas: Canvas) -> None:
        if self.direction == "horizontal":
            canvas.scale_and_shift(-1, 1, right=canvas.image.width)
            canvas.image = canvas.image.transpose(pillow().Transpose.FLIP_LEFT_RIGHT)
        else:
            canvas.scale_and_shift(1, -1, down=canvas.image.height)
            canvas.image = canvas.image.transpose(pillow().Transpose.FLIP_TOP_BOTTOM)


@named("rotate")
@dataclass(frozen=True)
class Rotate(ImageTransform):
    """Turn anticlockwise and zoom about the centre, in the same frame, filling with black.

    A pair `(low, high)` is drawn from in training, and gives its middle otherwise.
    """

    degrees: Angles
    _: KW_ONLY
    scale: Scales = 1.0

    counts_pixels = False

    def _change(self, canvas: Canvas) -> None:
        angle, scale = math.radians(canvas.draw(self.degrees)), canvas.draw(self.scale)
        if (angle, scale) == (0, 1):
            return
        # Rounded, so that a quarter turn moves pixels without blending them.
        cos, sin = scale * round(math.cos(angle), 12), scale * round(math.sin(angle), 12)
        move = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        centre = np.array(canvas.image.size) / 2
        move[:2, 2] = centre - move[:2, :2] @ centre
        canvas.project(move)


def _is_corners(value: Any) -> bool:
    def is_list(v: Any, length: int) -> bool:
        return isinstance(v, list | tuple) and len(v) == length

    finite = number("", lambda _: True).test
    return is_list(value, 4) and all(is_list(v, 2) and all(map(finite, v)) for v in value)


@named("warp")
@dataclass(frozen=True, kw_only=True)
class Warp(ImageTransform):
    """Change the perspective by moving the corners, in the same frame, filling with black.

    `corners` has a shift `(x, y)` in pixels for each, clockwise from the top left. In training,
    each number also changes by up to `jitter` either way.
    """

    corners: Annotated[
        Sequence[tuple[float, float]],
        Accepts(
            "four pairs (x, y)", _is_corners, lambda v: tuple((float(x), float(y)) for x, y in v)
        ),
    ] = ((0, 0),) * 4
    jitter: NonNegative = 0.0

    def _change(self, canvas: Canvas) -> None:
        shifts = np.array(self.corners)
        if canvas.random is not None:
            shifts += canvas.random.uniform(-self.jitter, self.jitter, (4, 2))
        if not shifts.any():
            return
        old = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * canvas.image.size
        new = old + shifts
        edges = np.roll(new, -1, axis=0) - new
        if (np.linalg.det(np.stack([edges, np.roll(edges, -1, axis=0)], axis=1)) <= 0).any():
            raise DataError(
                f"{self} folds its {canvas.image.height} by {canvas.image.width} pixels over. "
                "Move the corners by less than a quarter of the shorter side."
            )
        equations = []
        for (x, y), (u, v) in zip(old, new, strict=True):
            equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
        canvas.project(np.append(np.linalg.solve(equations, new.ravel()), 1).reshape(3, 3))


def _require_size(step: ImageTransform, canvas: Canvas, height: int, width: int) -> None:
    if canvas.image.height < height or canvas.image.width < width:
        raise DataError(
            f"{type(step).__name__} needs at least {height} by {width} pixels, but got "
            f"{canvas.image.height} by {canvas.image.width}. Put a Resize before it."
        )
