"""Activations as a layer's setting."""

from typing import Annotated

from samediff.ops.nn import ACTIVATION, ACTIVATIONS
from samediff.ops.table import Tensor

AnActivation = Annotated[str, ACTIVATION]


def activate(activation: AnActivation, x: Tensor, ctx: object = None) -> Tensor:
    """Apply an activation. Softmax acts on the features or channels."""
    return ACTIVATIONS[activation](x)
