"""Dense, activation and dropout layers."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from samediff import ops
from samediff.config import Accepts, Count, Fraction
from samediff.errors import ConfigError
from samediff.nn.inputs import InputType, flattened, with_channels
from samediff.nn.layers.base import (
    ActivationName,
    Builtin,
    Context,
    Params,
    Weighted,
    known_channels,
    layer,
)
from samediff.nn.params import Param
from samediff.ops.nn import ACTIVATIONS, KEEP
from samediff.ops.table import Tensor


def activate(name: str, x: Tensor) -> Tensor:
    """Apply the activation called `name`. Softmax acts on the features or channels."""
    return ACTIVATIONS[name](x)


def masked(x: Tensor, mask: Tensor) -> Tensor:
    """Zero the steps of a sequence where `mask` is 0."""
    return x if mask is None else x * ops.base.expand_dims(mask, axis=-1)


@layer("activation")
@dataclass(frozen=True)
class Activation(Builtin):
    """An activation on its own: DL4J's `ActivationLayer`."""

    activation: ActivationName

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(self.activation, x)


@layer("dropout")
@dataclass(frozen=True, kw_only=True)
class Dropout(Builtin):
    """While training, zero values at random and scale up the others.

    Give `rate`, the chance to drop, or `keep`, which is what DL4J's bare number means.

    >>> Dropout(rate=0.25) == Dropout(keep=0.75)
    True
    """

    rate: Fraction | None = None
    keep: Annotated[float, KEEP] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        keep = self.keep if self.rate is None else 1 - self.rate
        # Both are set in a copy or a loaded layer, and then they agree.
        if keep is None or abs(keep - (self.keep or keep)) > 1e-12:
            raise ConfigError(
                f"Dropout takes one of `rate` and `keep`, but got rate={self.rate} and "
                f"keep={self.keep}. Write Dropout(rate=0.2) or Dropout(keep=0.8)."
            )
        self._set("keep", self.keep or keep)
        self._set("rate", round(1 - keep, 15))

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return masked(drop(self, x, ctx), ctx.mask)


InputDropout = Annotated[
    Dropout, Accepts("nn.Dropout(rate=...) or nn.Dropout(keep=...)", lambda v: type(v) is Dropout)
]


def drop(dropout: Dropout | None, x: Tensor, ctx: Context) -> Tensor:
    """Apply `dropout`, if there is any and this is training."""
    if dropout is None or dropout.keep in (None, 1) or not ctx.training:
        return x
    return ops.nn.dropout(x, ctx.key(), keep=dropout.keep, training=True)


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

    activation: ActivationName = "identity"

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        z = masked(self._affine(params, x, ctx), ctx.mask)
        return masked(activate(self.activation, z), ctx.mask)
