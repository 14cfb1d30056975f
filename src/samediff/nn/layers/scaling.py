"""Layers that learn a factor for each value."""

from dataclasses import dataclass
from typing import Annotated

from samediff import ops
from samediff.config import Accepts, is_whole
from samediff.errors import ShapeError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import InputType, axes, flattened, is_channels_last
from samediff.nn.layers.base import Context, Params, Weighted, known_channels, layer, masked
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_AXES = Accepts(
    "a tuple of axes, which count from 1 since the batch is axis 0",
    lambda v: isinstance(v, tuple | list) and all(is_whole(axis, 1) for axis in v),
    lambda v: tuple(sorted(set(map(int, v)))),
)


@layer("prelu")
@dataclass(frozen=True, kw_only=True)
class PReLU(Weighted):
    """A ReLU that learns its slope below 0, for each value of an example: DL4J's `PReLULayer`.

    One slope serves along `shared_axes`, so `(2, 3)` gives one for each channel of channels-first
    images. The slopes start at 0 unless the layer has a `weight_init` of its own.
    """

    shared_axes: Annotated[tuple[int, ...], _AXES] = ()
    dropout: InputDropout | None = None

    def param_specs(self, x: InputType) -> dict[str, Param]:
        rank = len(x.shape)
        if max(self.shared_axes, default=0) > rank:
            raise ShapeError(f"`shared_axes` is {self.shared_axes}. List only axes 1 to {rank}.")
        shape = [1 if n in self.shared_axes else size or 0 for n, size in enumerate(x.shape, 1)]
        if not all(shape):
            free = shape.index(0)
            raise ShapeError(
                f"It needs to know the {axes(x)[free]}. State that in the input type, or add "
                f"{free + 1} to `shared_axes`."
            )
        inward = None if is_channels_last(x) else (*range(1, rank), 0)
        return {"W": Param(tuple(shape), self.weight_init or 0, order="F", axes=inward)}

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.nn.prelu(drop(self.dropout, x, ctx), params["W"])

    def _is_causal(self) -> bool:
        return True  # With a slope for each step, it takes sequences of one length only.


@layer("element_wise_multiplication")
@dataclass(frozen=True, kw_only=True)
class ElementWiseMultiplication(Weighted):
    """`activation(x * W + b)`, with a weight for each feature. It takes what `Dense` does."""

    activation: AnActivation = "identity"
    dropout: InputDropout | None = None

    def _accept(self, x: InputType) -> InputType:
        return flattened(x)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        shape = (known_channels(x),)
        return {"W": Param(shape), "b": Param(shape, 0, regularize=False)}

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        z = masked(drop(self.dropout, x, ctx) * params["W"] + params["b"], ctx.mask)
        return masked(activate(self.activation, z, ctx), ctx.mask)

    def _is_causal(self) -> bool:
        return True
