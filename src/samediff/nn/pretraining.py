"""Training a network's autoencoders one after another, without labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import jax.numpy as jnp

from samediff.arrays import is_array
from samediff.data.dataset import DataSet
from samediff.errors import ConfigError, DataError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import FULL_PRECISION, Batch
from samediff.nn.inference import Predictor
from samediff.nn.objective import objective
from samediff.nn.snapshot import Snapshot
from samediff.nn.unsupervised import PassTo, autoencoders, earlier, layer_of
from samediff.ops.table import Tensor
from samediff.train import History, Listener, feed, loop
from samediff.train.listeners import Iteration
from samediff.train.schedules import Clock
from samediff.train.step import SOLVER, Objective, Values
from samediff.train.trainer import Trainer

_EXAMPLES_CHECKED_AT_ONCE = 1024


class Pretrainer(Predictor):
    """The base of `ComputationGraph`, with only the training that needs no labels."""

    _pretraining: Trainer | None = None

    def pretrain(
        self,
        data: Any,
        *,
        layer: str | int | None = None,
        epochs: int = 1,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        listeners: Iterable[Listener] = (),
        progress: bool | None = None,
    ) -> dict[str, History]:
        """Teach each autoencoder that is not frozen, or only `layer`, to reconstruct its input.

        It takes what `fit` takes, but needs no labels, and returns a history for each layer. As
        in DL4J, a layer has counters and updater state of its own for this, which no file holds.
        """
        nodes, data = _unfrozen(self._architecture, layer), self._by_name(data)
        if _is_features(data, len(self.inputs)):
            data = DataSet(data)
            batch_size = feed.DEFAULT_BATCH_SIZE if batch_size is None else batch_size
        elif not isinstance(data, DataSet):
            data = _with_bare_arrays(data, passes=len(nodes))
        listeners = list(listeners) if isinstance(listeners, Iterable) else [listeners]
        plan = partial(feed.plan, epochs=epochs, batch_size=batch_size, shuffle=shuffle)
        histories = {}
        with self._store.trainer.fitting():
            for node in nodes:
                batches = plan(data, None, partial(self._check_for, node), seed=self.seed)
                histories[node.name] = _Turn(self, node).fit(batches, listeners, progress)
        return histories

    def _check_for(self, node: Node, data: DataSet) -> feed.Take:
        checked, autoencoder = self._checker.features(data), self.autoencoder(node.name)
        if not len(data):
            raise DataError("The data has no examples. Pass at least one.")
        for start in range(0, len(data), _EXAMPLES_CHECKED_AT_ONCE):
            autoencoder._check(checked.take(slice(start, start + _EXAMPLES_CHECKED_AT_ONCE)))
        return checked.take

    @property
    def iteration(self) -> int:
        """The number of steps trained so far. During `pretrain`, those of the layer in turn."""
        return (self._pretraining or self._store.trainer).iteration

    @property
    def epoch(self) -> int:
        """The number of whole passes trained so far. During `pretrain`, those of the layer."""
        return (self._pretraining or self._store.trainer).epoch

    def __getstate__(self) -> Snapshot:
        own = self._store.trainer
        with own.lock:
            return replace(super().__getstate__(), iteration=own.iteration, epoch=own.epoch)

    def __setstate__(self, snapshot: Snapshot) -> None:
        super().__setstate__(snapshot)
        self._pretrainers: dict[str, Trainer] = {}


class _Turn(Listener):
    """One layer's training. As the first listener, it keeps the network current for the others."""

    def __init__(self, network: Pretrainer, node: Node) -> None:
        self.network, self.node, self.architecture = network, node, network._architecture
        self.keys = [*map(node.key, node.params)]
        self.trainer = self._trainer()

    def fit(self, batches: feed.Feed, listeners: list[Listener], progress: bool | None) -> History:
        batches = replace(batches, before_step=self._follow_rates)
        listeners = [self, *listeners] if listeners else []
        self.network._pretraining = self.trainer
        try:
            return loop.fit(self.network, self.trainer, batches, listeners, progress)
        finally:
            self.network._pretraining = None
            self._hand_back()

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        self._hand_back()

    def _hand_back(self) -> None:
        learned = self.trainer.read(lambda state: {key: state.values[key] for key in self.keys})
        self.network._store.trainer.assign(values=learned)

    def _follow_rates(self, batch: Batch) -> None:
        """A listener may have assigned `learning_rate`."""
        if self.architecture is not self.network._architecture:
            self.architecture = self.network._architecture
            self.trainer.change_rates(self._objective().rules)

    def _objective(self) -> Objective:
        whole = objective(self.architecture, self.network.seed)
        return replace(
            whole,
            loss=partial(_loss, self.architecture, self.node),
            rules={key: replace(whole.rules[key], idle=False) for key in self.keys},
            groups=[(kind, keys) for kind, keys in whole.groups if self.keys[0] in keys],
        )

    def _trainer(self) -> Trainer:
        """The layer's trainer, with the network's current arrays. It lasts from call to call."""
        network, goal = self.network, self._objective()
        names = earlier(self.architecture, self.node) | {self.node.name}
        nodes = (node for name, node in self.architecture.nodes.items() if name in names)
        keys = [node.key(name) for node in nodes for name in node.params]
        values = network._store.trainer.read(lambda state: {k: state.values[k] for k in keys})
        if trainer := network._pretrainers.get(self.node.name):
            trainer.assign(values=values)
            trainer.change_rates(goal.rules)
            if trainer.objective.seed != goal.seed:
                trainer.reseed(goal.seed)
            return trainer
        slots = {key: rule.updater.init(values[key]) for key, rule in goal.rules.items()}
        trainer = Trainer(goal, values, slots, iteration=0, epoch=0, bundles=not goal.solver)
        if goal.solver:
            notes = goal.solver._init(sum(values[key].size for key in self.keys), goal.dtype)
            trainer.ensure_carry({SOLVER + name: x for name, x in notes.items()})
        network._pretrainers[self.node.name] = trainer
        return trainer


