"""What the ops of `cnn` and `image` share. They all compute with the channels last."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from samediff.errors import ShapeError
from samediff.ops.table import is_float
from samediff.ops.windows import AXES, Window

_KINDS = {1: "sequences", 2: "images", 3: "volumes"}


def to_last(x: Array, axes: int, channels_last: bool) -> Array:
    """Check that `x` is a batch with `axes` axes of space, and put its channels last."""
    if x.ndim != axes + 2:
        names = (*AXES[axes], "channels") if channels_last else ("channels", *AXES[axes])
        raise ShapeError(
            f"Expected a batch of {_KINDS[axes]}, with {axes + 2} axes "
            f"(batch, {', '.join(names)}), but got the shape {x.shape}."
        )
    return x if channels_last else jnp.moveaxis(x, 1, -1)


def from_last(y: Array, channels_last: bool) -> Array:
    """Undo `to_last`."""
    return y if channels_last else jnp.moveaxis(y, -1, 1)


def floats(x: Array) -> Array:
    """`x`, with whole numbers, such as the bytes of a picture, turned to float32."""
    return x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(jnp.float32)


def lowest(dtype: Any) -> float:
    """The value that wins no maximum."""
    return -jnp.inf if is_float(dtype) else int(np.iinfo(dtype).min)


def patches(x: Array, window: Window, fill: float = 0) -> Array:
    """The cells under each position of `window`, with `fill` as the padding.

    Each axis of space becomes two, the window's position and the cell within it.
    """
    margins = window.margins(*x.shape[1:-1])
    x = jnp.pad(x, ((0, 0), *margins, (0, 0)), constant_values=fill)
    for axis in reversed(range(window.axes)):
        length = x.shape[axis + 1] - window.reach(axis) + 1
        cells = [
            lax.slice_in_dim(x, start, start + length, window.stride[axis], axis + 1)
            for start in range(0, window.reach(axis), window.dilation[axis])
        ]
        x = jnp.stack(cells, axis + 2)
    return x


def transposed(linear: Callable[[Array], Array], y: Array, shape: tuple[int, ...]) -> Array:
    """Apply to `y` the transpose of `linear`, a function of arrays of `shape`."""
    x: Array = jax.linear_transpose(linear, lax.full_like(y, 0, shape=shape))(y)[0]
    return x
