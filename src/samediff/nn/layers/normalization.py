"""Normalization layers."""

import math
from dataclasses import dataclass
from typing import Annotated

from samediff import ops
from samediff.config import Count, NonNegative, Positive, number
from samediff.nn.inputs import InputType
from samediff.nn.layers.base import Context, Params, Updated, known_channels, layer
from samediff.nn.layers.spatial import Spatial
from samediff.nn.params import Param
from samediff.ops.table import Tensor

Start = Annotated[float, number("that is finite", lambda _: True)]
"""The first value of a parameter."""

_LOG_100 = math.log(100)
_LEAST_VARIANCE = 1e-30  # A dead channel's variance decays to 0, which has no logarithm.


def _affine(shape: tuple[int, ...], gamma: float, beta: float) -> dict[str, Param]:
    return {
        "gamma": Param(shape, gamma, regularize=False),
        "beta": Param(shape, beta, regularize=False),
    }


@layer("batch_norm")
@dataclass(frozen=True, kw_only=True)
class BatchNorm(Updated):
    """Normalize each channel by the batch while training, and by running statistics otherwise.

    `decay` is the weight of the old statistics in each update. With `log_std` the variance is
    stored as `log10(std)`, as in the networks that DL4J builds. The layer is never regularized.
    With `lock_gamma_beta`, the scale and shift are no parameters, and keep their first values.
    """

    decay: Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)] = 0.9
    eps: Positive = 1e-5
    log_std: bool = False
    gamma_init: Start = 1.0
    beta_init: Start = 0.0
    lock_gamma_beta: bool = False

    def param_specs(self, x: InputType) -> dict[str, Param]:
        shape = (known_channels(x),)
        spread, start = ("log10stdev", 0) if self.log_std else ("var", 1)
        learned = {} if self.lock_gamma_beta else _affine(shape, self.gamma_init, self.beta_init)
        return learned | {
            "mean": Param(shape, 0, trainable=False),
            spread: Param(shape, start, trainable=False),
        }

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        mean = ctx.state["mean"]
        if self.lock_gamma_beta:
            zeros = ops.base.zeros_like(mean)
            gamma, beta = zeros + self.gamma_init, zeros + self.beta_init
        else:
            gamma, beta = params["gamma"], params["beta"]
        var = ops.math.exp(_LOG_100 * ctx.state["log10stdev"]) if self.log_std else ctx.state["var"]
        if not ctx.training:
            return ops.nn.batch_norm(x, mean, var, gamma, beta, axis=-1, eps=self.eps)

        y, batch_mean, batch_var = ops.nn.batch_norm_training(x, gamma, beta, axis=-1, eps=self.eps)
        ctx.update(mean=self.decay * mean + (1 - self.decay) * batch_mean)
        var = self.decay * var + (1 - self.decay) * batch_var
        if self.log_std:
            ctx.update(log10stdev=ops.math.log(var + _LEAST_VARIANCE) / _LOG_100)
        else:
            ctx.update(var=var)
        return y


@layer("layer_norm")
@dataclass(frozen=True, kw_only=True)
class LayerNorm(Updated):
    """Standardize the features or channels of each example, step or pixel; then scale and shift.

    That is `(x - mean) / sqrt(variance + eps) * gamma + beta`. The layer is never regularized.
    DL4J has no such layer, only `Dense(layer_norm=True)`.
    """

    eps: NonNegative = 1e-5

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return _affine((known_channels(x),), 1, 0)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.nn.layer_norm(x, params["gamma"], params["beta"], eps=self.eps)

    def _is_causal(self) -> bool:
        return True


@layer("local_response_norm")
@dataclass(frozen=True, kw_only=True)
class LocalResponseNorm(Spatial):
    """`x / (k + alpha * sum(x ** 2)) ** beta`, summing over `n // 2` channels on each side too.

    As in DL4J, and unlike in PyTorch, `alpha` is not divided by `n`.
    """

    n: Count = 5
    k: Positive = 2.0
    alpha: NonNegative = 1e-4
    beta: NonNegative = 0.75

    _axes = 2

    def output_type(self, x: InputType) -> InputType:
        self._extents(x)
        return x

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.local_response_norm(
            x, radius=self.n // 2, bias=self.k, alpha=self.alpha, beta=self.beta, channels_last=True
        )
