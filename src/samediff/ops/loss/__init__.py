"""Losses, with the weights and reductions of DL4J.

Labels come first. A loss has a term for each value, or for each example, and `weights` multiplies
the terms: it is one number, or has their axes, of which any may have size 1. A weight of 0 leaves
its term out, even where the data is NaN. `reduction` says what becomes of the weighted terms:

- "mean_by_nonzero_weight_count", the default: their sum over the number whose weight is not 0.
- "mean_by_weight": their sum over the sum of their weights.
- "sum", or "none" for the terms themselves.

A mean of nothing is 0.
"""

from samediff.ops.loss.classification import (
    hinge_loss,
    log_loss,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
    sparse_softmax_cross_entropy,
)
from samediff.ops.loss.ctc import ctc_loss
from samediff.ops.loss.regression import (
    absolute_difference,
    cosine_distance,
    huber_loss,
    l2_loss,
    log_poisson,
    mean_pairwise_squared_error,
    mean_squared_error,
)

__all__ = [
    "absolute_difference",
    "cosine_distance",
    "ctc_loss",
    "hinge_loss",
    "huber_loss",
    "l2_loss",
    "log_loss",
    "log_poisson",
    "mean_pairwise_squared_error",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]
