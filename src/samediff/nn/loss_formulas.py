"""The losses that have a term for each output, by DL4J's formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, log1p
from typing import NamedTuple

from samediff import ops
from samediff.ops.table import Tensor

_TINY = 1e-5
"""What ND4J keeps logarithms and norms away from 0 by."""
_ENTROPY_BONUS = 0.01


class Guess(NamedTuple):
    """What a layer gives, with the channels last."""

    outputs: Tensor
    logits: Tensor
    """What the outputs are the softmax of; None after any other activation."""
    clip_eps: float = 0.0


@dataclass(frozen=True)
class Formula:
    """A loss is the sum of its terms over the outputs, or their mean if `averaged`."""

    terms: Callable[[Tensor, Guess], Tensor]
    activation: str = "identity"
    """The one that a layer gets if it names none."""
    fitting: tuple[str, ...] = ()
    """For a loss on probabilities, the activations that give them."""
    averaged: bool = False
    weighted: bool = False
    """Whether DL4J's class takes weights."""
    clip_eps: float | None = None
    """The default, if it can be set."""
    separable: bool = True
    """Whether each term depends on one label alone, so that a mask may hide it."""
    signed_labels: bool = False
    """Whether its labels are no probabilities even after a softmax."""


def _clip_value(x: Tensor, low: float, high: float) -> Tensor:
    """Clip for the score alone. With no slope out there, a badly wrong output would never learn."""
    constant = ops.base.stop_gradient(x)
    return ops.math.clip(constant, low=low, high=high) + (x - constant)


def _cross_entropy(y: Tensor, guess: Guess) -> Tensor:
    if guess.logits is None:  # A class that is not meant may have the probability 0.
        return -y * ops.math.log(ops.base.where(y, guess.outputs, 1))
    logs, eps = ops.nn.log_softmax(guess.logits), guess.clip_eps
    return -y * (_clip_value(logs, log(eps), log1p(-eps)) if eps else logs)


def _binary_cross_entropy(y: Tensor, guess: Guess) -> Tensor:
    if guess.logits is not None:
        return -y * ops.nn.log_softmax(guess.logits)
    p, eps = guess.outputs, guess.clip_eps
    p = _clip_value(p, eps, 1 - eps) if eps else p
    return -y * ops.math.log(p) - (1 - y) * ops.math.log(1 - p)


def _divergence(y: Tensor, guess: Guess) -> Tensor:
    if guess.logits is None:
        logs = ops.math.log(_clip_value(guess.outputs, _TINY, 1))
    else:
        logs = _clip_value(ops.nn.log_softmax(guess.logits), log(_TINY), 0)
    y = ops.math.clip(y, low=_TINY, high=1)
    return y * (ops.math.log(y) - logs)


def _squared_error(y: Tensor, guess: Guess) -> Tensor:
    return (guess.outputs - y) ** 2


def _absolute_error(y: Tensor, guess: Guess) -> Tensor:
    return ops.math.abs(guess.outputs - y)


def _percentage_error(y: Tensor, guess: Guess) -> Tensor:
    return 100 * ops.math.abs((guess.outputs - y) / y)


def _squared_log_error(y: Tensor, guess: Guess) -> Tensor:
    return ops.math.log((1 + guess.outputs) / (1 + y)) ** 2


def _poisson(y: Tensor, guess: Guess) -> Tensor:
    return guess.outputs - y * ops.math.log(ops.base.where(y, guess.outputs, 1))


def _hinge(y: Tensor, guess: Guess) -> Tensor:
    return ops.nn.relu(1 - y * guess.outputs)


def _squared_hinge(y: Tensor, guess: Guess) -> Tensor:
    return _hinge(y, guess) ** 2


def _product(y: Tensor, guess: Guess) -> Tensor:
    return y * guess.outputs


def _cosine_proximity(y: Tensor, guess: Guess) -> Tensor:
    def unit(x: Tensor) -> Tensor:
        return x / ops.math.maximum(ops.base.norm2(x, axis=-1, keepdims=True), _TINY)

    return -unit(y) * unit(guess.outputs)


def _ranking(y: Tensor, guess: Guess) -> Tensor:
    """The mean of `exp(absent - present)` over pairs of labels, as a product of two sums."""

    def total(x: Tensor) -> Tensor:
        return ops.base.sum(x, axis=-1, keepdims=True)

    # A common shift cancels, and keeps both factors in range.
    p = guess.outputs - ops.base.mean(guess.outputs, axis=-1, keepdims=True)
    absent = ops.base.where(y, 0, ops.base.ones_like(y))
    pairs = total(y) * total(absent)
    present = total(y * ops.math.exp(-p * (1 - absent)))
    return absent * ops.math.exp(p * absent) * present / ops.base.where(pairs, pairs, 1)


def _policy_gradient(advantages: Tensor, guess: Guess) -> Tensor:
    p = guess.outputs + _TINY
    return (_ENTROPY_BONUS * p - advantages) * ops.math.log(p)


_MCXENT = Formula(_cross_entropy, "softmax", ("softmax",), weighted=True, clip_eps=1e-10)
_SQUASHING = ("sigmoid", "hardsigmoid", "rectifiedtanh")

FORMULAS = {
    "mcxent": _MCXENT,
    "negativeloglikelihood": _MCXENT,
    "sparse_mcxent": _MCXENT,
    "xent": Formula(_binary_cross_entropy, "sigmoid", _SQUASHING, weighted=True, clip_eps=1e-5),
    "kld": Formula(_divergence, "softmax"),
    "mse": Formula(_squared_error, averaged=True, weighted=True),
    "l2": Formula(_squared_error, weighted=True),
    "mae": Formula(_absolute_error, averaged=True, weighted=True),
    "l1": Formula(_absolute_error, weighted=True),
    "mape": Formula(_percentage_error, averaged=True, weighted=True),
    "msle": Formula(_squared_log_error, "softplus", averaged=True, weighted=True),
    "poisson": Formula(_poisson, "softplus"),
    "hinge": Formula(_hinge, signed_labels=True),
    "squared_hinge": Formula(_squared_hinge, signed_labels=True),
    "wasserstein": Formula(_product, averaged=True, signed_labels=True),
    "cosine_proximity": Formula(_cosine_proximity, separable=False, signed_labels=True),
    "multilabel": Formula(_ranking, "sigmoid", separable=False),
    "actor_critic": Formula(_policy_gradient, "softmax", signed_labels=True),
}
