"""Vertices between sequences and vectors. A second source lends them its steps and its mask."""

from dataclasses import dataclass

from samediff import ops
from samediff.errors import ShapeError
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, with_channels
from samediff.nn.layers.axes import needs_all_steps
from samediff.nn.layers.base import Builtin, Context, Params, expect, layer, masked
from samediff.ops.table import Tensor


@dataclass(frozen=True, kw_only=True)
class ByMask(Builtin):
    """A vertex that goes by the mask of its last source, unless `masked` is False."""

    masked: bool = True

    def _sequence(self, x: InputType, like: InputType | None) -> SequenceInput:
        x = expect(x, SequenceInput, "Put it after a layer that gives them.")
        if like is None:
            return x
        if not self.masked:
            raise ShapeError("With masked=False it has no use for a second source. Remove one.")
        steps = expect(like, SequenceInput, "Its second source lends it a mask.").steps
        if steps and x.steps and steps != x.steps:
            raise ShapeError(
                "The mask of its second source must have the steps of the first. Leave the second "
                "out to use the first one's own mask."
            )
        return x

    def _mask(self, ctx: Context) -> Tensor:
        return ctx.masks[-1] if self.masked else None

    def _is_causal(self) -> bool:
        return self.masked


@layer("last_step")
@dataclass(frozen=True, kw_only=True)
class LastStep(ByMask):
    """The last unmasked step of each sequence: DL4J's `LastTimeStepVertex`.

    A sequence that is all padding gives its first step.
    """

    def output_type(self, x: InputType, like: InputType | None = None) -> InputType:
        return VectorInput(self._sequence(x, like).features)

    def forward(self, params: Params, x: Tensor, like: Tensor = None, *, ctx: Context) -> Tensor:
        if (mask := self._mask(ctx)) is None:
            return x[:, -1]
        last = ops.base.argmax(_counts(mask), axis=1)
        return ops.base.take_along_axis(x, last[:, None, None], axis=1)[:, 0]


@layer("reverse_time_series")
@dataclass(frozen=True, kw_only=True)
class ReverseTimeSeries(ByMask):
    """Reverse the unmasked steps of each sequence. Masked steps keep their places, and become 0."""

    def output_type(self, x: InputType, like: InputType | None = None) -> InputType:
        return self._sequence(x, like)

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The mask of the first source, not reversed."""
        return masks[0]

    def forward(self, params: Params, x: Tensor, like: Tensor = None, *, ctx: Context) -> Tensor:
        if (mask := self._mask(ctx)) is None:
            return x[:, ::-1]
        counts, real_first = _counts(mask), ops.base.argsort(1 - mask, axis=1)
        total = counts[:, -1:]
        mirrored = ops.base.where(mask, total - counts, 0)
        steps = ops.base.take_along_axis(real_first, mirrored, axis=1)
        return masked(ops.base.take_along_axis(x, steps[..., None], axis=1), mask)

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)


@layer("duplicate_to_time_series")
@dataclass(frozen=True)
class DuplicateToTimeSeries(Builtin):
    """Repeat vectors for each step of a second source, whose layout and mask the result has."""

    def output_type(self, x: InputType, like: InputType | None = None) -> InputType:
        if not isinstance(x, VectorInput) or not isinstance(like, SequenceInput):
            raise ShapeError(
                "It takes vectors, and then sequences that tell it the steps. Write "
                '(nn.DuplicateToTimeSeries(), "vectors", "sequences"), or use RepeatVector(n).'
            )
        return with_channels(like, x.size)

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The mask of the second source."""
        return masks[1]

    def forward(self, params: Params, x: Tensor, like: Tensor, *, ctx: Context) -> Tensor:
        return x[:, None] + ops.base.zeros_like(like[..., :1])

    def _is_causal(self) -> bool:
        return True


def _counts(mask: Tensor) -> Tensor:
    """How many real steps there are up to each step, in integers, which half precision is not."""
    return ops.base.cumsum(ops.base.cast(mask, dtype="int32"), axis=1)
