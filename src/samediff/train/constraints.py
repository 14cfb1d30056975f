"""Constraints, which bring parameters back within bounds after each step."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import jax.numpy as jnp
from jax import Array

from samediff import config
from samediff.config import Accepts, Config, Positive, is_whole, number, registry
from samediff.errors import ConfigError

constraint = registry("constraint")

EPS = 1e-6
GROUPS = ("weights", "biases", "all")


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


_PARAMS = Accepts(
    '"weights", "biases", "all", or names such as "W" or ("W", "RW")',
    lambda v: bool(_listed(v)) and all(isinstance(name, str) for name in _listed(v)),
    lambda v: v if v in GROUPS else tuple(sorted(set(_listed(v)))),
)
_AXES = Accepts(
    "an axis or a tuple of axes, counting from 0",
    lambda v: all(is_whole(axis, 0) for axis in _listed(v)),
    lambda v: tuple(sorted(set(map(int, _listed(v))))),
)
_Axes = Annotated[Any, _AXES]


@dataclass(frozen=True, kw_only=True)
class Constraint(Config, ABC):
    """The base of the constraints. `params` says which of a layer's parameters it binds."""

    params: Annotated[Any, _PARAMS] = "weights"

    @abstractmethod
    def _apply(self, param: Array) -> Array: ...


CONSTRAINTS = Accepts(
    "a constraint, such as train.MaxNorm(3, axes=0), or a list of them",
    lambda v: all(isinstance(item, Constraint) for item in _listed(v)),
    _listed,
)
Constraints = Annotated[Any, CONSTRAINTS]


def _norm(param: Array, axes: tuple[int, ...]) -> Array:
    return jnp.sqrt(jnp.square(param).sum(axes or None, keepdims=True))


def _bounded(param: Array, axes: tuple[int, ...], low: float, high: float) -> Array:
    for _ in range(2):  # DL4J applies each constraint twice, which shows in the sixth digit.
        norm = _norm(param, axes)
        param = param * (jnp.clip(norm, low, high) / (norm + EPS))
    return param


@constraint("max_norm")
@dataclass(frozen=True)
class MaxNorm(Constraint):
    """Scale down each slice whose norm over `axes` is above `max`."""

    max: Positive
    _: KW_ONLY
    axes: _Axes

    def _apply(self, param: Array) -> Array:
        return _bounded(param, self.axes, 0, self.max)


@constraint("min_max_norm")
@dataclass(frozen=True)
class MinMaxNorm(Constraint):
    """Move the norm of each slice over `axes` the share `rate` of the way into `[min, max]`."""

    min: config.NonNegative
    max: Positive
    _: KW_ONLY
    axes: _Axes
    rate: Annotated[float, number("above 0 and at most 1", lambda v: 0 < v <= 1)] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min > self.max:
            raise ConfigError(
                f"`min` of MinMaxNorm is {self.min}, above its `max` of {self.max}. Swap them."
            )

    def _apply(self, param: Array) -> Array:
        return self.rate * _bounded(param, self.axes, self.min, self.max) + (1 - self.rate) * param


@constraint("unit_norm")
@dataclass(frozen=True, kw_only=True)
class UnitNorm(Constraint):
    """Scale each slice to a norm of 1 over `axes`. A slice of zeros stays as it is."""

    axes: _Axes

    def _apply(self, param: Array) -> Array:
        norm = _norm(param, self.axes)
        return param / jnp.where(norm > 0, norm, 1)


@constraint("non_negative")
@dataclass(frozen=True)
class NonNegative(Constraint):
    """Set negative values to 0."""

    def _apply(self, param: Array) -> Array:
        return jnp.maximum(param, 0)
