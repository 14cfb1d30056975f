"""A network at rest: all that a file holds, on the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from samediff.data import Standardizer
from samediff.nn.architecture import Architecture
from samediff.nn.flat import Slots, Values
from samediff.nn.layers.wrappers import Wrapper
from samediff.nn.params import draw
from samediff.nn.raw_data import ClassNames
from samediff.train.step import COUNTER, SEED, seed_or_random


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Arrays have the shapes that their layers declare."""

    architecture: Architecture
    values: Values
    slots: Slots
    seed: int
    iteration: int = 0
    epoch: int = 0
    normalizer: Standardizer | None = None
    class_names: ClassNames | None = None
    feature_names: Sequence[str] | None = None
    label_name: str | None = None
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    """Entries of a DL4J zip that are never interpreted, and are saved again."""

    def __post_init__(self) -> None:
        COUNTER.check(self.iteration, "The iteration count")
        COUNTER.check(self.epoch, "The epoch count")
        SEED.check(self.seed, "`seed`")


def untrained(architecture: Architecture, seed: int | None) -> Snapshot:
    """Draw the first parameters. With no `seed`, draw that too."""
    rng = np.random.default_rng(seed := seed_or_random(seed))
    values = {
        node.key(name): draw(param, node.settings.weight_init, rng).astype(architecture.dtype)
        for node in architecture.nodes.values()
        for name, param in node.params.items()
    }
    return Snapshot(architecture, values, fresh_slots(architecture, values), seed)


def fresh_slots(architecture: Architecture, values: Values) -> Slots:
    """The updater state before any training."""
    return {key: rule.updater.init(values[key]) for key, rule in architecture.rules.items()}


def with_setting(snapshot: Snapshot, name: str, setting: Any) -> Snapshot:
    """Give a network-wide setting to every layer. Another kind of updater starts afresh."""
    old = snapshot.architecture

    def following(layer: Any) -> Any:
        if isinstance(layer, Wrapper):
            return replace(layer, layer=following(layer.layer))
        return layer if getattr(layer, name, None) is None else replace(layer, **{name: None})

    new = replace(
        old,
        defaults=replace(old.defaults, **{name: setting}),
        layers={key: following(layer) for key, layer in old.layers.items()},
    )
    kept = {
        key: snapshot.slots[key]
        for key, rule in new.rules.items()
        if type(rule.updater) is type(old.rules[key].updater)
    }
    return replace(snapshot, architecture=new, slots={**fresh_slots(new, snapshot.values), **kept})
