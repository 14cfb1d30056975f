"""Layers of a DL4J file that name a user's Java class, which Python code stands in for."""

from collections.abc import Callable
from dataclasses import dataclass, field

from samediff import ops
from samediff.errors import ShapeError
from samediff.nn.inputs import (
    InputType,
    SequenceInput,
    VectorInput,
    channels,
    to_inner,
    to_user,
    with_channels,
)
from samediff.nn.layers.base import (
    Builtin,
    Context,
    Layer,
    OwnSettings,
    Params,
    known_channels,
    masked,
)
from samediff.nn.layers.core import Dense
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.output import RnnLossLayer, Scored
from samediff.nn.layers.scaling import ElementWiseMultiplication
from samediff.nn.loss_formulas import Guess
from samediff.nn.losses import kept
from samediff.nn.params import Param
from samediff.ops.table import Tensor


@dataclass(frozen=True, kw_only=True)
class MappedLayer(OwnSettings):
    """A custom layer under the settings of the Java layer that it stands in for.

    Attributes:
        stored: The JSON that a zip gets again: the Java layer, or only the activation and the loss
            that take the place of those of `plain`.
        steps: The type of its input, if DL4J gives it these sequences as a row for each step.
        plain: The built-in layer that it is, but for its activation or loss.
    """

    layer: Layer
    stored: str = field(repr=False)
    dropout: InputDropout | None = None
    steps: SequenceInput | None = None
    plain: Builtin | None = None

    def inner_type(self, x: InputType) -> InputType:
        """The type that the layer inside gets."""
        return VectorInput(channels(x)) if self.steps else x

    def output_type(self, x: InputType) -> InputType:
        try:
            y = self.layer.output_type(self.inner_type(x))
        except AttributeError as error:  # A file does not say which kind of input a class takes.
            raise ShapeError(f"It is not written for that: {error}.") from error
        return with_channels(x, known_channels(y)) if self.steps else y

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return self.layer.param_specs(self.inner_type(x))

    def output_mask(self, *masks: Tensor) -> Tensor:
        return masks[0] if self.steps else self.layer.output_mask(*masks)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        x = drop(self.dropout, x, ctx)
        if self.steps is None:
            return self.layer.forward(params, x, ctx=ctx)
        x, mask = to_inner(x, self.steps), ctx.mask
        ctx.masks = (None,)
        rows = self.layer.forward(params, ops.base.reshape(x, shape=(-1, x.shape[2])), ctx=ctx)
        y = ops.base.reshape(rows, shape=(x.shape[0], x.shape[1], rows.shape[1]))
        return to_user(masked(y, mask), self.steps)


@dataclass(frozen=True, kw_only=True)
class MappedOutput(MappedLayer, LayerWithLoss):
    """A `MappedLayer` around an output layer."""

    layer: LayerWithLoss

    @property
    def classifies(self) -> bool:
        return self.layer.classifies

    def losses(self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context) -> Tensor:
        return self.layer.losses(params, drop(self.dropout, x, ctx), labels, ctx=ctx)


def mapped_class(layer: Layer) -> type[MappedLayer]:
    """The class that goes around `layer`."""
    return MappedOutput if isinstance(layer, LayerWithLoss) else MappedLayer


@dataclass(frozen=True, kw_only=True)
class Activated(Layer):
    """A built-in layer that gets `given`, and then a function as its activation."""

    plain: Builtin
    given: InputType
    activation: Callable[[Tensor], Tensor] | None

    def output_type(self, x: InputType) -> InputType:
        return self.plain.output_type(self.plain._accept(x))

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return self.plain.param_specs(self.plain._accept(x))

    def output_mask(self, *masks: Tensor) -> Tensor:
        return self.plain.output_mask(*masks)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return to_user(self._channels_last(params, x, ctx), self.output_type(self.given))

    def _channels_last(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        if (taken := self.plain._accept(self.given)) == self.given:
            x = to_inner(x, taken)
        else:
            x = x.reshape(x.shape[0], -1)
        y = self.plain.forward(params, x, ctx=ctx)
        y = self.activation(y) if self.activation else y
        hides_steps = isinstance(self.plain, Dense | Lookup | ElementWiseMultiplication)
        return masked(y, ctx.mask) if hides_steps else y


@dataclass(frozen=True, kw_only=True)
class ActivatedOutput(Activated, LayerWithLoss):
    """A built-in output layer with a function as its activation, as its loss, or as both."""

    plain: Scored
    loss: Callable[[Tensor, Tensor], Tensor] | None

    @property
    def classifies(self) -> bool:
        return self.plain.classifies

    def losses(self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context) -> Tensor:
        outputs = self._channels_last(params, x, ctx)
        labels = to_inner(labels, self.output_type(self.given))
        if self.loss:
            losses = self.loss(labels, outputs)
        else:
            losses = self.plain._loss._losses(labels, Guess(outputs, None), None)
        return kept(losses, ctx.mask) if isinstance(self.plain, RnnLossLayer) else losses
