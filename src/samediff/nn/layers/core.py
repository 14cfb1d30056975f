"""Dense and activation layers."""

from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.config import Count
from samediff.errors import ConfigError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import InputType, flattened, with_channels
from samediff.nn.layers.base import (
    Builtin,
    Context,
    Params,
    Weighted,
    known_channels,
    layer,
    masked,
)
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.normalization import Start
from samediff.nn.params import Param
from samediff.ops.table import Tensor


@layer("activation")
@dataclass(frozen=True)
class Activation(Builtin):
    """An activation on its own: DL4J's `ActivationLayer`."""

    activation: AnActivation

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(self.activation, x, ctx)

    def _is_causal(self) -> bool:
        return True


@dataclass(frozen=True)
class Affine(Weighted):
    """What dense and output layers share: `x @ W + b`, after any `dropout` of `x`."""

    n_out: Count
    _: KW_ONLY
    bias: bool = True
    dropout: InputDropout | None = None

    def _accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        return with_channels(x, self.n_out)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        weights = {"W": Param((known_channels(x), self.n_out), order="F")}
        return weights | {"b": Param((self.n_out,), 0, regularize=False)} if self.bias else weights

    def _affine(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        z = self._weighted(params, drop(self.dropout, x, ctx))
        return z + params["b"] if self.bias else z

    def _weighted(self, params: Params, x: Tensor) -> Tensor:
        return x @ params["W"]


@layer("dense")
@dataclass(frozen=True, kw_only=True)
class Dense(Affine):
    """Fully connected: `activation(x @ W + b)`. It flattens images, and maps each time step.

    With `layer_norm`, each row of `x @ W` is standardized and multiplied by a gain `g` before `b`
    is added. The gain starts at `gain_init`, and is regularized like a weight.
    """

    activation: AnActivation = "identity"
    layer_norm: bool = False
    gain_init: Start = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gain_init != 1 and not self.layer_norm:
            raise ConfigError(
                f"Dense got gain_init={self.gain_init}, but only layer norm has a gain. "
                "Add layer_norm=True, or leave `gain_init` out."
            )

    def param_specs(self, x: InputType) -> dict[str, Param]:
        gain = {"g": Param((self.n_out,), self.gain_init)} if self.layer_norm else {}
        return super().param_specs(x) | gain

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        z = masked(self._affine(params, x, ctx), ctx.mask)
        return masked(activate(self.activation, z, ctx), ctx.mask)

    def _weighted(self, params: Params, x: Tensor) -> Tensor:
        z = super()._weighted(params, x)
        return ops.math.standardize(z) * params["g"] if self.layer_norm else z

    def _is_causal(self) -> bool:
        return True
