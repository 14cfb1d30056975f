"""Parts of images: crops, patches and boxes. A box is `(top, left, bottom, right)`."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.config import Accepts, is_whole, number, one_of, whole
from samediff.errors import ShapeError
from samediff.ops.checks import require
from samediff.ops.keys import as_key
from samediff.ops.spatial import floats, from_last, patches, to_last
from samediff.ops.table import op
from samediff.ops.windows import PAIR, Border, Sizes, Window

_METHOD = one_of("a way to sample", ("bilinear", "nearest"))
_OVERLAP = number("from 0 to 1", lambda v: 0 <= v <= 1)
_SHAPE = Accepts(
    "a tuple of whole numbers and None",
    lambda v: isinstance(v, tuple) and all(n is None or is_whole(n, 0) for n in v),
)


@op("image.extract_patches")
def extract_patches(
    x: Array,
    *,
    kernel: Sizes,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    channels_last: bool = True,
) -> Array:
    """Make each window of a batch one pixel, whose channels run by row, column and old channel.

    The settings are those of `cnn.conv2d`, and the padding is zeros.
    """
    cells = patches(to_last(x, 2, channels_last), Window(kernel, stride, padding, dilation))
    return from_last(lax.collapse(cells.swapaxes(2, 3), 3, 6), channels_last)


@op("image.random_crop")
def random_crop(x: Array, key: Array | None = None, *, shape: tuple[int | None, ...]) -> Array:
    """Cut out one part of `shape`, each place being as likely. None keeps a whole axis.

    So all images of a batch are cut at the same place.
    """
    shape = _SHAPE.check(shape, "`shape`")
    if len(shape) != x.ndim or any((n or 0) > old for n, old in zip(shape, x.shape, strict=True)):
        raise ShapeError(
            f"`shape` must have a size for each axis, and fit in {x.shape}, but got {shape}."
        )
    sizes = [old if n is None else n for n, old in zip(shape, x.shape, strict=True)]
    room = jnp.array([old - n + 1 for n, old in zip(sizes, x.shape, strict=True)], jnp.int32)
    starts = jax.random.randint(as_key(key, "image.random_crop"), room.shape, 0, room, jnp.int32)
    return lax.dynamic_slice(x, list(starts), sizes)


@op("image.crop_and_resize")
def crop_and_resize(
    x: Array,
    boxes: Array,
    indices: Array,
    *,
    size: Sizes,
    method: str = "bilinear",
    fill: float = 0.0,
    channels_last: bool = True,
) -> Array:
    """Sample a grid of `size` from each of `boxes`, `(n, 4)`, in the image that `indices` names.

    In a box, 0 and 1 are the centres of the first and last pixels. Samples beyond those are `fill`,
    a box whose ends are swapped gives a flipped crop, and a single sample lies in the middle.
    """
    x = floats(to_last(x, 2, channels_last))
    size, method = PAIR.check(size, "`size`"), _METHOD.check(method, "`method`")
    _check_boxes(boxes, indices, "indices")
    if not jnp.issubdtype(indices.dtype, jnp.integer):
        raise ShapeError(f"`indices` must be integers, but they are {indices.dtype}. Cast them.")
    require(
        (indices >= 0) & (floats(indices) < len(x)),
        f"`indices` of image.crop_and_resize must be from 0 to {len(x) - 1}, one less than the "
        "number of images.",
    )
    boxes = floats(boxes)
    rows, down = _samples(boxes[:, 0], boxes[:, 2], size[0], x.shape[1], method)
    columns, across = _samples(boxes[:, 1], boxes[:, 3], size[1], x.shape[2], method)
    crops = sum(
        x[indices[:, None, None], row[:, :, None], column[:, None]]
        * (row_weight[:, :, None] * column_weight[:, None])[..., None].astype(x.dtype)
        for row, row_weight in rows
        for column, column_weight in columns
    )
    inside = down[:, :, None, None] & across[:, None, :, None]
    return from_last(jnp.where(inside, crops, fill), channels_last)


def _samples(
    first: Array, last: Array, count: int, pixels: int, method: str
) -> tuple[list[tuple[Array, Array]], Array]:
    """Along one axis: the pixels that each sample mixes, with weights, and whether it is inside."""
    places = jnp.linspace(first, last, count, axis=1) if count > 1 else (first + last)[:, None] / 2
    # Rounding must not push the samples of a box that lies on the edge out of the image.
    slack = 2 * float(jnp.finfo(places.dtype).eps)  # type: ignore[no-untyped-call]
    inside = (places >= -slack) & (places <= 1 + slack)
    places = jnp.where(inside, places, 0) * (pixels - 1)
    if method == "nearest":
        return [(jnp.floor(places + 0.5).astype(jnp.int32), jnp.ones_like(places))], inside
    before = jnp.clip(jnp.floor(places).astype(jnp.int32), 0, max(pixels - 2, 0))
    share = places - before.astype(places.dtype)
    return [(before, 1 - share), (jnp.minimum(before + 1, pixels - 1), share)], inside


@op("image.non_max_suppression", dynamic=True)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    *,
    max_boxes: int | None = None,
    iou_threshold: float = 0.5,
    score_threshold: float | None = None,
) -> Array:
    """The indices of the best of `boxes`, `(n, 4)`, in falling order of `scores`.

    A box is dropped if its score is below `score_threshold` or NaN, or if its intersection over
    union with a box already kept is above `iou_threshold`. Either pair of opposite corners will do.

    >>> non_max_suppression([[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 6, 6]], [0.5, 0.9, 0.1]).tolist()
    [1, 2]
    """
    _check_boxes(boxes, scores, "scores")
    limit = len(boxes) if max_boxes is None else whole(0).check(max_boxes, "`max_boxes`")
    overlap = _OVERLAP.check(iou_threshold, "`iou_threshold`")
    if not len(boxes):
        return jnp.zeros(0, jnp.int32)
    least = -jnp.inf if score_threshold is None else score_threshold
    boxes, scores = lax.stop_gradient((floats(boxes), floats(scores)))
    order, kept = _suppress(boxes, scores, min(limit, len(boxes)), overlap, least)
    indices: Array = order[kept]
    return indices


@jax.jit
def _suppress(
    boxes: Array, scores: Array, limit: Array, overlap: Array, least: Array
) -> tuple[Array, Array]:
    """The boxes' order from the best down, and which in that order stay."""
    order = jnp.argsort(-scores).astype(jnp.int32)
    corners = boxes[order].reshape(-1, 2, 2)
    low, high = corners.min(1), corners.max(1)
    areas = (high - low).prod(1)

    def keep_best(state: tuple[Array, Array]) -> tuple[Array, Array]:
        waiting, kept = state
        best = waiting.argmax()
        sides = jnp.minimum(high, high[best][None]) - jnp.maximum(low, low[best][None])
        shared = jnp.maximum(sides, 0).prod(1)
        covered = shared > overlap * (areas + areas[best] - shared)
        return (waiting & ~covered).at[best].set(False), kept.at[best].set(True)

    start = scores[order] >= least, jnp.zeros(len(boxes), bool)
    _, kept = lax.while_loop(lambda s: s[0].any() & (s[1].sum() < limit), keep_best, start)
    return order, kept


def _check_boxes(boxes: Array, each: Array, name: str) -> None:
    if boxes.shape[1:] != (4,) or each.shape != boxes.shape[:1]:
        raise ShapeError(
            f"Expected boxes of the shape (n, 4) and {name} of the shape (n,), "
            f"but got {boxes.shape} and {each.shape}."
        )
