"""Output layers: a loss, mostly after a dense layer."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from samediff.errors import ConfigError, ShapeError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import (
    InputType,
    SequenceInput,
    VectorInput,
    channels,
    flattened,
    with_channels,
)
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
from samediff.nn.layers.spatial import Spatial
from samediff.nn.losses import ALoss, LossFunction, example_losses, loss_function
from samediff.ops.table import Tensor

MaskUnit = Literal["example", "place", "output"]
"""What one entry of a labels mask hides. A place is a step, a pixel or a voxel."""

_ALWAYS_1 = 'would always give 1. For yes or no, pass loss="xent"; for regression, loss="mse".'


@dataclass(frozen=True, kw_only=True)
class Head(Builtin, LayerWithLoss):
    """An output layer of ours. It applies the labels mask itself."""

    _is_supervised: ClassVar[bool] = True

    @abstractmethod
    def losses(
        self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context, mask: Tensor = None
    ) -> Tensor:
        """The loss of each example or place, channels-last. `mask` broadcasts to the labels."""

    def _labels_type(self, output: InputType) -> InputType:
        """The type of the labels that go with outputs of this type."""
        return output

    def _finest_mask(self) -> MaskUnit:
        return "example"

    def _is_causal(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Scored(Head):
    """An activation with a loss that fits it, or with any loss if not `validate`."""

    activation: AnActivation | None = None
    loss: ALoss | None = None
    validate: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss is None:
            usual = "mcxent" if self.activation in (None, "softmax") else "mse"
            self._set("loss", "xent" if self.activation == "sigmoid" else usual)
        if self.activation is None:
            self._set("activation", self._loss._activation(getattr(self, "n_out", None)))
        if self.validate and not self._fits(self._activation, self._loss):
            raise ConfigError(
                f"The loss {self.loss!r} of {type(self).__name__} needs the activation "
                f"{self._loss._fitting()[0]!r}, but got {self.activation!r}. Give only one of the "
                "two, and the other will fit it. To keep both anyway, pass validate=False."
            )

    @classmethod
    def _fits(cls, activation: AnActivation, loss: LossFunction) -> bool:
        return not loss._fitting() or activation in loss._fitting()

    @property
    def _loss(self) -> LossFunction:
        assert self.loss is not None
        return loss_function(self.loss)

    @property
    def _activation(self) -> AnActivation:
        assert self.activation is not None
        return self.activation

    @property
    def classifies(self) -> bool:
        """Whether the outputs are the probabilities of classes."""
        says_yes_or_no = self.activation == "sigmoid" == self._loss._activation(None)
        return self.activation == "softmax" or says_yes_or_no or bool(self._loss._fitting())

    @property
    def _picks_one_class(self) -> bool:
        return self.activation == "softmax" or self._loss._fitting() == ("softmax",)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(self._activation, self._logits(params, x, ctx), ctx)

    def losses(
        self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context, mask: Tensor = None
    ) -> Tensor:
        logits = self._logits(params, x, ctx)
        return example_losses(self._loss, labels, logits, self._activation, ctx, mask)

    def _labels_type(self, output: InputType) -> InputType:
        size = self._loss._label_size(channels(output))
        return output if size == channels(output) else with_channels(output, size)

    def _finest_mask(self) -> MaskUnit:
        return "output" if self._loss._is_separable() else "place"

    def _scorable(self, output: InputType) -> InputType:
        """Return `output` if the activation and the loss suit its size."""
        if self.validate and self.activation == "softmax" and channels(output) == 1:
            raise ShapeError(f"The softmax of one value {_ALWAYS_1}")
        self._labels_type(output)
        return output

    @abstractmethod
    def _logits(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        """The values before the activation."""


@dataclass(frozen=True, kw_only=True)
class ScoredAffine(Scored, Affine):
    """A loss after a dense layer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validate and self.activation == "softmax" and self.n_out == 1:
            raise ConfigError(f"{type(self).__name__}(1) with softmax {_ALWAYS_1}")

    def output_type(self, x: InputType) -> InputType:
        return self._scorable(Affine.output_type(self, x))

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

    def _accept(self, x: InputType) -> InputType:
        return x

    def output_type(self, x: InputType) -> InputType:
        return super().output_type(expect(x, SequenceInput, "Use Output for one prediction each."))


@dataclass(frozen=True, kw_only=True)
class ScoredInput(Scored):
    """A loss on the layer's input, which has no parameters."""

    @classmethod
    def _fits(cls, activation: AnActivation, loss: LossFunction) -> bool:
        """The layer before it may have made the probabilities."""
        return activation == "identity" or super()._fits(activation, loss)

    def _logits(self, params: Params, x: Tensor, ctx: Context) -> Tensor:
        return x


@layer("loss")
@dataclass(frozen=True)
class LossLayer(ScoredInput):
    """An `Output` without parameters: it applies the activation and the loss to its input."""

    def _accept(self, x: InputType) -> InputType:
        if (rows := flattened(x)) != x:
            known_channels(rows)
        return rows

    def output_type(self, x: InputType) -> InputType:
        fix = "Use RnnLossLayer, or put a GlobalPool or a LastTimeStep first."
        return self._scorable(expect(x, VectorInput, fix))


@layer("rnn_loss")
@dataclass(frozen=True)
class RnnLossLayer(ScoredInput):
    """A `LossLayer` at each time step. Without a labels mask, it goes by the mask of its input."""

    def output_type(self, x: InputType) -> InputType:
        return self._scorable(expect(x, SequenceInput, "Use LossLayer for one prediction each."))

    def losses(
        self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context, mask: Tensor = None
    ) -> Tensor:
        if mask is None and ctx.mask is not None:
            mask = ctx.mask[..., None]
        return super().losses(params, x, labels, ctx=ctx, mask=mask)


@dataclass(frozen=True, kw_only=True)
class ScoredSpace(ScoredInput, Spatial):
    """A loss at each place of an image or a volume, over its channels."""

    def output_type(self, x: InputType) -> InputType:
        self._extents(x)
        return self._scorable(x)


@layer("cnn_loss")
@dataclass(frozen=True)
class CnnLossLayer(ScoredSpace):
    """A `LossLayer` at each pixel, as for segmentation. The loss adds up the pixels."""

    _axes = 2


@layer("cnn3d_loss")
@dataclass(frozen=True)
class Cnn3DLossLayer(ScoredSpace):
    """A `LossLayer` at each voxel. The loss adds up the voxels."""

    _axes = 3
