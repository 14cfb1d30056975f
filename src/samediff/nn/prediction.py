"""From outputs to labels and to metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, DataError
from samediff.evaluation import Evaluation, EvaluationBinary, RegressionEvaluation
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels, is_channels_last
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.output import Head, Scored
from samediff.nn.logit_loss import LogitLoss
from samediff.nn.losses import MixtureDensityLoss


def classes(node: Node) -> int | None:
    """How many classes the layer tells apart; None if it does not classify."""
    layer = node.layer
    if not (isinstance(layer, LayerWithLoss) and layer.classifies):
        return None
    return max(channels(node.output_type) or 0, 2)


def is_multi_label(node: Node) -> bool:
    """Whether each of several outputs is a yes or a no of its own."""
    layer = node.layer
    softmax = getattr(layer, "activation", "softmax") == "softmax"
    one_of_many = layer._picks_one_class if isinstance(layer, Scored) else softmax
    return classes(node) is not None and channels(node.output_type) != 1 and not one_of_many


def gives_logits(node: Node) -> bool:
    """Whether the layer classifies, but leaves the softmax to its loss."""
    return classes(node) is not None and isinstance(getattr(node.layer, "loss", None), LogitLoss)


def softmax(logits: Array) -> Array:
    """On the last axis."""
    powers: Array = np.exp(logits - logits.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def decide(node: Node, output: Array, class_names: Sequence[Any] | None) -> Array:
    """Turn one output into class names, class indices or a guess at the values."""
    if classes(node) is None:
        return _estimates(node, output)
    scores = output if is_channels_last(node.output_type) else np.moveaxis(output, 1, -1)
    if (unknown := np.isnan(scores)).any():
        raise DataError(
            f"{node.title} gave NaN for example {np.argwhere(unknown)[0, 0]}, so it has no class. "
            "Look for NaN or infinity in its features."
        )
    if is_multi_label(node):
        return (output > 0.5).astype(int)
    indices = scores.argmax(-1) if scores.shape[-1] > 1 else (scores[..., 0] > 0.5).astype(int)
    return indices if class_names is None else np.array(class_names)[indices]


def _estimates(node: Node, output: Array) -> Array:
    """The output as a guess at the labels: for a mixture of Gaussians, its mean."""
    if not isinstance(loss := getattr(node.layer, "loss", None), MixtureDensityLoss):
        return output
    axis = -1 if is_channels_last(node.output_type) else 1
    weights, _, means = loss.components(np.moveaxis(output, axis, -1))
    mean: Array = (weights[..., None] * means).sum(axis=-2)
    return np.moveaxis(mean, -1, axis)


def evaluations(nodes: Sequence[Node], given: Any, class_names: Sequence[Any] | None) -> list[Any]:
    """An evaluation for each output layer: the one that is given, or the kind that suits it."""
    for node in nodes:
        if isinstance(node.layer, Head) and not isinstance(node.layer, Scored):
            raise ConfigError(
                f"{node.title} gives no guess at its labels, so `evaluate` has nothing to compare. "
                "Use `score`, or measure what `output` returns."
            )
    listed = (
        given if isinstance(given, list | tuple) else [given] * (len(nodes) if given is None else 1)
    )
    if len(listed) != len(nodes) or not all(x is None or _can_add(x) for x in listed):
        raise ConfigError(
            f"`evaluation` needs one such as evaluation.Evaluation() for each of the {len(nodes)} "
            f"outputs, but got {given!r}. In a list, None stands for the usual kind."
        )
    names = class_names and [str(name) for name in class_names]

    def usual(node: Node) -> Any:
        if classes(node) is None:
            return RegressionEvaluation()
        return EvaluationBinary(names) if is_multi_label(node) else Evaluation(names)

    return [usual(node) if x is None else x for x, node in zip(listed, nodes, strict=True)]


def _can_add(evaluation: object) -> bool:
    return hasattr(evaluation, "add") and not isinstance(evaluation, type | set)


def add(evaluation: Any, node: Node, output: Array, labels: Array, mask: Array | None) -> None:
    """Count a batch. Evaluations take the channels first."""
    output = _estimates(node, output)
    if len(output) > len(labels):  # After a SpaceToBatch, each image counts with its label.
        rows = np.arange(len(output)) % len(labels)
        labels, mask = labels[rows], mask if mask is None else mask[rows]
    if is_channels_last(node.output_type):
        labels = np.moveaxis(labels, -1, 1) if labels.ndim == output.ndim else labels
        mask = np.moveaxis(mask, -1, 1) if mask is not None and mask.ndim == output.ndim else mask
        output = np.moveaxis(output, -1, 1)
    if mask is not None and mask.ndim == 1:  # It hides whole images.
        mask = np.broadcast_to(mask, output[:, 0].T.shape).T
    if isinstance(evaluation, EvaluationBinary) and labels.ndim < output.ndim:
        labels = np.moveaxis(np.eye(output.shape[1])[labels], -1, 1)
    evaluation.add(labels, output, mask=mask)
