"""The replay buffer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, FormatError


class Transitions(NamedTuple):
    """Steps of the environment along the first axis, or one step."""

    observations: Any
    actions: Any
    rewards: Any
    next_observations: Any
    terminated: Any
    """Whether no reward can follow. An episode that was only cut short has not terminated."""


class ReplayBuffer:
    """The latest transitions, in a ring. Observations keep their type, so pixels stay bytes."""

    def __init__(self, capacity: int, shape: tuple[int, ...], dtype: Any) -> None:
        self._capacity, self.added = capacity, 0
        seen = ((capacity, *shape), dtype)
        kinds = seen, (capacity, np.int32), (capacity, np.float32), seen, (capacity, bool)
        try:
            self._ring = Transitions(*(np.zeros(*kind) for kind in kinds))
        except (MemoryError, ValueError):
            raise ConfigError(
                f"A `buffer_size` of {capacity:,} with observations of the shape {shape} needs "
                "more memory than there is. Lower it, or make the observations smaller."
            ) from None

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, step: Transitions) -> None:
        place = self.added % self._capacity
        for column, value in zip(self._ring, step, strict=True):
            column[place] = value
        self.added += 1

    def sample(self, count: int, random: np.random.Generator) -> Transitions:
        rows = random.integers(len(self), size=count)
        return Transitions(*[column.take(rows, axis=0) for column in self._ring])

    def arrays(self) -> dict[str, Array]:
        return {name: column[: len(self)] for name, column in self._ring._asdict().items()}

    def restore(self, arrays: Mapping[str, Array], added: int) -> None:
        """Undo `arrays`, which was called after so many transitions were `added`."""
        self.added = added
        for name, own in self.arrays().items():
            if (found := arrays[name]).shape != own.shape:
                raise FormatError(f"expected {name} of the shape {own.shape}, not {found.shape}")
            own[...] = found
