"""How first weights are drawn, with DL4J's distributions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np
from numpy.random import Generator

from samediff.arrays import Array
from samediff.config import Accepts, Config, Count, NonNegative, Positive, number, one_of, registry
from samediff.errors import ConfigError

_Shape = tuple[int, ...]
_Draw = Callable[[Generator, _Shape, float, float], Array]
_Finite = Annotated[float, number("that is finite", lambda _: True)]

initializer = registry("initializer")
distribution = registry("distribution")


@dataclass(frozen=True)
class Initializer(Config, ABC):
    """A way to draw weights that has settings. The others are names."""

    @abstractmethod
    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array: ...


@initializer("variance_scaling")
@dataclass(frozen=True)
class VarianceScaling(Initializer):
    """DL4J's `WeightInitVarScaling` classes. `fan` is "in", "out" or their mean, "avg".

    The "normal" has the variance `scale / fan` before it is cut at two deviations. The "uniform"
    reaches to `3 * scale / sqrt(fan)`, which is not Keras's bound.
    """

    scale: Positive = 1.0
    _: KW_ONLY
    fan: Annotated[str, one_of("a fan", ("in", "out", "avg"))] = "in"
    distribution: Annotated[str, one_of("a distribution", ("normal", "uniform"))] = "normal"

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        fan = {"in": fan_in, "out": fan_out, "avg": (fan_in + fan_out) / 2}[self.fan]
        if self.distribution == "normal":
            return math.sqrt(self.scale / fan) * _truncated_normal(rng, shape)
        return 3 * self.scale / math.sqrt(fan) * rng.uniform(-1, 1, shape)


@initializer("scaled_identity")
@dataclass(frozen=True)
class ScaledIdentity(Initializer):
    """Weights by which a dense layer or a convolution gives its input times `scale`."""

    scale: _Finite = 1.0

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        if len(shape) < 2 or shape[0] != shape[1] or not all(size % 2 for size in shape[2:]):
            raise ConfigError(
                "The identity initializer needs as many outputs as inputs, then any kernel in odd "
                f"sizes, but the weights are {shape}. Choose another initializer for them."
            )
        weights = np.zeros((shape[0], shape[1], math.prod(shape[2:])))
        weights[:, :, weights.shape[2] // 2] = self.scale * np.eye(shape[0])  # The kernel's centre.
        return weights.reshape(shape)


@dataclass(frozen=True)
class Distribution(Initializer):
    """Draws that do not depend on the fans, for first weights or for weight noise."""


@distribution("normal")
@dataclass(frozen=True)
class NormalDistribution(Distribution):
    """The normal distribution."""

    mean: _Finite = 0.0
    std: NonNegative = 1.0

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        return rng.normal(self.mean, self.std, shape)


@distribution("truncated_normal")
@dataclass(frozen=True)
class TruncatedNormalDistribution(Distribution):
    """The part of a normal distribution within `2 * std` of `mean`, which has less spread."""

    mean: _Finite = 0.0
    std: NonNegative = 1.0

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        return self.mean + self.std * _truncated_normal(rng, shape)


@distribution("log_normal")
@dataclass(frozen=True)
class LogNormalDistribution(Distribution):
    """Numbers whose logarithm is normal, with this `mean` and `std`."""

    mean: _Finite = 0.0
    std: NonNegative = 1.0

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        return rng.lognormal(self.mean, self.std, shape)


@distribution("uniform")
@dataclass(frozen=True)
class UniformDistribution(Distribution):
    """Even draws from `lower` up to `upper`."""

    lower: _Finite
    upper: _Finite

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower >= self.upper:
            raise ConfigError(
                f"`lower` of UniformDistribution must be below `upper`, but got {self.lower} and "
                f"{self.upper}. For a single value, use ConstantDistribution."
            )

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        return rng.uniform(self.lower, self.upper, shape)


@distribution("binomial")
@dataclass(frozen=True)
class BinomialDistribution(Distribution):
    """The number of successes in `trials`, each with this `probability`."""

    trials: Count
    probability: Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)]

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        return rng.binomial(self.trials, self.probability, shape).astype(float)


@distribution("constant")
@dataclass(frozen=True)
class ConstantDistribution(Distribution):
    """Always `value`."""

    value: _Finite

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        return np.full(shape, self.value)


@distribution("orthogonal")
@dataclass(frozen=True)
class OrthogonalDistribution(Distribution):
    """`gain` times a matrix whose rows or columns, whichever are fewer, are orthonormal.

    The last axis gives the columns, and all others together the rows.
    """

    gain: _Finite = 1.0

    def _draw(self, rng: Generator, shape: _Shape, fan_in: float, fan_out: float) -> Array:
        normal = rng.normal(size=(math.prod(shape[:-1]), math.prod(shape[-1:])))
        u, _, vt = np.linalg.svd(normal, full_matrices=False)
        return np.reshape(self.gain * u @ vt, shape)


def _truncated_normal(rng: Generator, shape: _Shape) -> Array:
    draws = rng.normal(size=shape)
    while (outside := abs(draws) > 2).any():
        draws[outside] = rng.normal(size=outside.sum())
    return draws


def _normal(variance: Callable[[float, float], float]) -> _Draw:
    return lambda rng, shape, *fans: rng.normal(0, math.sqrt(variance(*fans)), shape)


def _uniform(bound: Callable[[float, float], float]) -> _Draw:
    return lambda rng, shape, *fans: rng.uniform(-bound(*fans), bound(*fans), shape)


def _xavier_legacy(rng: Generator, shape: _Shape, *_: float) -> Array:
    """It goes by the first two sizes, and DL4J holds a vector as a matrix of one row."""
    return rng.normal(0, 1 / math.sqrt(sum((*shape, 1, 1)[:2])), shape)


NAMED: dict[str, Initializer] = {
    "zero": ConstantDistribution(0),
    "ones": ConstantDistribution(1),
    "identity": ScaledIdentity(),
    **{
        f"var_scaling_{kind}_fan_{fan}": VarianceScaling(fan=fan, distribution=kind)
        for kind in ("normal", "uniform")
        for fan in ("in", "out", "avg")
    },
}
"""The names that stand for an initializer with settings."""

# DL4J's `WeightInit` names and distributions, as functions of the fan in and the fan out.
INITS: dict[str, _Draw] = {
    "xavier": _normal(lambda i, o: 2 / (i + o)),
    "xavier_uniform": _uniform(lambda i, o: math.sqrt(6 / (i + o))),
    "xavier_legacy": _xavier_legacy,
    "relu": _normal(lambda i, o: 2 / i),
    "relu_uniform": _uniform(lambda i, o: math.sqrt(6 / i)),
    **dict.fromkeys(("normal", "lecun_normal", "xavier_fan_in"), _normal(lambda i, o: 1 / i)),
    "uniform": _uniform(lambda i, o: 1 / math.sqrt(i)),
    "lecun_uniform": _uniform(lambda i, o: 3 / math.sqrt(i)),
    "sigmoid_uniform": _uniform(lambda i, o: 4 * math.sqrt(6 / (i + o))),
    **{name: init._draw for name, init in NAMED.items()},
}
INIT = Accepts(
    "the name of a weight initializer, or one such as nn.NormalDistribution(0, 0.1)",
    lambda v: isinstance(v, Initializer) or (isinstance(v, str) and v.lower() in INITS),
    lambda v: v.lower() if isinstance(v, str) else v,
    INITS,
)


def first_values(
    init: str | Initializer, rng: Generator, shape: _Shape, fans: tuple[float, float]
) -> Array:
    """Draw weights in DL4J's layout, in which a kernel's sizes come after the channels."""
    return (INITS[init] if isinstance(init, str) else init._draw)(rng, shape, *fans)


def first_values_outputs_last(init: str | Initializer, rng: Generator, shape: _Shape) -> Array:
    """Draw weights that have the outputs last, after the inputs and any window."""
    if len(shape) > 2 and (init in ("identity", "xavier_legacy") or type(init) is ScaledIdentity):
        channels_first = first_values(init, rng, (*shape[-2:], *shape[:-2]), fans(shape))
        return np.moveaxis(channels_first, (0, 1), (-2, -1))
    return first_values(init, rng, shape, fans(shape))


def fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """The fan in and fan out of weights with the outputs last, after the inputs and any window.

    >>> fans((4, 3)), fans((5, 5, 4, 3))
    ((4, 3), (100, 75))
    """
    *window, inputs, outputs = shape if len(shape) > 1 else (*shape, *shape, 1, 1)[:2]
    return max(math.prod(window) * inputs, 1), max(math.prod(window) * outputs, 1)
