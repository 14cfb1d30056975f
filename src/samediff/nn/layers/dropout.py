"""Dropout, as a layer and as a setting for a layer's input."""

from dataclasses import dataclass
from typing import Annotated

from samediff import ops
from samediff.config import Accepts, Fraction
from samediff.errors import ConfigError
from samediff.nn.layers.base import Builtin, Context, Params, layer, masked
from samediff.ops.nn import KEEP
from samediff.ops.table import Tensor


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
