"""A network at rest: all that a file holds, on the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from samediff.data import Normalizer
from samediff.data.preprocessing import Preprocessing
from samediff.errors import ConfigError, NumericalError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.flat import Slots, Values
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.params import draw
from samediff.nn.raw_data import ClassNames
from samediff.nn.rules import is_bias
from samediff.nn.settings import OWN_SETTINGS, with_own
from samediff.train.step import COUNTER, SEED, narrowed_slot, seed_or_random

_FINFO: Any = jnp.finfo  # Unlike NumPy's, it knows bfloat16.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Arrays have the shapes that their layers declare."""

    architecture: Architecture
    values: Values
    slots: Slots
    seed: int
    iteration: int = 0
    epoch: int = 0
    normalizer: Normalizer | None = None
    class_names: ClassNames | None = None
    feature_names: Sequence[str] | None = None
    label_name: str | None = None
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    """Entries of a DL4J zip that are never interpreted, and are saved again."""
    underway: Values = field(default_factory=dict)
    """What a resumed `fit` needs beside the counters; see `Store.underway`."""
    preprocessing: Preprocessing | None = None

    def __post_init__(self) -> None:
        COUNTER.check(self.iteration, "The iteration count")
        COUNTER.check(self.epoch, "The epoch count")
        SEED.check(self.seed, "`seed`")

    def without_updater_state(self) -> "Snapshot":
        """For writing only: whoever reads the file gives it `blank_slots`."""
        return replace(self, slots={}, underway={})


def untrained(architecture: Architecture, seed: int | None) -> Snapshot:
    """Draw the first parameters. With no `seed`, draw that too."""
    rng = np.random.default_rng(seed := seed_or_random(seed))
    values = {
        key: array.astype(architecture.dtype)
        for node in architecture.nodes.values()
        for key, array in first_values(node, rng).items()
    }
    return Snapshot(architecture, values, fresh_slots(architecture, values), seed)


def first_values(node: Node, rng: np.random.Generator) -> Values:
    """Draw the parameters of one layer."""
    values = {}
    for name, param in node.params.items():
        try:
            array = draw(param, node.settings.weight_init, rng)
        except ConfigError as error:
            raise ConfigError(f"{node.title} cannot draw {name!r}. {error}") from None
        if is_bias(node.layer, param):  # What the layer itself sets, such as a forget gate, stays.
            array = np.where(array == 0, node.settings.bias_init, array)
        values[node.key(name)] = array
    return values


def converted(snapshot: Snapshot, dtype: str) -> Snapshot:
    """The same network in another floating-point type."""
    architecture = replace(snapshot.architecture, dtype=dtype)
    return replace(
        snapshot,
        architecture=architecture,
        values=storable(snapshot.values, architecture.dtype),
        slots=narrowed_slots(snapshot.slots, architecture.dtype),
    )


def storable(values: Values, dtype: str) -> Values:
    """The parameters in `dtype`, if they are finite in it."""
    for key, array in values.items():
        if not np.isfinite(array).all():
            raise NumericalError(
                f"Parameter {key!r} must be finite, but holds NaN or infinity. "
                "Take the parameters from a network that has not diverged."
            )
        if (largest := float(abs(array).max())) > float(_FINFO(np.dtype(dtype)).max):
            wider = "bfloat16 or a wider type" if dtype == "float16" else "float64"
            raise NumericalError(
                f"Parameter {key!r} holds {largest:g}, which is too large for {dtype}. Use {wider}."
            )
    return {key: array.astype(dtype, copy=False) for key, array in values.items()}


def narrowed_slots(slots: Slots, dtype: str) -> Slots:
    """The updater state in `dtype`."""
    narrowed: Slots = jax.tree.map(lambda slot: narrowed_slot(slot, np.dtype(dtype)), slots)
    return narrowed


def fresh_slots(architecture: Architecture, values: Values) -> Slots:
    """The updater state before any training."""
    return {key: rule.updater.init(values[key]) for key, rule in architecture.rules.items()}


def blank_slots(architecture: Architecture, values: Values) -> Slots:
    """`fresh_slots` as read-only views. It is the same at every place, so it needs no memory."""
    corners = {key: x[(slice(1),) * x.ndim] for key, x in values.items()}
    return {
        key: {slot: np.broadcast_to(x, values[key].shape) for slot, x in state.items()}
        for key, state in fresh_slots(architecture, corners).items()
    }


def with_setting(architecture: Architecture, name: str, setting: Any) -> Architecture:
    """Give a network-wide setting to every layer."""
    own = {name: None} if name in OWN_SETTINGS else {}
    return replace(
        architecture,
        defaults=replace(architecture.defaults, **{name: setting}),
        layers={key: with_own(layer, **own) for key, layer in architecture.layers.items()},
    )


def with_rate(architecture: Architecture, rate: Any) -> Architecture:
    """Give every updater that has a learning rate this one."""

    def updaters(holder: Any) -> dict[str, Any]:
        found = {name: getattr(holder, name, None) for name in ("updater", "bias_updater")}
        return {name: replace(x, lr=rate) for name, x in found.items() if x and "lr" in vars(x)}

    return replace(
        architecture,
        defaults=replace(architecture.defaults, **updaters(architecture.defaults)),
        layers={k: with_own(x, **updaters(unwrapped(x))) for k, x in architecture.layers.items()},
    )


def retrained(snapshot: Snapshot, new: Architecture) -> Snapshot:
    """The same arrays under other settings. Another kind of updater starts afresh."""
    old = snapshot.architecture.rules
    kept = {
        key: snapshot.slots[key]
        for key, rule in new.rules.items()
        if type(rule.updater) is type(old[key].updater)
    }
    return replace(snapshot, architecture=new, slots={**fresh_slots(new, snapshot.values), **kept})
