"""Layer normalization along the last axis, with a backward pass that keeps only the input."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.kernels.backward import tangents
from samediff.kernels.library import Library, floats
from samediff.kernels.primitive import Kernel, has_native

_FEWEST_VALUES, _FEWEST_FEATURES = 1 << 12, 32


def standardized(x: Array, axes: tuple[int, ...], eps: Any) -> Array:
    """The definition, without the gain and the bias. Equal values give 0 even if `eps` is 0."""
    # The mean of equal values may round to another number, but that of zeros does not.
    x = x - lax.stop_gradient(x[*(slice(1 if n in axes else None) for n in range(x.ndim))])
    centered = x - x.mean(axes, keepdims=True)
    spread = jnp.square(centered).mean(axes, keepdims=True) + eps
    return centered * lax.rsqrt(jnp.where(spread == 0, 1, spread))


def suits(x: Array, *rows: Array) -> bool:
    """Whether `layer_norm` is the faster way, given its gain and bias, if any."""
    if not has_native(x, *rows) or any(row.shape != x.shape[-1:] for row in rows):
        return False
    return x.size >= _FEWEST_VALUES and x.shape[-1] >= _FEWEST_FEATURES


@jax.custom_jvp
def layer_norm(x: Array, gain: Array, bias: Array, eps: Array) -> Array:
    """`standardized(x) * gain + bias`, in float32. `eps` is a constant."""
    y: Array = forward(x, gain, bias, eps)
    return y


@layer_norm.defjvp
def _layer_norm_jvp(primals: tuple[Array, ...], moves: tuple[Array, ...]) -> tuple[Array, Array]:
    x, gain, _, eps = primals
    y = forward(*primals)
    return y, tangents(backward, moves[:3], (x, gain, eps), [y])[0]


def _forward_twin(x: Array, gain: Array, bias: Array, eps: Array) -> Array:
    gain, bias = (lax.broadcast_to_rank(row, x.ndim) for row in (gain, bias))
    return standardized(x, (x.ndim - 1,), eps) * gain + bias


def _forward_native(library: Library, x: Array, *others: Array) -> Any:
    return library.call("layer_norm", floats(*x.shape), x, *others)


def _backward_twin(dy: Array, x: Array, gain: Array, eps: Array) -> list[Array]:
    return [*jax.vjp(partial(_forward_twin, eps=eps), x, gain, gain)[1](dy)]


def _backward_native(library: Library, dy: Array, *kept: Array) -> Any:
    results = floats(*dy.shape), floats(2, dy.shape[-1])
    dx, sums = library.call("layer_norm_backward", results, dy, *kept)
    return [dx, *sums]


forward = Kernel("layer_norm", twin=_forward_twin, native=_forward_native)
backward = Kernel(
    "layer_norm_backward", twin=_backward_twin, native=_backward_native, multiple_results=True
)
forward.differentiate_twin()
backward.differentiate_twin()
