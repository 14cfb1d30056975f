"""Vertices on Euclidean lengths, for networks that learn embeddings."""

from dataclasses import dataclass

from samediff import ops
from samediff.config import NonNegative
from samediff.errors import ShapeError
from samediff.nn.inputs import InputType, VectorInput
from samediff.nn.layers.axes import INNER_AXES, AnAxis, axis_field, common, needs_all_steps
from samediff.nn.layers.base import Builtin, Context, Params, layer
from samediff.ops.table import Tensor


@layer("l2_distance")
@dataclass(frozen=True)
class L2Distance(Builtin):
    """The Euclidean distance between two inputs, as vectors of size 1: DL4J's `L2Vertex`.

    Masked steps count. Where the inputs are equal, the gradient is 0.
    """

    def output_type(self, *inputs: InputType) -> InputType:
        if len(inputs) != 2:
            raise ShapeError("It measures the distance between two inputs. Give it two.")
        common(inputs, "Its two inputs must have one shape. Match them with a Dense.")
        return VectorInput(1)

    def forward(self, params: Params, a: Tensor, b: Tensor, *, ctx: Context) -> Tensor:
        return ops.base.norm2(a - b, axis=tuple(range(1, a.ndim)))[:, None]

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)


@layer("l2_normalize")
@dataclass(frozen=True, kw_only=True)
class L2Normalize(Builtin):
    """Divide each example by its Euclidean length, or by `eps` if that is larger.

    The length is that of the whole example, masked steps included, or is taken along `axis` only.
    """

    axis: AnAxis | None = None
    eps: NonNegative = 1e-8

    def output_type(self, x: InputType) -> InputType:
        axis_field(x, self.axis or "features")
        return x

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        axes = INNER_AXES[self.axis] if self.axis else tuple(range(1, x.ndim))
        return x / ops.math.maximum(ops.base.norm2(x, axis=axes, keepdims=True), self.eps)

    def _is_causal(self) -> bool:
        return self.axis not in (None, "steps")

    def _memory(self, x: InputType) -> dict[str, int]:
        return {} if self._is_causal() else needs_all_steps(x)
