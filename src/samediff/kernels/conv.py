"""Two-dimensional convolution: three bilinear kernels that are each other's transposes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.errors import ShapeError
from samediff.kernels.finish import AS_IT_IS, Finish
from samediff.kernels.library import Library, floats
from samediff.kernels.packing import Packs
from samediff.kernels.primitive import Kernel, are_bilinear
from samediff.kernels.steps import Step, Value
from samediff.kernels.window import Padding, Pair, Window

_MAX_WINDOW_FLOATS = 2**18
_WINOGRAD_SIDES = {(3, 3): 4, (5, 5): 2}  # By the filter
_FEWEST_IN_TILE = {4: 8, 2: 3}
_WINOGRAD_CHANNELS = range(16, 513)
_WINOGRAD_TILES = 24  # Fewer do not repay transforming the filter.
_CACHED_WINOGRAD_PLANE = 128 * 128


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


def correlate(x: Array, w: Array, *, window: Window, groups: int = 1) -> Array:
    """`xla_conv` in two dimensions."""
    return xla_conv(x, w, window.stride, window.padding, window.dilation, groups)


def xla_conv(
    x: Array,
    w: Array,
    stride: Sequence[int],
    padding: Sequence[Pair],
    dilation: Sequence[int],
    groups: int,
) -> Array:
    """XLA's convolution of channels-last `x` along one to three axes."""
    padding = list(padding)
    for axis, (before, after) in enumerate(padding):
        # XLA mistakes the gradient along such an axis for a grouped one, and aborts the process.
        if (w.shape[axis], stride[axis], dilation[axis], before) == (2, 2, 1, 1):
            x = jnp.pad(x, [(int(place == axis + 1), 0) for place in range(x.ndim)])
            padding[axis] = 0, after
    space = "DHW"[-len(padding) :]
    return lax.conv_general_dilated(
        x,
        w,
        stride,
        padding,
        rhs_dilation=dilation,
        dimension_numbers=(f"N{space}C", f"{space}IO", f"N{space}C"),
        feature_group_count=groups,
    )


def _input_gradient_twin(dy: Array, w: Array, *, window: Window) -> Any:
    x = lax.full_like(dy, 0, shape=(dy.shape[0], *window.size, w.shape[2]))
    return jax.linear_transpose(lambda x: correlate(x, w, window=window), x)(dy)[0]


def _filter_gradient_twin(x: Array, dy: Array, *, window: Window) -> Any:
    w = lax.full_like(dy, 0, shape=(*window.kernel, x.shape[3], dy.shape[3]))
    return jax.linear_transpose(lambda w: correlate(x, w, window=window), w)(dy)[0]


def _forward_native(
    library: Library, x: Array, w: Array, *, window: Window, finish: Finish = AS_IT_IS
) -> Any:
    y = floats(x.shape[0], *window.output_size, w.shape[3])
    name = "winograd" if suits_winograd(x.shape[0], w.shape[2:], window) else "conv"
    return finish.call(library, name, y, x, w, window.attribute())


def with_packs(
    library: Library, packs: Packs, step: Step
) -> tuple[Callable[..., Any], Sequence[Value]] | None:
    """The forward kernel on a packed filter, and its operands."""
    (x, w), window = step.inputs, step.params["window"]
    *_, inputs, outputs = w.shape
    # Winograd's filter is four times as large, so few tiles repay reading it only from the cache.
    fewest = 4 if inputs * outputs <= _CACHED_WINOGRAD_PLANE else 12
    if suits_winograd(x.shape[0], w.shape[2:], window, fewest):
        name, packed = "winograd_packed", packs.request(w, inputs, outputs, None)
    else:
        depth = math.prod(w.shape[:3])
        name, packed = "conv_packed", packs.request(w, depth, outputs, (outputs, 1))

    def call(*operands: Array, finish: Any) -> Any:
        y = floats(*step.outputs[0].shape)
        return finish.call(library, name, y, *operands, window.attribute())

    return (call, [x, packed]) if packed else None


