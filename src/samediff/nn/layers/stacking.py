"""Vertices along the examples, by which several inputs share the layers between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated

from samediff import ops
from samediff.config import Count, whole
from samediff.errors import ConfigError, DataError
from samediff.nn.inputs import InputType, SequenceInput
from samediff.nn.layers.axes import common, with_size
from samediff.nn.layers.base import Builtin, Context, Params, layer
from samediff.ops.table import Tensor, is_symbolic

_ONE_SHAPE = "Its inputs must have one shape; only sequences may differ, in their steps."


def _stacked_steps(parts: Sequence[Tensor]) -> Tensor:
    """Stack sequences or their masks, with zeros after the shorter ones."""
    lengths = [part.shape[1] for part in parts]
    longest = reduce(ops.math.maximum, lengths) if any(map(is_symbolic, lengths)) else max(lengths)

    def padded(x: Tensor, steps: Tensor) -> Tensor:
        return ops.base.pad(x, padding=((0, 0), (0, longest - steps), (0, 0))[: x.ndim])

    return ops.base.concat(*map(padded, parts, lengths))


@layer("stack")
@dataclass(frozen=True)
class Stack(Builtin):
    """All examples of the first input, then all of the second, and so on, as one batch.

    Sequences are padded with zeros to the longest, and their masks are stacked too.
    """

    def output_type(self, *inputs: InputType) -> InputType:
        sequences = [x for x in inputs if isinstance(x, SequenceInput)]
        if len(sequences) < len(inputs):
            return common(inputs, _ONE_SHAPE)
        shared = common([with_size(x, "steps", None) for x in inputs], _ONE_SHAPE)
        steps = [x.steps or 0 for x in sequences]
        return with_size(shared, "steps", max(steps) if all(steps) else None)

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The masks, stacked. All inputs must have one, or none."""
        missing = [number for number, mask in enumerate(masks) if mask is None]
        if 0 < len(missing) < len(masks):
            raise DataError(
                f"Stack needs a mask for all of its inputs or for none, but input {missing[0]} has "
                "none. Give each sequence a mask, of ones where nothing is padded."
            )
        return None if missing else _stacked_steps(masks)

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        return _stacked_steps(inputs) if inputs[0].ndim == 3 else ops.base.concat(*inputs)

    def _mixes_examples(self) -> bool:
        return True


@layer("unstack")
@dataclass(frozen=True)
class Unstack(Builtin):
    """Part `index` of a batch that is cut into `parts` of one size, which undoes `Stack`."""

    index: Annotated[int, whole(0)]
    parts: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.index >= self.parts:
            raise ConfigError(
                f"`index` of Unstack must be below parts={self.parts}, but got {self.index}. "
                "Number the parts from 0."
            )

    def output_mask(self, mask: Tensor) -> Tensor:
        """The same part of the mask."""
        return None if mask is None else self._part(mask)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return self._part(x)

    def _part(self, x: Tensor) -> Tensor:
        rows = x.shape[0] // self.parts
        return x[self.index * rows : (self.index + 1) * rows]

    def _is_causal(self) -> bool:
        return True

    def _mixes_examples(self) -> bool:
        return True
