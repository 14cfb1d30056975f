"""Resize, Upsample and AffineGrid.

The geometry is written in operators, so it is worked out in NumPy where the sizes are known, and
is part of the graph where they are not.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import (
    Node,
    Setting,
    chosen,
    declare,
    is_static,
    rank,
    sizes,
    translates,
)
from samediff.formats.onnx.tensors import MOST_MADE_BYTES
from samediff.formats.onnx.translators.shapes import choose, count_to
from samediff.ops import base, cnn
from samediff.ops.table import Tensor, is_float


class _Axis(NamedTuple):
    """Numbers, or scalar variables of float64."""

    old: Any
    new: Any
    scale: Any
    start: Any
    end: Any


def _spread(index: Any, axis: _Axis, alone: float) -> Any:
    """How far from the first new pixel to the last each is, from 0 to 1."""
    return choose(axis.new == 1, index + alone, index / choose(axis.new == 1, 1, axis.new - 1))


def _half_pixel(index: Any, axis: _Axis) -> Any:
    return (index + 0.5) / axis.scale - 0.5


# Where each new pixel lies among the old.
_PLACES: dict[str, Callable[[Any, _Axis], Any]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda i, a: _half_pixel(i, a) + (a.old - a.new / a.scale) / 2,
    "pytorch_half_pixel": lambda i, a: choose(a.new == 1, i, _half_pixel(i, a)),
    "align_corners": lambda i, a: i * (a.old - 1) / choose(a.new == 1, 1, a.new - 1),
    "asymmetric": lambda i, a: i / a.scale,
    "tf_half_pixel_for_nn": lambda i, a: (i + 0.5) / a.scale,
    "tf_crop_and_resize": lambda i, a: (
        (a.start + _spread(i, a, 0.5) * (a.end - a.start)) * (a.old - 1)
    ),
}
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda place: -((0.5 - place) // 1),
    "round_prefer_ceil": lambda place: (place + 0.5) // 1,
    "floor": lambda place: place // 1,
    "ceil": lambda place: -(-place // 1),
}


@translates("Upsample")
def upsample(node: Node, x: Tensor, scales: Setting, *, mode: str = "nearest") -> Tensor:
    return resize(node, x, scales, mode=mode)


@translates("Resize")
def resize(
    node: Node,
    x: Tensor,
    roi: Setting = None,
    scales: Setting = None,
    wanted: Setting = None,
    *,
    antialias: int = 0,
    axes: tuple[int, ...] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    coordinates = coordinate_transformation_mode
    if node.opset < 11:  # The scales come second, and there is one way to place pixels.
        roi, scales, coordinates, nearest_mode = None, roi, "asymmetric", "floor"
    if (coordinates, nearest_mode, mode) == ("asymmetric", "floor", "nearest") and not axes:
        factors = scales if scales and is_static(scales) and scales[:2] == (1, 1) else ()
        if 3 <= len(factors) <= 5 and all(factor % 1 == 0 for factor in factors):
            repeat = getattr(cnn, f"upsampling{len(factors) - 2}d")
            return repeat(x, scale=[int(factor) for factor in factors[2:]])
    radius = chosen({"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 2}, mode, "mode")
    locate = chosen(_PLACES, coordinates, "coordinate_transformation_mode")
    is_crop, outside = coordinates == "tf_crop_and_resize", []
    y = x if is_float(x.dtype) or not radius else x.astype("float64")
    geometry = _geometry(
        x, roi if is_crop else None, scales, wanted, axes, keep_aspect_ratio_policy
    )
    for number, axis in geometry.items():
        places = locate(_count(axis.new), axis)
        trailing = (..., *[None] * (rank(x) - number - 1))
        shape = [*y.shape[:number], _whole(axis.new), *y.shape[number + 1 :]]
        if radius:
            narrowing = choose(axis.scale < 1, axis.scale, 1) if antialias else 1
            pixels, weights = _filter(places, radius, narrowing, cubic_coeff_a)
            if exclude_outside:
                weights = choose((pixels >= 0) & (pixels < axis.old), weights, 0.0)
            weights = (weights / weights.sum(1, keepdims=True))[trailing].astype(y.dtype)
            y = (_taken(y, pixels, axis, number) * weights).sum(number + 1)
        else:
            # A scale is a float32, in which 11 / 2.2 is 5 and not a little less.
            places = places if wanted else places.astype("float32").astype("float64")
            pixels = chosen(_ROUNDINGS, nearest_mode, "nearest_mode")(_snapped(places))
            if node.opset < 11:  # An axis that shrinks rounds up.
                pixels = choose(axis.scale < 1, _ROUNDINGS["ceil"](places), pixels)
            y = _taken(y, pixels, axis, number)
        y = declare(y, shape)
        if is_crop:
            places = _snapped(places)
            outside.append(((places < 0) | (places > axis.old - 1))[trailing])
    for mask in outside:
        y = base.where(mask, extrapolation_value, y)
    return y


@translates("AffineGrid")
def affine_grid(node: Node, theta: Tensor, shape: Setting, *, align_corners: int = 0) -> Tensor:
    """ONNX's own function for it drops the batch axis if that has the size 1."""
    space = shape[2:]
    grid = base.expand_dims(theta[:, :, -1], axis=range(1, len(space) + 1))
    for number, n in enumerate(space):
        index, n = count_to(node, n).astype("float64"), _real(n)
        line = 2 * index / choose(n == 1, 1, n - 1) if align_corners else (2 * index + 1) / n
        line = (line - 1).astype(theta.dtype)[(..., *[None] * (len(space) - number))]
        column = theta[:, :, len(space) - 1 - number]
        grid = grid + line * base.expand_dims(column, axis=range(1, len(space) + 1))
    return declare(grid, (theta.shape[0], *space, len(space)))


