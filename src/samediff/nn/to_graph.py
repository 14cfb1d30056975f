"""A network as a `SameDiff` graph: its own forward pass, run on variables."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from samediff import ops
from samediff.errors import UnsupportedError
from samediff.graph import SameDiff, SDVariable
from samediff.graph.datasets import Wiring
from samediff.graph.training import Progress
from samediff.nn.architecture import HALVES, Node
from samediff.nn.forward import Batch, Pass
from samediff.nn.inputs import SequenceInput, to_user
from samediff.nn.labels import labels_type
from samediff.nn.layers.base import Context, Params
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.scoring import ScoredPass, Truth
from samediff.nn.settings import Defaults
from samediff.nn.snapshot import Snapshot, converted
from samediff.nn.tracing import mask_placeholder, placeholder, untraceable
from samediff.nn.working_state import listed
from samediff.ops.table import MISFITS, Tensor


def to_samediff(snapshot: Snapshot, features_mask: bool, labels_mask: bool) -> SameDiff:
    if snapshot.architecture.dtype in HALVES:
        snapshot = converted(snapshot, snapshot.architecture.arithmetic)
    architecture = snapshot.architecture
    trained = {key: rule for key, rule in architecture.rules.items() if not rule.idle}
    _warn_of_other_training(architecture.defaults)
    sd = SameDiff(seed=snapshot.seed, dtype=architecture.dtype)
    sd._graph.streams = len(architecture.nodes)  # Each layer draws from the stream of its number.
    sd._graph.like_arrays = True
    features = tuple(placeholder(sd, name, kind) for name, kind in architecture.inputs.items())
    taken = {*architecture.inputs, *architecture.nodes}

    def free(name: str) -> str:
        """`name`, unless the user has given it to an input or a layer."""
        return free(f"{name}_") if name in taken or name in sd else name

    stored = {
        key: (sd.var if key in trained else sd.constant)(free(key), snapshot.values[key])
        for key in architecture.params
    }
    masks = tuple(
        mask_placeholder(sd, free(f"{name}_mask"), kind)
        if features_mask and isinstance(kind, SequenceInput)
        else None
        for name, kind in architecture.inputs.items()
    )
    if features_mask and all(mask is None for mask in masks):
        raise UnsupportedError("`features_mask` needs an input of sequences. Leave it out.")
    run = _GraphPass(sd, snapshot, stored, Batch(features, masks))
    for name, node in architecture.nodes.items():
        with sd.name_scope(name):
            result = ops.base.identity(to_user(run.results[name], node.output_type))
        result.rename(name)

    outputs = [architecture.nodes[name] for name in architecture.outputs]
    labels, labels_masks = [], []
    if all(isinstance(node.layer, LayerWithLoss) for node in outputs):
        for node in outputs:
            name = free("labels" if len(outputs) == 1 else f"{node.name}_labels")
            labels.append(placeholder(sd, name, labels_type(node)))
            if labels_mask:
                labels_masks.append(mask_placeholder(sd, free(f"{name}_mask"), node.output_type))
        with sd.name_scope(name := free("loss")):
            pairs = zip(labels_masks, labels, strict=False)
            kept = [mask if mask.ndim else mask.reshape(y.length(0)) for mask, y in pairs]
            total = run.total_loss(labels, kept or [None] * len(labels))
        total.rename(name).mark_as_loss()
    elif labels_mask:
        raise UnsupportedError("`labels_mask` needs outputs that have a loss. Leave it out.")
    for key, new in run.changes.items():
        stored[key].update_in_fit(new)
    sd._graph.like_arrays = False

    parts: dict[str, Any] = {"features": features, "labels": labels, "labels_mask": labels_masks}
    parts["features_mask"] = masks if features_mask else ()
    sd._wiring = Wiring({k: [x if x is None else x._value for x in v] for k, v in parts.items()})
    _carry_training(sd, snapshot, stored)
    return sd


def _warn_of_other_training(settings: Defaults) -> None:
    if lost := [f"`{name}`" for name in ("tbptt", "solver") if getattr(settings, name)]:
        warnings.warn(
            f"A graph has no {' or '.join(lost)}: it trains on whole batches, with its updater.",
            stacklevel=4,
        )


def _carry_training(sd: SameDiff, snapshot: Snapshot, stored: Mapping[str, SDVariable]) -> None:
    training, architecture = sd._training, snapshot.architecture
    training.change(updater=architecture.defaults.updater)
    rules = {key: rule for key, rule in architecture.rules.items() if not rule.idle}
    training.rules = {stored[key]._value: rule for key, rule in rules.items()}
    training.groups = [
        (normalization, [stored[node.key(name)]._value for name in listed(node.params)])
        for node in architecture.nodes.values()
        if (normalization := node.settings.gradient_normalization) and not node.frozen
    ]
    slots = {stored[key]._value: snapshot.slots[key] for key in rules if snapshot.slots}
    training.restore(Progress(snapshot.iteration, snapshot.epoch, slots))


class _ModeMattersError(BaseException):
    """A layer asked whether it is training. No handler of the layer's own should catch this."""


class _Undecided(Context):
    @property
    def training(self) -> bool:
        raise _ModeMattersError


class _GraphPass(ScoredPass):
    """Adds each layer's ops. A layer that trains differently becomes a branch on `sd.training`."""

    def __init__(
        self, sd: SameDiff, snapshot: Snapshot, stored: Mapping[str, SDVariable], batch: Batch
    ) -> None:
        self.sd, self.undecided = sd, False
        self.layer_key: SDVariable | None = None
        values = dict(stored)
        for key, param in snapshot.architecture.params.items():
            if param.axes:
                with sd.name_scope(key):
                    values[key] = stored[key].permute(param.axes)
        super().__init__(snapshot.architecture, values, batch, None)

    def forward(self, node: Node) -> tuple[Tensor, dict[str, Tensor]]:
        def with_all_state() -> tuple[Tensor, dict[str, Tensor]]:
            y, changes = Pass.forward(self, node)
            state = (name for name, param in node.params.items() if not param.trainable)
            return y, {name: changes.get(name, self.values[node.key(name)]) for name in state}

        with self.sd.name_scope(node.name):
            y, changes = self._in_both_modes(node, with_all_state)
        return y, {name: x for name, x in changes.items() if x is not self.values[node.key(name)]}

    def losses(self, node: Node, truth: Truth) -> tuple[Tensor, dict[str, Tensor]]:
        losses, state = self._in_both_modes(node, lambda: ScoredPass.losses(self, node, truth))
        return losses, state

    def context(
        self, node: Node, masks: tuple[Tensor, ...], state: Params, changes: dict[str, Tensor]
    ) -> Context:
        if node.frozen:
            return Context(masks, state, None, {})
        return (_Undecided if self.undecided else Context)(masks, state, self.layer_key, changes)

    def _in_both_modes(self, node: Node, build: Callable[[], Any]) -> Any:
        def in_mode(training: bool) -> Any:
            number = self.numbers[node.name]
            self.layer_key = self.sd._variable(self.sd._graph.key(number)) if training else None
            return build()

        try:
            try:
                self.undecided = True
                with self.sd._graph.all_or_nothing():
                    return in_mode(False)
            except _ModeMattersError:
                self.undecided = False
                return self.sd.cond(self.sd.training, lambda: in_mode(True), lambda: in_mode(False))
        except (*MISFITS, AttributeError) as error:
            raise UnsupportedError(untraceable(node, "become part of a graph", error)) from error
