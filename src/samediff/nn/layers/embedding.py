"""Layers that look ids up in a table."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from samediff import ops
from samediff.arrays import Array
from samediff.config import Accepts, Count, is_whole
from samediff.errors import DataError, ShapeError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, channels, with_channels
from samediff.nn.layers.base import Context, Params, Weighted, expect, layer, masked
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_MOST_ROWS = 2**24  # Ids travel as floats, and float32 skips whole numbers beyond this.
_ROWS = Accepts(
    f"a whole number from 1 to {_MOST_ROWS:,}", lambda v: is_whole(v, 1) and v <= _MOST_ROWS, int
)


@dataclass(frozen=True)
class Lookup(Weighted):
    """What the two embeddings share. Their ids are checked before a batch runs."""

    n_in: Annotated[int, _ROWS]
    n_out: Count
    _: KW_ONLY
    activation: AnActivation = "identity"
    bias: bool = False

    def output_type(self, x: InputType) -> InputType:
        if channels(x) != 1:
            raise ShapeError(
                "It takes ids, not one-hot rows. Declare VectorInput(1) for Embedding, or "
                "SequenceInput(1) for EmbeddingSequence."
            )
        return with_channels(x, self.n_out)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        weights = {"W": Param((self.n_in, self.n_out), order="F", fans=(1, self.n_out))}
        return weights | {"b": Param((self.n_out,), 0, regularize=False)} if self.bias else weights

    def _check_ids(self, features: Array, mask: Array | None, title: str) -> None:
        """Raise unless each id, still on the host, is a row of the table or is masked."""
        ids = features.reshape(len(features), max(features.shape[1:]))
        good = (ids >= 0) & (ids < self.n_in)
        if ids.dtype.kind == "f":
            good &= ids == np.floor(ids)
        if mask is not None:
            good |= mask == 0
        if not good.all():
            example, step = np.argwhere(~good)[0]
            raise DataError(
                f"{title} has a table of size {self.n_in}, so it expected ids from 0 to "
                f"{self.n_in - 1}, but example {example} has id {ids[example, step]:.10g}. "
                "Number the ids from 0, and make `n_in` larger than all of them."
            )

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        ids = x[..., 0] if ctx.mask is None else ops.base.where(ctx.mask, x[..., 0], 0)
        z = ops.base.gather(params["W"], ops.base.cast(ids, dtype="int32"))
        return masked(activate(self.activation, z + params["b"] if self.bias else z, ctx), ctx.mask)

    def _is_causal(self) -> bool:
        return True


@layer("embedding")
@dataclass(frozen=True)
class Embedding(Lookup):
    """One of `n_in` rows of `n_out` values for each id of a `VectorInput(1)`."""

    def output_type(self, x: InputType) -> InputType:
        return super().output_type(expect(x, VectorInput, "For sequences, use EmbeddingSequence."))


@layer("embedding_sequence")
@dataclass(frozen=True)
class EmbeddingSequence(Lookup):
    """An `Embedding` of each step of a `SequenceInput(1)`. The ids may be `(batch, steps)`."""

    def output_type(self, x: InputType) -> InputType:
        return super().output_type(expect(x, SequenceInput, "Declare SequenceInput(1)."))
