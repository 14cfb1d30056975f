"""Fourier transforms. The last axis holds the real part, and the imaginary one if there is any."""

from samediff.formats.onnx.table import Node, Setting, is_static, rank, scalar, size, translates
from samediff.formats.onnx.translators.shapes import count_to
from samediff.ops import base, fft
from samediff.ops.table import Tensor


def _joined(x: Tensor) -> Tensor:
    return x[..., 0] if x.shape and x.shape[-1] == 1 else fft.complex(x[..., 0], x[..., -1] * _has_two(x))


def _has_two(x: Tensor) -> Tensor:
    parts = size(x, -1)
    return parts - 1 if is_static(parts) else (parts - 1).astype(x.dtype)


def _parted(z: Tensor) -> Tensor:
    return base.stack(fft.real(z), fft.imag(z), axis=-1)


@translates("DFT")
def dft(
    node: Node,
    x: Tensor,
    length: Setting = None,
    axis: Setting = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    axis = (1 if node.opset < 20 else -2) if axis is None else scalar(axis)
    op = ((fft.fft, fft.ifft), (fft.rfft, fft.irfft))[onesided][inverse]
    y = op(_joined(x), n=scalar(length), axis=axis % rank(x))
    return y[..., None] if onesided and inverse else _parted(y)


@translates("STFT")
def stft(
    node: Node,
    x: Tensor,
    step: Setting,
    window: Tensor = None,
    length: Setting = None,
    *,
    onesided: int = 1,
) -> Tensor:
    step, length = scalar(step), scalar(length) if window is None else size(window, 0)
    starts = count_to(node, (size(x, 1) - length) // step + 1) * step
    frames = base.gather(x if rank(x) == 2 else _joined(x), starts[:, None] + count_to(node, length)[None], axis=1)
    return _parted((fft.rfft if onesided else fft.fft)(frames if window is None else frames * window))
