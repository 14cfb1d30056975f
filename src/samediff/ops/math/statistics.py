"""Statistics, and scaling by them. `axis` is one axis, several, or None for all."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number, whole
from samediff.errors import ShapeError
from samediff.ops.axes import Axes, axes_of, float_type, ratio, root
from samediff.ops.base.indices import within
from samediff.ops.math.arithmetic import abs
from samediff.ops.math.functions import BASE
from samediff.ops.table import op

_NON_NEGATIVE = number("of at least 0", lambda v: v >= 0)


@op("math.mean_abs")
def mean_abs(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The mean of the absolute values. Their sum is `base.norm1`."""
    return jnp.mean(abs(x), axis, keepdims=keepdims)


@op("math.min_abs")
def min_abs(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least absolute value. The greatest is `base.normmax`."""
    return jnp.min(abs(x), axis, keepdims=keepdims)


@op("math.count_nonzero")
def count_nonzero(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many values are not zero."""
    return jnp.count_nonzero(x, axis, keepdims)


@op("math.count_zero")
def count_zero(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many values are zero."""
    return jnp.count_nonzero(x == 0, axis, keepdims)


@op("math.zero_fraction")
def zero_fraction(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The share of the values that are zero."""
    return jnp.mean(x == 0, axis, float_type(x), keepdims=keepdims)


@op("math.logsumexp")
def logsumexp(x: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))`, without its overflow."""
    return jax.nn.logsumexp(x, axis, keepdims=keepdims)


@op("math.entropy")
def entropy(
    x: Array, *, axis: Axes = None, keepdims: bool = False, base: float | None = None
) -> Array:
    """`-sum(x * log(x))`, in nats, or with `base=2` in bits. `x` is not normalized first.

    A zero adds nothing, and gets the gradient 0.

    >>> entropy([0.5, 0.5, 0.0], base=2).item()
    1.0
    """
    nats = -jnp.sum(x * jnp.log(jnp.where(x == 0, 1, x)), axis, keepdims=keepdims)
    return nats if base is None else nats / math.log(BASE.check(base, "`base` of math.entropy"))


@op("math.moments")
def moments(x: Array, *, axis: Axes = None, keepdims: bool = False) -> tuple[Array, Array]:
    """The mean and the biased variance."""
    return x.mean(axis, keepdims=keepdims), x.var(axis, keepdims=keepdims)


@op("math.normalize_moments")
def normalize_moments(
    count: Array, sums: Array, squares: Array, *, shift: float = 0
) -> tuple[Array, Array]:
    """The mean and biased variance of `count` values, from sums of `x - shift` and its square."""
    mean = sums / count
    return mean + shift, squares / count - mean**2


@op("math.standardize")
def standardize(x: Array, *, axis: Axes = -1, eps: float = 0.0) -> Array:
    """`(x - mean) / sqrt(variance + eps)`, with the biased variance. Equal values give zeros.

    >>> standardize([[1.0, 3.0], [7.0, 7.0]]).tolist()
    [[-1.0, 1.0], [0.0, 0.0]]
    """
    eps = _NON_NEGATIVE.check(eps, "`eps` of math.standardize")
    x = x.astype(float_type(x))
    # The mean of equal values can miss them by a rounding error, which would be scaled up to 1.
    x -= jax.lax.stop_gradient(x).max(axis, keepdims=True, initial=-jnp.inf)
    return ratio(x - x.mean(axis, keepdims=True), root(x.var(axis, keepdims=True) + eps))


@op("math.clip_by_norm")
def clip_by_norm(x: Array, *, limit: float, axis: Axes = None) -> Array:
    """Scale down each vector along `axis` whose Euclidean length is above `limit`, to that length.

    >>> clip_by_norm([[0.0, 8.0], [0.0, 1.0]], limit=2, axis=1).tolist()
    [[0.0, 2.0], [0.0, 1.0]]
    """
    return _shortened(x, _NON_NEGATIVE.check(limit, "`limit` of math.clip_by_norm"), axis)


@op("math.clip_by_avg_norm")
def clip_by_avg_norm(x: Array, *, limit: float, axis: Axes = None) -> Array:
    """`clip_by_norm`, where `limit` is for the length divided by the number of values."""
    limit = _NON_NEGATIVE.check(limit, "`limit` of math.clip_by_avg_norm")
    return _shortened(x, limit * math.prod(x.shape[i] for i in axes_of(x, axis)), axis)


def _shortened(x: Array, limit: float, axis: Axes) -> Array:
    x = x.astype(float_type(x))
    length = root(jnp.sum(x * x, axis, keepdims=True))
    return x * jnp.where(length > limit, limit / jnp.where(length > limit, length, 1), 1)


@op("math.confusion_matrix")
def confusion_matrix(
    labels: Array, predictions: Array, weights: Array | None = None, *, classes: int
) -> Array:
    """Count each pair of a true class (the row) and a predicted one (the column).

    All inputs have one shape. With `weights`, a pair counts for its weight.

    >>> confusion_matrix([0, 1, 1], [0, 0, 1], classes=2).tolist()
    [[1, 0], [1, 1]]
    """
    classes = whole(1).check(classes, "`classes` of math.confusion_matrix")
    weights = jnp.ones(labels.shape, int) if weights is None else 1 * weights
    if not labels.shape == predictions.shape == weights.shape:
        raise ShapeError("all inputs need one shape. Turn scores into classes with base.argmax.")
    rows = within(labels, 0, classes - 1, "the labels of math.confusion_matrix")
    columns = within(predictions, 0, classes - 1, "the predictions of math.confusion_matrix")
    return jnp.zeros((classes, classes), weights.dtype).at[rows, columns].add(weights)
