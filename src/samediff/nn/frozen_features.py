"""Training the layers after the frozen ones, on features that are computed once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from samediff.data.dataset import DataSet, each
from samediff.errors import ConfigError
from samediff.nn import forward
from samediff.nn.inference import unwrap
from samediff.nn.network import ComputationGraph
from samediff.nn.snapshot import Snapshot
from samediff.train import History, feed


class TransferLearningHelper:
    """Splits a network where its frozen layers end.

    `featurize` runs the frozen part, and `fit` trains the rest of `network` on the results.
    """

    def __init__(self, network: ComputationGraph) -> None:
        if not isinstance(network, ComputationGraph):
            raise ConfigError(f"TransferLearningHelper takes a network, but got {network!r}.")
        self.network = network
        whole = network._architecture
        fixed = {*whole.inputs}
        for name, node in whole.nodes.items():
            if node.frozen and name not in whole.outputs and fixed >= {*node.sources}:
                fixed.add(name)
        self._trained = [name for name in whole.order if name not in fixed]
        read = {source for name in self._trained for source in whole.sources[name]}
        self._border = [name for name in (*whole.inputs, *whole.order) if name in fixed & read]
        self._frozen = [name for name in whole.order if name in fixed]
        if not self._frozen:
            raise ConfigError(
                "The network starts with no frozen layer, so there is nothing to compute once. "
                'Make it with network.transfer(freeze="name").'
            )
        used = {source for name in self._frozen for source in whole.sources[name]}
        inputs = {name: kind for name, kind in whole.inputs.items() if name in used}
        self._base = self._part(
            inputs, self._frozen, [x for x in self._border if x not in whole.inputs]
        )
        self._head: ComputationGraph | None = None
        self._made_from = whole

    def featurize(self, data: Any, labels: Any = None) -> DataSet:
        """One `DataSet`, with what the frozen layers give as its features."""
        data = self.network._by_name(data)
        data = data if isinstance(data, DataSet) and labels is None else feed.gather(data, labels)
        if not isinstance(data, DataSet):
            raise ConfigError("`featurize` takes one batch. For many, map it over them.")
        whole = self.network._architecture
        features, masks = self.network._checker.features(data).batch[:2]
        found = dict(zip(whole.inputs, features, strict=True))
        given = dict(zip(whole.inputs, masks, strict=True))
        wanted = self._base.inputs
        results = self._base.output(
            DataSet([found[k] for k in wanted], None, [given[k] for k in wanted])
        )
        found |= dict(zip(self._base.outputs, each(results), strict=True))
        all_masks = forward.output_masks(whole, tuple(m if m is None else m * 1.0 for m in masks))
        kept = [m if m is None else np.asarray(m) for m in map(all_masks.get, self._border)]
        features_mask = unwrap(kept) if any(m is not None for m in kept) else None
        return DataSet(
            unwrap([found[k] for k in self._border]), data.labels, features_mask, data.labels_mask
        )

    def fit(self, data: Any, labels: Any = None, **options: Any) -> History:
        """Train on what `featurize` gave. It takes the arguments of a network's `fit`.

        Listeners see a network of the unfrozen layers. `network` gets their state at the end.
        """
        whole = self.network._architecture
        kinds = dict(whole.inputs) | {k: node.output_type for k, node in whole.nodes.items()}
        head = self._head
        if head is None or self._made_from is not whole:
            head = self._part({k: kinds[k] for k in self._border}, self._trained, whole.outputs)
            self._head, self._made_from = head, whole
        _copy_state(self.network, head, head)
        try:
            return head.fit(data, labels, **options)
        finally:
            _copy_state(head, self.network, head)

    def _part(self, inputs: Any, names: list[str], outputs: Iterable[str]) -> ComputationGraph:
        whole = self.network.__getstate__()
        old = whole.architecture
        part = replace(
            old,
            inputs=inputs,
            layers={name: replace(old.layers[name], name=None) for name in names},
            sources={name: old.sources[name] for name in names},
            outputs=tuple(outputs),
            chain=False,
            order=tuple(names),
            expected={name: sizes for name, sizes in old.expected.items() if name in names},
        )
        values = {key: whole.values[key] for key in part.params}
        slots = {key: whole.slots[key] for key in part.rules}
        return ComputationGraph._from(Snapshot(part, values, slots, whole.seed))


def _copy_state(source: ComputationGraph, target: ComputationGraph, head: ComputationGraph) -> None:
    target._store.set_values({key: source._store.value(key) for key in head._architecture.params})
    target._store.set_slots(source._store.slots())
    target._store.trainer.take_counts(source._store.trainer)
