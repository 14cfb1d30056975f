"""Layers with parameters along any axes of an example, which count from 1 with channels last."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from samediff import ops
from samediff.config import Accepts, Count, NonNegative, is_whole
from samediff.errors import ShapeError
from samediff.nn.inputs import InputType, channels, extents, is_channels_last, of_shape
from samediff.nn.layers.axes import needs_all_steps
from samediff.nn.layers.base import Context, Params, Updated, Weighted, known_channels, layer
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_Numbers = Annotated[
    tuple[int, ...],
    Accepts(
        "a tuple of whole numbers of at least 1",
        lambda v: isinstance(v, tuple | list) and all(is_whole(n, 1) for n in v),
        lambda v: tuple(map(int, v)),
    ),
]
_EQUATION = Accepts(
    'an equation for the input and the weights, with the batch first, such as "abc,cd->abd"',
    lambda v: isinstance(v, str) and bool(re.fullmatch(r"(\w)\w+,\w+->\1\w{1,4}", v, re.ASCII)),
)


def _sizes(x: InputType) -> tuple[int | None, ...]:
    return (*extents(x), channels(x))


@layer("axis_norm")
@dataclass(frozen=True)
class AxisNorm(Updated):
    """Standardize each example over `axes`; then scale by `gamma` and shift by `beta` along them.

    Unless `centered`, it only divides by the root mean square.
    """

    axes: _Numbers
    _: KW_ONLY
    eps: NonNegative = 1e-5
    centered: bool = True
    scale: bool = True
    shift: bool = True

    def param_specs(self, x: InputType) -> dict[str, Param]:
        sizes = _sizes(x)
        if not self.axes or max(self.axes) > len(sizes):
            raise ShapeError(f"`axes` is {self.axes}. List some of the axes 1 to {len(sizes)}.")
        shape = tuple(size or 0 if n in self.axes else 1 for n, size in enumerate(sizes, 1))
        return _affine(shape, self.scale, self.shift)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        x = x - ops.base.mean(x, axis=self.axes, keepdims=True) if self.centered else x
        return _scaled(params, _by_root_mean_square(x, self.axes, self.eps))

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x) if 1 in self.axes else {}


@layer("group_norm")
@dataclass(frozen=True)
class GroupNorm(Updated):
    """Standardize each of `groups` runs of channels, over them and all of time or space."""

    groups: Count
    _: KW_ONLY
    eps: NonNegative = 1e-5
    scale: bool = True
    shift: bool = True

    def param_specs(self, x: InputType) -> dict[str, Param]:
        if (count := known_channels(x)) % self.groups:
            raise ShapeError(f"{self.groups} groups do not divide {count} channels. Change either.")
        return _affine((count,), self.scale, self.shift)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        shape: Any = (x.shape[0], -1, self.groups, x.shape[-1] // self.groups)
        runs = ops.base.reshape(x, shape=shape)
        runs -= ops.base.mean(runs, axis=(1, 3), keepdims=True)
        runs = _by_root_mean_square(runs, (1, 3), self.eps)
        return _scaled(params, ops.base.reshape(runs, shape=x.shape))

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)


def _affine(shape: tuple[int, ...], scale: bool, shift: bool) -> dict[str, Param]:
    starts = ({"gamma": 1} if scale else {}) | ({"beta": 0} if shift else {})
    return {name: Param(shape, start, regularize=False) for name, start in starts.items()}


def _by_root_mean_square(x: Tensor, axes: tuple[int, ...], eps: float) -> Tensor:
    return x * ops.math.rsqrt(ops.base.mean(x * x, axis=axes, keepdims=True) + eps)


def _scaled(params: Params, x: Tensor) -> Tensor:
    x = x * params["gamma"] if "gamma" in params else x
    return x + params["beta"] if "beta" in params else x


@layer("einsum")
@dataclass(frozen=True)
class Einsum(Weighted):
    """`einsum(equation, x, W) + b`, for weights of `shape`, and a bias if it has a `bias_shape`."""

    equation: Annotated[str, _EQUATION]
    shape: _Numbers
    _: KW_ONLY
    bias_shape: _Numbers | None = None

    def output_type(self, x: InputType) -> InputType:
        given, weights, result = re.split(",|->", self.equation)
        own = dict(zip(weights, self.shape, strict=False))
        sizes = dict(zip(given[1:], _sizes(x), strict=False))
        if (
            (len(given) - 1, len(weights)) != (len(x.shape), len(self.shape))
            or any(sizes.get(letter) not in (None, size) for letter, size in own.items())
            or not {*result[1:]} <= {*own, *sizes}
        ):
            raise ShapeError(
                f"That and weights of the shape {self.shape} do not fit {self.equation!r}. "
                "Give each axis a letter, and each letter one size."
            )
        *space, last = ((sizes | own)[letter] for letter in result[1:])
        pairs = zip(reversed(self.bias_shape or ()), [last, *space[::-1], *[0] * 4], strict=False)
        if any(size not in (1, wanted) for size, wanted in pairs):
            raise ShapeError(f"`bias_shape` must broadcast to {(*space, last)}. Change it.")
        channels_last = is_channels_last(x)
        return of_shape((*space, last) if channels_last else (last, *space), channels_last)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        bias = {"b": Param(self.bias_shape, 0, regularize=False)} if self.bias_shape else {}
        return {"W": Param(self.shape)} | bias

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The mask stays if the steps do."""
        given, _, result = re.split(",|->", self.equation)
        return masks[0] if len(given) == len(result) == 3 and given[1] == result[1] else None

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        y = ops.base.einsum(x, params["W"], equation=self.equation)
        return y + params["b"] if self.bias_shape else y

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)
