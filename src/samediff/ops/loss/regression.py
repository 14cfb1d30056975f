"""Losses on numbers."""

from math import tau

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number
from samediff.errors import ShapeError
from samediff.ops import math
from samediff.ops.checks import require
from samediff.ops.loss.weights import MEAN, aligned, reduced
from samediff.ops.table import op

_DELTA = number("above 0", lambda v: v > 0)


@op("loss.absolute_difference")
def absolute_difference(
    labels: Array, predictions: Array, weights: Array | None = None, *, reduction: str = MEAN
) -> Array:
    """`abs(predictions - labels)` for each value. Its slope at 0 is 0."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    return reduced(math.abs(predictions - labels), weights, reduction, "loss.absolute_difference")


@op("loss.mean_squared_error")
def mean_squared_error(
    labels: Array, predictions: Array, weights: Array | None = None, *, reduction: str = MEAN
) -> Array:
    """`(predictions - labels)**2` for each value.

    >>> mean_squared_error([1.0, 1.0, 1.0], [2.0, 4.0, 99.0], [1, 1, 0]).item()
    5.0
    """
    labels, predictions, weights = aligned(labels, predictions, weights)
    return reduced(jnp.square(predictions - labels), weights, reduction, "loss.mean_squared_error")


@op("loss.huber_loss")
def huber_loss(
    labels: Array,
    predictions: Array,
    weights: Array | None = None,
    *,
    delta: float = 1.0,
    reduction: str = MEAN,
) -> Array:
    """Half the squared error of each value up to an error of `delta`, and linear from there."""
    delta = _DELTA.check(delta, "`delta` of loss.huber_loss")
    labels, predictions, weights = aligned(labels, predictions, weights)
    error = predictions - labels
    limited = jnp.clip(error, -delta, delta)
    return reduced(limited * (error - limited / 2), weights, reduction, "loss.huber_loss")


@op("loss.log_poisson")
def log_poisson(
    labels: Array,
    log_predictions: Array,
    weights: Array | None = None,
    *,
    full: bool = False,
    reduction: str = MEAN,
) -> Array:
    """`exp(log_predictions) - labels * log_predictions` for each count in `labels`.

    `full` adds Stirling's approximation of `log(labels!)`, or 0 for a count of 0. That makes the
    loss a negative log-likelihood.
    """
    labels, log_predictions, weights = aligned(labels, log_predictions, weights)
    require(
        ~(labels < 0) | (weights == 0), "loss.log_poisson takes counts, but got a negative label."
    )
    terms = jnp.exp(log_predictions) - labels * log_predictions
    if full:
        counts = jnp.where(labels > 0, labels, 1)
        stirling = counts * jnp.log(counts) - counts + jnp.log(tau * counts) / 2
        terms += jnp.where(labels > 0, stirling, 0)
    return reduced(terms, weights, reduction, "loss.log_poisson")


@op("loss.cosine_distance")
def cosine_distance(
    labels: Array,
    predictions: Array,
    weights: Array | None = None,
    *,
    axis: int = -1,
    reduction: str = MEAN,
) -> Array:
    """`1 - sum(labels * predictions)` for each vector along `axis`.

    As in DL4J, the vectors are not normalized: give them a length of 1 first.
    """
    labels, predictions, weights = aligned(labels, predictions, weights, axis)
    return reduced(1 - (labels * predictions).sum(axis), weights, reduction, "loss.cosine_distance")


@op("loss.mean_pairwise_squared_error")
def mean_pairwise_squared_error(
    labels: Array, predictions: Array, weights: Array | None = None, *, reduction: str = MEAN
) -> Array:
    """For each example, twice the mean of `(e[i] - e[j])**2` over all pairs of its errors `e`.

    So an offset that all of an example's predictions share costs nothing.
    """
    if labels.shape != predictions.shape or labels.ndim < 2 or set(labels.shape[1:]) == {1}:
        raise ShapeError(
            "labels and predictions must have one shape, (batch, ...), with at least two values "
            "in each example to make a pair."
        )
    labels, predictions = jax.lax.collapse(labels, 1), jax.lax.collapse(predictions, 1)
    if weights is not None and weights.ndim > 2:
        weights = jax.lax.collapse(weights, 1)
    labels, predictions, weights = aligned(labels, predictions, weights, 1)
    # The mean over pairs is twice the sample variance, which takes no quadratic work.
    terms = 4 * (predictions - labels).var(1, ddof=1)
    return reduced(terms, weights, reduction, "loss.mean_pairwise_squared_error")


@op("loss.l2_loss")
def l2_loss(x: Array) -> Array:
    """`sum(x**2) / 2`, a penalty on large parameters."""
    return jnp.square(x).sum() / 2
