"""Random draws.

`key` is a whole number as a seed, a JAX key or a graph's `sd.key()`. The same key gives the same
draws. The parameters of a distribution are tensors. They broadcast to `shape`, which by default
is their own, and the draws of a continuous distribution are differentiable in them.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import Accepts, is_whole, one_of
from samediff.errors import ShapeError
from samediff.ops.checks import require
from samediff.ops.keys import as_key
from samediff.ops.table import is_float, op
from samediff.ops.type_names import FLOATS, INTEGERS

__all__ = [
    "bernoulli",
    "binomial",
    "exponential",
    "fold_in",
    "lognormal",
    "normal",
    "normal_truncated",
    "uniform",
]

_Shape = int | tuple[int, ...] | None

_FLOAT = one_of("a type of floats", FLOATS)
_NUMBER = one_of("a type of numbers", (*FLOATS, *INTEGERS))
_ANY = one_of("a type of numbers, or bool", (*FLOATS, *INTEGERS, "bool"))
_SHAPE = Accepts("a tuple of sizes", lambda shape: all(is_whole(size, 0) for size in shape))


@op("random.fold_in")
def fold_in(key: Array, number: Array) -> Array:
    """A new key, as `uint32[2]`, whose draws are independent of those for any other `number`."""
    if number.shape or not jnp.issubdtype(number.dtype, jnp.integer):
        raise ShapeError("`number` must be one whole number.")
    return jax.random.key_data(jax.random.fold_in(as_key(key, "random.fold_in"), number))


@op("random.uniform")
def uniform(
    key: Array | None = None,
    low: Array | float = 0.0,
    high: Array | float = 1.0,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw evenly from `low` up to, but not including, `high`.

    >>> uniform(42, shape=(2, 3)).shape
    (2, 3)
    """
    draw = _Draw("random.uniform", key, shape, dtype, _FLOAT, low, high)
    low, high = draw.parameters
    draw.require(low <= high, "`low` of at most `high`")
    y = (low + (high - low) * jax.random.uniform(draw.key, draw.shape, draw.wide)).astype(
        draw.dtype
    )
    # Rounding can reach the upper end.
    return jnp.where(y < high.astype(draw.dtype), y, low.astype(draw.dtype))


@op("random.normal")
def normal(
    key: Array | None = None,
    loc: Array | float = 0.0,
    scale: Array | float = 1.0,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    draw = _Draw("random.normal", key, shape, dtype, _FLOAT, loc, scale)
    loc, scale = draw.parameters
    draw.require(scale >= 0, "a `scale` of at least 0")
    return (loc + scale * jax.random.normal(draw.key, draw.shape, draw.wide)).astype(draw.dtype)


@op("random.normal_truncated")
def normal_truncated(
    key: Array | None = None,
    loc: Array | float = 0.0,
    scale: Array | float = 1.0,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw from the part of `normal` within `2 * scale` of `loc`, which has less spread."""
    draw = _Draw("random.normal_truncated", key, shape, dtype, _FLOAT, loc, scale)
    loc, scale = draw.parameters
    draw.require(scale >= 0, "a `scale` of at least 0")
    standard = jax.random.truncated_normal(draw.key, -2, 2, draw.shape, draw.wide)
    return (loc + scale * standard).astype(draw.dtype)


@op("random.lognormal")
def lognormal(
    key: Array | None = None,
    mean: Array | float = 0.0,
    sigma: Array | float = 1.0,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw numbers whose logarithm is normal, with this `mean` and the deviation `sigma`."""
    draw = _Draw("random.lognormal", key, shape, dtype, _FLOAT, mean, sigma)
    mean, sigma = draw.parameters
    draw.require(sigma >= 0, "a `sigma` of at least 0")
    standard = jax.random.normal(draw.key, draw.shape, draw.wide)
    return jnp.exp(mean + sigma * standard).astype(draw.dtype)


@op("random.exponential")
def exponential(
    key: Array | None = None,
    scale: Array | float = 1.0,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw from the exponential distribution with the mean `scale`, which is 1 over the rate."""
    draw = _Draw("random.exponential", key, shape, dtype, _FLOAT, scale)
    (scale,) = draw.parameters
    draw.require(scale >= 0, "a `scale` of at least 0")
    return (scale * jax.random.exponential(draw.key, draw.shape, draw.wide)).astype(draw.dtype)


@op("random.bernoulli")
def bernoulli(
    key: Array | None = None,
    p: Array | float = 0.5,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw 1 with the chance `p`, and else 0."""
    draw = _Draw("random.bernoulli", key, shape, dtype, _ANY, p)
    (p,) = draw.parameters
    draw.require((p >= 0) & (p <= 1), "a `p` from 0 to 1")
    # The default mode cannot tell chances below 1e-7 apart.
    return jax.random.bernoulli(draw.key, p, draw.shape, mode="high").astype(draw.dtype)


@op("random.binomial")
def binomial(
    key: Array | None = None,
    n: Array | int = 1,
    p: Array | float = 0.5,
    *,
    shape: _Shape = None,
    dtype: str = "float32",
) -> Array:
    """Draw the number of successes in `n` trials, each with the chance `p`."""
    draw = _Draw("random.binomial", key, shape, dtype, _NUMBER, n, p)
    n, p = jax.lax.stop_gradient(draw.parameters)
    most = (jnp.finfo if is_float(draw.dtype) else jnp.iinfo)(draw.dtype).max
    draw.require((n >= 0) & (n == n.round()) & (n <= float(most)), f"a whole `n` that fits {dtype}")
    draw.require((p >= 0) & (p <= 1), "a `p` from 0 to 1")
    return jax.random.binomial(draw.key, n, p, draw.shape, draw.wide).astype(draw.dtype)


class _Draw:
    """The checked arguments of the op `name`."""

    def __init__(
        self, name: str, key: Array | None, shape: _Shape, dtype: str, kind: Accepts, *given: Any
    ) -> None:
        self.name = name
        self.key = as_key(key, name)
        self.dtype = kind.check(dtype, f"`dtype` of {name}")
        # Draws in 16 bits are too coarse. No type may follow x64, or the draws would.
        self.wide = "float64" if self.dtype == "float64" else "float32"
        self.parameters = [jnp.asarray(parameter, self.wide) for parameter in given]
        self.shape = own = jnp.broadcast_shapes(*(part.shape for part in self.parameters))
        if shape is not None:
            sizes = shape if isinstance(shape, tuple) else (shape,)
            self.shape = _SHAPE.check(sizes, f"`shape` of {name}")
        if jnp.broadcast_shapes(own, self.shape) != self.shape:
            raise ShapeError(f"parameters of the shape {own} do not broadcast to {self.shape}.")

    def require(self, ok: Array, expected: str) -> None:
        require(ok, f"{self.name} needs {expected}, but got another.")
