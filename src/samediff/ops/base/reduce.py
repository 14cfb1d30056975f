"""Reductions. Each works along `axis`, which is one axis, several, or None for all."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from samediff.ops.axes import Axes, axes_of, float_type, merged, root
from samediff.ops.math import abs
from samediff.ops.table import op


@op("base.sum")
def sum(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The sum. Of booleans, it is the number that are true.

    >>> sum([[1, 2], [3, 4]], axis=0).tolist()
    [4, 6]
    """
    return jnp.sum(x, axis, keepdims=keepdims)


@op("base.mean")
def mean(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The mean."""
    return jnp.mean(x, axis, keepdims=keepdims)


@op("base.prod")
def prod(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The product."""
    return jnp.prod(x, axis, keepdims=keepdims)


@op("base.min")
def min(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least value. Places that tie share the gradient equally."""
    return jnp.min(x, axis, keepdims=keepdims)


@op("base.max")
def max(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest value. Places that tie share the gradient equally."""
    return jnp.max(x, axis, keepdims=keepdims)


@op("base.any")
def any(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether any value is not zero."""
    return jnp.any(x, axis, keepdims=keepdims)


@op("base.all")
def all(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether no value is zero."""
    return jnp.all(x, axis, keepdims=keepdims)


@op("base.argmin")
def argmin(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The index of the first least value. Several axes count as one, in row-major order."""
    index = merged(x, axis).argmin(-1)
    return jnp.expand_dims(index, axes_of(x, axis)) if keepdims else index


@op("base.argmax")
def argmax(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The index of the first greatest value. Several axes count as one, in row-major order."""
    index = merged(x, axis).argmax(-1)
    return jnp.expand_dims(index, axes_of(x, axis)) if keepdims else index


@op("base.var")
def var(
    x: Array, *, axis: Axes = None, keepdims: bool = False, bias_corrected: bool = False
) -> Array:
    """The variance. It divides by the count, or by one less if `bias_corrected`."""
    return jnp.var(x, axis, ddof=int(bias_corrected), keepdims=keepdims)


@op("base.std")
def std(
    x: Array, *, axis: Axes = None, keepdims: bool = False, bias_corrected: bool = False
) -> Array:
    """The square root of `var`. Its gradient is 0 where all values are equal."""
    return root(jnp.var(x, axis, ddof=int(bias_corrected), keepdims=keepdims))


@op("base.norm1")
def norm1(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The sum of the absolute values."""
    return jnp.sum(abs(x), axis, keepdims=keepdims)


@op("base.squared_norm")
def squared_norm(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The sum of the squares of the absolute values. Integers give floats."""
    x = x.astype(float_type(x))
    return jnp.sum((x * x.conj()).real, axis, keepdims=keepdims)


@op("base.norm2")
def norm2(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The Euclidean length. Its gradient at 0 is 0."""
    return root(squared_norm(x, axis=axis, keepdims=keepdims))


@op("base.normmax")
def normmax(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest absolute value."""
    return jnp.max(abs(x), axis, keepdims=keepdims)


@op("base.cumsum")
def cumsum(
    x: Array, *, axis: int | tuple[int, ...], exclusive: bool = False, reverse: bool = False
) -> Array:
    """The running sum, in the shape of `x`. Several axes count as one, in row-major order.

    `exclusive` leaves each value out of its own sum, and `reverse` runs from the end.

    >>> cumsum([1, 2, 3], axis=0, exclusive=True).tolist()
    [0, 1, 3]
    """
    return _running(jnp.cumulative_sum, x, axis, exclusive, reverse)


@op("base.cumprod")
def cumprod(
    x: Array, *, axis: int | tuple[int, ...], exclusive: bool = False, reverse: bool = False
) -> Array:
    """The running product, with the settings of `cumsum`."""
    return _running(jnp.cumulative_prod, x, axis, exclusive, reverse)


def _running(
    accumulate: Callable[..., Array], x: Array, axis: Axes, exclusive: bool, reverse: bool
) -> Array:
    axes = axes_of(x, axis)
    lines, step = merged(x, axes), -1 if reverse else 1
    totals = accumulate(lines[..., ::step], axis=-1, include_initial=exclusive)
    totals = totals[..., : lines.shape[-1]][..., ::step]
    totals = totals.reshape(*lines.shape[:-1], *(x.shape[i] for i in axes))
    return jnp.moveaxis(totals, range(x.ndim - len(axes), x.ndim), axes)
