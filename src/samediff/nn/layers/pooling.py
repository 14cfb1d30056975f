"""Pooling over windows, and over all of space or time."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from samediff import ops
from samediff.arrays import Array
from samediff.errors import ConfigError, DataError, ShapeError
from samediff.nn.inputs import InputType, VectorInput, channels
from samediff.nn.layers.base import Builtin, Context, Params, layer
from samediff.nn.layers.convolution import slide
from samediff.ops.nn import POOLING
from samediff.ops.table import Tensor
from samediff.ops.windows import Padding, Pair, Window, pair


@dataclass(frozen=True)
class Pool2D(Builtin):
    """What the two kinds of DL4J's `SubsamplingLayer` share."""

    kernel: Pair
    _: KW_ONLY
    stride: Pair | None = None
    padding: Padding = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("stride", self.stride or self.kernel)
        cells = (0, 0) if self.padding == "same" else pair(self.padding)
        if any(pad >= size for pad, size in zip(cells, pair(self.kernel), strict=True)):
            raise ConfigError(
                f"`padding` of {type(self).__name__} must be less than the kernel {self.kernel}, "
                f"but got {self.padding}: some windows would hold nothing else. Pad less."
            )

    def output_type(self, x: InputType) -> InputType:
        return slide(x, Window(**self._window()))

    def _window(self) -> dict[str, Any]:
        return {"kernel": self.kernel, "stride": self.stride, "padding": self.padding}


@layer("max_pool2d")
@dataclass(frozen=True)
class MaxPool2D(Pool2D):
    """The maximum of each window. The stride defaults to the kernel."""

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.max_pool2d(x, **self._window(), channels_last=True)


@layer("avg_pool2d")
@dataclass(frozen=True, kw_only=True)
class AvgPool2D(Pool2D):
    """The mean of each window. Cells of padding join the divisor only if `count_padding`."""

    count_padding: bool = False

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.avg_pool2d(
            x, **self._window(), count_padding=self.count_padding, channels_last=True
        )


@layer("global_pool")
@dataclass(frozen=True)
class GlobalPool(Builtin):
    """The "max", "avg" or "sum" of each channel over an image, or over the unmasked steps."""

    mode: Annotated[str, POOLING] = "max"

    def output_type(self, x: InputType) -> InputType:
        if isinstance(x, VectorInput):
            raise ShapeError("It takes images or sequences. Remove it: there is nothing to pool.")
        return VectorInput(channels(x))

    def check_mask(self, mask: Array, title: str) -> None:
        if not (live := mask.any(axis=1)).all():
            raise DataError(
                f"{title} needs at least one step of each sequence, but the mask of example "
                f"{live.argmin()} is all 0. Remove empty sequences."
            )

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.nn.global_pool(x, ctx.mask, mode=self.mode, channels_last=True)
