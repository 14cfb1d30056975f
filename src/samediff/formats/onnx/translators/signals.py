"""Fourier transforms. The last axis holds the real part, and the imaginary one if there is any."""

from samediff.formats.onnx.table import Node, Setting, rank, scalar, size, static, translates
from samediff.formats.onnx.translators.shapes import count_to
from samediff.ops import base, fft
from samediff.ops.table import Tensor


def _joined(x: Tensor, dtype: str = "float64") -> Tensor:
    """With 64 bits, since the rounding of the largest term would drown the small ones."""
    x, parts = x.astype(dtype), static(size(x, -1), "the last axis")
    return x[..., 0] if parts == 1 else fft.complex(x[..., 0], x[..., 1])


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
    # The inverse of float32 stays in it, as in NumPy, whose results ONNX's tests hold to 1e-7.
    dtype = "float32" if inverse and x.dtype.name == "float32" else "float64"
    y = op(_joined(x, dtype), n=scalar(length), axis=axis % rank(x))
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
    length = size(x, 1) if length is None else length
    starts = count_to(node, (size(x, 1) - length) // step + 1) * step
    frames = base.gather(
        _joined(x[..., None] if rank(x) == 2 else x),
        starts[:, None] + count_to(node, length)[None],
        axis=1,
    )
    return _parted(
        (fft.rfft if onesided else fft.fft)(
            frames if window is None else frames * window.astype("float64")
        )
    )
