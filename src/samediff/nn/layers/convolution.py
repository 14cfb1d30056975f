"""Convolution layers."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.config import Count
from samediff.errors import ConfigError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import InputType, with_channels
from samediff.nn.layers.base import Context, Params, Weighted, known_channels, layer
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.spatial import Sliding, resized
from samediff.nn.params import Param
from samediff.ops.table import Tensor
from samediff.ops.windows import Sizes

_REVERSED_CHANNELS_LAST = (2, 3, 1, 0)


@dataclass(frozen=True, kw_only=True)
class Filtering(Sliding, Weighted):
    """What all convolutions share: `activation(filtered + b)`, after any `dropout` of the input."""

    stride: Sizes = 1
    padding: Sizes | str = 0
    dilation: Sizes = 1
    strict: bool = False
    activation: AnActivation = "identity"
    bias: bool = True
    dropout: InputDropout | None = None

    def param_specs(self, x: InputType) -> dict[str, Param]:
        weights = self._weights(known_channels(x), self._window().kernel)
        bias = Param((known_channels(self.output_type(x)),), 0, regularize=False)
        return {"b": bias} | weights if self.bias else weights

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(self.activation, self._filter(params, drop(self.dropout, x, ctx)), ctx)

    @abstractmethod
    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]: ...

    @abstractmethod
    def _filter(self, params: Params, x: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Convolution(Filtering):
    """A convolution with `n_out` output channels."""

    n_out: Count
    kernel: Sizes

    def output_type(self, x: InputType) -> InputType:
        return with_channels(super().output_type(x), self.n_out)

    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]:
        fans, axes = self._fans(n_in, self.n_out), (*range(2, 2 + self._axes), 1, 0)
        return {"W": Param((self.n_out, n_in, *kernel), fans=fans, axes=axes)}


@layer("conv1d")
@dataclass(frozen=True)
class Conv1D(Convolution):
    """`n_out` filters slid along sequences: DL4J's `Convolution1DLayer`.

    With `padding="causal"` no output sees a later step. DL4J shapes `W` as `(n_out, n_in, kernel,
    1)` but reads its values as `W.reshape(kernel, n_in, n_out)`, and so does this layer.
    """

    _axes = 1

    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]:
        return {"W": Param((self.n_out, n_in, *kernel, 1), fans=self._fans(n_in, self.n_out))}

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        w = ops.base.reshape(params["W"], shape=(self.kernel, -1, self.n_out))
        return ops.cnn.conv1d(x, w, params.get("b"), **self._steps())


@layer("conv2d")
@dataclass(frozen=True)
class Conv2D(Convolution):
    """`n_out` filters slid over images: DL4J's `ConvolutionLayer`.

    `padding` is the cells of zeros on each side, or "same" for `ceil(size / stride)` outputs.
    Cells past the last window are left out; with `strict`, there must be none.
    """

    _axes = 2

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        return ops.cnn.conv2d(x, params["W"], params.get("b"), **self._steps())


@layer("conv3d")
@dataclass(frozen=True)
class Conv3D(Convolution):
    """`n_out` filters slid through volumes: DL4J's `Convolution3D`."""

    _axes = 3

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        return ops.cnn.conv3d(x, params["W"], params.get("b"), **self._steps())


@dataclass(frozen=True)
class Deconvolution(Convolution):
    """The transpose of a convolution."""

    def __post_init__(self) -> None:
        super().__post_init__()
        window = self._window()
        gaps = (stride - window.reach(axis) for axis, stride in enumerate(window.stride))
        if self.padding == "same" and max(gaps) > 1:  # There DL4J shifts the result.
            raise ConfigError(
                f'With padding="same", the stride {self.stride} of {type(self).__name__} may pass '
                f"the kernel {self.kernel} by at most 1. Use a larger kernel, or padding=0."
            )

    def output_type(self, x: InputType) -> InputType:
        window = self._window()
        spread = (size and window.spread(axis, size) for axis, size in enumerate(self._extents(x)))
        return with_channels(resized(x, spread), self.n_out)

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The mask as it is, which serves if the masked axes keep their sizes."""
        return masks[0]


@layer("deconv2d")
@dataclass(frozen=True)
class Deconv2D(Deconvolution):
    """The transpose of `Conv2D`, which enlarges images: DL4J's `Deconvolution2D`.

    `padding` is cut off each side of the result, and "same" gives `size * stride` outputs.
    """

    _axes = 2

    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]:
        fans = self._fans(n_in, self.n_out)
        return {"W": Param((n_in, self.n_out, *kernel), fans=fans, axes=_REVERSED_CHANNELS_LAST)}

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        return ops.cnn.deconv2d(x, params["W"], params.get("b"), **self._steps())


@layer("deconv3d")
@dataclass(frozen=True)
class Deconv3D(Deconvolution):
    """`Deconv2D` for volumes: DL4J's `Deconvolution3D`."""

    _axes = 3

    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]:
        return {"W": Param((*kernel, self.n_out, n_in), fans=self._fans(n_in, self.n_out))}

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        return ops.cnn.deconv3d(x, params["W"], params.get("b"), **self._steps())


@layer("depthwise_conv2d")
@dataclass(frozen=True)
class DepthwiseConv2D(Filtering):
    """`multiplier` filters for each channel on its own: DL4J's `DepthwiseConvolution2D`."""

    kernel: Sizes
    _: KW_ONLY
    multiplier: Count = 1

    _axes = 2

    def output_type(self, x: InputType) -> InputType:
        return with_channels(super().output_type(x), known_channels(x) * self.multiplier)

    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]:
        fans = self._fans(n_in, self.multiplier)
        return {"W": Param((*kernel, n_in, self.multiplier), fans=fans)}

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        return ops.cnn.depthwise_conv2d(x, params["W"], params.get("b"), **self._steps())


@layer("separable_conv2d")
@dataclass(frozen=True, kw_only=True)
class SeparableConv2D(Convolution):
    """A depthwise convolution by `W`, then a 1x1 one by `pW`: DL4J's `SeparableConvolution2D`."""

    multiplier: Count = 1

    _axes = 2

    def _weights(self, n_in: int, kernel: tuple[int, ...]) -> dict[str, Param]:
        between, axes = n_in * self.multiplier, _REVERSED_CHANNELS_LAST
        fans = self._fans(n_in, self.multiplier)
        return {
            "W": Param((self.multiplier, n_in, *kernel), fans=fans, axes=axes),
            "pW": Param((self.n_out, between, 1, 1), fans=(between, between), axes=axes),
        }

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        weights = params["W"], params["pW"], params.get("b")
        return ops.cnn.separable_conv2d(x, *weights, **self._steps())
