"""Two-dimensional convolution."""

from jax import Array, lax

Pair = tuple[int, int]


def conv2d(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    stride: Pair,
    padding: tuple[Pair, Pair],
    dilation: Pair,
) -> Array:
    """Cross-correlate NHWC images with an HWIO filter, and add `b` per output channel."""
    y = lax.conv_general_dilated(
        x, w, stride, padding, rhs_dilation=dilation, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    return y if b is None else y + b
