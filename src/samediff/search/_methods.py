"""The ways to choose the next trial. Each is an Optuna sampler."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from samediff.config import Config, Count, whole

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler
    from optuna.trial import FrozenTrial


@dataclass(frozen=True)
class Method(Config):
    """It keeps no state: all that a trial depends on is in the study."""

    @abstractmethod
    def _sampler(self, seed: int) -> "BaseSampler":
        """The sampler of one trial."""

    def _next(self, trials: Sequence["FrozenTrial"], seed: int) -> dict[str, Any] | None:
        """The values that the trial after `trials` must have. None if nothing is left to try."""
        return {}


@dataclass(frozen=True)
class Random(Method):
    """Draw every value at random."""

    def _sampler(self, seed: int) -> "BaseSampler":
        from optuna.samplers import RandomSampler

        return RandomSampler(seed)


@dataclass(frozen=True, kw_only=True)
class TPE(Method):
    """After `random_trials`, favour the values that good trials had and bad ones did not."""

    random_trials: Count = 10

    def _sampler(self, seed: int) -> "BaseSampler":
        from optuna.samplers import TPESampler

        return TPESampler(n_startup_trials=self.random_trials, seed=seed)


@dataclass(frozen=True, kw_only=True)
class Genetic(Method):
    """Cross and mutate the best trials, in generations of `population` complete ones."""

    population: Annotated[int, whole(2)] = 10

    def _sampler(self, seed: int) -> "BaseSampler":
        from optuna.samplers import NSGAIISampler

        return NSGAIISampler(population_size=self.population, seed=seed)


@dataclass(frozen=True, kw_only=True)
class Grid(Method):
    """Try each combination once, in random order. A range gives `points` values, with its ends."""

    points: Annotated[int, whole(2)] = 5

    def _sampler(self, seed: int) -> "BaseSampler":
        from samediff.search._grid import OnGrid

        return OnGrid(self.points, seed)

    def _next(self, trials: Sequence["FrozenTrial"], seed: int) -> dict[str, Any] | None:
        from samediff.search._grid import OnGrid

        return OnGrid(self.points, seed).untried(trials) if trials else {}
