"""Convolution layers."""

import dataclasses
import math
from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.config import Count
from samediff.nn.inputs import ImageInput, InputType, with_channels
from samediff.nn.layers.base import (
    ActivationName,
    Context,
    Params,
    Weighted,
    expect,
    known_channels,
    layer,
)
from samediff.nn.layers.core import InputDropout, activate, drop
from samediff.nn.params import Param
from samediff.ops.table import Tensor
from samediff.ops.windows import Padding, Pair, Window, pair


def slide(x: InputType, window: Window) -> ImageInput:
    """The type of the images that sliding `window` over `x` gives."""
    image = expect(x, ImageInput, "Declare an ImageInput, and put it before any Dense layer.")
    height, width = window.positions(0, image.height), window.positions(1, image.width)
    return dataclasses.replace(image, height=height, width=width)


@layer("conv2d")
@dataclass(frozen=True)
class Conv2D(Weighted):
    """`n_out` filters slid over images: DL4J's `ConvolutionLayer`.

    `padding` is the cells of zeros on each side, or "same" for `ceil(size / stride)` outputs.
    """

    n_out: Count
    kernel: Pair
    _: KW_ONLY
    stride: Pair = 1
    padding: Padding = 0
    dilation: Pair = 1
    activation: ActivationName = "identity"
    bias: bool = True
    dropout: InputDropout | None = None

    def output_type(self, x: InputType) -> InputType:
        window = Window(self.kernel, self.stride, self.padding, self.dilation)
        return with_channels(slide(x, window), self.n_out)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in, kernel = known_channels(x), pair(self.kernel)
        cells = math.prod(kernel)
        fans = (n_in * cells, self.n_out * cells / math.prod(pair(self.stride)))
        weights = {"W": Param((self.n_out, n_in, *kernel), fans=fans, axes=(2, 3, 1, 0))}
        return {"b": Param((self.n_out,), 0, regularize=False)} | weights if self.bias else weights

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        z = ops.cnn.conv2d(
            drop(self.dropout, x, ctx),
            params["W"],
            params.get("b"),
            stride=self.stride,
            padding=self.padding,
            dilation=self.dilation,
            channels_last=True,
        )
        return activate(self.activation, z)
