"""Distances between the vectors that lie along `axis`: one axis, several, or None for all.

The other axes broadcast, so `x[:, None]` against `y` with `axis=-1` gives every pair of rows.
"""

import jax.numpy as jnp
from jax import Array

from samediff.ops.axes import Axes, check_paired, float_type, ratio, root
from samediff.ops.math.arithmetic import abs
from samediff.ops.table import op


def _floats(x: Array, y: Array, axis: Axes) -> list[Array]:
    """Both in one shape and in floats, since a difference of unsigned pixels would wrap around."""
    check_paired(x, y, axis)
    dtype = float_type(x, y)
    return list(jnp.broadcast_arrays(x.astype(dtype), y.astype(dtype)))


def _cosine(x: Array, y: Array, axis: Axes, keepdims: bool) -> Array:
    x, y = _floats(x, y, axis)
    xy, xx, yy = (jnp.sum(terms, axis, keepdims=keepdims) for terms in (x * y, x * x, y * y))
    return ratio(xy, root(xx) * root(yy))


@op("math.euclidean_distance")
def euclidean_distance(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The length of `x - y`. Its gradient is 0 where they are equal.

    >>> euclidean_distance([[0, 0], [3, 0]], [3, 4], axis=1).tolist()
    [5.0, 4.0]
    """
    x, y = _floats(x, y, axis)
    return root(jnp.sum(jnp.square(x - y), axis, keepdims=keepdims))


@op("math.manhattan_distance")
def manhattan_distance(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The sum of `abs(x - y)`."""
    x, y = _floats(x, y, axis)
    return jnp.sum(abs(x - y), axis, keepdims=keepdims)


@op("math.cosine_similarity")
def cosine_similarity(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The cosine of the angle between `x` and `y`, or 0 if one of them is zero."""
    return _cosine(x, y, axis, keepdims)


@op("math.cosine_distance")
def cosine_distance(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """`1 - cosine_similarity(x, y)`."""
    return 1 - _cosine(x, y, axis, keepdims)


@op("math.hamming_distance")
def hamming_distance(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The share of the places at which `x` and `y` differ."""
    check_paired(x, y, axis)
    return jnp.mean(x != y, axis, float_type(x, y), keepdims=keepdims)


@op("math.jaccard_distance")
def jaccard_distance(x: Array, y: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """`1 - sum(minimum(x, y)) / sum(maximum(x, y))`, for values from 0 up. Two zeros give 0."""
    x, y = _floats(x, y, axis)
    apart = jnp.sum(abs(x - y), axis, keepdims=keepdims)
    return ratio(apart, jnp.sum(jnp.maximum(x, y), axis, keepdims=keepdims))
