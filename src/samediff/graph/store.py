"""The arrays of a graph's variables and constants."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np

from samediff.arrays import Array
from samediff.graph.model import Value
from samediff.graph.routine import Env
from samediff.train.trainer import Trainer

_T = TypeVar("_T")


class Store:
    """Holds each array in one place: here, or with the trainer that it is lent to."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._arrays: dict[Value, Any] = {}
        self._writes: dict[Value, int] = {}
        self._changes = 0
        self._version, self._trained = object(), None
        self._trainer: Trainer | None = None
        self._lent: Mapping[Value, str] = {}

    def read(self, value: Value) -> Array:
        """A copy of the array."""
        with self.lock:
            if self._trainer and value in self._lent:
                array: Array = self._trainer.read(lambda state: state.values[self._lent[value]])
                return array
            return np.array(self._arrays[value])

    def write(self, value: Value, array: Array) -> None:
        """Keep `array`, which nobody else may hold."""
        with self.lock:
            if value in self._writes:
                self._changed()
            self._writes[value] = self._changes
            if self._trainer and value in self._lent:
                self._trainer.assign({self._lent[value]: array})
            else:
                self._arrays[value] = array

    def forget(self, value: Value) -> None:
        with self.lock:
            self._arrays.pop(value, None)
            self._writes.pop(value, None)
            self._version = object()

    def has(self, value: Value) -> bool:
        return value in self._writes

    def stamp(self, values: Iterable[Value] | None = None) -> tuple[int | None, ...]:
        """Something that changes when one of `values` is written; by default, when any changes."""
        if values is not None:
            return tuple(map(self._writes.get, values))
        return self._changes, self._trainer.iteration if self._trainer else None

    def using(self, values: Iterable[Value], function: Callable[[Env], _T]) -> _T:
        """Call `function` with the arrays on the device. No step of training comes in between."""

        def call(lent: Mapping[str, Any]) -> _T:
            return function(
                {v: lent[self._lent[v]] if v in self._lent else self._on_device(v) for v in values}
            )

        with self.lock:
            return self._trainer.call(call) if self._trainer else call({})

    def holding_still(self, function: Callable[[object], _T]) -> _T:
        """Call `function` while no array can change, with an object that is new if one has."""

        def call(lent: Any) -> _T:
            if lent is not self._trained:
                self._version, self._trained = object(), lent
            return function(self._version)

        with self.lock:
            return self._trainer.call(call) if self._trainer else call(None)

    def lend(self, keys: Mapping[Value, str], trainer: Trainer) -> None:
        """Note that `trainer` now holds these arrays, under these keys."""
        with self.lock:
            self._trainer, self._lent = trainer, keys
            for value in keys:
                del self._arrays[value]

    def reclaim(self) -> None:
        with self.lock:
            self._arrays |= {v: self.read(v) for v in self._lent if v in self._writes}
            self._trainer, self._lent = None, {}
            self._changed()

    def _changed(self) -> None:
        self._changes, self._version = self._changes + 1, object()

    def _on_device(self, value: Value) -> Any:
        if isinstance(array := self._arrays[value], np.ndarray):
            with jax.enable_x64():
                array = self._arrays[value] = jax.device_put(array)
        return array
