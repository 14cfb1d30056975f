"""Rules for ops that rearrange, resize and recolour images."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import (
    Rule,
    constant,
    fixed,
    floats,
    from_last,
    moved,
    rank,
    ratio,
    share,
    size,
    sizes,
    to_last,
)
from samediff.formats.flat_graph.rules.windows import cells, from_first, to_first
from samediff.ops import base, cnn, image, math
from samediff.ops.image.resizing import _new_sizes
from samediff.ops.table import Tensor
from samediff.ops.windows import PAIR, Window, border
from samediff.ops.windows import sizes as per_axis


def _upsampling(x: Tensor, *, scale: Any, channels_last: bool) -> Tensor:
    for axis, times in enumerate(per_axis(rank(x) - 2).check(scale, "`scale`"), 2 - channels_last):
        x = base.repeat(x, repeats=times, axis=axis)
    return x


def _blocks(x: Tensor, block: Any) -> Tensor:
    (batch, height, width, channels), (rows, columns) = sizes(x), PAIR.check(block, "`block`")
    return x.reshape(batch, height // rows, rows, width // columns, columns, channels)


def _joined(blocks: Tensor) -> Tensor:
    batch, height, rows, width, columns, channels = sizes(blocks)
    return blocks.reshape(batch, height * rows, width * columns, channels)


def _space_to_depth(x: Tensor, *, block: Any, channels_last: bool) -> Tensor:
    blocks = _blocks(to_last(x, channels_last), block)
    return from_last(tools.merged(blocks, (2, 4, 5)), channels_last)


def _depth_to_space(x: Tensor, *, block: Any, channels_last: bool) -> Tensor:
    x, (rows, columns) = to_last(x, channels_last), PAIR.check(block, "`block`")
    blocks = x.reshape([*sizes(x)[:3], rows, columns, size(x, 3) // (rows * columns)])
    return from_last(_joined(blocks.swapaxes(2, 3)), channels_last)


def _space_to_batch(x: Tensor, *, block: Any, padding: Any, channels_last: bool) -> Tensor:
    margins = ((0, 0), *border(2).check(padding, "`padding`"), (0, 0))
    blocks = _blocks(base.pad(to_last(x, channels_last), padding=margins), block)
    blocks = blocks.permute(2, 4, 0, 1, 3, 5)
    return from_last(blocks.reshape([-1, *sizes(blocks)[3:]]), channels_last)


def _batch_to_space(x: Tensor, *, block: Any, crop: Any, channels_last: bool) -> Tensor:
    x = to_last(x, channels_last)
    blocks = x.reshape([*PAIR.check(block, "`block`"), -1, *sizes(x)[1:]])
    kept = (slice(first, -last or None) for first, last in border(2).check(crop, "`crop`"))
    return from_last(_joined(blocks.permute(2, 3, 0, 4, 1, 5))[:, *kept], channels_last)


def _im2col(x: Tensor, **settings: Any) -> Tensor:
    window = Window(**settings)
    columns = base.stack(*cells(x, window), axis=2)
    return columns.reshape([*sizes(x)[:2], *window.kernel, *sizes(columns)[3:]])


def _col2im(x: Tensor, *, size: Any, **settings: Any) -> Tensor:
    height, width = PAIR.check(size, "`size`")
    pixels = np.arange(1.0, height * width + 1).reshape(1, 1, height, width)
    kernel = fixed(x.shape[2], "a kernel"), fixed(x.shape[3], "a kernel")
    places = cnn.im2col(pixels, kernel=kernel, **settings).ravel().astype(int)
    rows = moved(tools.merged(x, (2, 3, 4, 5)), -1, 0)
    sums = base.segment_reduce(rows, places, segments=height * width + 1)[1:]
    return moved(sums, 0, -1).reshape([*sizes(x)[:2], height, width])


def _patches(x: Tensor, *, channels_last: bool, **settings: Any) -> Tensor:
    seen = cells(to_first(x, channels_last), Window(**settings))
    return from_first(base.concat(*seen, axis=1), channels_last)


def _resize(x: Tensor, *, size: Any, channels_last: bool, **settings: Any) -> Tensor:
    """Along each axis it is a matrix, which resizing an identity gives."""
    end = rank(x) - channels_last
    shape = tuple(
        fixed(n, "a size") if end - len(size) <= k < end else 1 for k, n in enumerate(x.shape)
    )
    for axis, new in _new_sizes(shape, fixed(size, "a size"), channels_last).items():
        matrix = image.resize(np.eye(shape[axis]), size=(new,), channels_last=False, **settings)
        if settings["method"] == "nearest":
            x = base.gather(x, matrix.argmax(0), axis=axis)
        else:
            x = moved(moved(floats(x), axis, -1) @ constant(floats(x), matrix), -1, axis)
    return x


def _on_pixels(function: Callable[..., Tensor]) -> Rule:
    """`function` gets the colours along the last axis, and any amount for each image."""

    def rule(x: Tensor, *amounts: Tensor, channels_last: bool) -> Tensor:
        x = floats(x if channels_last else moved(x, -3, -1))
        y = function(x, *(k[..., *[None] * (rank(x) - rank(k))] for k in amounts))
        return y if channels_last else moved(y, -1, -3)

    return rule


def _mixing(convert: Callable[..., Tensor]) -> Rule:
    return _on_pixels(lambda x: x @ constant(x, convert(np.eye(3))))


def _hue_chroma_value(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    (r, g, b), value = base.split(x, parts=3, axis=-1), x.max(-1, keepdims=True)
    chroma = value - x.min(-1, keepdims=True)
    others = base.where(g == value, b - r + 2 * chroma, r - g + 4 * chroma)
    return ratio(base.where(r == value, g - b, others), 6 * chroma) % 1, chroma, value


def _rgb(hue: Tensor, chroma: Tensor, value: Tensor) -> Tensor:
    distances = abs((6 * hue + constant(hue, [3, 1, -1])) % 6 - 3)
    return value - chroma * math.clip(distances - 1, low=0, high=1)


def _to_hsv(x: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(x)
    return base.concat(hue, ratio(chroma, value), value, axis=-1)


def _from_hsv(x: Tensor) -> Tensor:
    hue, saturation, value = base.split(x, parts=3, axis=-1)
    return _rgb(hue, saturation * value, value)


def _hue(x: Tensor, delta: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(x)
    return _rgb(hue + delta, chroma, value)


def _saturation(x: Tensor, factor: Tensor) -> Tensor:
    (_, chroma, value), factor = _hue_chroma_value(x), math.maximum(factor, 0)
    full = share(factor * ratio(chroma, value) > 1, x)
    return value - (full * ratio(value, chroma) + (1 - full) * factor) * (value - x)


def _contrast(x: Tensor, factor: Tensor) -> Tensor:
    mean = x.mean((-3, -2), keepdims=True)
    return mean + (x - mean) * factor


def _random_crop(x: Tensor, _: Tensor, *, shape: Any) -> Tensor:
    pairs = zip(shape, sizes(x), strict=True)
    room = base.stack(
        *(constant(x, 1, "int64") + (0 if n is None else old - n) for n, old in pairs)
    )
    starts = math.floor(x.graph.uniform((rank(x),), "float64") * room).astype("int64")
    return base.slice(x, math.minimum(starts, room - 1), size=shape)


_MIXINGS = ("rgb_to_yuv", "yuv_to_rgb", "rgb_to_yiq", "yiq_to_rgb")
RULES: dict[str, Rule] = {
    **{f"cnn.upsampling{axes}d": _upsampling for axes in (1, 2, 3)},
    "cnn.space_to_depth": _space_to_depth,
    "cnn.depth_to_space": _depth_to_space,
    "cnn.space_to_batch": _space_to_batch,
    "cnn.batch_to_space": _batch_to_space,
    "cnn.im2col": _im2col,
    "cnn.col2im": _col2im,
    "image.extract_patches": _patches,
    "image.resize": _resize,
    "image.random_crop": _random_crop,
    **{f"image.{name}": _mixing(getattr(image, name)) for name in _MIXINGS},
    "image.rgb_to_hsv": _on_pixels(_to_hsv),
    "image.hsv_to_rgb": _on_pixels(_from_hsv),
    "image.adjust_hue": _on_pixels(_hue),
    "image.adjust_saturation": _on_pixels(_saturation),
    "image.adjust_contrast": _on_pixels(_contrast),
}
