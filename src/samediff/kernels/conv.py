"""Two-dimensional convolution: three bilinear kernels that are each other's transposes."""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad

from samediff.errors import ShapeError
from samediff.kernels.library import Library, floats
from samediff.kernels.primitive import Kernel
from samediff.kernels.window import Padding, Pair, Window

_MAX_WINDOW_FLOATS = 2**18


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
    keeps_size = window.stride == (1, 1) and window.output_size == window.size
    if keeps_size and w.shape[3] < 128 and (w.shape[2] % 16 == 0 or w.shape[3] < 8):
        # With few outputs the sums of conv_dx are short. Those of a mirrored filter are long.
        mirror = replace(window, padding=(window.padding[0][::-1], window.padding[1][::-1]))
        mirrored = w[::-1, ::-1].transpose(0, 1, 3, 2)
        return library.call("conv", dx, dy, mirrored, window=mirror.attribute())
    return library.call("conv_dx", dx, dy, w.transpose(3, 0, 1, 2), window=window.attribute())


def _filter_gradient_native(library: Library, x: Array, dy: Array, *, window: Window) -> Any:
    dw = floats(*window.kernel, x.shape[3], dy.shape[3])
    return library.call("conv_dw", dw, x, dy, window=window.attribute())


def _window_fits(window: Window, channels: int) -> bool:
    """The C++ copies all that lies under a window, the gaps of a dilated one included."""
    return math.prod(window.span) * channels <= _MAX_WINDOW_FLOATS


def _forward_suits(x: Array, w: Array, *, window: Window) -> bool:
    # The C++ has vectors along the outputs, and packs the filter, which a few pixels do not repay.
    fills_vectors = w.shape[3] >= 4 or w.shape[2] < 16
    pixels = x.shape[0] * math.prod(window.output_size)
    return fills_vectors and pixels >= 4 and _window_fits(window, w.shape[2])


def _input_gradient_suits(dy: Array, w: Array, *, window: Window) -> bool:
    return _window_fits(window, max(w.shape[2:]))


def _filter_gradient_suits(x: Array, dy: Array, *, window: Window) -> bool:
    return math.prod(dy.shape[:3]) >= 4 and _window_fits(window, x.shape[3])


forward = Kernel(
    "conv", twin=_forward_twin, native=_forward_native, suits=_forward_suits, per_example=1
)
input_gradient = Kernel(
    "conv_dx",
    twin=_input_gradient_twin,
    native=_input_gradient_native,
    suits=_input_gradient_suits,
    per_example=1,
)
filter_gradient = Kernel(
    "conv_dw",
    twin=_filter_gradient_twin,
    native=_filter_gradient_native,
    suits=_filter_gradient_suits,
)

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
