"""Values that change as training goes on, by DL4J's formulas. The compiled step computes them."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import (
    Accepts,
    Config,
    Finite,
    NonNegative,
    Positive,
    is_whole,
    number,
    one_of,
    registry,
)
from samediff.errors import ConfigError

schedule = registry("schedule")

COUNTER = Accepts("a whole number from 0 to 2**31 - 1", lambda v: is_whole(v, 0) and v < 2**31, int)
_LENGTH = Accepts("a whole number from 1 to 2**31 - 1", lambda v: COUNTER.test(v) and v > 0, int)
_AMOUNT = number("of at least 0", lambda v: v >= 0)
Position = Annotated[int, COUNTER]
Length = Annotated[int, _LENGTH]


class Clock(NamedTuple):
    """How many steps and epochs came before this step, and the type to compute in."""

    iteration: Array
    epoch: Array
    dtype: Any


@dataclass(frozen=True)
class Schedule(Config, ABC):
    """A learning rate or momentum that depends on the model's `iteration` or `epoch`."""

    def value_at(self, iteration: int = 0, epoch: int = 0) -> float:
        """The value in the step that a model with these counts takes next.

        >>> StepSchedule(0.5, decay_rate=0.5, step=10).value_at(25)
        0.125
        """
        counts = COUNTER.check(iteration, "`iteration`"), COUNTER.check(epoch, "`epoch`")
        with jax.enable_x64():
            return float(self._at(Clock(jnp.int32(counts[0]), jnp.int32(counts[1]), jnp.float64)))

    @abstractmethod
    def _at(self, clock: Clock) -> Array: ...


def current(setting: float | Schedule, clock: Clock) -> Array:
    """The value that a number or a schedule has now."""
    value = setting._at(clock) if isinstance(setting, Schedule) else setting
    return jnp.asarray(value, clock.dtype)


def or_schedule(numbers: Accepts) -> Accepts:
    """Accept a schedule as well as `numbers`."""
    return Accepts(
        f"{numbers.expected}, or a schedule",
        lambda v: isinstance(v, Schedule) or numbers.test(v),
        lambda v: v if isinstance(v, Schedule) else numbers.tidy(v),
    )


RATE = or_schedule(_AMOUNT)


@schedule("fixed")
@dataclass(frozen=True)
class FixedSchedule(Schedule):
    """Always `value`."""

    value: NonNegative

    def _at(self, clock: Clock) -> Array:
        return current(self.value, clock)


@schedule("ramp")
@dataclass(frozen=True)
class RampSchedule(Schedule):
    """A warm-up: `base`, a number or a schedule, times `min(1, (iteration + 1) / iterations)`."""

    base: Annotated[float | Schedule, RATE]
    iterations: Length

    def _at(self, clock: Clock) -> Array:
        share = (clock.iteration.astype(clock.dtype) + 1) / self.iterations
        return current(self.base, clock) * jnp.minimum(share, 1)


@dataclass(frozen=True)
class _Counted(Schedule):
    """A function of `i`, which counts from 0 what `by` says."""

    _: KW_ONLY
    by: Annotated[str, one_of("what to count", ("iteration", "epoch"))] = "iteration"

    def _at(self, clock: Clock) -> Array:
        return self._of(clock.epoch if self.by == "epoch" else clock.iteration, clock.dtype)

    @abstractmethod
    def _of(self, i: Array, dtype: Any) -> Array: ...


def _is_table(value: Any) -> bool:
    try:
        table = dict(value)
    except (TypeError, ValueError):
        return False
    return 0 in table and all(COUNTER.test(i) and _AMOUNT.test(v) for i, v in table.items())


_TABLE = Accepts(
    "a dictionary from counts to numbers of at least 0 that starts at 0, as {0: 0.1, 500: 0.01}",
    _is_table,
    lambda table: tuple(sorted((int(i), float(v)) for i, v in dict(table).items())),
)


