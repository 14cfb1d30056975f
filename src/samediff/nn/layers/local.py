"""Locally connected layers: convolutions that share no weights between places."""

import math
from dataclasses import dataclass

from samediff import ops
from samediff.arrays import Array
from samediff.errors import DataError, ShapeError
from samediff.nn.inputs import InputType, extents
from samediff.nn.layers.base import Params, known_channels, layer
from samediff.nn.layers.convolution import Convolution
from samediff.nn.params import Param
from samediff.ops.table import Tensor


@dataclass(frozen=True)
class LocallyConnected(Convolution):
    """`W` is `(places, n_in * cells of the kernel, n_out)`. One bias serves all places."""

    _scores_penalties = False

    def param_specs(self, x: InputType) -> dict[str, Param]:
        places = math.prod(size or 0 for size in extents(self.output_type(x)))
        if not places:
            raise ShapeError("It has weights for each place. State every size in the input type.")
        n_in, cells = known_channels(x), math.prod(self._window().kernel)
        shape = (places, n_in * cells, self.n_out)
        weights = {"W": Param(shape, fans=self._fans(n_in, self.n_out))}
        return weights | {"b": Param((self.n_out,), 0, regularize=False)} if self.bias else weights

    def _weigh(self, params: Params, windows: Tensor) -> Tensor:
        """`(batch, *places, n_in, *kernel) -> (batch, places, n_out)`"""
        rows = ops.base.reshape(windows, shape=(-1, *params["W"].shape[:2]))
        z = ops.base.einsum(rows, params["W"], equation="bpi,pio->bpo")
        return z + params["b"] if self.bias else z


@layer("locally_connected1d")
@dataclass(frozen=True)
class LocallyConnected1D(LocallyConnected):
    """A `Conv1D` with filters of their own at each step, for sequences of one stated length."""

    _axes = 1

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        window = self._window()
        # Each sequence is an image of one column.
        ends = (window.reach(0) - 1, 0) if self.padding == "causal" else self.padding
        windows = ops.cnn.im2col(
            ops.base.permute(x, axes=(0, 2, 1))[..., None],
            kernel=(*window.kernel, 1),
            stride=(*window.stride, 1),
            dilation=(*window.dilation, 1),
            padding="same" if ends == "same" else (ends, 0),
        )
        return self._weigh(params, ops.base.permute(windows, axes=(0, 4, 5, 1, 2, 3)))

    def _is_causal(self) -> bool:
        return False


@layer("locally_connected2d")
@dataclass(frozen=True, kw_only=True)
class LocallyConnected2D(LocallyConnected):
    """A `Conv2D` with filters of their own at each pixel, for images of one stated size.

    DL4J takes the windows column by column but fills the output row by row, which transposes a
    square image. So does this layer, unless `by_column` is false.
    """

    by_column: bool = True

    _axes = 2

    def _check_mask(self, mask: Array, title: str) -> None:
        if self.by_column:
            raise DataError(
                f"{title} got a mask, but it moves the pixels. Give it by_column=False."
            )

    def _filter(self, params: Params, x: Tensor) -> Tensor:
        windows = ops.cnn.im2col(
            ops.base.permute(x, axes=(0, 3, 1, 2)),
            kernel=self.kernel,
            stride=self.stride,
            padding=self.padding,
            dilation=self.dilation,
        )
        places = (5, 4) if self.by_column else (4, 5)
        z = self._weigh(params, ops.base.permute(windows, axes=(0, *places, 1, 2, 3)))
        return z.reshape(-1, windows.shape[4], windows.shape[5], self.n_out)
