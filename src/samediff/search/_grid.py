"""A grid over a space whose shape shows only as trials ask for values.

Optuna's `GridSampler` needs the shape beforehand. Its `BruteForceSampler` does not, but takes no
range of real numbers, and no study in which a trial was killed between two of its values.
"""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial

_Path = tuple[tuple[str, Any], ...]


class OnGrid(RandomSampler):
    """Draws among the grid's values."""

    def __init__(self, points: int, seed: int) -> None:
        super().__init__(seed)
        self._points, self._random = points, random.Random(seed)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._random.choice(self._values(param_distribution))

    def untried(self, trials: Sequence[FrozenTrial]) -> dict[str, Any] | None:
        """First values with which no trial has begun, so that whatever follows them is new."""
        branches: dict[_Path, bool] = {}
        for trial in trials:
            path: _Path = ()
            for name, value in trial.params.items():
                values = self._values(trial.distributions[name])
                for other in values:
                    branches.setdefault((*path, (name, other)), False)
                if value not in values:  # It came from `first`, or from another method.
                    break
                path = (*path, (name, value))
            else:
                branches |= {path[: end + 1]: True for end in range(len(path))}
        left = [path for path, tried in branches.items() if not tried]
        return dict(self._random.choice(left)) if left else None

    def _values(self, spread: BaseDistribution) -> Sequence[Any]:
        if isinstance(spread, CategoricalDistribution):
            return spread.choices
        assert isinstance(spread, IntDistribution | FloatDistribution)
        low, high = spread.low, spread.high
        inner = (np.geomspace if spread.log else np.linspace)(low, high, self._points)[1:-1]
        if isinstance(spread, FloatDistribution):
            return sorted({low, high, *(min(max(float(f"{x:.12g}"), low), high) for x in inner)})
        if high - low < self._points:
            return range(spread.low, spread.high + 1)
        return sorted({low, high, *map(round, inner)})
