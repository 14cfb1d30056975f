"""A Gymnasium environment as arrays and action numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, ShapeError, UnsupportedError


@dataclass(frozen=True)
class Spaces:
    """What an agent must know of its environment."""

    shape: tuple[int, ...]
    dtype: str
    actions: int
    first_action: int

    @classmethod
    def of(cls, env: Any) -> "Spaces":
        gymnasium = _gymnasium()
        if not isinstance(env, gymnasium.Env):
            raise ConfigError(
                f"Expected one environment of Gymnasium, but got {env!r:.80}. "
                'Make it as in gymnasium.make("CartPole-v1").'
            )
        acts, sees = env.action_space, env.observation_space
        if not isinstance(acts, gymnasium.spaces.Discrete):
            raise UnsupportedError(
                f"A DQN needs Discrete actions, but the environment has {acts}. "
                "Wrap it with a gymnasium.ActionWrapper that offers a list of actions."
            )
        if not sees.is_np_flattenable:
            raise UnsupportedError(f"A DQN needs observations of one size, but they are {sees}.")
        box = (
            sees if isinstance(sees, gymnasium.spaces.Box) else gymnasium.spaces.flatten_space(sees)
        )
        dtype = "uint8" if box.dtype == np.uint8 else "float32"
        return cls(tuple(map(int, box.shape)), dtype, int(acts.n), int(acts.start))

    def array(self, observation: Any, space: Any) -> Array:
        """A copy of an observation. Given its `space`, it may be a number, tuple or dictionary."""
        try:
            spaces = None if space is None else _gymnasium().spaces
            if spaces and isinstance(space, spaces.Discrete) and observation < space.start:
                raise IndexError  # Gymnasium would count it from the end.
            flat = spaces.flatten(space, observation) if spaces else observation
            return np.array(flat, self.dtype).reshape(self.shape)
        except (ValueError, TypeError, LookupError):
            expected, fix = space, "Pass what the environment's `reset` or `step` gave first."
            if space is None:
                expected = f"the shape {self.shape}"
                fix = "For numbers, tuples and dictionaries, open it with DQN.load(path, env)."
            raise ShapeError(
                f"Expected one observation of {expected}, but got {observation!r:.80}. {fix}"
            ) from None


def _gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise UnsupportedError("A DQN needs Gymnasium: pip install 'samediff[rl]'.") from None
    return gymnasium
