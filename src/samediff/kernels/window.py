"""The geometry that convolution and pooling share."""

from dataclasses import dataclass

import numpy as np
from jax import Array
from numpy.typing import NDArray

from samediff.errors import ConfigError, ShapeError

Pair = tuple[int, int]
Padding = tuple[Pair, Pair]


@dataclass(frozen=True)
class Window:
    """A window that slides over images of `size`. Each field is for (height, width)."""

    size: Pair
    kernel: Pair
    stride: Pair
    padding: Padding
    dilation: Pair

    @classmethod
    def over(
        cls, x: Array, kernel: Pair, stride: Pair, padding: Padding, dilation: Pair = (1, 1)
    ) -> "Window":
        """Check the settings, and place the window on the NHWC images `x`."""
        if x.ndim != 4:
            raise ShapeError(f"Expected images (batch, height, width, channels), got {x.shape}.")
        for name, value in (("kernel", kernel), ("stride", stride), ("dilation", dilation)):
            if len(value) != 2 or min(value) < 1:
                raise ConfigError(f"Expected two positive numbers as {name}, got {value}.")
        (top, bottom), (left, right) = padding
        return cls(
            size=(x.shape[1], x.shape[2]),
            kernel=(kernel[0], kernel[1]),
            stride=(stride[0], stride[1]),
            padding=((top, bottom), (left, right)),
            dilation=(dilation[0], dilation[1]),
        )

    @property
    def span(self) -> Pair:
        """The height and width that the dilated window covers."""
        height, width = ((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))
        return height, width

    @property
    def output_size(self) -> Pair:
        """The number of places that the window takes, down and across."""
        axes = zip(self.size, self.padding, self.span, self.stride, strict=True)
        height, width = (max((n + sum(pad) - span) // s + 1, 0) for n, pad, span, s in axes)
        return height, width

    def attribute(self) -> NDArray[np.int64]:
        """Return the numbers that `ReadAxis` in native/handler.h reads."""
        leading = [before for before, _ in self.padding]
        return np.array([self.kernel, self.stride, leading, self.dilation], np.int64).T.ravel()
