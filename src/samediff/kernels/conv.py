"""Two-dimensional convolution: three bilinear kernels that are each other's transposes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad

from samediff.errors import ShapeError
from samediff.kernels.library import Library, floats
from samediff.kernels.primitive import Kernel
from samediff.kernels.window import Padding, Pair, Window


def conv2d(
    x: Array, w: Array, b: Array | None = None, *, stride: Pair, padding: Padding, dilation: Pair
) -> Array:
    """Cross-correlate NHWC images with an HWIO filter, and add `b` to each output channel.

    `padding` is `((top, bottom), (left, right))`, filled with zeros.

    >>> x, w = jnp.ones((1, 3, 3, 1)), jnp.ones((2, 2, 1, 1))
    >>> conv2d(x, w, stride=(1, 1), padding=((0, 0), (1, 0)), dilation=(1, 1))[0, ..., 0].tolist()
    [[2.0, 4.0, 4.0], [2.0, 4.0, 4.0]]
    """
    if w.ndim != 4 or x.shape[3:] != w.shape[2:3]:
        raise ShapeError(
            "A convolution expected images (batch, height, width, channels) and a filter "
            f"(height, width, channels, outputs), but got {x.shape} and {w.shape}."
        )
    window = Window.over(x, (w.shape[0], w.shape[1]), stride, padding, dilation)
    y: Array = forward(jnp.asarray(x), jnp.asarray(w), window=window)
    return y if b is None else y + lax.expand_dims(b, range(4 - b.ndim))


def _forward_twin(x: Array, w: Array, *, window: Window) -> Array:
    return lax.conv_general_dilated(
        x,
        w,
        window.stride,
        window.padding,
        rhs_dilation=window.dilation,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def _input_gradient_twin(dy: Array, w: Array, *, window: Window) -> Any:
    x = lax.full_like(dy, 0, shape=(dy.shape[0], *window.size, w.shape[2]))
    return jax.linear_transpose(lambda x: _forward_twin(x, w, window=window), x)(dy)[0]


def _filter_gradient_twin(x: Array, dy: Array, *, window: Window) -> Any:
    w = lax.full_like(dy, 0, shape=(*window.kernel, x.shape[3], dy.shape[3]))
    return jax.linear_transpose(lambda w: _forward_twin(x, w, window=window), w)(dy)[0]


def _forward_native(library: Library, x: Array, w: Array, *, window: Window) -> Any:
    y = floats(x.shape[0], *window.output_size, w.shape[3])
    return library.call("conv", y, x, w, window=window.attribute())


def _input_gradient_native(library: Library, dy: Array, w: Array, *, window: Window) -> Any:
    dx = floats(dy.shape[0], *window.size, w.shape[2])
    return library.call("conv_dx", dx, dy, w.transpose(3, 0, 1, 2), window=window.attribute())


def _filter_gradient_native(library: Library, x: Array, dy: Array, *, window: Window) -> Any:
    dw = floats(*window.kernel, x.shape[3], dy.shape[3])
    return library.call("conv_dw", dw, x, dy, window=window.attribute())


forward = Kernel("conv", twin=_forward_twin, native=_forward_native, per_example=1)
input_gradient = Kernel(
    "conv_dx", twin=_input_gradient_twin, native=_input_gradient_native, per_example=1
)
filter_gradient = Kernel("conv_dw", twin=_filter_gradient_twin, native=_filter_gradient_native)

ad.defbilinear(
    forward.primitive,
    lambda dy, _, w, window: input_gradient(dy, w, window=window),
    lambda dy, x, _, window: filter_gradient(x, dy, window=window),
)
ad.defbilinear(
    input_gradient.primitive,
    lambda x, _, w, window: forward(x, w, window=window),
    lambda x, dy, _, window: filter_gradient(x, dy, window=window),
)
ad.defbilinear(
    filter_gradient.primitive,
    lambda w, _, dy, window: input_gradient(dy, w, window=window),
    lambda w, x, _, window: forward(x, w, window=window),
)
