"""How a DQN learns."""

from dataclasses import dataclass
from typing import Annotated

from samediff.config import Config, Count, Positive, number, whole

_Share = Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)]


@dataclass(frozen=True, kw_only=True)
class DQNSettings(Config):
    """Intervals are in steps of the environment. The manual explains each field."""

    double: bool = True
    gamma: _Share = 0.99
    error_clamp: Positive | None = None
    batch_size: Count = 64
    buffer_size: Count = 100_000
    learning_starts: Annotated[int, whole(0)] = 1000
    train_every: Count = 128
    gradient_steps: Count = 64
    target_every: Count = 128
    epsilon_start: _Share = 1.0
    epsilon_end: _Share = 0.04
    epsilon_steps: Count = 8000

    def epsilon(self, step: int) -> float:
        """The chance of a random action at this step."""
        if step < self.learning_starts:
            return 1.0
        done = min(step / self.epsilon_steps, 1)
        return self.epsilon_start + done * (self.epsilon_end - self.epsilon_start)
