"""Affine maps, dropout and global pooling."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number, one_of
from samediff.errors import ConfigError, ShapeError
from samediff.ops.keys import as_key
from samediff.ops.table import Tensor, op

KEEP = number("above 0 and at most 1", lambda v: 0 < v <= 1)
_RATE = number("from 0 up to, but not including, 1", lambda v: 0 <= v < 1)
POOLING = one_of("a way to pool", ("max", "avg", "sum"))


@op("nn.bias_add")
def bias_add(x: Array, b: Array, *, channels_last: bool = False) -> Array:
    """Add a number to each channel of `x`, which is `(batch, channels, ...)`."""
    axis = -1 if channels_last else 1
    x = jnp.moveaxis(x, axis, -1)
    # DL4J keeps its biases as matrices of one row.
    if b.shape not in (x.shape[-1:], (1, x.shape[-1])):
        raise ShapeError(
            f"`b` must have the shape {x.shape[-1:]}, to match axis {axis}, not {b.shape}."
        )
    return jnp.moveaxis(x + b.ravel(), -1, axis)


@op("nn.linear")
def linear(x: Array, w: Array, b: Array | None = None) -> Tensor:
    """`x @ w + b`: `(..., inputs) -> (..., outputs)`, where `w` is `(inputs, outputs)`."""
    if w.ndim != 2 or x.shape[-1:] != w.shape[:1]:
        raise ShapeError("`w` must be (inputs, outputs), with a row for each column of `x`.")
    return x @ w if b is None else bias_add(x @ w, b, channels_last=True)


@op("nn.relu_layer")
def relu_layer(x: Array, w: Array, b: Array | None = None) -> Array:
    """`relu(linear(x, w, b))`."""
    return jax.nn.relu(linear(x, w, b))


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
