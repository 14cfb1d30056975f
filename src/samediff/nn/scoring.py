"""From a pass through the layers to its loss."""

import operator
from collections.abc import Sequence
from functools import reduce

from samediff import ops
from samediff.errors import ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import FULL_PRECISION, Batch, Pass
from samediff.nn.inputs import SequenceInput, to_inner, to_user
from samediff.nn.layers.base import Builtin, Params, known_channels
from samediff.nn.layers.custom import LayerWithLoss
from samediff.ops.table import Tensor, is_symbolic


def loss(
    architecture: Architecture, values: Params, batch: Batch, key: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss and the next state."""
    with FULL_PRECISION():
        run = ScoredPass(architecture, values, batch, key)
        return run.total_loss(batch.labels, batch.labels_masks), run.changes


class ScoredPass(Pass):
    """A pass whose outputs have losses."""

    def total_loss(self, labels: Sequence[Tensor], masks: Sequence[Tensor]) -> Tensor:
        """The loss, summed over outputs and steps and averaged over examples."""
        total = reduce(operator.add, map(ops.base.sum, self.masked_losses(labels, masks)))
        return total / self.batch.features[0].shape[0]

    def masked_losses(self, labels: Sequence[Tensor], masks: Sequence[Tensor]) -> list[Tensor]:
        """For each output, the loss of each example or step."""
        nodes = (self.architecture.nodes[name] for name in self.architecture.outputs)
        return list(map(self._loss, nodes, labels, masks))

    def _loss(self, node: Node, labels: Tensor, mask: Tensor) -> Tensor:
        kind = node.output_type
        if labels.ndim == len(kind.shape):
            dtype = self.architecture.dtype
            labels = ops.base.one_hot(labels, depth=known_channels(kind), dtype=dtype)
        else:
            labels = to_inner(labels, kind)
        if mask is not None:  # What pads the labels may be NaN, which times 0 is still NaN.
            kept = mask[(..., *[None] * (labels.ndim - mask.ndim))]
            labels = ops.base.where(kept, labels, 0)
        losses = self.losses(node, labels)
        return losses if mask is None else losses * mask

    def losses(self, node: Node, labels: Tensor) -> Tensor:
        """The loss of each example or step, given channels-last labels."""
        assert isinstance(node.layer, LayerWithLoss)
        params, inputs, ctx = self._arguments(node, {})
        if isinstance(node.layer, Builtin):
            return node.layer.losses(params, inputs[0], labels, ctx=ctx)
        losses = node.layer.losses(params, inputs[0], to_user(labels, node.output_type), ctx=ctx)
        per_step = isinstance(node.output_type, SequenceInput)
        expected = labels.shape[: 1 + per_step]
        if losses.ndim != len(expected) or (not is_symbolic(losses) and losses.shape != expected):
            raise ShapeError(
                f"{node.title} must give a loss for each {'step' if per_step else 'example'}, but "
                f"its `losses` gave the shape {losses.shape}. Reduce over the other axes only."
            )
        return losses
