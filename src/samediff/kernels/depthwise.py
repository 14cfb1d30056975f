"""Convolution of each channel by a filter of its own: three bilinear kernels."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.kernels.conv import correlate
from samediff.kernels.finish import AS_IT_IS, Finish
from samediff.kernels.library import Library, floats
from samediff.kernels.primitive import Kernel, are_bilinear
from samediff.kernels.window import Padding, Pair, Window


def depthwise_conv2d(
    x: Array, w: Array, *, stride: Pair, padding: Padding, dilation: Pair
) -> Array:
    """Cross-correlate NHWC images with filters `(height, width, channels, multiplier)`."""
    height, width, channels, multiplier = w.shape
    window = Window.over(x, (height, width), stride, padding, dilation)
    x = jnp.repeat(x, multiplier, axis=3) if multiplier > 1 else jnp.asarray(x)
    y: Array = forward(x, w.reshape(height, width, 1, channels * multiplier), window=window)
    return y


def _forward_twin(x: Array, w: Array, *, window: Window) -> Array:
    return correlate(x, w, window=window, groups=x.shape[3])


def _input_gradient_twin(dy: Array, w: Array, *, window: Window) -> Any:
    x = lax.full_like(dy, 0, shape=(dy.shape[0], *window.size, dy.shape[3]))
    return jax.linear_transpose(lambda x: _forward_twin(x, w, window=window), x)(dy)[0]


def _filter_gradient_twin(x: Array, dy: Array, *, window: Window) -> Any:
    w = lax.full_like(dy, 0, shape=(*window.kernel, 1, dy.shape[3]))
    return jax.linear_transpose(lambda w: _forward_twin(x, w, window=window), w)(dy)[0]


def _forward_native(
    library: Library, x: Array, w: Array, *, window: Window, finish: Finish = AS_IT_IS
) -> Any:
    y = floats(x.shape[0], *window.output_size, x.shape[3])
    return finish.call(library, "depthwise", y, x, w, window.attribute())


def _input_gradient_native(library: Library, dy: Array, w: Array, *, window: Window) -> Any:
    dx = floats(dy.shape[0], *window.size, dy.shape[3])
    return library.call("depthwise_dx", dx, dy, w, layout=window.attribute())


def _filter_gradient_native(library: Library, x: Array, dy: Array, *, window: Window) -> Any:
    dw = floats(*window.kernel, 1, x.shape[3])
    return library.call("depthwise_dw", dw, x, dy, layout=window.attribute())


def _suits(images: Array, _: Array, *, window: Window) -> bool:
    return 0 not in (*images.shape, *window.size, *window.output_size)


forward = Kernel(
    "depthwise",
    twin=_forward_twin,
    native=_forward_native,
    suits=_suits,
    per_example=1,
    finishes=True,
)
input_gradient = Kernel(
    "depthwise_dx",
    twin=_input_gradient_twin,
    native=_input_gradient_native,
    suits=_suits,
    per_example=1,
)
filter_gradient = Kernel(
    "depthwise_dw", twin=_filter_gradient_twin, native=_filter_gradient_native, suits=_suits
)
are_bilinear(forward, input_gradient, filter_gradient)
