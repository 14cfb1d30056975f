"""Running plans on stored arrays that stay packed for the kernels from one call to the next."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from samediff import kernels
from samediff.graph.model import Value
from samediff.graph.routine import Env
from samediff.graph.store import Store

_GONE = np.zeros(0, np.float32)  # It keeps the place of an array that the graph has given up.


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Request:
    """It stands for `function(*settings, stored arrays, data)`."""

    function: Callable[..., Any]
    settings: tuple[Hashable, ...]


class Predictor:
    """All plans of a graph share one, and so one packed copy of each array.

    It is for the holder of the store's lock.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version: object = None
        self.arrays: Env = {}
        """On the device. Their order stays, as what is compiled knows them by their places."""
        self._weights: list[Any] = []
        self._prediction = kernels.Prediction(self._traced)

    def prepare(self, values: frozenset[Value], version: object) -> None:
        """Have these stored values among `arrays`, as of this version of the store."""
        if version is self._version and self.arrays.keys() >= values:
            return
        places = dict.fromkeys([*self.arrays, *values], _GONE)
        self.arrays = places | self._store.using(filter(self._store.has, places), dict)
        self._weights, self._version = [*self.arrays.values()], version

    def run(
        self, function: Callable[..., Any], settings: tuple[Any, ...], data: Sequence[Any]
    ) -> Any:
        """`function(*settings, arrays, data)`, compiled. `data` has arrays and None."""
        kind = function, settings, *[x if x is None else (x.shape, x.dtype) for x in data]
        return self._prediction(self._weights, (_Request(function, settings), data), kind)

    def _traced(self, weights: Sequence[Any], given: tuple[_Request, Any]) -> Any:
        request, data = given
        return request.function(
            *request.settings, dict(zip(self.arrays, weights, strict=True)), data
        )
