"""Layers that only rearrange values: DL4J's input preprocessors and its `ReshapeVertex`."""

import math
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Self

from samediff import ops
from samediff.config import Accepts, is_whole, one_of
from samediff.errors import ShapeError
from samediff.nn.inputs import (
    InputType,
    SequenceInput,
    VectorInput,
    axes,
    flat_size,
    of_shape,
    to_inner,
    to_user,
    with_channels,
)
from samediff.nn.layers.axes import needs_all_steps
from samediff.nn.layers.base import Builtin, Context, Params, expect, layer, masked
from samediff.ops.table import Tensor


def _is_short_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and 1 <= len(value) <= 4
    return is_list and all(is_whole(n, -1) and n != 0 for n in value)


_SHAPE = Accepts(
    "one to four sizes without the batch, of which one may be -1, such as (3, 8, 8)",
    lambda v: _is_short_list(v) and v.count(-1) <= 1,
    lambda v: tuple(map(int, v)),
)
_AXES = Accepts(
    "the axes of one example, counted from 1, in a new order, such as (2, 1)",
    lambda v: _is_short_list(v) and sorted(v) == [*range(1, len(v) + 1)],
    lambda v: tuple(map(int, v)),
)
_FRAME = Accepts(
    "images, volumes or vectors with all their sizes, such as nn.ImageInput(32, 32, 3)",
    lambda v: isinstance(v, InputType) and not isinstance(v, SequenceInput) and all(v.shape),
)


@dataclass(frozen=True, kw_only=True)
class Reshaping(Builtin):
    """A layer that rearranges its input as the user lays it out, and so must know its type."""

    _given: ClassVar[InputType]

    def _placed(self, x: InputType) -> Self:
        """A copy that knows the type of its first input. The network runs this one."""
        twin = copy(self)
        twin._set("_given", x)
        return twin

    def _is_causal(self) -> bool:
        return hasattr(self, "_given") and not isinstance(self._given, SequenceInput)


def _result(shape: tuple[int | None, ...], channels_last: bool | None, x: InputType) -> InputType:
    inherited = getattr(x, "channels_last", False)
    return of_shape(shape, inherited if channels_last is None else channels_last)


@layer("flatten")
@dataclass(frozen=True)
class Flatten(Reshaping):
    """Each example as a vector, in the order of its layout. Masked steps are kept."""

    def output_type(self, x: InputType) -> InputType:
        return VectorInput(flat_size(x))

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        shape = (-1, size) if (size := flat_size(self._given)) else (x.shape[0], -1)
        return ops.base.reshape(to_user(x, self._given), shape=shape)

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)


