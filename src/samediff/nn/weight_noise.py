"""Random changes to a layer's parameters, drawn anew for each step of training."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from samediff import initializers, ops
from samediff.config import Accepts, Config, or_off, registry
from samediff.initializers import Distribution
from samediff.nn.chance import DropRate, KeepRate, chance_to_keep, settle
from samediff.ops.table import Tensor

if TYPE_CHECKING:
    from samediff.nn.layers.base import Context

weight_noise = registry("weight_noise")

# The op that draws from each distribution. It takes the fields in their order.
_OPS: dict[type, Any] = {
    initializers.NormalDistribution: ops.random.normal,
    initializers.TruncatedNormalDistribution: ops.random.normal_truncated,
    initializers.LogNormalDistribution: ops.random.lognormal,
    initializers.UniformDistribution: ops.random.uniform,
    initializers.BinomialDistribution: ops.random.binomial,
}


@dataclass(frozen=True, kw_only=True)
class ParameterNoise(Config, ABC):
    """What both kinds share. With `biases`, they act on biases as well as on weights."""

    biases: bool = False

    def _apply(self, array: Tensor, is_bias: bool, ctx: "Context") -> Tensor:
        """The parameter as this pass uses it."""
        if (is_bias and not self.biases) or not ctx.training:
            return array
        return self._perturb(array, ctx)

    @abstractmethod
    def _perturb(self, array: Tensor, ctx: "Context") -> Tensor: ...


@weight_noise("drop_connect")
@dataclass(frozen=True, kw_only=True)
class DropConnect(ParameterNoise):
    """While training, zero weights at random. As in DL4J, the others are not scaled up.

    Give `rate`, the chance to drop, or `keep`. Either may be a schedule.
    """

    rate: DropRate | None = None
    keep: KeepRate | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, self.rate, self.keep)

    def _perturb(self, array: Tensor, ctx: "Context") -> Tensor:
        draws = ops.random.uniform(ctx.key(), shape=array.shape, dtype="float32")
        return ops.base.where(draws < chance_to_keep(self.rate, self.keep, ctx), array, 0.0)


_DISTRIBUTION = Accepts(
    "a distribution, such as nn.NormalDistribution(0, 0.1)", lambda v: isinstance(v, Distribution)
)


@weight_noise("weight_noise")
@dataclass(frozen=True)
class WeightNoise(ParameterNoise):
    """While training, add draws from `distribution` to the weights, or else multiply by them."""

    distribution: Annotated[Distribution, _DISTRIBUTION]
    _: KW_ONLY
    additive: bool = True

    def _perturb(self, array: Tensor, ctx: "Context") -> Tensor:
        noise = _sample(self.distribution, ctx.key(), array.shape, array.dtype)
        return array + noise if self.additive else array * noise


def _sample(distribution: Distribution, key: Tensor, shape: tuple[int, ...], dtype: Any) -> Tensor:
    if isinstance(distribution, initializers.ConstantDistribution):
        return distribution.value
    if isinstance(distribution, initializers.OrthogonalDistribution):
        draws = distribution.gain * _orthonormal(key, math.prod(shape[:-1]), math.prod(shape[-1:]))
    else:
        settings = vars(distribution).values()
        draws = _OPS[type(distribution)](key, *settings, shape=shape, dtype="float32")
    return ops.base.cast(ops.base.reshape(draws, shape=shape), dtype=dtype)


def _orthonormal(key: Tensor, rows: int, columns: int) -> Tensor:
    if rows < columns:
        return _orthonormal(key, columns, rows).T
    return ops.linalg.qr(ops.random.normal(key, shape=(rows, columns), dtype="float32"))[0]


_NOISE = Accepts(
    "nn.DropConnect(...) or nn.WeightNoise(...)", lambda v: isinstance(v, ParameterNoise)
)
AWeightNoise = Annotated[Any, or_off(_NOISE)]
