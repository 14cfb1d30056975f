"""From a pass through the layers to its loss."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from samediff import ops
from samediff.errors import ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.copies import rows_per_example
from samediff.nn.forward import FULL_PRECISION, Batch, Pass
from samediff.nn.inputs import SequenceInput, channels, to_inner, to_user
from samediff.nn.labels import labels_type
from samediff.nn.layers.base import Context, Params
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.output import Head
from samediff.nn.losses import kept
from samediff.ops.table import Tensor, is_symbolic


def loss(
    architecture: Architecture, values: Params, batch: Batch, key: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss and the next state."""
    with FULL_PRECISION():
        run = ScoredPass(architecture, values, batch, key)
        return run.total_loss(batch.labels, batch.labels_masks), run.changes


class Truth(NamedTuple):
    """The labels of one output with their channels last, and None or a mask of as many axes."""

    labels: Tensor
    mask: Tensor


class ScoredPass(Pass):
    """A pass whose outputs have losses."""

    def total_loss(self, labels: Sequence[Tensor], masks: Sequence[Tensor]) -> Tensor:
        """The loss, summed over outputs and places, and by default averaged over examples."""
        total = reduce(operator.add, map(ops.base.sum, self.masked_losses(labels, masks)))
        averaged = self.architecture.defaults.reduction == "mean"
        return total / self.batch.features[0].shape[0] if averaged else total

    def masked_losses(self, labels: Sequence[Tensor], masks: Sequence[Tensor]) -> list[Tensor]:
        """For each output, the loss of each example, step, pixel or voxel."""
        nodes = (self.architecture.nodes[name] for name in self.architecture.outputs)
        return list(map(self._loss, nodes, labels, masks))

    def _loss(self, node: Node, labels: Tensor, mask: Tensor) -> Tensor:
        labels = self._inner_labels(node, labels)
        if mask is not None and mask.ndim == labels.ndim:
            mask = to_inner(mask, node.output_type)
        elif mask is not None:
            mask = mask[(..., *[None] * (labels.ndim - mask.ndim))]
        truth, rows = Truth(labels, mask), rows_per_example(self.architecture, node)
        if rows > 1:
            truth = Truth(
                *(x if x is None else ops.base.concat(*[x] * rows, axis=0) for x in truth)
            )
        losses, state = self.losses(node, truth)
        for name, value in state.items():
            if value is not self.values[node.key(name)] and not node.frozen:
                self.changes[node.key(name)] = value
        if rows == 1:
            return losses
        total = reduce(operator.add, ops.base.split(losses, parts=rows))
        return total / rows if self.architecture.defaults.reduction == "mean" else total

    def _inner_labels(self, node: Node, labels: Tensor) -> Tensor:
        """The labels with their channels last, and one-hot if they come as class indices."""
        assert isinstance(node.layer, LayerWithLoss)
        kind, dtype = labels_type(node), self.architecture.arithmetic
        if labels.ndim > len(kind.shape):
            labels = to_inner(labels, kind)
            if not (channels(kind) == 1 != channels(node.output_type) and node.layer.classifies):
                return labels
            labels = ops.base.cast(labels[..., 0], dtype="int32")  # A graph takes them as a column.
        return ops.base.one_hot(labels, depth=self.results[node.name].shape[-1], dtype=dtype)

    def losses(self, node: Node, truth: Truth) -> tuple[Tensor, dict[str, Tensor]]:
        """The masked losses, and all of the layer's next state."""
        changes: dict[str, Tensor] = {}
        params, (x, *_), ctx = self._arguments(node, changes)
        if isinstance(node.layer, Head):
            losses = node.layer.losses(params, x, truth.labels, ctx=ctx, mask=truth.mask)
        else:
            losses = _custom_losses(node, params, x, truth, ctx)
        so_far = {name: self.changes.get(node.key(name), old) for name, old in ctx.state.items()}
        return losses, so_far | changes


def _custom_losses(node: Node, params: Params, x: Tensor, truth: Truth, ctx: Context) -> Tensor:
    assert isinstance(node.layer, LayerWithLoss)
    labels, mask = truth
    losses = node.layer.losses(params, x, to_user(kept(labels, mask), node.output_type), ctx=ctx)
    per_step = isinstance(node.output_type, SequenceInput)
    expected = labels.shape[: 1 + per_step]
    if losses.ndim != len(expected) or (not is_symbolic(losses) and losses.shape != expected):
        raise ShapeError(
            f"{node.title} must give a loss for each {'step' if per_step else 'example'}, but "
            f"its `losses` gave the shape {losses.shape}. Reduce over the other axes only."
        )
    return losses if mask is None else kept(losses, mask[(..., *[0] * (mask.ndim - losses.ndim))])