def _unfrozen(architecture: Architecture, layer: Any) -> list[Node]:
    found = autoencoders(architecture, layer)
    if not (nodes := [node for node in found if not node.frozen]):
        raise ConfigError(
            f"{found[0].title} is frozen, so `pretrain` cannot change it. Thaw it in the copy "
            "that `transfer` makes, or choose another layer."
        )
    return nodes


def _loss(
    architecture: Architecture, node: Node, values: Values, batch: Batch, key: Tensor, clock: Clock
) -> tuple[Tensor, Values]:
    with FULL_PRECISION():
        run = PassTo(architecture, node, values, batch._replace(clock=clock), key)
        counted = jnp.ones(len(run.x), run.x.dtype) if run.mask is None else run.mask[:, 0]
        rows = jnp.maximum(counted.sum(), 1)
        loss = layer_of(node)._pretraining_loss(run.params, run.x, counted / rows, run.ctx)
    return loss if architecture.defaults.reduction == "mean" else loss * rows, {}


def _is_features(data: Any, inputs: int) -> bool:
    """Whether `data` is an array for each input, or rows of numbers, and not batches."""
    if isinstance(data, list | tuple) and data:
        if isinstance(first := data[0], list | tuple):
            return bool(first) and isinstance(first[0], Real)
        return inputs > 1 and is_array(first)
    return not isinstance(data, DataSet) and not feed.is_batches(data)


def _with_bare_arrays(batches: Iterable[Any], passes: int) -> Iterable[Any]:
    """The batches, of which each may also be features alone."""
    if not isinstance(batches, Iterator):
        return _Unlabelled(batches)
    if passes > 1:
        raise ConfigError(
            f"Each of the {passes} layers needs to read the data, but got a one-pass iterator. "
            "Pass a list, or choose one `layer`."
        )
    return iter(_Unlabelled(batches))


class _Unlabelled:
    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Any]:
        for batch in self._batches:
            # PyTorch's loaders put even a lone array in a list.
            alone = batch[0] if isinstance(batch, list | tuple) and len(batch) == 1 else batch
            yield DataSet(alone) if is_array(alone) else batch

    def __len__(self) -> int:
        return len(self._batches)
