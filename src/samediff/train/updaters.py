"""Updaters turn a gradient into a change of one parameter array, by DL4J's formulas."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff import arrays
from samediff.config import Accepts, Config, Fraction, Positive, number, registry
from samediff.train.schedules import RATE, Clock, Schedule, current, or_schedule

Slots = dict[str, Array]

updater = registry("updater")

# A number or a `Schedule`. In `update`, a schedule has been replaced by its current value.
Rate = Annotated[Any, RATE]
Momentum = Annotated[
    Any, or_schedule(number("from 0 up to, but not including, 1", lambda v: 0 <= v < 1))
]


@dataclass(frozen=True)
class Updater(Config, ABC):
    """Settings, with a pure `init` and `update` for one array."""

    lr: Rate

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        """Return the fresh state for `param`, its slots in the order that DL4J stores them."""
        return {}

    @abstractmethod
    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        """Return the amount to subtract and the next state; `step` starts at 1."""

    def _at(self, clock: Clock) -> Self:
        """A copy for one step, with each schedule's value in its place."""
        now = copy.copy(self)
        for field, setting in vars(self).items():
            if isinstance(setting, Schedule):
                now._set(field, current(setting, clock))
        return now


UPDATER = Accepts("an updater, such as train.Adam(1e-3)", lambda v: isinstance(v, Updater))
AnUpdater = Annotated[Updater, UPDATER]


@updater("no_op")
@dataclass(frozen=True)
class NoOp(Updater):
    """Subtracts the whole gradient. It does not freeze a layer: `Sgd(0)` does."""

    lr: ClassVar[float] = 1.0  # type: ignore[misc]

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        return grad, state


@updater("sgd")
@dataclass(frozen=True)
class Sgd(Updater):
    """Plain gradient descent."""

    lr: Rate = 1e-3

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        return self.lr * grad, state


@updater("nesterovs")
@dataclass(frozen=True)
class Nesterovs(Updater):
    """Gradient descent with Nesterov's momentum. The velocity has the learning rate in it."""

    lr: Rate = 0.1
    _: KW_ONLY
    momentum: Momentum = 0.9

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"v": np.zeros_like(param)}

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        v = self.momentum * state["v"] - self.lr * grad
        # This is `momentum * old - (1 + momentum) * v`. Without the old velocity in it, XLA
        # can overwrite that array instead of copying it first.
        return self.lr * grad - self.momentum * v, {"v": v}


@dataclass(frozen=True)
class _Moments(Updater):
    """The Adam family keeps `m`, a running mean of the gradient, and `v`, a measure of its size."""

    lr: Rate = 1e-3
    _: KW_ONLY
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"m": np.zeros_like(param), "v": np.zeros_like(param)}

    def _moments(self, grad: Array, state: Slots) -> tuple[Array, Array]:
        return _blend(self.beta1, state["m"], grad), _blend(self.beta2, state["v"], grad**2)

    def _rate(self, step: Array) -> Array:
        """Correct the rate, not the moments, so that eps means what it does in DL4J."""
        rate: Array = self.lr * jnp.sqrt(_filled(self.beta2, step)) / _filled(self.beta1, step)
        return rate


@updater("adam")
@dataclass(frozen=True, kw_only=True)
class Adam(_Moments):
    """Steps scaled by running means of the gradient and of its square."""

    eps: Positive = 1e-8

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        m, v = self._moments(grad, state)
        return self._rate(step) * m / (jnp.sqrt(v) + self.eps), {"m": m, "v": v}


@updater("amsgrad")
@dataclass(frozen=True, kw_only=True)
class AMSGrad(_Moments):
    """Adam that divides by the largest mean square so far."""

    eps: Positive = 1e-8

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return super().init(param) | {"v_max": np.zeros_like(param)}

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        m, v = self._moments(grad, state)
        v_max = jnp.maximum(state["v_max"], v)
        change = self._rate(step) * m / (jnp.sqrt(v_max) + self.eps)
        return change, {"m": m, "v": v, "v_max": v_max}


@updater("adamax")
@dataclass(frozen=True)
class AdaMax(_Moments):
    """Adam that divides by a fading maximum of the gradient's size."""

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        m = _blend(self.beta1, state["m"], grad)
        floor = 1e-7 if grad.dtype == jnp.float16 else 1e-32  # DL4J's would round to 0 there.
        v = jnp.maximum(self.beta2 * state["v"], abs(grad)) + floor
        return self.lr / _filled(self.beta1, step) * (m / v), {"m": m, "v": v}


@updater("nadam")
@dataclass(frozen=True, kw_only=True)
class Nadam(_Moments):
    """Adam with Nesterov's look-ahead. As in DL4J, only the mean is corrected for its bias."""

    eps: Positive = 1e-8

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        m, v = self._moments(grad, state)
        ahead = _blend(self.beta1, m, grad) / _filled(self.beta1, step)
        return self.lr * ahead / (jnp.sqrt(v) + self.eps), {"m": m, "v": v}


@updater("adabelief")
@dataclass(frozen=True, kw_only=True)
class AdaBelief(_Moments):
    """Adam that divides by how far the gradient strays from its mean."""

    eps: Positive = 1e-14

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        m = _blend(self.beta1, state["m"], grad)
        v = _blend(self.beta2, state["v"], (grad - m) ** 2) + self.eps
        return self._rate(step) * m / (jnp.sqrt(v) + self.eps), {"m": m, "v": v}


@updater("adagrad")
@dataclass(frozen=True)
class AdaGrad(Updater):
    """Steps scaled by the sum of all squared gradients so far."""

    lr: Rate = 0.1
    _: KW_ONLY
    eps: Positive = 1e-6

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"v": np.full_like(param, 1e-6)}  # As in DL4J, whatever `eps` is.

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        v = state["v"] + grad**2
        return self.lr * grad / (jnp.sqrt(v) + self.eps), {"v": v}


@updater("rmsprop")
@dataclass(frozen=True)
class RmsProp(Updater):
    """Steps scaled by a running mean of the squared gradient, which starts at `eps`."""

    lr: Rate = 0.1
    _: KW_ONLY
    decay: Fraction = 0.95
    eps: Positive = 1e-8

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"v": np.full_like(param, self.eps)}

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        v = _blend(self.decay, state["v"], grad**2)
        return self.lr * grad / (jnp.sqrt(v) + self.eps), {"v": v}


@updater("adadelta")
@dataclass(frozen=True)
class AdaDelta(Updater):
    """Steps scaled by the size of recent steps over that of recent gradients. It takes no rate."""

    lr: ClassVar[float] = 1.0  # type: ignore[misc]
    _: KW_ONLY
    rho: Fraction = 0.95
    eps: Positive = 1e-6

    def init(self, param: arrays.Array) -> dict[str, arrays.Array]:
        return {"v": np.zeros_like(param), "d": np.zeros_like(param)}

    def update(self, grad: Array, state: Slots, step: Array) -> tuple[Array, Slots]:
        v = _blend(self.rho, state["v"], grad**2)
        change = grad * jnp.sqrt(state["d"] + self.eps) / jnp.sqrt(v + self.eps)
        return change, {"v": v, "d": _blend(self.rho, state["d"], change**2)}


def _blend(decay: float, mean: Array, latest: Array) -> Array:
    """The next value of a running mean."""
    return decay * mean + (1 - decay) * latest


def _filled(beta: float, step: Array) -> Array:
    """`1 - beta**step`, which float32 gets right to only four digits if written that way."""
    return -jnp.expm1(step * (math.log(beta) if beta else -math.inf))
