"""A network at rest: all that a file holds, on the host."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from samediff.data import Standardizer
from samediff.nn.architecture import Architecture
from samediff.nn.flat import Slots, Values
from samediff.nn.params import draw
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
    class_names: Sequence[str] | None = None
    feature_names: Sequence[str] | None = None
    label_name: str | None = None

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
