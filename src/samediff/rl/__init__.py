"""Reinforcement learning on Gymnasium's environments: DL4J's RL4J. It needs the extra `rl`."""

from samediff.rl._agent import DQN

__all__ = ["DQN"]
