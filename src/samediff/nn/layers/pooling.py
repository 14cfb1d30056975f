"""Pooling over windows."""

from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.config import Count
from samediff.errors import ConfigError, ShapeError
from samediff.nn.inputs import InputType
from samediff.nn.layers.base import Context, Params, layer
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.spatial import Sliding
from samediff.ops.table import Tensor
from samediff.ops.windows import AXES, Sizes


@dataclass(frozen=True)
class Pool(Sliding):
    """What the kinds of DL4J's subsampling layers share."""

    kernel: Sizes
    _: KW_ONLY
    stride: Sizes | None = None
    padding: Sizes | str = 0
    dilation: Sizes = 1
    strict: bool = False

    def __post_init__(self) -> None:
        if self.stride is None:
            self._set("stride", self.kernel)
        super().__post_init__()
        window = self._window()
        margins = () if isinstance(window.padding, str) else window.padding
        if any(cells >= window.reach(axis) for axis, (cells, _) in enumerate(margins)):
            raise ConfigError(
                f"`padding` of {type(self).__name__} must be less than the kernel {self.kernel}, "
                f"but got {self.padding}: some windows would hold nothing else. Pad less."
            )

    def output_type(self, x: InputType) -> InputType:
        result, window = super().output_type(x), self._window()
        for axis, size in enumerate(self._extents(x)):
            if size and window.kernel[axis] > 1 and window.dilation[axis] > size:
                raise ShapeError(
                    f"With its dilation of {window.dilation[axis]}, a window could step over the "
                    f"whole {AXES[self._axes][axis]} of {size}. Use a smaller dilation."
                )
        return result


@layer("max_pool1d")
@dataclass(frozen=True)
class MaxPool1D(Pool):
    """`MaxPool2D` for sequences."""

    _axes = 1

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.max_pool1d(x, kernel=self.kernel, **self._steps())


@layer("max_pool2d")
@dataclass(frozen=True)
class MaxPool2D(Pool):
    """The maximum of each window. The stride defaults to the kernel."""

    _axes = 2

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.max_pool2d(x, kernel=self.kernel, **self._steps())


@layer("max_pool3d")
@dataclass(frozen=True, kw_only=True)
class MaxPool3D(Pool):
    """`MaxPool2D` for volumes. As in DL4J, only pools of volumes take `dropout`."""

    dropout: InputDropout | None = None

    _axes = 3

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.max_pool3d(drop(self.dropout, x, ctx), kernel=self.kernel, **self._steps())


@layer("avg_pool1d")
@dataclass(frozen=True, kw_only=True)
class AvgPool1D(Pool):
    """`AvgPool2D` for sequences."""

    count_padding: bool = False

    _axes = 1

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.avg_pool1d(
            x, kernel=self.kernel, **self._steps(), count_padding=self.count_padding
        )


@layer("avg_pool2d")
@dataclass(frozen=True, kw_only=True)
class AvgPool2D(Pool):
    """The mean of each window. Cells of padding join the divisor only if `count_padding`."""

    count_padding: bool = False

    _axes = 2

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.avg_pool2d(
            x, kernel=self.kernel, **self._steps(), count_padding=self.count_padding
        )


@layer("avg_pool3d")
@dataclass(frozen=True, kw_only=True)
class AvgPool3D(Pool):
    """`AvgPool2D` for volumes."""

    count_padding: bool = False
    dropout: InputDropout | None = None

    _axes = 3

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        x = drop(self.dropout, x, ctx)
        return ops.cnn.avg_pool3d(
            x, kernel=self.kernel, **self._steps(), count_padding=self.count_padding
        )


@layer("pnorm_pool1d")
@dataclass(frozen=True, kw_only=True)
class PNormPool1D(Pool):
    """`PNormPool2D` for sequences."""

    p: Count = 2

    _axes = 1

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.pnorm_pool1d(x, kernel=self.kernel, **self._steps(), p=self.p)


@layer("pnorm_pool2d")
@dataclass(frozen=True, kw_only=True)
class PNormPool2D(Pool):
    """The `p`-norm of each window: `sum(abs(x) ** p) ** (1 / p)`."""

    p: Count = 2

    _axes = 2

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.cnn.pnorm_pool2d(x, kernel=self.kernel, **self._steps(), p=self.p)
