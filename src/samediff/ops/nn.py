"""Activations, normalization, dropout and global pooling."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number, one_of
from samediff.errors import ConfigError
from samediff.kernels.batch_norm import batch_norm as batch_norm_kernel
from samediff.ops import math
from samediff.ops.keys import as_key
from samediff.ops.table import Tensor, op

__all__ = [
    "batch_norm",
    "batch_norm_training",
    "dropout",
    "elu",
    "global_pool",
    "hard_sigmoid",
    "hard_tanh",
    "leaky_relu",
    "log_softmax",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "softmax",
    "softplus",
    "softsign",
    "swish",
    "tanh",
]


@op("nn.relu")
def relu(x: Array) -> Array:
    """`max(x, 0)`. Its slope at 0 is 0."""
    return jax.nn.relu(x)


@op("nn.relu6")
def relu6(x: Array) -> Array:
    """`min(max(x, 0), 6)`."""
    return jax.nn.relu6(x)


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


@op("nn.softmax")
def softmax(x: Array, *, axis: int = -1) -> Array:
    """Turn scores into probabilities that add up to 1 along `axis`.

    >>> softmax([[3.0, 3.0]]).tolist()
    [[0.5, 0.5]]
    """
    return jax.nn.softmax(x, axis)


@op("nn.log_softmax")
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    return jax.nn.log_softmax(x, axis)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "elu": elu,
    "hardsigmoid": hard_sigmoid,
    "hardtanh": hard_tanh,
    "leakyrelu": leaky_relu,
    "relu": relu,
    "relu6": relu6,
    "selu": selu,
    "sigmoid": sigmoid,
    "softmax": softmax,
    "softplus": softplus,
    "softsign": softsign,
    "swish": swish,
    "tanh": tanh,
}
ACTIVATION = one_of("the name of an activation", ACTIVATIONS)
KEEP = number("above 0 and at most 1", lambda v: 0 < v <= 1)
_RATE = number("from 0 up to, but not including, 1", lambda v: 0 <= v < 1)
POOLING = one_of("a way to pool", ("max", "avg", "sum"))


@op("nn.dropout")
def dropout(
    x: Array,
    key: Array | None = None,
    *,
    rate: float | None = None,
    keep: float | None = None,
    training: bool | None = None,
) -> Array:
    """Set each value to 0 with the chance `rate`, and scale the others up to keep the mean.

    Give either `rate` or `keep`, which is `1 - rate`. With `training=False` the result is `x` and
    no key is needed. Left at None, it is True on arrays, and in a graph whether the graph trains.
    """
    if (rate is None) == (keep is None):
        raise ConfigError(
            "nn.dropout needs either `rate`, the share to drop, or `keep`, the share to keep, "
            f"but got rate={rate} and keep={keep}."
        )
    if rate is not None:
        keep = 1 - _RATE.check(rate, "`rate` of nn.dropout")
    keep = KEEP.check(keep, "`keep` of nn.dropout")
    if training is not None and not training:
        return x
    draws = jax.random.uniform(as_key(key, "nn.dropout"), x.shape, jnp.float32)
    return jnp.where(draws < keep, x / keep, 0)


@op("nn.batch_norm")
def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array,
    beta: Array,
    *,
    axis: int = 1,
    eps: float = 1e-5,
) -> Array:
    """Normalize each channel along `axis` by the given statistics, then scale and shift it."""
    y = (jnp.moveaxis(x, axis, -1) - mean) * (gamma / jnp.sqrt(variance + eps)) + beta
    return jnp.moveaxis(y, -1, axis)


@op("nn.batch_norm_training")
def batch_norm_training(
    x: Array, gamma: Array, beta: Array, *, axis: int = 1, eps: float = 1e-5
) -> tuple[Array, Array, Array]:
    """`batch_norm` by the statistics of `x`: return the result, its mean and biased variance."""
    y, mean, variance = batch_norm_kernel(jnp.moveaxis(x, axis, -1), gamma, beta, eps)
    return jnp.moveaxis(y, -1, axis), mean, variance


@op("nn.global_pool")
def global_pool(
    x: Array, mask: Array | None = None, *, mode: str = "max", channels_last: bool = False
) -> Array:
    """Reduce over time or space: `(batch, channels, ...) -> (batch, channels)`.

    Places where `mask`, of shape `(batch, ...)`, is 0 are left out. The gradient of a maximum
    goes to the first place that holds it.

    >>> global_pool([[[1.0, 3.0, 50.0]]], [[1, 1, 0]], mode="avg").tolist()
    [[2.0]]
    """
    mode = POOLING.check(mode, "`mode` of nn.global_pool")
    x = jax.lax.collapse(x if channels_last else jnp.moveaxis(x, 1, -1), 1, -1)
    live = None if mask is None else jax.lax.collapse(mask, 1)[..., None] != 0
    if mode == "max":
        x = x if live is None else jnp.where(live, x, -jnp.inf)
        return jnp.take_along_axis(x, x.argmax(1, keepdims=True), axis=1)[:, 0]
    return x.mean(1, where=live) if mode == "avg" else x.sum(1, where=live)
