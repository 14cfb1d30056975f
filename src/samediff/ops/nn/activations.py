"""Activation functions."""

from functools import partial
from math import pi, sqrt

import jax
import jax.numpy as jnp
from jax import Array
from numpy.lib.array_utils import normalize_axis_tuple

from samediff.errors import ShapeError
from samediff.ops import math
from samediff.ops.nn.shapes import check_broadcasts
from samediff.ops.table import Tensor, op


@op("nn.relu")
def relu(x: Array, *, cutoff: float = 0.0) -> Array:
    """`max(x, cutoff)`. Its slope at the cutoff is 0."""
    return jnp.where(x <= cutoff, cutoff, x) if cutoff else _relu(x)


@jax.custom_jvp
def _relu(x: Array) -> Array:
    return jnp.maximum(x, 0)


@_relu.defjvp
def _relu_slope(point: tuple[Array], way: tuple[Array]) -> tuple[Array, Array]:
    """From the result alone, so that nothing keeps the input and a kernel can rectify in place."""
    y = _relu(point[0])
    return y, jax.lax.select(y > 0, way[0], jax.lax.full_like(way[0], 0))


@op("nn.relu6")
def relu6(x: Array, *, cutoff: float = 0.0) -> Tensor:
    """`min(max(x, cutoff), 6)`. Its slope at both corners is 0."""
    if not cutoff:
        return jax.nn.relu6(x)
    x = relu(x, cutoff=cutoff)
    return jnp.where(x >= 6, 6, x)


@op("nn.crelu")
def crelu(x: Array, *, axis: int = -1) -> Array:
    """`relu(x)` and `relu(-x)`, joined along `axis`.

    >>> crelu([1.0, -2.0]).tolist()
    [1.0, 0.0, 0.0, 2.0]
    """
    return jax.nn.relu(jnp.concatenate([x, -x], axis))


@op("nn.prelu")
def prelu(x: Array, alpha: Array, *, shared_axes: int | tuple[int, ...] = ()) -> Array:
    """`x` from 0 up, and `alpha * x` below, for a tensor `alpha` that broadcasts to `x`.

    With `shared_axes`, `alpha` has the shape of one example, in which those axes are left out or
    have size 1: `shared_axes=(2, 3)` takes a slope for each channel of NCHW images.
    """
    if shared := normalize_axis_tuple(shared_axes, x.ndim):
        own = tuple(x.shape[axis] for axis in range(1, x.ndim) if axis not in shared)
        spread = tuple(1 if axis in shared else x.shape[axis] for axis in range(1, x.ndim))
        if alpha.shape not in (own, spread):
            raise ShapeError(f"`alpha` must have the shape {own} or {spread}, not {alpha.shape}.")
        alpha = alpha.reshape(spread)
    check_broadcasts("alpha", alpha, x.shape)
    return jnp.where(x < 0, alpha * x, x)


@op("nn.leaky_relu")
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Array:
    """`x` from 0 up, and `alpha * x` below."""
    return jax.nn.leaky_relu(x, alpha)


@op("nn.elu")
def elu(x: Array, *, alpha: float = 1.0) -> Array:
    """`x` above 0, and `alpha * (exp(x) - 1)` elsewhere."""
    return jax.nn.elu(x, alpha)


@op("nn.selu")
def selu(x: Array) -> Array:
    """The ELU that is scaled to keep mean 0 and variance 1."""
    return jax.nn.selu(x)


@op("nn.sigmoid")
def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    return jax.nn.sigmoid(x)


@op("nn.log_sigmoid")
def log_sigmoid(x: Array) -> Array:
    """The logarithm of `sigmoid`, without its underflow."""
    return jax.nn.log_sigmoid(x)


@op("nn.hard_sigmoid")
def hard_sigmoid(x: Array) -> Tensor:
    """`0.2 * x + 0.5`, limited to the range from 0 to 1. (PyTorch's slope is 1/6.)"""
    return math.clip(0.2 * x + 0.5, low=0, high=1)


@op("nn.tanh")
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return jnp.tanh(x)


@op("nn.hard_tanh")
def hard_tanh(x: Array) -> Tensor:
    """`x`, limited to the range from -1 to 1."""
    return math.clip(x, low=-1, high=1)


@op("nn.softplus")
def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`."""
    return jax.nn.softplus(x)


@op("nn.softsign")
def softsign(x: Array) -> Array:
    """`x / (1 + abs(x))`."""
    return jax.nn.soft_sign(x)


@op("nn.swish")
def swish(x: Array) -> Array:
    """`x * sigmoid(x)`."""
    return jax.nn.swish(x)


@op("nn.gelu")
def gelu(x: Array) -> Array:
    """DL4J's GELU, `x * sigmoid(1.702 * x)`. PyTorch's and Keras's is `exact_gelu`."""
    return x * jax.nn.sigmoid(1.702 * x)


@op("nn.precise_gelu")
def precise_gelu(x: Array) -> Array:
    """DL4J's other GELU: `tanh_gelu`, but with `(0.044715 * x)**3` for `0.044715 * x**3`.

    It is here for DL4J's models. Despite its name, it is further from `exact_gelu` than `gelu` is.
    """
    return x / 2 * (1 + jnp.tanh(sqrt(2 / pi) * (x + (0.044715 * x) ** 3)))


@op("nn.exact_gelu")
def exact_gelu(x: Array) -> Array:
    """`x / 2 * (1 + erf(x / sqrt(2)))`, which PyTorch, Keras and ONNX call GELU."""
    return jax.nn.gelu(x, approximate=False)


@op("nn.tanh_gelu")
def tanh_gelu(x: Array) -> Array:
    """`x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))`, the usual stand-in for GELU."""
    return jax.nn.gelu(x, approximate=True)


@op("nn.softmax")
def softmax(x: Array, *, axis: int = -1) -> Array:
    """Turn scores into probabilities that add up to 1 along `axis`.

    >>> softmax([[3.0, 3.0]]).tolist()
    [[0.5, 0.5]]
    """
    return _softmax(x, axis)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _softmax(x: Array, axis: int) -> Array:
    return jax.nn.softmax(x, axis)


@_softmax.defjvp
def _softmax_slope(axis: int, point: tuple[Array], way: tuple[Array]) -> tuple[Array, Array]:
    """From the result alone, as in DL4J. Where it saturates, the chain rule rounds otherwise."""
    y = _softmax(point[0], axis)
    return y, y * (way[0] - (y * way[0]).sum(axis, keepdims=True))


@op("nn.log_softmax")
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    return jax.nn.log_softmax(x, axis)