def _input_gradient_native(
    library: Library, dy: Array, w: Array, *, window: Window, finish: Finish = AS_IT_IS
) -> Any:
    keeps_size = window.stride == (1, 1) and window.output_size == window.size
    # With few outputs the sums of conv_dx are short. Those of a mirrored filter are long.
    short = keeps_size and w.shape[3] < 128 and (w.shape[2] % 16 == 0 or w.shape[3] < 8)
    is_product = keeps_size and window.kernel == (1, 1)
    # A large filter without padding has many more inputs than outputs, and so more tiles.
    grows = window.kernel != (3, 3) and math.prod(window.size) > 1.5 * math.prod(window.output_size)
    if short or is_product or (suits_winograd(dy.shape[0], w.shape[2:], window) and not grows):
        mirrored = w[::-1, ::-1].transpose(0, 1, 3, 2)
        return _forward_native(library, dy, mirrored, window=_mirror(window), finish=finish)
    dx = floats(dy.shape[0], *window.size, w.shape[2])
    return finish.call(library, "conv_dx", dx, dy, w.transpose(3, 0, 1, 2), window.attribute())


def _mirror(window: Window) -> Window:
    """At stride 1, the window that goes from the outputs back to the inputs."""
    (top, bottom), (left, right) = window.padding
    down, across = (span - 1 for span in window.span)
    padding = (down - top, down - bottom), (across - left, across - right)
    return replace(window, size=window.output_size, padding=padding)


def _filter_gradient_native(library: Library, x: Array, dy: Array, *, window: Window) -> Any:
    dw = floats(*window.kernel, x.shape[3], dy.shape[3])
    name = "winograd_dw" if suits_winograd(x.shape[0], dw.shape[2:], window) else "conv_dw"
    return library.call(name, dw, x, dy, layout=window.attribute())


def suits_winograd(
    batch: int, channels: tuple[int, ...], window: Window, fewest: int = _WINOGRAD_TILES
) -> bool:
    """Whether Winograd's algorithm, which computes square tiles of outputs, is the faster one."""
    side = _WINOGRAD_SIDES.get(window.kernel)
    if not side or (window.stride, window.dilation) != ((1, 1), (1, 1)):
        return False
    tiles = math.prod(-(-size // side) for size in window.output_size)
    fills_tiles = (
        math.prod(window.output_size) >= _FEWEST_IN_TILE[side] * tiles and 0 not in window.size
    )
    wide = all(count in _WINOGRAD_CHANNELS for count in channels)
    return wide and fills_tiles and batch * tiles >= fewest


def _window_fits(window: Window, channels: int) -> bool:
    """The C++ copies all that lies under a window, the gaps of a dilated one included."""
    return math.prod(window.span) * channels <= _MAX_WINDOW_FLOATS


def _forward_suits(x: Array, w: Array, *, window: Window) -> bool:
    # The C++ has vectors along the outputs, and packs the filter, which a few pixels do not repay.
    fills_vectors = w.shape[3] >= 4 or w.shape[2] < 16
    pixels = x.shape[0] * math.prod(window.output_size)
    return (
        fills_vectors
        and pixels >= 4
        and 0 not in (*x.shape, *w.shape)
        and _window_fits(window, w.shape[2])
    )


def _input_gradient_suits(dy: Array, w: Array, *, window: Window) -> bool:
    return 0 not in (*dy.shape, *w.shape, *window.size) and _window_fits(window, max(w.shape[2:]))


def _filter_gradient_suits(x: Array, dy: Array, *, window: Window) -> bool:
    return math.prod(dy.shape[:3]) >= 4 and _window_fits(window, x.shape[3])


forward = Kernel(
    "conv",
    twin=correlate,
    native=_forward_native,
    suits=_forward_suits,
    per_example=1,
    finishes=True,
)
input_gradient = Kernel(
    "conv_dx",
    twin=_input_gradient_twin,
    native=_input_gradient_native,
    suits=_input_gradient_suits,
    per_example=1,
    finishes=True,
)
filter_gradient = Kernel(
    "conv_dw",
    twin=_filter_gradient_twin,
    native=_filter_gradient_native,
    suits=_filter_gradient_suits,
)

are_bilinear(forward, input_gradient, filter_gradient)
