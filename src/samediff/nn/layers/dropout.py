"""Dropout and noise, as layers and as a setting for a layer's input."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

from samediff import ops
from samediff.config import Accepts
from samediff.nn.chance import DropRate, KeepRate, chance_to_keep, present, settle
from samediff.nn.layers.base import Builtin, Context, Params, layer, masked
from samediff.ops.nn import noise_like
from samediff.ops.table import Tensor
from samediff.train.schedules import RATE, Schedule

_SELU_FLOOR = -1.0507009873554804 * 1.6732632423543772


@dataclass(frozen=True, kw_only=True)
class Noise(Builtin):
    """A layer that changes values at random while training, and at other times does nothing."""

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return masked(drop(self, x, ctx), ctx.mask)

    def _is_causal(self) -> bool:
        return True

    def _is_off(self) -> bool:
        return False

    @abstractmethod
    def _perturb(self, x: Tensor, ctx: Context) -> Tensor:
        """What training makes of `x`, perhaps in a wider type."""


@dataclass(frozen=True, kw_only=True)
class Dropping(Noise):
    """Noise that drops values with the chance `rate`, or keeps them with the chance `keep`."""

    rate: DropRate | None = None
    keep: KeepRate | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, self.rate, self.keep)

    def _is_off(self) -> bool:
        return self.keep == 1


@layer("dropout")
@dataclass(frozen=True, kw_only=True)
class Dropout(Dropping):
    """While training, zero values at random and scale up the others.

    Give `rate`, the chance to drop, or `keep`, which is what DL4J's bare number means. Either may
    be a schedule.

    >>> Dropout(rate=0.25) == Dropout(keep=0.75)
    True
    """

    def _perturb(self, x: Tensor, ctx: Context) -> Tensor:
        keep = chance_to_keep(self.rate, self.keep, ctx)
        if isinstance(keep, float) and x.ndim != 3:  # The same draws, as one node of a graph.
            return ops.nn.dropout(x, ctx.key(), keep=keep, training=True)
        return ops.base.where(noise_like(x, ctx.key()) < keep, x / keep, 0.0)


@layer("spatial_dropout")
@dataclass(frozen=True, kw_only=True)
class SpatialDropout(Dropping):
    """`Dropout` of whole channels: one draw serves all the steps or places of an example."""

    def _perturb(self, x: Tensor, ctx: Context) -> Tensor:
        keep, extents = chance_to_keep(self.rate, self.keep, ctx), x.ndim - 2
        draws = noise_like(x[:, *[0] * extents], ctx.key())
        return ops.base.where(draws[:, *[None] * extents] < keep, x / keep, 0.0)


@layer("alpha_dropout")
@dataclass(frozen=True, kw_only=True)
class AlphaDropout(Dropping):
    """Dropout for SELU: it sets values to SELU's floor, and restores mean 0 and variance 1."""

    def _perturb(self, x: Tensor, ctx: Context) -> Tensor:
        keep = chance_to_keep(self.rate, self.keep, ctx)
        dropped = ops.base.where(noise_like(x, ctx.key()) < keep, x, _SELU_FLOOR)
        mean, variance = (1 - keep) * _SELU_FLOOR, keep + _SELU_FLOOR**2 * keep * (1 - keep)
        return (dropped - mean) / variance**0.5


@layer("gaussian_dropout")
@dataclass(frozen=True, kw_only=True)
class GaussianDropout(Noise):
    """While training, multiply by normal draws of mean 1 and variance `rate / (1 - rate)`."""

    rate: DropRate

    def _perturb(self, x: Tensor, ctx: Context) -> Tensor:
        keep = chance_to_keep(self.rate, None, ctx)
        return x * (1 + (1 / keep - 1) ** 0.5 * noise_like(x, ctx.key(), normal=True))


@layer("gaussian_noise")
@dataclass(frozen=True)
class GaussianNoise(Noise):
    """While training, add normal draws of mean 0 and the standard deviation `std`."""

    std: Annotated[float | Schedule, RATE]

    def _perturb(self, x: Tensor, ctx: Context) -> Tensor:
        return x + present(self.std, ctx) * noise_like(x, ctx.key(), normal=True)


InputDropout = Annotated[
    Noise,
    Accepts(
        "nn.Dropout(rate=...), nn.Dropout(keep=...) or another layer of dropout or noise",
        lambda v: isinstance(v, Noise),
    ),
]


def drop(dropout: Noise | None, x: Tensor, ctx: Context) -> Tensor:
    """Apply `dropout`, if there is any and this is training."""
    if dropout is None or dropout._is_off() or not ctx.training:
        return x
    y = dropout._perturb(x, ctx)
    return y if y.dtype == x.dtype else ops.base.cast(y, dtype=x.dtype)
