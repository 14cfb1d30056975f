"""Capsule layers, after Sabour, Frosst and Hinton, "Dynamic Routing Between Capsules" (2017).

As in DL4J, capsules travel as sequences with a feature for each capsule and a step for each of its
dimensions: `(batch, capsules, dimensions)`, unless the network is channels-last.
"""

import math
from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.arrays import Array
from samediff.config import Count, NonNegative
from samediff.errors import ConfigError, DataError, ShapeError
from samediff.nn.inputs import (
    InputType,
    SequenceInput,
    VectorInput,
    extents,
    is_channels_last,
    with_sizes,
)
from samediff.nn.layers.base import (
    Builtin,
    Context,
    Params,
    Weighted,
    expect,
    known_channels,
    layer,
)
from samediff.nn.layers.spatial import Sliding
from samediff.nn.params import Param
from samediff.ops.table import Tensor
from samediff.ops.windows import Sizes

_EPS = 1e-5


def _squash(x: Tensor) -> Tensor:
    """Give each vector along the last axis a length below 1."""
    squared = ops.base.sum(x * x, axis=-1, keepdims=True)
    return x * squared / ((1 + squared) * ops.math.sqrt(squared + _EPS))


def _as_steps(capsules: Tensor) -> Tensor:
    return ops.base.permute(capsules, axes=(0, 2, 1))


def _capsules(x: InputType) -> SequenceInput:
    return expect(x, SequenceInput, "Put a PrimaryCapsules layer before it.")


def _masks_error(title: str) -> DataError:
    return DataError(f"{title} got a mask, but capsules have no padding. Leave the mask out.")


@layer("primary_capsules")
@dataclass(frozen=True)
class PrimaryCapsules(Sliding, Weighted):
    """Make capsules of images: `channels` of them, each of `dimensions` values, for each window.

    A convolution, with a ReLU of slope `leak` below 0 if `relu`, is flattened channels first, cut
    into capsules and squashed. `capsules` states their number, if the images' size is free.
    """

    dimensions: Count
    channels: Count = 32
    _: KW_ONLY
    kernel: Sizes = 9
    stride: Sizes = 2
    padding: Sizes | str = 0
    dilation: Sizes = 1
    strict: bool = False
    bias: bool = True
    relu: bool = False
    leak: NonNegative = 0.0
    capsules: Count | None = None

    _axes = 2

    _scores_penalties = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.leak and not self.relu:
            raise ConfigError(
                f"PrimaryCapsules got leak={self.leak}, but has no ReLU. Add relu=True."
            )

    def output_type(self, x: InputType) -> InputType:
        count = self.channels * math.prod(size or 0 for size in extents(super().output_type(x)))
        if count and self.capsules not in (None, count):
            raise ShapeError(
                f"That makes {count} capsules, but it has capsules={self.capsules}. Give it images "
                "of the size that it was built for, or leave `capsules` out."
            )
        last = is_channels_last(x)
        return SequenceInput(count or self.capsules, self.dimensions, channels_last=last)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        window, n_in, n_out = self._window(), known_channels(x), self.channels * self.dimensions
        weights = {"weight": Param((*window.kernel, n_in, n_out), fans=self._fans(n_in, n_out))}
        return weights | {"bias": Param((n_out,), 0, regularize=False)} if self.bias else weights

    def _check_mask(self, mask: Array, title: str) -> None:
        raise _masks_error(title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        z = ops.cnn.conv2d(x, params["weight"], params.get("bias"), **self._steps())
        if self.relu:
            z = ops.nn.leaky_relu(z, alpha=self.leak) if self.leak else ops.nn.relu(z)
        count = self.channels * z.shape[1] * z.shape[2]
        capsules = ops.base.permute(z, axes=(0, 3, 1, 2)).reshape(-1, count, self.dimensions)
        return _as_steps(_squash(capsules))


@layer("capsule")
@dataclass(frozen=True)
class Capsule(Weighted):
    """`capsules` of `dimensions` values each, by routing the input's: DL4J's `CapsuleLayer`.

    Each input capsule votes for each output. In each of `routings` rounds, a vote gains weight by
    how well it agrees with the squashed sum of the votes.
    """

    capsules: Count
    dimensions: Count
    _: KW_ONLY
    routings: Count = 3
    bias: bool = False

    _scores_penalties = False

    def output_type(self, x: InputType) -> InputType:
        return with_sizes(_capsules(x), (self.capsules, self.dimensions))

    def param_specs(self, x: InputType) -> dict[str, Param]:
        count, size, n_out = known_channels(x), _capsules(x).steps, self.capsules * self.dimensions
        if size is None:
            raise ShapeError("It needs the capsules' dimensions. State `steps` in the input type.")
        weights = {"weight": Param((1, count, n_out, size, 1), fans=(count * size, n_out))}
        bias = Param((1, 1, self.capsules, self.dimensions, 1), 0, regularize=False)
        return weights | {"bias": bias} if self.bias else weights

    def _check_mask(self, mask: Array, title: str) -> None:
        raise _masks_error(title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        # The axes: batch, input capsule and its values, output capsule and its dimensions.
        shape = (params["weight"].shape[1], self.capsules, self.dimensions, -1)
        weight = ops.base.reshape(params["weight"], shape=shape)
        votes = ops.base.einsum(x, weight, equation="bvi,iodv->biod")

        def outcome(agreement: Tensor) -> Tensor:
            total = ops.base.sum(ops.nn.softmax(agreement)[..., None] * votes, axis=1)
            return _squash(total + params["bias"][0, ..., 0] if self.bias else total)

        agreement = ops.base.zeros_like(votes[..., 0])
        for _ in range(self.routings - 1):
            agreement = agreement + ops.base.sum(votes * outcome(agreement)[:, None], axis=-1)
        return _as_steps(outcome(agreement))


@layer("capsule_strength")
@dataclass(frozen=True)
class CapsuleStrength(Builtin):
    """The length of each capsule, as vectors: DL4J's `CapsuleStrengthLayer`."""

    def output_type(self, x: InputType) -> InputType:
        return VectorInput(_capsules(x).features)

    def _check_mask(self, mask: Array, title: str) -> None:
        raise _masks_error(title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.base.norm2(x, axis=1)
