"""Two-dimensional max and average pooling.

Max pooling also finds each maximum's position in its image, `row * width + column`. Its derivative
picks from those positions, and its gradient adds to them.
"""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import ad

from samediff.errors import ShapeError
from samediff.kernels.chain import gated
from samediff.kernels.library import Library, absent, floats
from samediff.kernels.primitive import Kernel, transpose_into_each_other
from samediff.kernels.program import Call
from samediff.kernels.steps import Step
from samediff.kernels.window import Padding, Pair, Window

_NOWHERE = np.int32(2**31 - 1)  # The position of padding.


def max_pool2d(x: Array, *, kernel: Pair, stride: Pair, padding: Padding) -> Array:
    """Take the maximum of each window of NHWC images.

    Padding never wins, and a NaN always does. Of equal maxima, the first in row-major order gets
    the whole gradient.

    >>> x = -jnp.arange(4.0).reshape(1, 1, 4, 1)
    >>> max_pool2d(x, kernel=(1, 2), stride=(1, 2), padding=((0, 0), (1, 1))).ravel().tolist()
    [-0.0, -1.0, -3.0]
    """
    window = Window.over(x, kernel, stride, padding)
    if math.prod(window.size) >= _NOWHERE:
        raise ShapeError(f"Max pooling takes images of under 2**31 pixels, but got {window.size}.")
    y: Array = max_pool(jnp.asarray(x), window=window)[0]
    return y


def avg_pool2d(
    x: Array, *, kernel: Pair, stride: Pair, padding: Padding, count_padding: bool
) -> Array:
    """Take the mean of each window of NHWC images. Padding counts as zeros, or not at all.

    >>> x = jnp.ones((1, 1, 3, 1))
    >>> window = {"kernel": (1, 2), "stride": (1, 2), "padding": ((0, 0), (0, 1))}
    >>> avg_pool2d(x, **window, count_padding=True).ravel().tolist()
    [1.0, 0.5]
    """
    window = Window.over(x, kernel, stride, padding)
    total: Array = sum_pool(jnp.asarray(x, jnp.result_type(x, 0.0)), window=window)
    if count_padding or not np.any(window.padding):
        return total / math.prod(window.kernel)
    count = _pixels_inside(window, 0)[:, None] * _pixels_inside(window, 1)
    return total / count[None, :, :, None].astype(total.dtype)


def _pixels_inside(window: Window, axis: int) -> Array:
    """Count the real pixels of each window along an axis; 1 where there are none."""
    places = jnp.arange(window.output_size[axis], dtype=np.int32)
    first = places * window.stride[axis] - window.padding[axis][0]
    count = jnp.minimum(first + window.kernel[axis], window.size[axis]) - jnp.maximum(first, 0)
    return jnp.maximum(count, 1)


def _reduce_windows(operands: Any, initial: Any, reducer: Any, window: Window) -> Any:
    padding = ((0, 0), *window.padding, (0, 0))
    return lax.reduce_window(
        operands, initial, reducer, (1, *window.kernel, 1), (1, *window.stride, 1), padding
    )


def _first_maximum(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    a_reaches = (a[0] >= b[0]) | jnp.isnan(a[0])
    b_reaches = (b[0] >= a[0]) | jnp.isnan(b[0])
    a_wins = a_reaches & (~b_reaches | (a[1] < b[1]))
    return lax.select(a_wins, a[0], b[0]), lax.select(a_wins, a[1], b[1])


def _max_pool_twin(x: Array, *, window: Window) -> Any:
    pixels = lax.iota(np.int32, math.prod(window.size)).reshape(1, *window.size, 1)
    positions = lax.full_like(x, 0, np.int32) + pixels
    lowest = -np.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min
    initial = np.array(lowest, x.dtype), _NOWHERE
    return _reduce_windows((x, positions), initial, _first_maximum, window)


def _max_pool_native(library: Library, x: Array, *, window: Window) -> Any:
    y = floats(x.shape[0], *window.output_size, x.shape[3])
    return library.call("max_pool", (y, y.update(dtype=np.int32)), x, layout=window.attribute())


def _pick_twin(x: Array, positions: Array, *, window: Window) -> Array:
    def flat(images: Array) -> Array:
        return lax.collapse(images, 1, 3)

    if x.size == 0:
        return lax.full_like(x, 0, shape=positions.shape)
    picked = jnp.take_along_axis(flat(x), flat(positions), axis=1, mode="fill", fill_value=0)
    return picked.reshape(positions.shape)


def _max_pool_jvp(primals: tuple[Array], tangents: tuple[Array], *, window: Window) -> Any:
    y, positions = max_pool(*primals, window=window)
    no_tangent = ad.Zero(jax.typeof(positions).to_tangent_aval())
    return (y, positions), (pick(*tangents, positions, window=window), no_tangent)


def _unpool_twin(dy: Array, positions: Array, *, window: Window) -> Any:
    x = lax.full_like(dy, 0, shape=(dy.shape[0], *window.size, dy.shape[3]))
    return jax.linear_transpose(lambda x: _pick_twin(x, positions, window=window), x)(dy)[0]


def _unpool_native(
    library: Library, dy: Array, positions: Array, maxima: Array | None = None, *, window: Window
) -> Any:
    dx = floats(dy.shape[0], *window.size, dy.shape[3])
    return library.call("unpool", dx, dy, positions, absent() if maxima is None else maxima)


def _sum_pool_twin(x: Array, *, window: Window) -> Any:
    return _reduce_windows(x, np.zeros((), x.dtype), lax.add, window)


def _sum_pool_native(library: Library, x: Array, *, window: Window) -> Any:
    y = floats(x.shape[0], *window.output_size, x.shape[3])
    return library.call("sum_pool", y, x, layout=window.attribute())


def _spread_twin(dy: Array, *, window: Window) -> Any:
    x = lax.full_like(dy, 0, shape=(dy.shape[0], *window.size, dy.shape[3]))
    return jax.linear_transpose(lambda x: _sum_pool_twin(x, window=window), x)(dy)[0]


def _spread_native(library: Library, dy: Array, *, window: Window) -> Any:
    dx = floats(dy.shape[0], *window.size, dy.shape[3])
    return library.call("spread", dx, dy, layout=window.attribute())


max_pool = Kernel(
    "max_pool", twin=_max_pool_twin, native=_max_pool_native, per_example=1, multiple_results=True
)
pick = Kernel("pick", twin=_pick_twin, per_example=2)
unpool = Kernel("unpool", twin=_unpool_twin, native=_unpool_native, per_example=2)
sum_pool = Kernel("sum_pool", twin=_sum_pool_twin, native=_sum_pool_native, per_example=1)
spread = Kernel("spread", twin=_spread_twin, native=_spread_native, per_example=1)

ad.primitive_jvps[max_pool.primitive] = _max_pool_jvp
transpose_into_each_other(pick, unpool)
transpose_into_each_other(sum_pool, spread)


def through_relu(library: Library, step: Step) -> Call | None:
    """The rule that takes the gradient of max pooling together with that of a rectifier before."""
    if step.name != "select_n" or not (found := gated(step.outputs[0])):
        return None
    error, gate = found
    if not (back := error.made_by(unpool.primitive.name)) or error.uses > 1:
        return None
    pooling = back.inputs[1].made_by(max_pool.primitive.name)
    if not pooling or pooling.inputs[0] is not gate or error.aval.dtype != np.float32:
        return None
    reads = [*back.inputs, pooling.outputs[0]]
    return Call(
        reads, lambda arrays: _unpool_native(library, *(arrays[x] for x in reads), **back.params)
    )
