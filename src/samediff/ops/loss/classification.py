"""Losses on classes."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number
from samediff.errors import ShapeError
from samediff.ops.checks import require
from samediff.ops.loss.weights import MEAN, aligned, cleaned, fitted, reduced
from samediff.ops.table import op

_EPS = number("of at least 0", lambda v: v >= 0)
_SMOOTHING = number("from 0 to 1", lambda v: 0 <= v <= 1)


@op("loss.hinge_loss")
def hinge_loss(
    labels: Array, predictions: Array, weights: Array | None = None, *, reduction: str = MEAN
) -> Array:
    """`max(0, 1 - predictions)` where the label is 1, and `max(0, 1 + predictions)` where 0."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    require(
        ~((labels < 0) | (labels > 1)) | (weights == 0),
        "loss.hinge_loss takes labels of 0 and 1, but got others. For -1, write 0.",
    )
    terms = jax.nn.relu(1 - (2 * labels - 1) * predictions)
    return reduced(terms, weights, reduction, "loss.hinge_loss")


@op("loss.log_loss")
def log_loss(
    labels: Array,
    predictions: Array,
    weights: Array | None = None,
    *,
    eps: float = 0.0,
    reduction: str = MEAN,
) -> Array:
    """`-y * log(p + eps) - (1 - y) * log(1 - p + eps)` for each label `y` and probability `p`.

    A probability of 0 counts as the smallest normal float, so the loss stays finite, but has no
    slope there. `sigmoid_cross_entropy` on the logits keeps its slope.
    """
    eps = _EPS.check(eps, "`eps` of loss.log_loss")
    labels, predictions, weights = aligned(labels, predictions, weights)
    yes, no = predictions + eps, 1 - predictions + eps
    require(
        ~((yes < 0) | (no < 0)) | (weights == 0),
        "loss.log_loss takes probabilities, but got a prediction below 0 or above 1. "
        "For logits, use loss.sigmoid_cross_entropy.",
    )
    tiny = jnp.finfo(predictions.dtype).tiny  # type: ignore[no-untyped-call]
    log_yes, log_no = (jnp.log(jnp.where(p < tiny, tiny, p)) for p in (yes, no))
    return reduced(-labels * log_yes - (1 - labels) * log_no, weights, reduction, "loss.log_loss")


@op("loss.sigmoid_cross_entropy")
def sigmoid_cross_entropy(
    labels: Array,
    logits: Array,
    weights: Array | None = None,
    *,
    label_smoothing: float = 0.0,
    reduction: str = MEAN,
) -> Array:
    """`log_loss` of `sigmoid(logits)`, accurate for logits of any size.

    `label_smoothing` moves the labels that share of the way to 1/2.
    """
    name = "loss.sigmoid_cross_entropy"
    labels, logits, weights = aligned(labels, logits, weights)
    labels = _smoothed(labels, label_smoothing, 2, name)
    terms = labels * jax.nn.softplus(-logits) + (1 - labels) * jax.nn.softplus(logits)
    return reduced(terms, weights, reduction, name)


@op("loss.softmax_cross_entropy")
def softmax_cross_entropy(
    labels: Array,
    logits: Array,
    weights: Array | None = None,
    *,
    axis: int = -1,
    label_smoothing: float = 0.0,
    reduction: str = MEAN,
) -> Array:
    """`-sum(labels * log_softmax(logits))` over the classes, which lie along `axis`.

    `labels` is one-hot, or holds probabilities. `label_smoothing` moves it that share of the way
    to `1 / classes`. A logit of `-inf` rules its class out.
    """
    name = "loss.softmax_cross_entropy"
    labels, logits, weights = aligned(labels, logits, weights, axis)
    labels = _smoothed(labels, label_smoothing, logits.shape[axis], name)
    log_p = jax.nn.log_softmax(logits, axis)
    log_p = jnp.where((labels == 0) & jnp.isneginf(log_p), 0, log_p)
    return reduced(-(labels * log_p).sum(axis), weights, reduction, name)


@op("loss.sparse_softmax_cross_entropy")
def sparse_softmax_cross_entropy(
    labels: Array,
    logits: Array,
    weights: Array | None = None,
    *,
    axis: int = -1,
    label_smoothing: float = 0.0,
    reduction: str = MEAN,
) -> Array:
    """`softmax_cross_entropy` on class numbers: `labels` has the shape of `logits` without `axis`.

    A label of weight 0, such as padding, may be any number.

    >>> sparse_softmax_cross_entropy([1, -1], [[0.0, 0.0], [3.0, 4.0]], [1, 0]).round(3).item()
    0.693
    """
    name = "loss.sparse_softmax_cross_entropy"
    share = _SMOOTHING.check(label_smoothing, f"`label_smoothing` of {name}")
    *examples, classes = jnp.moveaxis(logits, axis, -1).shape
    if labels.shape != tuple(examples):
        raise ShapeError(
            f"the labels come first and must be class numbers of the shape {tuple(examples)}, "
            f"not {labels.shape}. For one-hot labels, use loss.softmax_cross_entropy."
        )
    weights = fitted(weights, logits.shape, axis)
    labels = jnp.expand_dims(labels, axis)
    index = labels.astype(int)
    known = (index == labels) & (index >= 0) & (index < classes)
    require(
        known | (weights == 0),
        f"{name} got a label that is not a whole number from 0 to {classes - 1}. "
        "Add logits for the missing classes, or give padding a weight of 0.",
    )
    log_p = jax.nn.log_softmax(cleaned(logits, weights), axis)
    # Where `require` is silent, NaN keeps a wrong label from passing for class 0.
    picked = jnp.take_along_axis(log_p, jnp.where(known, index, 0), axis)
    terms = -jnp.where(known, picked, jnp.nan).squeeze(axis)
    if share:
        terms = (1 - share) * terms - share * log_p.mean(axis)
    return reduced(terms, weights, reduction, name)


def _smoothed(labels: Array, share: float, classes: int, name: str) -> Array:
    share = _SMOOTHING.check(share, f"`label_smoothing` of {name}")
    return (1 - share) * labels + share / classes if share else labels
