"""A network's arrays on the device, read and written in the shapes that its layers declare."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array
from samediff.errors import SameDiffError, ShapeError, choices
from samediff.nn.architecture import Architecture
from samediff.nn.flat import Slots, Values
from samediff.nn.objective import MEMORY, objective, step_rules
from samediff.nn.padding import Lengthener
from samediff.nn.snapshot import Snapshot, storable
from samediff.train.resume import EpochStart
from samediff.train.step import SOLVER
from samediff.train.trainer import Trainer


class Store:
    """The trainer of one network, and the changes of layout to and from it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.architecture = architecture = snapshot.architecture
        underway, defaults = snapshot.underway, architecture.defaults
        solver, tbptt = defaults.solver, defaults.tbptt
        self.trainer = Trainer(
            objective(architecture, snapshot.seed),
            self.inward(snapshot.values),
            self._slots_inward(snapshot.slots),
            iteration=snapshot.iteration,
            epoch=snapshot.epoch,
            carry={
                key: np.asarray(x, architecture.arithmetic)
                for key, x in underway.items()
                if (key.startswith(SOLVER) and solver) or (key.startswith(MEMORY) and tbptt)
            },
            bundles=not (tbptt or solver),
        )
        if solver:
            trained = [key for key, rule in architecture.rules.items() if not rule.idle]
            size = sum(architecture.params[key].size for key in trained)
            notes = solver._init(size, architecture.arithmetic)
            self.trainer.ensure_carry({SOLVER + name: x for name, x in notes.items()})
        if "epoch_start" in underway:
            iteration, steps = map(int, underway["epoch_start"])
            self.trainer.epoch_start = EpochStart(iteration, steps or None)
        self.lengthen = Lengthener(architecture, underway.get("exact_lengths", ()))

    def underway(self) -> Values:
        """The trainer's carry, where the epoch began, and which lengths `fit` does not pad."""
        found = dict(self.trainer.read(lambda state: state.carry))
        if start := self.trainer.epoch_start:
            found["epoch_start"] = np.array([start.iteration, start.steps or 0], np.int64)
        if self.lengthen.exact:
            found["exact_lengths"] = np.array(self.lengthen.exact, np.int64)
        return found

    def change_rates(self, architecture: Architecture) -> bool:
        """Go on under `architecture` if it differs in its learning rates alone."""
        if changed := self.trainer.change_rates(step_rules(architecture)):
            self.architecture = architecture
        return changed

    def follow(self, grads: Values) -> bool:
        """Take a step by these gradients, and return whether they were finite."""
        dtype = self.architecture.arithmetic
        return self.trainer.follow({k: self._computed(k, x, dtype) for k, x in grads.items()})

    def values(self) -> Values:
        """Copies of all parameters."""
        return self.outward(self.trainer.read(lambda state: state.values))

    def value(self, key: str) -> Array:
        """A copy of one parameter."""
        return self._declared(key, self.trainer.read(lambda state: state.values[key]))

    def slots(self) -> Slots:
        """Copies of the updater state."""
        slots = self.trainer.read(lambda state: state.slots)
        return {k: {slot: self._declared(k, x) for slot, x in slots[k].items()} for k in slots}

    def set_values(self, values: Values) -> None:
        """Replace some parameters."""
        self.trainer.assign(values=self.inward(values))

    def set_slots(self, slots: Slots) -> None:
        """Replace the updater state."""
        self.trainer.assign(slots=self._slots_inward(slots))

    def outward(self, values: Values) -> Values:
        """From the layouts that the layers compute in to those that they declare."""
        return {key: self._declared(key, x) for key, x in values.items()}

    def inward(self, values: Values) -> Values:
        """The reverse of `outward`."""
        return {key: self._computed(key, x) for key, x in values.items()}

    def _slots_inward(self, slots: Slots) -> Slots:
        return {k: {slot: self._computed(k, x) for slot, x in slots[k].items()} for k in slots}

    def _declared(self, key: str, x: Array) -> Array:
        axes = self.architecture.params[key].axes
        return x if axes is None else np.ascontiguousarray(x.transpose(np.argsort(axes)))

    def _computed(self, key: str, x: Array, dtype: str = "") -> Array:
        axes = self.architecture.params[key].axes
        return np.asarray(
            x if axes is None else x.transpose(axes), dtype or self.architecture.dtype
        )


class _NoSuchParamError(SameDiffError, KeyError):
    __str__ = Exception.__str__


class ParamTable(Mapping[str, Array]):
    """The parameters by DL4J's names. Reading gives a copy; assign to change the network."""

    def __init__(self, store: Callable[[], Store]) -> None:
        """`store` is asked each time, since a new setting gives the network a new one."""
        self._store = store
        self._params = store().architecture.listed

    def __getitem__(self, key: str) -> Array:
        return self._store().value(self._known(key))

    def __setitem__(self, key: str, value: Any) -> None:
        shape, array = self._params[self._known(key)].shape, as_array(value, f"parameter {key!r}")
        if array.shape not in (shape, (1, *shape)):  # DL4J's biases are rows.
            raise ShapeError(
                f"Parameter {key!r} has the shape {shape}, but got {array.shape}. "
                "Transpose or reshape the array to match."
            )
        store = self._store()
        store.set_values(storable({key: array.reshape(shape)}, store.architecture.dtype))

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __repr__(self) -> str:
        return f"ParamTable({ {key: param.shape for key, param in self._params.items()} })"

    def _known(self, key: str) -> str:
        if key not in self._params:
            raise _NoSuchParamError(f"There is no parameter {key!r}. {choices(key, self._params)}")
        return key
