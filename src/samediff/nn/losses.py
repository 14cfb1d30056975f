"""Loss functions, by DL4J's formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, log1p

from samediff import ops
from samediff.ops.nn import ACTIVATIONS
from samediff.ops.table import Tensor

SOFTMAX_CLIP = 1e-10
BINARY_CLIP = 1e-5

_Terms = Callable[[Tensor, Tensor, str], Tensor]


@dataclass(frozen=True)
class Loss:
    """A loss is the sum of its terms over the outputs, or their mean if `averaged`."""

    terms: _Terms
    """`(labels, values before the activation, activation) -> a term for each output`."""
    averaged: bool = False
    activations: tuple[str, ...] = ()
    """For a loss on probabilities, the activations that fit it, the usual one first."""


def _clip_value(x: Tensor, low: float, high: float) -> Tensor:
    """Clip for the score alone. With no slope out there, a badly wrong output would never learn."""
    constant = ops.base.stop_gradient(x)
    return ops.math.clip(constant, low=low, high=high) + (x - constant)


def _cross_entropy(labels: Tensor, z: Tensor, activation: str) -> Tensor:
    return -labels * _clip_value(ops.nn.log_softmax(z), log(SOFTMAX_CLIP), log1p(-SOFTMAX_CLIP))


def _binary_cross_entropy(labels: Tensor, z: Tensor, activation: str) -> Tensor:
    p = _clip_value(ACTIVATIONS[activation](z), BINARY_CLIP, 1 - BINARY_CLIP)
    return -labels * ops.math.log(p) - (1 - labels) * ops.math.log(1 - p)


def _squared_error(labels: Tensor, z: Tensor, activation: str) -> Tensor:
    return (ACTIVATIONS[activation](z) - labels) ** 2


def _absolute_error(labels: Tensor, z: Tensor, activation: str) -> Tensor:
    return ops.math.abs(ACTIVATIONS[activation](z) - labels)


LOSSES = {
    "mcxent": Loss(_cross_entropy, activations=("softmax",)),
    "negativeloglikelihood": Loss(_cross_entropy, activations=("softmax",)),
    "xent": Loss(_binary_cross_entropy, activations=("sigmoid", "hardsigmoid")),
    "mse": Loss(_squared_error, averaged=True),
    "l2": Loss(_squared_error),
    "mae": Loss(_absolute_error, averaged=True),
    "l1": Loss(_absolute_error),
}
