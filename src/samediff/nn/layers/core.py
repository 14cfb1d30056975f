"""Dense and activation layers."""

from dataclasses import KW_ONLY, dataclass

from samediff.config import Count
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
from samediff.nn.params import Param
from samediff.ops.table import Tensor


@layer("activation")
@dataclass(frozen=True)
class Activation(Builtin):
    """An activation on its own: DL4J's `ActivationLayer`."""

    activation: AnActivation

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(self.activation, x, ctx)


@dataclass(frozen=True)
class Affine(Weighted):
    """What dense and output layers share: `x @ W + b`, after any `dropout` of `x`."""

    n_out: Count
    _: KW_ONLY
    bias: bool = True
    dropout: InputDropout | None = None

    def accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        return with_channels(x, self.n_out)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        weights = {"W": Param((known_channels(x), self.n_out), order="F")}
        return weights | {"b": Param((self.n_out,), 0, regularize=False)} if self.bias else weights

    def _affine(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        z = drop(self.dropout, x, ctx) @ params["W"]
        return z + params["b"] if self.bias else z


@layer("dense")
@dataclass(frozen=True, kw_only=True)
class Dense(Affine):
    """Fully connected: `activation(x @ W + b)`. It flattens images, and maps each time step."""

    activation: AnActivation = "identity"

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        z = masked(self._affine(params, x, ctx), ctx.mask)
        return masked(activate(self.activation, z, ctx), ctx.mask)
