"""Running an architecture: its outputs and its loss, as pure functions of the parameters."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from samediff import ops
from samediff.errors import ShapeError
from samediff.nn.activations import check_draws_nothing
from samediff.nn.architecture import Architecture, Node
from samediff.nn.inputs import ImageInput, InputType, SequenceInput, fits, to_inner, to_user
from samediff.nn.layers.attention import RecurrentAttention
from samediff.nn.layers.base import Builtin, Context, Params, known_channels
from samediff.nn.layers.global_pool import GlobalPool
from samediff.nn.layers.recurrent import Unrolling
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.rules import is_bias
from samediff.ops.table import Tensor, is_symbolic
from samediff.train.schedules import Clock


class Batch(NamedTuple):
    """Checked arrays in the user's layout, one for each input or output. A mask may be None."""

    features: tuple[Tensor, ...]
    features_masks: tuple[Tensor, ...]
    labels: tuple[Tensor, ...] = ()
    """Shaped like the outputs, or class indices without the axis of classes."""
    labels_masks: tuple[Tensor, ...] = ()
    continues: Tensor = None
    """For a piece of some sequences, whether another piece came before it."""
    clock: Clock | None = None
    memory: Mapping[str, dict[str, Tensor]] | None = None
    """By layer, what the last piece left. The pass replaces it with what this piece leaves."""


# GPUs would otherwise multiply float32 with fewer digits than DL4J does.
FULL_PRECISION = partial(jax.default_matmul_precision, "highest")


def outputs(architecture: Architecture, values: Params, batch: Batch) -> list[Tensor]:
    """The network's outputs in inference, in the user's layout."""
    with FULL_PRECISION():
        run, nodes = Pass(architecture, values, batch, None), architecture.nodes
    return [to_user(run.results[name], nodes[name].output_type) for name in architecture.outputs]


def output_masks(architecture: Architecture, masks: tuple[Tensor, ...]) -> Mapping[str, Tensor]:
    """The mask of each input's and each layer's output. Only sequences and images have one."""
    found = dict(zip(architecture.inputs, masks, strict=True))
    for name, node in architecture.nodes.items():
        given = [found[source] for source in node.sources]
        is_sequence = isinstance(node.output_type, SequenceInput)
        of_images = all(isinstance(x, ImageInput) for x in (*node.given, node.output_type))
        found[name] = node.layer.output_mask(*given) if is_sequence or of_images else None
    return found


class Pass:
    """One pass through the layers. It trains if it has a random key."""

    def __init__(
        self, architecture: Architecture, values: Params, batch: Batch, key: Tensor
    ) -> None:
        self.architecture, self.values, self.key, self.batch = architecture, values, key, batch
        self.masks = output_masks(architecture, batch.features_masks)
        self.changes: dict[str, Tensor] = {}
        self.numbers = {name: number for number, name in enumerate(architecture.nodes)}
        inputs = zip(architecture.inputs.items(), batch.features, strict=True)
        self.results = {name: to_inner(x, kind) for (name, kind), x in inputs}
        for node in architecture.nodes.values():
            self.results[node.name], changes = self.forward(node)
            self.changes |= {node.key(name): value for name, value in changes.items()}

    def forward(self, node: Node) -> tuple[Tensor, dict[str, Tensor]]:
        """The layer's output, channels-last, and its next state."""
        changes: dict[str, Tensor] = {}
        params, inputs, ctx = self._arguments(node, changes)
        if isinstance(inner := unwrapped(node.layer), Unrolling | RecurrentAttention):
            check_draws_nothing(inner, ctx, node.title)
        y = node.layer.forward(params, *inputs, ctx=ctx)
        if isinstance(node.layer, Builtin):
            return y, changes
        if not is_symbolic(y) and not fits(np.shape(y)[1:], node.output_type):
            raise ShapeError(
                f"{node.title} declares {node.output_type}, but its `forward` gave the shape "
                f"{np.shape(y)}. Make its `output_type` agree with `forward`."
            )
        return to_inner(y, node.output_type), changes

    def context(
        self, node: Node, masks: tuple[Tensor, ...], state: Params, changes: dict[str, Tensor]
    ) -> Context:
        trains = self.key is not None and not node.frozen
        key = ops.random.fold_in(self.key, self.numbers[node.name]) if trains else None
        ctx = Context(masks, state, key, {} if node.frozen else changes)
        ctx._clock, ctx._memory = self.batch.clock, (self.batch.memory or {}).get(node.name)
        return ctx

    def _arguments(
        self, node: Node, changes: dict[str, Tensor]
    ) -> tuple[Params, list[Tensor], Context]:
        """Built-in layers get their inputs channels-last, and others in the user's layout."""
        arrays = {name: self.values[node.key(name)] for name in node.params}
        params = {name: arrays[name] for name, param in node.params.items() if param.trainable}
        state = {name: array for name, array in arrays.items() if name not in params}
        sources = [self.results[source] for source in node.sources]
        inputs = list(map(_reshape, sources, node.given, node.taken))
        if not isinstance(node.layer, Builtin):
            inputs = list(map(to_user, inputs, node.taken))
        masks = tuple(self.masks[source] for source in node.sources)
        if isinstance(node.given[0], ImageInput) and not isinstance(node.layer, GlobalPool):
            masks = (None,) * len(masks)  # Other layers only hand a mask of images on.
        ctx = self.context(node, masks, state, changes)
        if noise := node.settings.weight_noise:
            for name, array in params.items():
                bias = is_bias(node.layer, node.params[name])
                # DL4J leaves the gain of a layer norm, and all of a batch norm, as they are.
                if bias or (node.params[name].regularize and name != "g"):
                    params[name] = noise._apply(array, bias, ctx)
        return params, inputs, ctx


def _reshape(x: Tensor, given: InputType, taken: InputType) -> Tensor:
    """Flatten in the user's layout, which fixes the order of the next layer's weights."""
    if given == taken:
        return x
    return ops.base.reshape(to_user(x, given), shape=(-1, known_channels(taken)))