@layer("reshape")
@dataclass(frozen=True)
class Reshape(Reshaping):
    """Give each example a new `shape`, whose length says if it is a vector, a sequence and so on.

    The result has the layout of the input, unless `channels_last` states one. `order` is NumPy's,
    "c" or "f". With `across_examples`, the batch has as many rows as its values fill.

    >>> Reshape((2, -1, 3)).output_type(VectorInput(24))
    ImageInput(height=4, width=3, channels=2, channels_last=False)
    """

    shape: Annotated[tuple[int, ...], _SHAPE]
    _: KW_ONLY
    channels_last: bool | None = None
    order: Annotated[str, one_of("an order", ("c", "f"))] = "c"
    across_examples: bool = False

    def output_type(self, x: InputType) -> InputType:
        total, stated = flat_size(x), abs(math.prod(self.shape))
        if self.across_examples:
            if -1 in self.shape:
                raise ShapeError(
                    "With across_examples, the rows are the free size. Replace the -1."
                )
        elif total and (total % stated if -1 in self.shape else total != stated):
            raise ShapeError(
                f"One example has {total} values, which do not fill the shape {self.shape}. "
                "Give the sizes without the batch axis."
            )
        shape = tuple((total and total // stated) if n == -1 else n for n in self.shape)
        return _result(shape, self.channels_last, x)

    def output_mask(self, mask: Tensor) -> Tensor:
        """The mask stays if the number of steps does."""
        x, y = self._given, self.output_type(self._given)
        if self.across_examples or not isinstance(x, SequenceInput):
            return None
        assert isinstance(y, SequenceInput)
        return mask if x.features == y.features else None

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        kind, x = self.output_type(self._given), to_user(x, self._given)
        shape = (-1, *kind.shape) if all(kind.shape) else (x.shape[0], *self.shape)
        if self.order == "f":
            return to_inner(ops.base.transpose(ops.base.transpose(x).reshape(shape[::-1])), kind)
        return to_inner(ops.base.reshape(x, shape=shape), kind)

    def _mixes_examples(self) -> bool:
        return self.across_examples

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)


@layer("permute")
@dataclass(frozen=True)
class Permute(Reshaping):
    """Reorder the axes of each example. They count from 1, as the input lays them out.

    The result is read in the layout of the input, unless `channels_last` states one. So
    `Permute((2, 1))` exchanges features and steps, while `Permute((2, 1), channels_last=True)`
    changes the layout of channels-first sequences.
    """

    axes: Annotated[tuple[int, ...], _AXES]
    _: KW_ONLY
    channels_last: bool | None = None

    def output_type(self, x: InputType) -> InputType:
        if len(self.axes) != len(x.shape):
            raise ShapeError(
                f"It has an order for {len(self.axes)} axes, but one example has {len(x.shape)}. "
                "List each axis but the batch."
            )
        return _result(tuple(x.shape[axis - 1] for axis in self.axes), self.channels_last, x)

    def output_mask(self, mask: Tensor) -> Tensor:
        """The mask stays if the steps are still the steps."""
        return mask if self._keeps_meaning(self._given) else None

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        y = ops.base.permute(to_user(x, self._given), axes=(0, *self.axes))
        return to_inner(y, self.output_type(self._given))

    def _keeps_meaning(self, x: InputType) -> bool:
        return axes(self.output_type(x)) == tuple(axes(x)[axis - 1] for axis in self.axes)

    def _memory(self, x: InputType) -> dict[str, int]:
        return {} if self._keeps_meaning(x) else needs_all_steps(x)


@layer("split_frames")
@dataclass(frozen=True)
class SplitFrames(Reshaping):
    """Make each step of a sequence an example of the type `frame`, until `JoinFrames`.

    The features of a step are one frame, flattened. The rows are the first steps of all
    sequences, then their second steps, and so on.
    """

    frame: Annotated[InputType, _FRAME]

    def output_type(self, x: InputType) -> InputType:
        features = expect(x, SequenceInput, "For one image in each row, use Reshape.").features
        if features not in (None, flat_size(self.frame)):
            raise ShapeError(
                f"A frame of {self.frame} has {flat_size(self.frame)} values, but a step has "
                f"{features}. Give each step one frame, flattened."
            )
        return self.frame

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        by_step = ops.base.permute(x, axes=(1, 0, 2))
        return to_inner(ops.base.reshape(by_step, shape=(-1, *self.frame.shape)), self.frame)

    def _mixes_examples(self) -> bool:
        return True


@layer("join_frames")
@dataclass(frozen=True)
class JoinFrames(Reshaping):
    """Undo `SplitFrames`: each frame, flattened, is a step again.

    Its second source is the sequence that was split, whose steps, layout and mask it gives back.
    A `MultiLayerNetwork` finds that source. Frames that are vectors become 0 at masked steps.
    """

    def output_type(self, x: InputType, like: InputType | None = None) -> InputType:
        if not isinstance(like, SequenceInput):
            raise ShapeError("Give it what SplitFrames read as its second source.")
        return with_channels(like, flat_size(x))

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The mask of the sequence that was split."""
        return masks[1]

    def forward(self, params: Params, x: Tensor, like: Tensor, *, ctx: Context) -> Tensor:
        shape = (like.shape[1], like.shape[0], flat_size(self._given) or -1)
        y = ops.base.permute(ops.base.reshape(to_user(x, self._given), shape=shape), axes=(1, 0, 2))
        # In DL4J the mask reaches the dense layers between the two, and not the convolutions.
        return masked(y, ctx.masks[1]) if x.ndim == 2 else y
