"""Activations as a layer's setting."""

from typing import Annotated

from samediff import ops
from samediff.errors import UnsupportedError
from samediff.nn.layers.base import Context, Layer
from samediff.ops.nn import noise_like
from samediff.ops.nn.named import ACTIVATION, ACTIVATIONS, RANDOMIZED, parse
from samediff.ops.table import Tensor

AnActivation = Annotated[str, ACTIVATION]


def activate(activation: AnActivation, x: Tensor, ctx: Context | None = None) -> Tensor:
    """Apply an activation. Softmax acts on the features or channels."""
    name, parameters = parse(activation)
    if name in RANDOMIZED and ctx is not None and ctx.training:
        lower, upper = parameters["lower"], parameters["upper"]
        slopes = lower + (upper - lower) * noise_like(x, ctx.key())
        return ops.nn.prelu(x, ops.base.cast(slopes, dtype=x.dtype))
    return ACTIVATIONS[name](x, **parameters)


def check_draws_nothing(recurrent: Layer, ctx: Context, title: str) -> None:
    """Refuse to train a recurrent layer with a randomized activation: its op takes no keys."""
    for field in ("activation", "gate_activation"):
        activation = getattr(recurrent, field, "identity")
        if parse(activation)[0] in RANDOMIZED and ctx.training:
            raise UnsupportedError(
                f"{title} cannot train with {field}={activation!r}, since it draws no slopes "
                'between its steps. Use "leakyrelu", or put an nn.Activation after it.'
            )
