"""DL4J's vertices: layers without parameters that join, shift or scale their inputs."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Annotated

from samediff import ops
from samediff.config import number, one_of
from samediff.errors import ShapeError
from samediff.nn.inputs import InputType, channels, unify, with_channels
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


def _common(inputs: list[InputType], problem: str) -> InputType:
    common = inputs[0]
    for other in inputs[1:]:
        if (both := unify(common, other)) is None:
            raise ShapeError(problem)
        common = both
    return common


@layer("merge")
@dataclass(frozen=True)
class Merge(Builtin):
    """Join the features, or the channels, of the inputs: DL4J's `MergeVertex`."""

    def output_type(self, *inputs: InputType) -> InputType:
        common = _common(
            [with_channels(x, None) for x in inputs],
            "Its inputs may differ only in their number of features or channels. Pool the others "
            "to one shape first; GlobalPool makes vectors.",
        )
        counts = [channels(x) or 0 for x in inputs]
        return with_channels(common, sum(counts) if all(counts) else None)

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        return ops.base.concat(*inputs, axis=-1)


@layer("element_wise")
@dataclass(frozen=True)
class ElementWise(Builtin):
    """Combine inputs of one shape by "add", "subtract", "product", "average" or "max"."""

    mode: Annotated[str, one_of("a way to combine", _COMBINE)] = "add"

    def output_type(self, *inputs: InputType) -> InputType:
        if self.mode == "subtract" and len(inputs) != 2:
            raise ShapeError("It subtracts the second of two inputs from the first. Give it two.")
        return _common(
            [*inputs], "Its inputs must have one shape. Match them with a Dense or a 1x1 Conv2D."
        )

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        result = reduce(_COMBINE[self.mode], inputs)
        return result / len(inputs) if self.mode == "average" else result


@layer("shift")
@dataclass(frozen=True)
class Shift(Builtin):
    """Add `amount` to every value."""

    amount: _Finite

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return x + self.amount


@layer("scale")
@dataclass(frozen=True)
class Scale(Builtin):
    """Multiply every value by `factor`."""

    factor: _Finite

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return x * self.factor
