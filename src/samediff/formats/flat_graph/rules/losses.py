"""Rules for the losses. DL4J's own ops round their settings, and several count otherwise."""

from collections.abc import Callable
from math import tau
from typing import Any

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import Rule, floats, rank, share, size
from samediff.ops import base, math, nn
from samediff.ops.table import Tensor


def _reduced(terms: Tensor, weights: Tensor, reduction: str) -> Tensor:
    if weights is None:
        return terms if reduction == "none" else terms.sum() if reduction == "sum" else terms.mean()
    weights = base.broadcast_to(weights.astype(terms.dtype), shape=tuple(tools.sizes(terms)))
    weighted = base.where(weights != 0, terms, 0) if not tools.learns(weights) else terms
    weighted = weighted * weights
    if not reduction.startswith("mean"):
        return weighted if reduction == "none" else weighted.sum()
    divisor = weights if reduction == "mean_by_weight" else share(weights != 0, terms)
    return tools.ratio(weighted.sum(), divisor.sum())


def _loss(terms: Callable[..., Tensor]) -> Rule:
    """`terms` takes the labels, the predictions and the settings."""

    def rule(labels: Tensor, x: Tensor, weights: Tensor = None, **settings: Any) -> Tensor:
        reduction = settings.pop("reduction")
        each = terms(floats(labels, x), floats(x, labels), **settings)
        if weights is not None and rank(weights) > rank(each):
            weights = weights.squeeze(settings.get("axis", tuple(range(1, rank(weights)))))
        return _reduced(each, weights, reduction)

    return rule


def _huber(labels: Tensor, x: Tensor, *, delta: float) -> Tensor:
    limited = math.clip(x - labels, low=-delta, high=delta)
    return limited * (x - labels - limited / 2)


def _poisson(labels: Tensor, x: Tensor, *, full: bool) -> Tensor:
    terms, counted = math.exp(x) - labels * x, share(labels > 0, x)
    if not full:
        return terms
    counts = labels + (1 - counted)
    return terms + counted * (counts * math.log(counts) - counts + math.log(tau * counts) / 2)


def _log_loss(labels: Tensor, x: Tensor, *, eps: float) -> Tensor:
    tiny = 4 / tools.limits(x).max
    yes, no = (math.log(math.maximum(tiny, p + eps)) for p in (x, 1 - x))
    return -labels * yes - (1 - labels) * no


def _sigmoid(labels: Tensor, x: Tensor, *, label_smoothing: float) -> Tensor:
    labels = labels * (1 - label_smoothing) + label_smoothing / 2
    return labels * nn.softplus(-x) + (1 - labels) * nn.softplus(x)


def _softmax(labels: Tensor, x: Tensor, *, axis: int, label_smoothing: float) -> Tensor:
    if label_smoothing:
        labels = labels * (1 - label_smoothing) + label_smoothing / size(x, axis)
    log_p = math.maximum(tools.limits(x).min, nn.log_softmax(x, axis=axis))
    return -(labels * log_p).sum(axis)


def _sparse(labels: Tensor, x: Tensor, *, axis: int, label_smoothing: float) -> Tensor:
    hot = base.one_hot(labels.astype("int64"), depth=size(x, axis), axis=axis, dtype=x.dtype.name)
    return _softmax(hot, x, axis=axis, label_smoothing=label_smoothing)


def _pairwise(labels: Tensor, x: Tensor) -> Tensor:
    return 4 * (x - labels).var(tuple(range(1, rank(x))), bias_corrected=True)


RULES: dict[str, Rule] = {
    "loss.absolute_difference": _loss(lambda labels, x: abs(x - labels)),
    "loss.mean_squared_error": _loss(lambda labels, x: (x - labels) ** 2),
    "loss.huber_loss": _loss(_huber),
    "loss.log_poisson": _loss(_poisson),
    "loss.cosine_distance": _loss(lambda labels, x, *, axis: 1 - (labels * x).sum(axis)),
    "loss.mean_pairwise_squared_error": _loss(_pairwise),
    "loss.hinge_loss": _loss(lambda labels, x: nn.relu(1 - (2 * labels - 1) * x)),
    "loss.log_loss": _loss(_log_loss),
    "loss.sigmoid_cross_entropy": _loss(_sigmoid),
    "loss.softmax_cross_entropy": _loss(_softmax),
    "loss.sparse_softmax_cross_entropy": _loss(_sparse),
    "loss.l2_loss": lambda x: (x * x).sum() / 2,
}
