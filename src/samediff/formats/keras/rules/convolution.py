"""Convolutions of all kinds, and locally connected layers."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from samediff import nn, train
from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.formats.keras.description import Json
from samediff.formats.keras.rules.activations import activate, activated, keras_name
from samediff.formats.keras.rules.spatial import cropped, padded, per_axis, spatial_input
from samediff.formats.keras.rules.training import trained


class _Window(NamedTuple):
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]

    @classmethod
    def of(cls, call: Call, axes: int) -> "_Window":
        keys = ("kernel_size", "strides", "dilation_rate")
        return cls(*(per_axis(call.get(key, 1), axes) for key in keys))

    @property
    def reaches(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True)]

    def settings(self) -> Json:
        return self._asdict()


def _in_two_axes(call: Call, x: Flow, window: _Window) -> tuple[Flow, _Window]:
    """Sequences as images of one column, for what DL4J has only for images."""
    if x.rank > 2:
        return x, window
    last = call.channels_last
    shape = (x.shape[0], 1, x.shape[1]) if last else (*x.shape, 1)
    return call.reshaped(x, shape, last), _Window(*((*sizes, 1) for sizes in window))


def _in_one_axis(call: Call, y: Flow) -> Flow:
    last = call.channels_last
    return call.reshaped(y, y.shape[::2] if last else y.shape[:2], last)


def _kernel(call: Call, kernel: Array, axes: int) -> Array:
    """Theano convolves where the other backends correlate, so its kernels are mirrored."""
    if kernel.ndim != axes + 2:
        raise FormatError(f"expected a kernel of {axes + 2} axes, but got {kernel.shape}")
    return np.flip(kernel, tuple(range(axes))) if call.origin.backend == "theano" else kernel


def _with_padding(call: Call, x: Flow, window: _Window, causal: bool) -> tuple[Flow, Any]:
    """The input and our `padding`. Theano's "same" centres the first window on the first cell."""
    padding, reaches = call.get("padding", "valid"), window.reaches
    if padding == "valid":
        return x, 0
    if padding == "full":
        return x, tuple(reach - 1 for reach in reaches)
    if padding == "causal" and not causal:
        return padded(call, x, [(reaches[0] - 1, 0), (0, 0)][: len(reaches)]), 0
    if padding == "same" and call.origin.backend == "theano":
        return padded(call, x, [(reach // 2, (reach - 1) // 2) for reach in reaches]), 0
    return x, padding


def _convolution(call: Call, axes: int) -> Flow:
    window, bias = _Window.of(call, axes), call.get("use_bias", True)
    x, padding = _with_padding(call, spatial_input(call, axes), window, causal=True)
    kernel, b = call.weights(True, bias)
    kernel, groups = _kernel(call, kernel, axes), call.get("groups", 1)
    n_in, n_out = kernel.shape[-2:]
    if n_out != call["filters"] or n_out % groups:
        raise FormatError(f"a kernel of the shape {kernel.shape} does not fit its filters")
    settings = trained(call, {"kernel": ("W",)}, same_axes=False) | window.settings()
    settings |= {"padding": padding, "bias": bias}

    def group(activation: str, source: Flow, part: slice) -> Flow:
        w = kernel[..., part]
        size = w.shape[-1]
        # DL4J declares the first shape, and reads the values of a 1-D kernel in Keras's order.
        w = w.reshape(size, n_in, -1, 1) if axes == 1 else np.moveaxis(w, (-1, -2), (0, 1))
        layer = (nn.Conv1D, nn.Conv2D, nn.Conv3D)[axes - 1](size, activation=activation, **settings)
        return call.add(layer, source, W=w, b=None if b is None else b[part])

    def add(activation: str) -> Flow:
        if groups == 1:
            return group(activation, x, slice(None))
        size = n_out // groups
        if n_in == 1 and axes == 2:
            layer = nn.DepthwiseConv2D(multiplier=size, activation=activation, **settings)
            return call.add(layer, x, W=kernel.reshape(*kernel.shape[:2], groups, size), b=b)
        sources = (call.add(nn.Subset(n * n_in, (n + 1) * n_in), x) for n in range(groups))
        parts = [slice(n * size, (n + 1) * size) for n in range(groups)]
        return call.add(nn.Merge(), *map(partial(group, activation), sources, parts))

    return activated(call, add)


def _depthwise(call: Call, axes: int, separable: bool) -> Flow:
    x, window = _in_two_axes(call, spatial_input(call, axes), _Window.of(call, axes))
    x, padding = _with_padding(call, x, window, causal=False)
    bias = call.get("use_bias", True)
    depthwise, pointwise, b = call.weights(True, separable, bias)
    weights = {"depthwise": ("W",)} | ({"pointwise": ("pW",)} if separable else {})
    settings = trained(call, weights, same_axes=False) | window.settings()
    settings |= {"padding": padding, "bias": bias, "multiplier": call.get("depth_multiplier", 1)}
    if call.get("groups", 1) != 1:
        call.refuse("groups")
    w = depthwise[:, None] if axes == 1 else depthwise

    def add(activation: str) -> Flow:
        if separable:
            layer = nn.SeparableConv2D(call["filters"], activation=activation, **settings)
            mixing = pointwise.reshape(pointwise.shape[-2:]).T[..., None, None]
            y = call.add(layer, x, W=w.transpose(3, 2, 0, 1), pW=mixing, b=b)
        else:
            y = call.add(nn.DepthwiseConv2D(activation=activation, **settings), x, W=w, b=b)
        return _in_one_axis(call, y) if axes == 1 else y

    return activated(call, add)


def _trimmed(call: Call, reach: int, stride: int, extra: int | None) -> tuple[int, int]:
    """The cells that Keras cuts off both ends of a full transposed convolution. Below 0 it adds."""
    if call.get("padding", "valid") == "valid":
        return 0, -(max(stride - reach, 0) if extra is None else extra)
    total = reach - stride if extra is None else reach - reach % 2 - extra
    before = reach // 2 if call.origin.backend == "theano" else max(total // 2, 0)
    return before, total - before


def _transposed(call: Call, axes: int) -> Flow:
    x, window = _in_two_axes(call, spatial_input(call, axes), _Window.of(call, axes))
    bias, extra = call.get("use_bias", True), call.get("output_padding")
    kernel, b = call.weights(True, bias)
    kernel = _kernel(call, kernel, axes)
    w = kernel if axes == 3 else (kernel[:, None] if axes == 1 else kernel).transpose(3, 2, 0, 1)
    extras = [None] * 3 if extra is None else [*per_axis(extra, axes), 0]
    if call.get("groups", 1) != 1:
        call.refuse("groups")
    cuts = [*map(partial(_trimmed, call), window.reaches, window.stride, extras)]
    padding: Any = 0
    if all(before == after for before, after in cuts):
        padding, cuts = tuple(before for before, _ in cuts), [(0, 0)] * len(cuts)
    # A further cell of zeros gives `stride` more outputs, which hold the bias alone.
    more = [
        max(-(after // stride), 0) for (_, after), stride in zip(cuts, window.stride, strict=True)
    ]
    cuts = [
        (a, z + n * stride) for (a, z), n, stride in zip(cuts, more, window.stride, strict=True)
    ]
    x = padded(call, x, [(0, n) for n in more])
    settings = trained(call, {"kernel": ("W",)}, same_axes=False) | window.settings()
    settings |= {"padding": padding, "bias": bias}

    def add(activation: str) -> Flow:
        kind = nn.Deconv3D if axes == 3 else nn.Deconv2D
        y = call.add(kind(call["filters"], activation=activation, **settings), x, W=w, b=b)
        return _in_one_axis(call, cropped(call, y, cuts)) if axes == 1 else cropped(call, y, cuts)

    return activated(call, add)


def _locally_connected(call: Call, axes: int) -> Flow:
    """DL4J's layer has one bias for all places, so Keras's biases come in a layer after it."""
    if call.get("implementation", 1) != 1 or call.get("padding", "valid") != "valid":
        raise UnsupportedError('an implementation other than 1, or padding="same"')
    x, window = spatial_input(call, axes), _Window.of(call, axes)
    kernel, b = call.weights(True, call.get("use_bias", True))
    places, _, n_out = kernel.shape
    if call.channels_last:  # Then a window is flattened cell by cell, and not channel by channel.
        by_cell = kernel.reshape(places, int(np.prod(window.kernel)), -1, n_out)
        kernel = by_cell.swapaxes(1, 2).reshape(kernel.shape)
    settings = trained(call, {"kernel": ("W",)}, same_axes=False) | window.settings()
    settings |= {"bias": False} | ({"by_column": False} if axes == 2 else {})
    kind = (nn.LocallyConnected1D, nn.LocallyConnected2D)[axes - 1]
    y = call.add(kind(call["filters"], **settings), x, W=kernel)
    if b is not None:
        layer = nn.ElementWiseMultiplication(frozen=call.frozen, updater=train.Sgd(0))
        flat = call.add(layer, call.reshaped(y, [None]), W=np.ones(b.size), b=b.ravel())
        y = call.reshaped(flat, y.shape, call.channels_last)
        call.note("its biases are not trained")
    return activate(call, y, keras_name(call))


RULES: dict[str, Rule] = {
    **{f"Conv{n}D": partial(_convolution, axes=n) for n in (1, 2, 3)},
    **{f"Conv{n}DTranspose": partial(_transposed, axes=n) for n in (1, 2, 3)},
    **{f"DepthwiseConv{n}D": partial(_depthwise, axes=n, separable=False) for n in (1, 2)},
    **{f"SeparableConv{n}D": partial(_depthwise, axes=n, separable=True) for n in (1, 2)},
    **{f"LocallyConnected{n}D": partial(_locally_connected, axes=n) for n in (1, 2)},
}
