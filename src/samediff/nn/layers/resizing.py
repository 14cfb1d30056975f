"""Layers that repeat, add, remove or regroup cells."""

from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.arrays import Array
from samediff.config import Count
from samediff.errors import DataError, ShapeError
from samediff.nn.inputs import InputType, channels, with_sizes
from samediff.nn.layers.base import Context, Params, is_padded_at_end, layer, masked
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.spatial import Spatial, per_axis, resized
from samediff.ops.table import Tensor
from samediff.ops.windows import AXES, Margins, Sizes, border, pair, sizes

_Edges = int | tuple[int | tuple[int, int], ...]
"""One number, or for each axis a number or `(before, after)`."""


@dataclass(frozen=True)
class Upsampling(Spatial):
    """Repeat each cell `size` times along each axis."""

    size: Sizes = 2
    _: KW_ONLY
    dropout: InputDropout | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("size", per_axis(self._axes))

    def output_type(self, x: InputType) -> InputType:
        pairs = zip(self._extents(x), sizes(self._axes).tidy(self.size), strict=True)
        return resized(x, (extent and extent * times for extent, times in pairs))

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        upsample = (ops.cnn.upsampling1d, ops.cnn.upsampling2d, ops.cnn.upsampling3d)
        return upsample[self._axes - 1](
            drop(self.dropout, x, ctx), scale=self.size, channels_last=True
        )

    def output_mask(self, *masks: Tensor) -> Tensor:
        if masks[0] is None or self._axes > 1:
            return masks[0]
        return ops.base.repeat(masks[0], repeats=self.size, axis=1)

    def _is_causal(self) -> bool:
        return True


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
    if len(margins) == 1 and margins[0][1] and not is_padded_at_end(mask):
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

    def _check_mask(self, mask: Array, title: str) -> None:
        _check_ends(self._margins, mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        if self._axes == 1 and self._margins[0][1]:
            x = masked(x, ctx.mask)  # The zeros after a short sequence fall on its masked steps.
        return ops.base.pad(x, padding=((0, 0), *self._margins, (0, 0)))

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Each sequence grows by the zeros of both ends, as it would without a mask."""
        if masks[0] is None or self._axes > 1:
            return masks[0]
        return ops.base.pad(masks[0], padding=((0, 0), (sum(self._margins[0]), 0)), value=1)

    def _is_causal(self) -> bool:
        return True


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

    def _check_mask(self, mask: Array, title: str) -> None:
        _check_ends(self._margins, mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return x[:, *(slice(before, -after or None) for before, after in self._margins)]

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Each sequence loses the steps of both its own ends, as it would without a mask."""
        if masks[0] is None or self._axes > 1:
            return masks[0]
        return masks[0][:, sum(self._margins[0]) :]

    def _is_causal(self) -> bool:
        return True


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
    _: KW_ONLY
    dropout: InputDropout | None = None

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
        return ops.cnn.space_to_depth(
            drop(self.dropout, x, ctx), block=self.block, channels_last=True
        )


@layer("space_to_batch")
@dataclass(frozen=True)
class SpaceToBatch(Spatial):
    """Pad with zeros, then make a smaller image of the pixels at each place in a `block`.

    The batch grows by the pixels of a block. It runs by row in the block, column in the block and
    old image.
    """

    block: Sizes = 2
    _: KW_ONLY
    padding: _Edges = 0
    dropout: InputDropout | None = None

    _axes = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("block", per_axis(2))
        self._settle("padding", border(2))

    def output_type(self, x: InputType) -> InputType:
        pairs = zip(self._extents(x), border(2).tidy(self.padding), strict=True)
        padded = [extent and extent + sum(cells) for extent, cells in pairs]
        blocks = list(zip(padded, pair(self.block), strict=True))
        if any(extent and extent % block for extent, block in blocks):
            raise ShapeError(
                f"With its padding, the height and width are {tuple(padded)}, but they must be "
                f"multiples of {self.block}. Change `padding`."
            )
        return resized(x, (extent and extent // block for extent, block in blocks))

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        x = drop(self.dropout, x, ctx)
        return ops.cnn.space_to_batch(x, block=self.block, padding=self.padding, channels_last=True)

    def _mixes_examples(self) -> bool:
        return self.block != (1, 1)
