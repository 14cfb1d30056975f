"""The types of what enters a network and flows between its layers. A size of None is free."""

import dataclasses
import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from samediff import ops
from samediff.config import Config, Count, registry
from samediff.ops.table import Tensor

_input = registry("input")


@dataclass(frozen=True)
class InputType(Config):
    """The base of `VectorInput`, `SequenceInput`, `ImageInput` and `VolumeInput`."""

    _noun: ClassVar[str]
    _fields: ClassVar[tuple[str, ...]]
    """The fields that hold sizes, in the order of the channels-first layout."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape of one example, as the user lays it out."""
        return tuple(getattr(self, axis) for axis in axes(self))

    def __str__(self) -> str:
        return f"{self._noun} {shape_text(self)}"


@_input("vector")
@dataclass(frozen=True)
class VectorInput(InputType):
    """Rows of numbers: `(batch, size)`."""

    size: Count | None

    _noun = "vectors"
    _fields = ("size",)


@_input("sequence")
@dataclass(frozen=True)
class SequenceInput(InputType):
    """Sequences: `(batch, features, steps)`, or `(batch, steps, features)` if `channels_last`."""

    features: Count | None
    steps: Count | None = None
    _: KW_ONLY
    channels_last: bool = False

    _noun = "sequences"
    _fields = ("features", "steps")


@_input("image")
@dataclass(frozen=True)
class ImageInput(InputType):
    """Images: `(batch, channels, height, width)`, or `(batch, height, width, channels)`.

    A network also takes each image flattened to a row, in the same order.
    """

    height: Count | None
    width: Count | None
    channels: Count | None
    _: KW_ONLY
    channels_last: bool = False

    _noun = "images"
    _fields = ("channels", "height", "width")


@_input("volume")
@dataclass(frozen=True)
class VolumeInput(InputType):
    """Volumes: `(batch, channels, depth, height, width)`, or with the channels last."""

    depth: Count | None
    height: Count | None
    width: Count | None
    channels: Count | None
    _: KW_ONLY
    channels_last: bool = False

    _noun = "volumes"
    _fields = ("channels", "depth", "height", "width")


def is_channels_last(kind: InputType) -> bool:
    """Whether the user's layout is the one that built-in layers compute in."""
    return getattr(kind, "channels_last", True)


def axes(kind: InputType) -> tuple[str, ...]:
    """The names of the axes of one example, in the user's order."""
    first, *rest = kind._fields
    return (*rest, first) if is_channels_last(kind) else (first, *rest)


def shape_text(kind: InputType) -> str:
    """The shape of a batch, with a name for each free size.

    >>> shape_text(SequenceInput(3))
    '(batch, 3, steps)'
    """
    return f"(batch, {', '.join(str(getattr(kind, axis) or axis) for axis in axes(kind))})"


def channels(kind: InputType) -> int | None:
    """The number of features in a row or a step, or of channels in an image."""
    count: int | None = getattr(kind, kind._fields[0])
    return count


def extents(kind: InputType) -> tuple[int | None, ...]:
    """The sizes along time or space."""
    return tuple(getattr(kind, axis) for axis in kind._fields[1:])


def with_channels(kind: InputType, count: int | None) -> InputType:
    """`kind` with another number of features or channels."""
    return with_sizes(kind, (count,))


def with_sizes(kind: InputType, sizes: tuple[int | None, ...]) -> InputType:
    """`kind` with its first sizes replaced, counting in the channels-first layout."""
    return dataclasses.replace(kind, **dict(zip(kind._fields, sizes, strict=False)))


def with_shape(kind: InputType, shape: tuple[int | None, ...]) -> InputType:
    """`kind` with the sizes of one example, given in the user's layout."""
    return dataclasses.replace(kind, **dict(zip(axes(kind), shape, strict=True)))


def all_sizes(kind: InputType) -> tuple[int | None, ...]:
    """The sizes of one example in the channels-first layout."""
    return (channels(kind), *extents(kind))


def of_shape(shape: tuple[int | None, ...], channels_last: bool) -> InputType:
    """The type whose examples have this shape, of one to four axes."""
    kinds = (
        VectorInput(None),
        SequenceInput(None, channels_last=channels_last),
        ImageInput(None, None, None, channels_last=channels_last),
        VolumeInput(None, None, None, None, channels_last=channels_last),
    )
    return with_shape(kinds[len(shape) - 1], shape)


def flat_size(kind: InputType) -> int | None:
    """The number of values in one example."""
    return math.prod(size or 0 for size in kind.shape) or None


def flattened(kind: InputType) -> InputType:
    """Images and volumes as vectors; any other type as it is."""
    return VectorInput(flat_size(kind)) if isinstance(kind, ImageInput | VolumeInput) else kind


def fits(shape: tuple[int, ...], kind: InputType) -> bool:
    """Whether an example of this shape, in the user's layout, is of this type."""
    sizes = zip(shape, kind.shape, strict=False)
    return len(shape) == len(kind.shape) and all(n and want in (None, n) for n, want in sizes)


def unify(a: InputType, b: InputType) -> InputType | None:
    """The type that has the known sizes of both, or None if they conflict."""
    if type(a) is not type(b) or is_channels_last(a) != is_channels_last(b):
        return None
    pairs = list(zip(a.shape, b.shape, strict=True))
    if any(x and y and x != y for x, y in pairs):
        return None
    return with_shape(a, tuple(x or y for x, y in pairs))


def to_inner(x: Tensor, kind: InputType) -> Tensor:
    """From the user's layout to channels-last."""
    if is_channels_last(kind):
        return x
    return ops.base.permute(x, axes=(0, *range(2, len(kind.shape) + 1), 1))


def to_user(x: Tensor, kind: InputType) -> Tensor:
    """From channels-last to the user's layout."""
    if is_channels_last(kind):
        return x
    last = len(kind.shape)
    return ops.base.permute(x, axes=(0, last, *range(1, last)))
