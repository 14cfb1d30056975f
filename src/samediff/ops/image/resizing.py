"""Resizing, one axis at a time. Each new pixel is a weighted sum of a few old ones."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from samediff.config import Accepts, is_whole, one_of
from samediff.errors import ConfigError, ShapeError
from samediff.ops.spatial import floats
from samediff.ops.table import op

_Table: TypeAlias = NDArray[Any]
_Curve: TypeAlias = Callable[[_Table], _Table]

_CATMULL_ROM = -0.5


def _cubic(d: _Table, b: float, c: float) -> _Table:
    """Mitchell and Netravali's family of cubics. With `b` at 0 they are those of Keys."""
    near = np.polyval([12 - 9 * b - 6 * c, 12 * b + 6 * c - 18, 0, 6 - 2 * b], d)
    far = np.polyval([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c], d)
    return np.where(d < 1, near, far)


def _filters(cubic_a: float) -> dict[str, tuple[float, _Curve]]:
    """Each filter's radius, and its weight, up to a constant, at a distance within that."""
    return {
        "bilinear": (1, lambda d: 1 - d),
        "bicubic": (2, partial(_cubic, b=0, c=-cubic_a)),
        "mitchell": (2, partial(_cubic, b=1 / 3, c=1 / 3)),
        "gaussian": (1.5, lambda d: np.exp(-2 * d**2)),
        "lanczos3": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
        "lanczos5": (5, lambda d: np.sinc(d) * np.sinc(d / 5)),
    }


_ROUNDINGS: dict[str, _Curve] = {
    "half_up": lambda place: np.floor(place + 0.5),
    "half_down": lambda place: np.ceil(place - 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_METHOD = one_of("a way to resize", ("nearest", "area", *_filters(_CATMULL_ROM)))
_COORDINATES = one_of("a way to align pixels", ("half_pixel", "align_corners", "asymmetric"))
_ROUNDING = one_of("a way to round", _ROUNDINGS)
_SIZE = Accepts(
    "a tuple such as (height, width) of whole numbers of at least 1, of which some may be None",
    lambda v: isinstance(v, tuple) and any(v) and all(n is None or is_whole(n, 1) for n in v),
)


@op("image.resize")
def resize(
    x: Array,
    *,
    size: tuple[int | None, ...],
    method: str = "bilinear",
    antialias: bool = False,
    coordinates: str = "half_pixel",
    rounding: str = "half_up",
    cubic_a: float = _CATMULL_ROM,
    repeat_edges: bool = False,
    channels_last: bool = True,
) -> Array:
    """Resample to `size`, which is `(height, width)` or the sizes of any number of axes of space.

    A size of None keeps the proportions, rounded up. `method` is "nearest", which keeps the type,
    "area", "bilinear", "bicubic", "mitchell", "gaussian", "lanczos3" or "lanczos5". `antialias`
    widens the filter when shrinking. `coordinates` says what coincides in the old and new images:
    the outer edges ("half_pixel"), the centres of the corner pixels ("align_corners"), or the
    centres of the first pixels ("asymmetric").

    For "nearest", `rounding` is "half_up", "half_down", "floor" or "ceil". For "bicubic", `cubic_a`
    is the slope at distance 1. A filter drops what lies past the edge, unless `repeat_edges`.
    PyTorch's bicubic is `cubic_a=-0.75, repeat_edges=True`, and its nearest is
    `coordinates="asymmetric", rounding="floor"`.

    >>> resize([[[0.0], [4.0]]], size=(1, 4)).ravel().tolist()
    [0.0, 1.0, 3.0, 4.0]
    """
    size, method = _SIZE.check(size, "`size`"), _METHOD.check(method, "`method`")
    coordinates = _COORDINATES.check(coordinates, "`coordinates`")
    rounding = _ROUNDING.check(rounding, "`rounding`")
    for name, is_idle in {
        "antialias": antialias and method == "nearest",
        "coordinates": coordinates != "half_pixel" and method == "area",
        "rounding": rounding != "half_up" and method != "nearest",
        "cubic_a": cubic_a != _CATMULL_ROM and method != "bicubic",
    }.items():
        if is_idle:
            raise ConfigError(f"`{name}` does not go with method={method!r}. Leave it out.")

    for axis, new in _new_sizes(x.shape, size, channels_last).items():
        old = x.shape[axis]
        places = _places(old, new, coordinates)
        if method == "nearest":
            x = _take(x, _ROUNDINGS[rounding](places), axis)
        elif method == "area":
            x = _blend(floats(x), axis, places, *_box(old / new), 1, repeat_edges)
        else:
            stretch = max(old / new, 1) if antialias else 1
            x = _blend(floats(x), axis, places, *_filters(cubic_a)[method], stretch, repeat_edges)
    return x


def _new_sizes(
    shape: tuple[int, ...], size: tuple[int | None, ...], channels_last: bool
) -> dict[int, int]:
    end = len(shape) - 1 if channels_last else len(shape)
    axes = range(end - len(size), end)
    if len(shape) <= len(size) or not all(shape[axis] for axis in axes):
        raise ShapeError(
            f"Expected {len(size)} axes of space, none empty, and one of channels, "
            f"but got the shape {shape}."
        )
    wanted = dict(zip(axes, size, strict=True))
    old, new = next((shape[axis], n) for axis, n in wanted.items() if n)
    return {axis: n or math.ceil(shape[axis] * new / old) for axis, n in wanted.items()}


def _places(old: int, new: int, coordinates: str) -> _Table:
    """Where the new pixels' centres lie among the old. Dividing last keeps halves exact."""
    index = np.arange(new)
    if coordinates == "align_corners":
        return index * (old - 1) / max(new - 1, 1)
    if coordinates == "asymmetric":
        return index * old / new
    return ((2 * index + 1) * old - new) / (2 * new)


def _box(width: float) -> tuple[float, _Curve]:
    """The filter that weighs each old pixel by how much of it a new one of `width` covers."""
    radius = (width + 1) / 2
    return radius, lambda d: np.minimum(radius - d, min(width, 1))


def _take(x: Array, pixels: _Table, axis: int) -> Array:
    return jnp.take(x, pixels.astype(np.int32), axis, mode="clip")


def _blend(
    x: Array,
    axis: int,
    places: _Table,
    radius: float,
    curve: _Curve,
    stretch: float,
    repeat_edges: bool,
) -> Array:
    reach = radius * stretch
    pixels = np.floor(places - reach)[:, None] + 1 + np.arange(math.ceil(2 * reach))
    distances = np.abs(pixels - places[:, None]) / stretch
    counts = (distances < radius) & (repeat_edges | (pixels >= 0) & (pixels < x.shape[axis]))
    weights = np.where(counts, curve(distances), 0)
    weights /= weights.sum(1, keepdims=True)
    others = [*range(axis), *range(axis + 2, x.ndim + 1)]
    return (_take(x, pixels, axis) * np.expand_dims(weights, others).astype(x.dtype)).sum(axis + 1)
