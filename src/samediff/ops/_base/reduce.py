"""Reductions. Each works along `axis`, which is one axis, several, or None for all."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.axes import Axes, axes_of, merged, root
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
    """The sum of the squares of the absolute values."""
    return jnp.sum((x * x.conj()).real, axis, keepdims=keepdims)


@op("base.norm2")
def norm2(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The Euclidean length. Its gradient at 0 is 0."""
    return root(squared_norm(x, axis=axis, keepdims=keepdims))


@op("base.normmax")
def normmax(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest absolute value."""
    return jnp.max(abs(x), axis, keepdims=keepdims)
