"""Ops over a cell's neighbours that are neither convolution nor pooling."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from samediff.config import whole
from samediff.errors import ShapeError
from samediff.ops.spatial import floats, from_last, lowest, patches, to_last
from samediff.ops.table import op
from samediff.ops.windows import Border, Sizes, Window


@op("cnn.local_response_norm")
def local_response_norm(
    x: Array,
    *,
    radius: int = 2,
    bias: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    channels_last: bool = False,
) -> Array:
    """`x / (bias + alpha * sum(x ** 2)) ** beta`, summing over `radius` channels on each side too.

    `alpha` is not divided by the number of channels summed, as it is in PyTorch and ONNX.
    """
    radius = whole(0).check(radius, "`radius`")
    if x.ndim < 2:
        raise ShapeError(f"Expected axes for the batch and the channels, but got {x.shape}.")
    x, axis = floats(x), -1 if channels_last else 1
    span, margins = [1] * x.ndim, [(0, 0)] * x.ndim
    span[axis], margins[axis] = 2 * radius + 1, (radius, radius)
    total: Array = lax.reduce_window(
        x * x, np.zeros((), x.dtype), lax.add, span, [1] * x.ndim, margins
    )
    return x * (bias + alpha * total) ** -beta


@op("cnn.dilation2d")
def dilation2d(
    x: Array,
    w: Array,
    *,
    stride: Sizes = 1,
    padding: Border = 0,
    dilation: Sizes = 1,
    channels_last: bool = False,
) -> Array:
    """Grey-scale morphology: the maximum of each window plus `w`, `(height, width, channels)`.

    Padding never wins.
    """
    x = to_last(x, 2, channels_last)
    if w.shape[2:] != x.shape[3:]:
        raise ShapeError(
            f"Expected `w` of the shape (height, width, {x.shape[3]}), but got {w.shape}."
        )
    x = floats(x.astype(jnp.result_type(x, w)))
    cells = patches(x, Window(w.shape[:2], stride, padding, dilation), lowest(x.dtype))
    return from_last((cells + w[None, None, :, None]).max((2, 4)), channels_last)
