"""Output layers: a loss, mostly after a dense layer."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

from samediff import ops
from samediff.config import one_of
from samediff.errors import ConfigError, ShapeError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, flattened
from samediff.nn.layers.base import (
    Builtin,
    Context,
    Params,
    expect,
    known_channels,
    layer,
)
from samediff.nn.layers.core import Affine
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.losses import LOSSES
from samediff.ops.table import Tensor

_ALWAYS_1 = 'would always give 1. For yes or no, pass loss="xent"; for regression, loss="mse".'


@dataclass(frozen=True, kw_only=True)
class Scored(Builtin, LayerWithLoss):
    """An activation with a loss that fits it."""

    activation: AnActivation | None = None
    loss: Annotated[str, one_of("the name of a loss", LOSSES)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        usual_loss = {None: "mcxent", "softmax": "mcxent", "sigmoid": "xent"}
        loss = self.loss or usual_loss.get(self.activation, "mse")
        fitting = LOSSES[loss].activations
        activation = self.activation or (*fitting, "identity")[0]
        if fitting and activation not in fitting:
            raise ConfigError(
                f"The loss {loss!r} of {type(self).__name__} needs the activation {fitting[0]!r}, "
                f"but got {activation!r}. Give only one of the two, and the other will fit it."
            )
        self._set("loss", loss)
        self._set("activation", activation)

    @property
    def classifies(self) -> bool:
        """Whether the outputs are the probabilities of classes."""
        return self.activation == "softmax" or bool(LOSSES[str(self.loss)].activations)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(str(self.activation), self._logits(params, x, ctx), ctx)

    def losses(self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context) -> Tensor:
        """The loss of each example, or of each step."""
        loss = LOSSES[str(self.loss)]
        terms = loss.terms(labels, self._logits(params, x, ctx), str(self.activation))
        return (ops.base.mean if loss.averaged else ops.base.sum)(terms, axis=-1)

    @abstractmethod
    def _logits(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        """The values before the activation."""


@dataclass(frozen=True, kw_only=True)
class ScoredAffine(Scored, Affine):
    """What `Output` and `RnnOutput` share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.activation == "softmax" and self.n_out == 1:
            raise ConfigError(f"{type(self).__name__}(1) with softmax {_ALWAYS_1}")

    def _logits(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        return self._affine(params, x, ctx)


@layer("output")
@dataclass(frozen=True)
class Output(ScoredAffine):
    """One prediction for each example. By default, softmax with cross-entropy.

    Given only one of `activation` and `loss`, it picks the other to fit.

    >>> Output(1, loss="xent").activation, Output(3, activation="identity").loss
    ('sigmoid', 'mse')
    """

    def output_type(self, x: InputType) -> InputType:
        fix = "Use RnnOutput to predict at each step, or put a GlobalPool in between."
        return super().output_type(expect(x, VectorInput, fix))


@layer("rnn_output")
@dataclass(frozen=True)
class RnnOutput(ScoredAffine):
    """An `Output` at each time step. The loss adds up the steps that the labels mask keeps."""

    def accept(self, x: InputType) -> InputType:
        return x

    def output_type(self, x: InputType) -> InputType:
        return super().output_type(expect(x, SequenceInput, "Use Output for one prediction each."))


@layer("loss")
@dataclass(frozen=True)
class LossLayer(Scored):
    """An `Output` without parameters: it applies the activation and the loss to its input."""

    def accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        size = known_channels(expect(x, VectorInput, "Put a GlobalPool or a LastTimeStep first."))
        if self.activation == "softmax" and size == 1:
            raise ShapeError(f"The softmax of one value {_ALWAYS_1}")
        return x

    def _logits(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        return x
