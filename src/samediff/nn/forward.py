"""Running an architecture: its outputs and its loss, as pure functions of the parameters."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax

from samediff import ops
from samediff.errors import ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.inputs import InputType, SequenceInput, fits, to_inner, to_user
from samediff.nn.layers.base import Builtin, Context, Params, known_channels
from samediff.nn.layers.output import Scored
from samediff.ops.table import Tensor


class Batch(NamedTuple):
    """Checked arrays in the user's layout, one for each input or output. A mask may be None."""

    features: tuple[Tensor, ...]
    features_masks: tuple[Tensor, ...]
    labels: tuple[Tensor, ...] = ()
    """Shaped like the outputs, or class indices without the axis of classes."""
    labels_masks: tuple[Tensor, ...] = ()


# GPUs would otherwise multiply float32 with fewer digits than DL4J does.
_FULL_PRECISION = partial(jax.default_matmul_precision, "highest")


def outputs(architecture: Architecture, values: Params, batch: Batch) -> list[Tensor]:
    """The network's outputs in inference, in the user's layout."""
    with _FULL_PRECISION():
        run, nodes = _Pass(architecture, values, batch, None), architecture.nodes
    return [to_user(run.results[name], nodes[name].output_type) for name in architecture.outputs]


def loss(
    architecture: Architecture, values: Params, batch: Batch, key: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, summed over outputs and steps and averaged over examples; and the next state."""
    labelled = zip(architecture.outputs, batch.labels, batch.labels_masks, strict=True)
    with _FULL_PRECISION():
        run = _Pass(architecture, values, batch, key)
        total = sum(run.loss(architecture.nodes[name], *labels) for name, *labels in labelled)
    return total / batch.features[0].shape[0], run.changes


def output_masks(architecture: Architecture, masks: tuple[Tensor, ...]) -> Mapping[str, Tensor]:
    """The mask of each input's and each layer's output. Only sequences have one."""
    found = dict(zip(architecture.inputs, masks, strict=True))
    for name, node in architecture.nodes.items():
        given = [found[source] for source in node.sources]
        is_sequence = isinstance(node.output_type, SequenceInput)
        found[name] = node.layer.output_mask(*given) if is_sequence else None
    return found


class _Pass:
    """One pass through the layers. It trains if it has a random key."""

    def __init__(
        self, architecture: Architecture, values: Params, batch: Batch, key: Tensor
    ) -> None:
        self.architecture, self.values, self.key = architecture, values, key
        self.masks = output_masks(architecture, batch.features_masks)
        self.changes: dict[str, Tensor] = {}
        self.numbers = {name: number for number, name in enumerate(architecture.nodes)}
        inputs = zip(architecture.inputs.items(), batch.features, strict=True)
        self.results = {name: to_inner(x, kind) for (name, kind), x in inputs}
        for node in architecture.nodes.values():
            self.results[node.name] = self._forward(node)

    def loss(self, node: Node, labels: Tensor, mask: Tensor) -> Tensor:
        assert isinstance(node.layer, Scored)
        if labels.ndim == len(node.output_type.shape):
            labels = ops.base.one_hot(labels, depth=node.layer.n_out, dtype=self.architecture.dtype)
        else:
            labels = to_inner(labels, node.output_type)
        if mask is not None:  # What pads the labels may be NaN, which times 0 is still NaN.
            labels = ops.base.where(ops.base.expand_dims(mask, axis=-1), labels, 0)
        params, inputs, ctx = self._arguments(node, {})
        losses = node.layer.losses(params, inputs[0], labels, ctx=ctx)
        return ops.base.sum(losses if mask is None else losses * mask)

    def _forward(self, node: Node) -> Tensor:
        changes: dict[str, Tensor] = {}
        params, inputs, ctx = self._arguments(node, changes)
        if isinstance(node.layer, Builtin):
            y = node.layer.forward(params, *inputs, ctx=ctx)
        else:
            y = node.layer.forward(params, *map(to_user, inputs, node.taken), ctx=ctx)
            if not fits(y.shape[1:], node.output_type):
                raise ShapeError(
                    f"{node.title} declares {node.output_type}, but its `forward` gave the shape "
                    f"{y.shape}. Make its `output_type` agree with `forward`."
                )
            y = to_inner(y, node.output_type)
        self.changes |= {node.key(name): value for name, value in changes.items()}
        return y

    def _arguments(
        self, node: Node, changes: dict[str, Tensor]
    ) -> tuple[Params, list[Tensor], Context]:
        arrays = {name: self.values[node.key(name)] for name in node.params}
        params = {name: arrays[name] for name, param in node.params.items() if param.trainable}
        state = {name: array for name, array in arrays.items() if name not in params}
        sources = [self.results[source] for source in node.sources]
        inputs = list(map(_reshape, sources, node.given, node.taken))
        masks = tuple(self.masks[source] for source in node.sources)
        key = None if self.key is None else jax.random.fold_in(self.key, self.numbers[node.name])
        return params, inputs, Context(masks, state, key, changes)


def _reshape(x: Tensor, given: InputType, taken: InputType) -> Tensor:
    """Flatten in the user's layout, which fixes the order of the next layer's weights."""
    if given == taken:
        return x
    return ops.base.reshape(to_user(x, given), shape=(-1, known_channels(taken)))
