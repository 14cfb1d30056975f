"""Layers that repeat, add, remove or regroup cells."""

from dataclasses import dataclass

from samediff import ops
from samediff.arrays import Array
from samediff.config import Count
from samediff.errors import DataError, ShapeError
from samediff.nn.inputs import InputType, channels, with_sizes
from samediff.nn.layers.base import Context, Params, is_padded_at_end, layer
from samediff.nn.layers.spatial import Spatial, per_axis, resized
from samediff.ops.table import Tensor
from samediff.ops.windows import AXES, Margins, Sizes, border, sizes

_Edges = int | tuple[int | tuple[int, int], ...]
"""One number, or for each axis a number or `(before, after)`."""


@dataclass(frozen=True)
class Upsampling(Spatial):
    """Repeat each cell `size` times along each axis."""

    size: Sizes = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("size", per_axis(self._axes))

    def output_type(self, x: InputType) -> InputType:
        pairs = zip(self._extents(x), sizes(self._axes).tidy(self.size), strict=True)
        return resized(x, (extent and extent * times for extent, times in pairs))

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        upsample = (ops.cnn.upsampling1d, ops.cnn.upsampling2d, ops.cnn.upsampling3d)
        return upsample[self._axes - 1](x, scale=self.size, channels_last=True)

    def output_mask(self, *masks: Tensor) -> Tensor:
        return None if masks[0] is None else ops.base.repeat(masks[0], repeats=self.size, axis=1)


@layer("upsampling1d")
@dataclass(frozen=True)
class Upsampling1D(Upsampling):
    """Repeat each step, and its mask, `size` times."""

    _axes = 1


@layer("upsampling2d")
@dataclass(frozen=True)
class Upsampling2D(Upsampling):
    """Repeat each row and column `size` times."""

    _axes = 2


@layer("upsampling3d")
@dataclass(frozen=True)
class Upsampling3D(Upsampling):
    """Repeat each plane, row and column `size` times."""

    _axes = 3


def _check_ends(margins: Margins, mask: Array, title: str) -> None:
    if margins[0][1] and not is_padded_at_end(mask):
        raise DataError(
            f"{title} changes the end of each sequence, so it needs masks with all real steps "
            "first, but got one with a 0 before a 1. Pad at the end."
        )


@dataclass(frozen=True)
class ZeroPadding(Spatial):
    """Add zeros around the data."""

    padding: _Edges = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("padding", border(self._axes))

    @property
    def _margins(self) -> Margins:
        margins: Margins = border(self._axes).tidy(self.padding)
        return margins

    def output_type(self, x: InputType) -> InputType:
        pairs = zip(self._extents(x), self._margins, strict=True)
        return resized(x, (extent and extent + sum(cells) for extent, cells in pairs))

    def check_mask(self, mask: Array, title: str) -> None:
        _check_ends(self._margins, mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.base.pad(x, padding=((0, 0), *self._margins, (0, 0)))

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Each sequence grows by the zeros of both ends, as it would without a mask."""
        padding = ((0, 0), (sum(self._margins[0]), 0))
        return None if masks[0] is None else ops.base.pad(masks[0], padding=padding, value=1)


@layer("zero_padding1d")
@dataclass(frozen=True)
class ZeroPadding1D(ZeroPadding):
    """Add steps of zeros: one number for both ends, or `(before, after)`."""

    _axes = 1


@layer("zero_padding2d")
@dataclass(frozen=True)
class ZeroPadding2D(ZeroPadding):
    """Add rows and columns of zeros: a number, or for each axis a number or `(before, after)`."""

    _axes = 2


@layer("zero_padding3d")
@dataclass(frozen=True)
class ZeroPadding3D(ZeroPadding):
    """`ZeroPadding2D` for volumes."""

    _axes = 3


@dataclass(frozen=True)
class Cropping(Spatial):
    """Cut cells off the edges."""

    cropping: _Edges = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("cropping", border(self._axes))

    @property
    def _margins(self) -> Margins:
        margins: Margins = border(self._axes).tidy(self.cropping)
        return margins

    def output_type(self, x: InputType) -> InputType:
        pairs = list(zip(self._extents(x), map(sum, self._margins), strict=True))
        for name, (extent, cut) in zip(AXES[self._axes], pairs, strict=True):
            if extent and cut >= extent:
                raise ShapeError(f"It cuts {cut} cells from a {name} of only {extent}. Crop less.")
        return resized(x, (extent and extent - cut for extent, cut in pairs))

    def check_mask(self, mask: Array, title: str) -> None:
        _check_ends(self._margins, mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return x[:, *(slice(before, -after or None) for before, after in self._margins)]

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Each sequence loses the steps of both its own ends, as it would without a mask."""
        return None if masks[0] is None else masks[0][:, sum(self._margins[0]) :]


@layer("cropping1d")
@dataclass(frozen=True)
class Cropping1D(Cropping):
    """Remove steps: one number for both ends, or `(before, after)`."""

    _axes = 1


@layer("cropping2d")
@dataclass(frozen=True)
class Cropping2D(Cropping):
    """Remove rows and columns: a number, or for each axis a number or `(before, after)`."""

    _axes = 2


@layer("cropping3d")
@dataclass(frozen=True)
class Cropping3D(Cropping):
    """`Cropping2D` for volumes."""

    _axes = 3


@layer("space_to_depth")
@dataclass(frozen=True)
class SpaceToDepth(Spatial):
    """Make each square of `block` by `block` pixels one pixel, with all their channels."""

    block: Count = 2

    _axes = 2

    def output_type(self, x: InputType) -> InputType:
        extents, count = self._extents(x), channels(x)
        if any(extent and extent % self.block for extent in extents):
            raise ShapeError(
                f"Its height and width must be multiples of {self.block}. Put a ZeroPadding2D or "
                "a Cropping2D before it."
            )
        blocks = (extent and extent // self.block for extent in extents)
        return with_sizes(x, (count and count * self.block**2, *blocks))

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.space_to_depth(x, block=self.block, channels_last=True)
