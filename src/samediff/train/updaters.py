"""Updaters turn a gradient into a change of one parameter array, by DL4J's formulas."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff import arrays
from samediff.config import Accepts, Config, Fraction, NonNegative, Positive, registry

Slots = dict[str, Array]

updater = registry("updater")


@dataclass(frozen=True)
class Updater(Config, ABC):
    """Settings, with a pure `init` and `update` for one array."""

    lr: NonNegative

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        """Return the fresh state for `param`, its slots in the order that DL4J stores them."""
        return {}

    @abstractmethod
    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        """Return the amount to subtract and the next state; `step` starts at 1."""


UPDATER = Accepts("an updater, such as train.Adam(1e-3)", lambda v: isinstance(v, Updater))
AnUpdater = Annotated[Updater, UPDATER]


@updater("sgd")
@dataclass(frozen=True)
class Sgd(Updater):
    """Plain gradient descent."""

    lr: NonNegative = 1e-3

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        return self.lr * grad, state


@updater("nesterovs")
@dataclass(frozen=True)
class Nesterovs(Updater):
    """Gradient descent with Nesterov's momentum. The velocity has the learning rate in it."""

    lr: NonNegative = 0.1
    _: KW_ONLY
    momentum: Fraction = 0.9

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"v": np.zeros_like(param)}

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        v = self.momentum * state["v"] - self.lr * grad
        # This is `momentum * old - (1 + momentum) * v`. Without the old velocity in it, XLA
        # can overwrite that array instead of copying it first.
        return self.lr * grad - self.momentum * v, {"v": v}


@updater("adam")
@dataclass(frozen=True)
class Adam(Updater):
    """Steps scaled by running means of the gradient and of its square."""

    lr: NonNegative = 1e-3
    _: KW_ONLY
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    eps: Positive = 1e-8

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"m": np.zeros_like(param), "v": np.zeros_like(param)}

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        m = self.beta1 * state["m"] + (1 - self.beta1) * grad
        v = self.beta2 * state["v"] + (1 - self.beta2) * grad**2
        # Correct the rate, not the moments, so that eps means what it does in DL4J.
        rate = self.lr * jnp.sqrt(_filled(self.beta2, step)) / _filled(self.beta1, step)
        return rate * m / (jnp.sqrt(v) + self.eps), {"m": m, "v": v}


def _filled(beta: float, step: Array) -> Array:
    """`1 - beta**step`, which float32 gets right to only four digits if written that way."""
    return -jnp.expm1(step * (math.log(beta) if beta else -math.inf))
