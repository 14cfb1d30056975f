"""L1, L2 and weight decay, and where each enters a training step."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any

import jax.numpy as jnp
from jax import Array

from samediff import ops
from samediff.config import Accepts, Config, NonNegative, number, registry
from samediff.train.schedules import Clock
from samediff.train.updaters import UPDATER, Slots, Updater


@registry("regularization")("weight_decay")
@dataclass(frozen=True)
class WeightDecay(Config):
    """Shrink weights by `coefficient` each step, times the learning rate if `apply_lr`.

    Unlike L2 it bypasses the updater. A plain number stands for `WeightDecay(number)`.
    """

    coefficient: NonNegative
    _: KW_ONLY
    apply_lr: bool = True


_COEFFICIENT = number("of at least 0", lambda v: v >= 0)
_DECAY = Accepts(
    f"{_COEFFICIENT.expected} or a train.WeightDecay",
    lambda v: isinstance(v, WeightDecay) or _COEFFICIENT.test(v),
    lambda v: v if isinstance(v, WeightDecay) else WeightDecay(v),
)
Decay = Annotated[float | WeightDecay, _DECAY]
NO_DECAY = WeightDecay(0.0)


@dataclass(frozen=True)
class Rule:
    """How one parameter array is trained."""

    updater: Updater
    l1: float = 0.0
    l2: float = 0.0
    decay: WeightDecay = NO_DECAY

    @property
    def penalizes(self) -> bool:
        """Whether the array adds to the score."""
        return bool(self.l1 or self.l2 or self.decay.coefficient)

    def penalty(self, param: Any) -> Array | float:
        """What the array adds to the score."""
        total: Array | float = 0.0
        if self.l1:
            total += self.l1 * ops.math.abs(param).sum()
        if squared := self.l2 + self.decay.coefficient:
            total += 0.5 * squared * (param**2).sum()
        return total

    def at(self, clock: Clock) -> "Rule":
        """The rule for one step, with each schedule's value in its place."""
        return replace(self, updater=self.updater._at(clock))

    def apply(self, param: Array, grad: Array, slots: Slots, step: Array) -> tuple[Array, Slots]:
        """Return the array and its updater state after one step. `grad` is of the loss alone."""
        if self.l1:
            grad += self.l1 * jnp.sign(param)
        if self.l2:
            grad += self.l2 * param
        change, slots = self.updater.update(grad, slots, step)
        if shrink := self.decay.coefficient:
            change += shrink * (self.updater.lr if self.decay.apply_lr else 1) * param
        return param - change, slots


def rule_fields(updater: Any, l1: Any, l2: Any, weight_decay: Any) -> dict[str, Any]:
    """The fields of `Rule` for those of a user's settings that are not None."""
    given = [
        ("updater", "updater", UPDATER, updater),
        ("l1", "l1", _COEFFICIENT, l1),
        ("l2", "l2", _COEFFICIENT, l2),
        ("decay", "weight_decay", _DECAY, weight_decay),
    ]
    return {field: test.check(x, f"`{name}`") for field, name, test, x in given if x is not None}
