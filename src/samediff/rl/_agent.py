"""Deep Q-learning."""

import math
import warnings
from collections.abc import Sequence
from contextlib import closing, nullcontext
from typing import Any, Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, whole
from samediff.errors import ConfigError, DataError, FormatError
from samediff.files import PathLike
from samediff.formats.companions import Companion
from samediff.nn import ComputationGraph
from samediff.rl._environment import Spaces
from samediff.rl._learner import Learner
from samediff.rl._networks import observation_shape, usual_network
from samediff.rl._progress import ProgressBar
from samediff.rl._replay import ReplayBuffer, Transitions
from samediff.rl._settings import DQNSettings
from samediff.train.progress import on_terminal
from samediff.train.step import seed_or_random
from samediff.train.updaters import Updater

_FILE = Companion("DQN", "agent.json", version=1)
_TARGET = "target/"
_LONG_EPISODE = 200_000  # Atari's end at 108,000.


class DQN:
    """An agent for an environment with discrete actions.

    Args:
        env: The environment that it learns in.
        network: From an observation to a value for each action. It is copied. By default there are
            dense layers of the widths `hidden`, (256, 256), trained by `updater`. With `dueling`,
            the last of them is doubled into streams for the state's value and the advantages.
        seed: Fixes the first weights, exploration, sampling and the environment.
        settings: `double`, `gamma`, `error_clamp`, `batch_size`, `buffer_size`, `learning_starts`,
            `train_every`, `gradient_steps`, `target_every`, `epsilon_start`, `epsilon_end` and
            `epsilon_steps`.

    Attributes:
        steps: The steps of the environment that it has learnt from.
        returns: The sum of the rewards of each episode that has ended in `fit`.
    """

    def __init__(
        self,
        env: Any,
        network: ComputationGraph | None = None,
        *,
        hidden: Sequence[int] | None = None,
        dueling: bool | None = None,
        updater: Updater | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        spaces, seed = Spaces.of(env), seed_or_random(seed)
        offered: dict[str, Any] = {"hidden": hidden, "dueling": dueling, "updater": updater}
        design = {name: value for name, value in offered.items() if value is not None}
        if network is None:
            network = usual_network(math.prod(spaces.shape), spaces.actions, seed, **design)
        elif design:
            raise ConfigError(
                f"DQN got a `network`, and also `{next(iter(design))}`, which is for the network "
                "that it would build. Put that in your network, or leave the network out."
            )
        self._start(env, spaces, network, DQNSettings(**settings), seed)

    def _start(
        self, env: Any, spaces: Spaces, network: Any, settings: DQNSettings, seed: int
    ) -> None:
        self._env, self._spaces, self._settings = env, spaces, settings
        self._shape = observation_shape(network, spaces.shape, spaces.actions)
        self._learner = Learner(network, settings)
        self._buffer = ReplayBuffer(settings.buffer_size, self._shape, spaces.dtype)
        self._random = np.random.default_rng(seed)
        self.steps = 0
        self.returns: list[float] = []

    @property
    def network(self) -> ComputationGraph:
        """A copy of the policy, which saves in any format. Its largest output is the action."""
        return self._learner.network()

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the settings."""
        return vars(self._settings).copy()

    @property
    def epsilon(self) -> float:
        """The chance that the next action in `fit` is random."""
        return self._settings.epsilon(self.steps)

    def __repr__(self) -> str:
        return f"<DQN: {self.steps:,} steps, {len(self.returns):,} episodes>"

    def act(self, observation: Any) -> int:
        """The action of the highest value."""
        return self._greedy(observation, self._env)

    def fit(self, steps: int, *, progress: bool | None = None) -> list[float]:
        """Learn for `steps` more steps, from a new episode on. Return the episodes' returns."""
        env, learner, known = self._own_env(), self._learner, len(self.returns)
        steps = whole(1).check(steps, "`steps` of fit")
        is_shown = on_terminal() if progress is None else FLAG.check(progress, "`progress`")
        with (
            learner.trainer.fitting(),
            closing(ProgressBar(steps)) if is_shown else nullcontext() as bar,
        ):
            seen, earned = self._seen(env.reset(seed=int(self._random.integers(2**31)))[0]), 0.0
            for done in range(1, steps + 1):
                step, has_ended = self._explore(env, seen)
                with learner.trainer.uninterrupted():
                    self._buffer.add(step)
                    self.steps += 1
                self._learn_if_due()
                seen, earned = step.next_observations, earned + step.rewards
                if has_ended:
                    self.returns.append(earned)
                    seen, earned = self._seen(env.reset()[0]), 0.0
                if bar and (has_ended or done == steps):
                    bar.show_returns(done, self.returns)
        return self.returns[known:]

    def evaluate(self, episodes: int = 10, *, env: Any = None, seed: int = 0) -> Array:
        """The returns of whole episodes with no random action, in its own or another `env`."""
        env = self._own_env() if env is None else _alike(env, self._spaces)
        returns = np.zeros(whole(1).check(episodes, "`episodes` of evaluate"))
        first = whole(0).check(seed, "`seed` of evaluate")
        for episode in range(episodes):
            observation, terminated, truncated = env.reset(seed=first + episode)[0], False, False
            steps = 0
            while not (terminated or truncated):
                action = self._greedy(observation, env)
                observation, reward, terminated, truncated, _ = env.step(action)
                returns[episode] += reward
                if (steps := steps + 1) == _LONG_EPISODE:
                    warnings.warn(
                        f"Episode {episode} of evaluate has run for {steps:,} steps, and may never "
                        "end. Wrap the environment with gymnasium.wrappers.TimeLimit.",
                        stacklevel=2,
                    )
        return returns

    def save(self, path: PathLike, *, buffer: bool = True) -> None:
        """Write one `.samediff` file. Without the `buffer`, a resumed agent gathers a new one."""
        keeps = FLAG.check(buffer, "`buffer` of save")
        data = {
            "settings": self.settings,
            "spaces": vars(self._spaces),
            "steps": self.steps,
            "transitions": self._buffer.added if keeps else 0,
            "random": self._random.bit_generator.state,
        }
        arrays = {_TARGET + name: x for name, x in self._learner.target().items()}
        arrays |= {
            "returns": np.array(self.returns, float),
            **(self._buffer.arrays() if keeps else {}),
        }
        _FILE.write(path, self.network, data, arrays)

    @classmethod
    def load(cls, path: PathLike, env: Any = None) -> Self:
        """Open what `save` wrote. To go on learning, it needs an `env` like the one that it had."""
        self = cls.__new__(cls)
        with _FILE.read(path) as (network, data, arrays):
            spaces = Spaces(**data["spaces"] | {"shape": tuple(data["spaces"]["shape"])})
            self._start(None, spaces, network, DQNSettings(**data["settings"]), 0)
            self._random.bit_generator.state = data["random"]
            self.steps = whole(0).check(data["steps"], "`steps`")
            self.returns = arrays["returns"].tolist()
            if added := whole(0).check(data["transitions"], "`transitions`"):
                self._buffer.restore(arrays, added)
            own = self._learner.target()
            target = {name: arrays[_TARGET + name] for name in own}
            if any(target[name].shape != x.shape for name, x in own.items()):
                raise FormatError("its target network has other shapes than its online one")
            self._learner.set_target(target)
        self._env = None if env is None else _alike(env, spaces)
        return self

    def _greedy(self, observation: Any, env: Any) -> int:
        if not np.isfinite(seen := self._seen(observation, env)).all():
            raise DataError(
                f"An observation must be finite, but got {observation!r:.80}. Replace NaN and "
                "infinity, in an environment with a wrapper."
            )
        return self._spaces.first_action + self._learner.best_action(seen)

    def _explore(self, env: Any, seen: Array) -> tuple[Transitions, bool]:
        """Take one step. Return it, and whether the episode has ended."""
        if self._random.random() < self.epsilon:
            action = int(self._random.integers(self._spaces.actions))
        else:
            action = self._learner.best_action(seen)
        observation, reward, terminated, truncated, _ = env.step(self._spaces.first_action + action)
        step = Transitions(seen, action, float(reward), self._seen(observation), terminated)
        if not math.isfinite(step.rewards + step.next_observations.sum()):
            raise DataError(
                f"At step {self.steps:,} the environment gave NaN or infinity: the reward {reward} "
                f"and the observation {observation!r:.80}. Wrap it so that both are finite."
            )
        return step, terminated or truncated

    def _learn_if_due(self) -> None:
        settings, learner = self._settings, self._learner
        if self.steps % settings.target_every == 0:
            learner.update_target()
        is_due = self.steps % settings.train_every == 0
        has_enough = len(self._buffer) >= min(settings.learning_starts, settings.buffer_size)
        if has_enough and self.steps >= settings.learning_starts and is_due:
            for _ in range(settings.gradient_steps):
                learner.learn(self._buffer.sample(settings.batch_size, self._random))
            learner.check()

    def _seen(self, observation: Any, env: Any = None) -> Array:
        space = getattr(self._env if env is None else env, "observation_space", None)
        return self._spaces.array(observation, space).reshape(self._shape)

    def _own_env(self) -> Any:
        if self._env is None:
            raise ConfigError("This DQN has no environment. Open it with DQN.load(path, env).")
        return self._env


def _alike(env: Any, spaces: Spaces) -> Any:
    if (found := Spaces.of(env)) != spaces:
        raise ConfigError(
            f"The agent learnt with {spaces}, but this environment has {found}. "
            "Make it with the same name and wrappers."
        )
    return env