def _geometry(
    x: Tensor, roi: Any, scales: Any, wanted: Any, axes: tuple[int, ...] | None, policy: str
) -> dict[int, _Axis]:
    """The axes that may change."""
    numbers = [axis % rank(x) for axis in axes or range(rank(x))]
    shape = sizes(x)
    old = [_real(shape[number]) for number in numbers]
    if wanted:
        new = [*map(_real, wanted)]
        factors = [n / m for n, m in zip(new, old, strict=True)]
        sign = chosen({"stretch": 0, "not_larger": 1, "not_smaller": -1}, policy, "the policy")
        if sign:
            best = functools.reduce(lambda a, b: choose(sign * a < sign * b, a, b), factors)
            factors, new = [best] * len(old), [(best * m + 0.5) // 1 for m in old]
    else:
        factors = [*map(_real, scales)]
        # In float32, where 0.6 of 5 is 3.
        new = [_real(_real(m * f, "float32")) // 1 for m, f in zip(old, factors, strict=True)]
    bounds = [*map(_real, roi)] if roi else [0] * len(old) + [1] * len(old)
    each = map(_Axis, old, new, factors, bounds[: len(old)], bounds[len(old) :])
    return {
        number: axis
        for number, axis in zip(numbers, each, strict=True)
        if not (is_static(axis[2:]) and axis[2:] == (1, 0, 1))
    }


def _snapped(places: Any) -> Any:
    """Without the errors of division, which would decide a place that lies just on a border."""
    return (places * 2**26 + 0.5) // 1 / 2**26


def _real(n: Any, dtype: str = "float64") -> Any:
    return np.array(n, dtype).item() if is_static(n) else n.astype(dtype)


def _whole(n: Any) -> Any:
    return int(n) if is_static(n) else n.astype("int64")


def _count(n: Any) -> Any:
    if not is_static(n):
        return declare(base.arange(stop=_whole(n), dtype="float64"), [None])
    if 64 * n > MOST_MADE_BYTES:
        raise UnsupportedError(f"an axis of {n:.0f} pixels")
    return np.arange(n, dtype=float)


def _filter(places: Any, radius: int, narrowing: Any, a: float) -> tuple[Any, Any]:
    """The old pixels near each new one, and their weights, as matrices."""
    reach = -(-radius // narrowing)
    pixels = (places // 1 + 1 - reach)[:, None] + _count(2 * reach)[None]
    d = abs(pixels - places[:, None]) * narrowing
    if radius == 1:
        return pixels, choose(d < 1, 1 - d, 0.0)
    near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) * (d - 2)
    return pixels, choose(d < 1, near, choose(d < 2, far, 0.0))


def _taken(x: Tensor, pixels: Any, axis: _Axis, number: int) -> Tensor:
    inside = choose(pixels < 0, 0.0, choose(pixels < axis.old, pixels, axis.old - 1))
    return base.gather(x, inside.astype("int64"), axis=number)