@schedule("map")
@dataclass(frozen=True)
class MapSchedule(_Counted):
    """Each of `values` holds from its key until the next. They are kept as sorted pairs."""

    values: Annotated[Mapping[int, float] | tuple[tuple[int, float], ...], _TABLE]

    def _of(self, i: Array, dtype: Any) -> Array:
        starts, values = zip(*dict(self.values).items(), strict=True)
        return jnp.array(values, dtype)[(jnp.array(starts, jnp.int32) <= i).sum() - 1]


@schedule("exponential")
@dataclass(frozen=True)
class ExponentialSchedule(_Counted):
    """`initial * gamma**i`."""

    initial: NonNegative
    gamma: Positive

    def _of(self, i: Array, dtype: Any) -> Array:
        return self.initial * _power(self.gamma, i.astype(dtype))


@schedule("step")
@dataclass(frozen=True)
class StepSchedule(_Counted):
    """`initial * decay_rate**(i // step)`."""

    initial: NonNegative
    decay_rate: Positive
    step: Length

    def _of(self, i: Array, dtype: Any) -> Array:
        return self.initial * _power(self.decay_rate, (i // self.step).astype(dtype))


@schedule("inverse")
@dataclass(frozen=True)
class InverseSchedule(_Counted):
    """`initial / (1 + gamma * i)**power`."""

    initial: NonNegative
    gamma: NonNegative
    power: Finite

    def _of(self, i: Array, dtype: Any) -> Array:
        return self.initial / (1 + self.gamma * i.astype(dtype)) ** self.power


@schedule("sigmoid")
@dataclass(frozen=True)
class SigmoidSchedule(_Counted):
    """`initial * sigmoid(gamma * (i - midpoint))`. It falls if `gamma` is negative."""

    initial: NonNegative
    gamma: Finite
    midpoint: Position

    def _of(self, i: Array, dtype: Any) -> Array:
        return self.initial * jax.nn.sigmoid(self.gamma * (i - self.midpoint).astype(dtype))


@schedule("poly")
@dataclass(frozen=True)
class PolySchedule(_Counted):
    """`initial * (1 + i / length)**power`, and 0 from `length` on.

    The plus sign is DL4J's: unlike other libraries' polynomial decay, a positive power grows.
    """

    initial: NonNegative
    power: Finite
    length: Length

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.power > 0:
            warnings.warn(
                f"As in DL4J, a PolySchedule with power={self.power:g} grows until `length`, and "
                "then drops to 0. For a value that falls, use a negative power.",
                stacklevel=3,
            )

    def _of(self, i: Array, dtype: Any) -> Array:
        value = self.initial * (1 + i.astype(dtype) / self.length) ** self.power
        return jnp.where(i < self.length, value, 0)


@schedule("cycle")
@dataclass(frozen=True)
class CycleSchedule(_Counted):
    """From `initial` straight up to `peak` and back, again every `length`.

    In the last `annealing` of each cycle, it starts at `initial` and shrinks by the factor
    `annealing_decay` at each count.
    """

    initial: NonNegative
    peak: NonNegative
    length: Length
    _: KW_ONLY
    annealing: Position = 0
    annealing_decay: Positive = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.length - self.annealing < 2:
            raise ConfigError(
                f"`length` of CycleSchedule must be at least `annealing` + 2, to rise and to fall, "
                f"but got {self.length} and {self.annealing}. Lengthen the cycle."
            )
        if (self.length - self.annealing) % 2:
            warnings.warn(
                "As in DL4J, a CycleSchedule whose `length` - `annealing` is odd jumps to "
                "`initial` / `annealing_decay` once in each cycle. Change the length by 1.",
                stacklevel=3,
            )

    def _of(self, i: Array, dtype: Any) -> Array:
        position, half = i % self.length, (self.length - self.annealing) // 2
        height = (half - abs(position - half)).astype(dtype) / half
        annealed = (position - (self.length - self.annealing)).astype(dtype)
        return jnp.where(
            position < 2 * half,
            self.initial + (self.peak - self.initial) * height,
            self.initial * _power(self.annealing_decay, annealed),
        )


def _power(base: float, exponent: Array) -> Array:
    """`base**exponent`, without rounding a base such as 0.99999 to float32 first."""
    return jnp.exp(exponent * math.log(base))
