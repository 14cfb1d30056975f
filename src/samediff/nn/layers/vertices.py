"""DL4J's vertices: layers without parameters that join, cut, shift or scale their inputs."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Annotated

from samediff import ops
from samediff.config import Count, number, one_of, whole
from samediff.errors import ConfigError, ShapeError
from samediff.nn.inputs import InputType, with_shape
from samediff.nn.layers.axes import (
    INNER_AXES,
    AnAxis,
    common,
    needs_all_steps,
    size_along,
    with_size,
)
from samediff.nn.layers.base import Builtin, Context, Params, layer
from samediff.ops.table import Tensor

_COMBINE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "product": operator.mul,
    "average": operator.add,
    "max": ops.math.maximum,
}

_Finite = Annotated[float, number("that is finite", lambda v: True)]


@dataclass(frozen=True, kw_only=True)
class Along(Builtin):
    """A vertex that works along one axis, whose name means the same in both layouts."""

    axis: AnAxis = "features"

    def _is_causal(self) -> bool:
        return self.axis != "steps"

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x) if self.axis == "steps" else {}


@layer("merge")
@dataclass(frozen=True)
class Merge(Along):
    """Join the features or channels of the inputs, or another `axis`: DL4J's `MergeVertex`."""

    def output_type(self, *inputs: InputType) -> InputType:
        which = "features or channels" if INNER_AXES[self.axis] == -1 else self.axis
        shared = common(
            [with_size(x, self.axis, None) for x in inputs],
            f"Its inputs may differ only in their number of {which}. Pool the others "
            "to one shape first; GlobalPool makes vectors.",
        )
        counts = [size_along(x, self.axis) or 0 for x in inputs]
        return with_size(shared, self.axis, sum(counts) if all(counts) else None)

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Along the steps, the masks are joined too."""
        if self.axis != "steps" or any(mask is None for mask in masks):
            return super().output_mask(*masks)
        return ops.base.concat(*masks, axis=1)

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        return ops.base.concat(*inputs, axis=INNER_AXES[self.axis])


@layer("subset")
@dataclass(frozen=True)
class Subset(Along):
    """The features or channels `start:stop`, or that part of another `axis`.

    As in a slice, `stop` is left out: DL4J's `SubsetVertex(2, 4)` is `Subset(2, 5)`.
    """

    start: Annotated[int, whole(0)]
    stop: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop <= self.start:
            raise ConfigError(
                f"Subset({self.start}, {self.stop}) would be empty, since `stop` is left out. "
                "Make `stop` larger than `start`."
            )

    def output_type(self, x: InputType) -> InputType:
        if (size := size_along(x, self.axis)) and size < self.stop:
            raise ShapeError(
                f"It takes {self.start}:{self.stop} of only {size}. Make `stop` at most {size}."
            )
        return with_size(x, self.axis, self.stop - self.start)

    def output_mask(self, mask: Tensor) -> Tensor:
        """Along the steps, the mask is cut too."""
        return mask if mask is None or self.axis != "steps" else mask[:, self.start : self.stop]

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        after = [slice(None)] * (-1 - INNER_AXES[self.axis])
        return x[(..., slice(self.start, self.stop), *after)]


@dataclass(frozen=True, kw_only=True)
class _ByValue(Builtin):
    def _is_causal(self) -> bool:
        return True


@layer("element_wise")
@dataclass(frozen=True)
class ElementWise(_ByValue):
    """Combine inputs by "add", "subtract", "product", "average" or "max".

    They have one shape, except that an axis of size 1 is repeated to match the others.
    """

    mode: Annotated[str, one_of("a way to combine", _COMBINE)] = "add"

    def output_type(self, *inputs: InputType) -> InputType:
        if self.mode == "subtract" and len(inputs) != 2:
            raise ShapeError("It subtracts the second of two inputs from the first. Give it two.")
        shared = common(
            [with_shape(x, tuple(None if n == 1 else n for n in x.shape)) for x in inputs],
            "Its inputs must have one shape, but for axes of size 1. Match them with a Dense or a "
            "1x1 Conv2D.",
        )
        axes = zip(shared.shape, *(x.shape for x in inputs), strict=True)
        return with_shape(shared, tuple(1 if {*each} == {1} else n for n, *each in axes))

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        result = reduce(_COMBINE[self.mode], inputs)
        return result / len(inputs) if self.mode == "average" else result


@layer("shift")
@dataclass(frozen=True)
class Shift(_ByValue):
    """Add `amount` to every value."""

    amount: _Finite

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return x + self.amount


@layer("scale")
@dataclass(frozen=True)
class Scale(_ByValue):
    """Multiply every value by `factor`."""

    factor: _Finite

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return x * self.factor
