"""An output layer that also draws the examples of each class together."""

from dataclasses import dataclass

from samediff import ops
from samediff.config import NonNegative
from samediff.errors import ConfigError
from samediff.nn.inputs import InputType, VectorInput
from samediff.nn.layers.base import Context, Params, expect, known_channels, layer
from samediff.nn.layers.dropout import drop
from samediff.nn.layers.output import MaskUnit, ScoredAffine
from samediff.nn.losses import MixtureDensityLoss, example_losses, kept
from samediff.nn.params import Param
from samediff.ops.table import Tensor


@layer("center_loss_output")
@dataclass(frozen=True, kw_only=True)
class CenterLossOutput(ScoredAffine):
    """An `Output` that adds the squared distance of its input from the center of its class.

    No updater trains the centers, "cL". Each step moves them toward the inputs of their classes.

    Attributes:
        alpha: How fast the centers move.
        lambda_: Twice the weight of the squared distance.
        gradient_check: Move the centers by `alpha` times their gradient instead, as DL4J does in
            order to check it.
    """

    alpha: NonNegative = 0.05
    lambda_: NonNegative = 2e-4
    gradient_check: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.loss, MixtureDensityLoss):
            raise ConfigError(
                "CenterLossOutput needs classes as its labels, but got a MixtureDensityLoss. "
                "Use Output with that loss."
            )

    def output_type(self, x: InputType) -> InputType:
        fix = "Put a GlobalPool or a LastTimeStep first."
        return super().output_type(expect(x, VectorInput, fix))

    def param_specs(self, x: InputType) -> dict[str, Param]:
        params = super().param_specs(x)
        # DL4J's flat vector has room for a bias even if the layer adds none.
        params.setdefault("b", Param((self.n_out,), 0, regularize=False))
        centers = Param((self.n_out, known_channels(x)), 0, regularize=False, trainable=False)
        return params | {"cL": centers}

    def losses(
        self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context, mask: Tensor = None
    ) -> Tensor:
        x = drop(self.dropout, x, ctx)  # Both terms see the same draw.
        logits = x @ params["W"] + params["b"] if self.bias else x @ params["W"]
        between = example_losses(self._loss, labels, logits, self._activation, ctx, mask)
        labels, centers = kept(labels, mask), ctx.state["cL"]
        offsets = kept(x - labels @ centers, mask)

        pull = ops.base.matmul(labels, offsets, transpose_a=True)
        counts = ops.base.sum(labels, axis=0)[:, None]
        pull = pull * self.lambda_ if self.gradient_check else pull / (1 + counts)
        # DL4J takes the move for a gradient, and so divides it by the size of the batch as well.
        ctx.update(cL=centers + self.alpha * pull / x.shape[0])
        return between + self.lambda_ / 2 * ops.base.sum(offsets**2, axis=-1)

    def _finest_mask(self) -> MaskUnit:
        return "example"
