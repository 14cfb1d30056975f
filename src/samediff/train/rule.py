"""How one parameter array is trained, in the order of DL4J's step."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from samediff import ops
from samediff.kernels import adam, runtime
from samediff.train.constraints import Constraint
from samediff.train.regularization import DECAY, NO_DECAY, WeightDecay
from samediff.train.schedules import RATE, Clock, Schedule, current
from samediff.train.updaters import UPDATER, Adam, Slots, Updater


@dataclass(frozen=True)
class Rule:
    """An updater, with the penalties before it and the decay and constraints after."""

    updater: Updater
    l1: float | Schedule = 0.0
    l2: float | Schedule = 0.0
    decay: WeightDecay = NO_DECAY
    constraints: tuple[Constraint, ...] = ()
    """Their axes are those of the array as the step has it."""
    ascends: bool = False
    scored: bool = True
    """Whether the penalties count in the score, and not only in the update."""
    idle: bool = False
    """Whether the array only keeps its updater state, for another kind of training."""

    @property
    def penalizes(self) -> bool:
        """Whether the array adds to the score."""
        return bool(self.l1 or self.l2 or self.decay.coefficient) and self.scored and not self.idle

    @property
    def rate(self) -> float | None:
        """The learning rate, if it is a number that can change without compiling."""
        rate = vars(self.updater).get("lr")
        return rate if isinstance(rate, float) else None

    def without_rate(self) -> "Rule":
        """What the compiled step depends on."""
        return self if self.rate is None else replace(self, updater=replace(self.updater, lr=0))

    def penalty(self, param: Any, clock: Clock | None) -> Array | float:
        """What the array adds to the score. Only schedules need the `clock`."""
        total: Array | float = 0.0
        if not self.penalizes:
            return total
        if self.l1:
            total += _now(self.l1, clock) * ops.math.abs(param).sum()
        for coefficient in filter(None, (self.l2, self.decay.coefficient)):
            total += 0.5 * _now(coefficient, clock) * (param**2).sum()
        return total

    def updater_at(self, clock: Clock, rate: Array) -> Updater:
        """The updater for one step, with `rate` and each schedule's value in their places."""
        now = self.updater._at(clock)
        if self.rate is not None:
            now._set("lr", rate)
        return now

    def apply(
        self, updater: Updater, param: Array, grad: Array, slots: Slots, clock: Clock
    ) -> tuple[Array, Slots]:
        """Return the array and its updater state after one step. `grad` is of the loss alone."""
        if self.l1:
            grad += current(self.l1, clock) * jnp.sign(param)
        if self.l2:
            grad += current(self.l2, clock) * param
        change, slots = updater.update(grad, slots, (clock.iteration + 1).astype(clock.dtype))
        if self.decay.coefficient:
            change += self._shrink(updater, clock) * param
        return self.constrain(param + change if self.ascends else param - change), slots

    def is_fused(self, param: Any) -> bool:
        """Whether a kernel does all of `apply` to this array, which `apply_if` then calls."""
        is_plain = type(self.updater) is Adam and not (self.constraints or self.ascends or self.l1)
        return is_plain and param.dtype == jnp.float32 and runtime.library_in_use() is not None

    def apply_if(
        self, wanted: Array, updater: Any, param: Array, grad: Array, slots: Slots, clock: Clock
    ) -> tuple[Array, Slots]:
        """Like `apply`, but unless it is `wanted` nothing changes."""
        rate = updater._rate((clock.iteration + 1).astype(clock.dtype))
        blends = updater.beta1, 1 - updater.beta1, updater.beta2, 1 - updater.beta2
        penalties = current(self.l2, clock), self._shrink(updater, clock)
        settings = adam.Settings(rate, *blends, updater.eps, *penalties, wanted)
        param, m, v = adam.adam(param, slots["m"], slots["v"], grad, settings)
        return param, {"m": m, "v": v}

    def _shrink(self, updater: Updater, clock: Clock) -> Array | float:
        """The share of itself that weight decay takes from an array."""
        if not self.decay.coefficient:
            return 0.0
        return current(self.decay.coefficient, clock) * (updater.lr if self.decay.apply_lr else 1)

    def constrain(self, param: Array) -> Array:
        """Apply the constraints."""
        for constraint in self.constraints:
            param = constraint._apply(param)
        return param


def _now(setting: float | Schedule, clock: Clock | None) -> Array | float:
    """A number stays one, so that the penalty of an array on the host is computed there."""
    if not isinstance(setting, Schedule):
        return setting
    assert clock is not None
    return current(setting, clock)


def rule_fields(updater: Any, l1: Any, l2: Any, weight_decay: Any) -> dict[str, Any]:
    """The fields of `Rule` for those of a user's settings that are not None."""
    given = [
        ("updater", "updater", UPDATER, updater),
        ("l1", "l1", RATE, l1),
        ("l2", "l2", RATE, l2),
        ("decay", "weight_decay", DECAY, weight_decay),
    ]
    return {field: test.check(x, f"`{name}`") for field, name, test, x in given if x is not None}
