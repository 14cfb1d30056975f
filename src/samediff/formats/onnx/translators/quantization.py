"""Quantization to integers of 8 bits and more. Scales and zero points are not trained."""

from typing import Any

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import Fixed, rank, size, translates
from samediff.formats.onnx.tensors import dtype_of
from samediff.formats.onnx.translators.elementwise import cast
from samediff.formats.onnx.translators.indexing import along
from samediff.formats.onnx.translators.windows import Ints, conv
from samediff.ops import base, math
from samediff.ops.table import Tensor


def _placed(part: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, in a shape that broadcasts against `x`."""
    if block_size:
        return along(base.repeat(part, repeats=block_size, axis=axis), axis, slice(size(x, axis)))
    if part.shape == (1,):
        return part[0]
    return (
        base.expand_dims(part, axis=range(1, rank(x) - axis % rank(x))) if rank(part) == 1 else part
    )


def _centered(x: Tensor, zero: Tensor, axis: int, dtype: Any, block_size: int = 0) -> Tensor:
    x = cast(x, dtype)
    return x if zero is None else x - _placed(cast(zero, dtype), x, axis, block_size)


def _rounded(x: Tensor, zero: Tensor, dtype: Any) -> Tensor:
    if dtype.kind not in "iu":
        raise UnsupportedError(f"quantization to {dtype}")
    y = cast(math.round(x, halves="even"), "float32")
    y = y if zero is None else y + zero.astype("float32")
    return math.clip(y, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max).astype(dtype)


@translates("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Fixed,
    zero: Fixed = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """`saturate` concerns only floats of 8 bits."""
    width = dtype_of(precision) if precision else scale.dtype
    ratio = cast(x, width) / _placed(cast(scale, width), x, axis, block_size)
    if zero is None:
        return _rounded(ratio, None, dtype_of(output_dtype or "UINT8"))
    return _rounded(ratio, _placed(zero, x, axis, block_size), zero.dtype)


@translates("DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Fixed,
    zero: Fixed = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    steps = _centered(x, zero, axis, "float32", block_size)
    y = steps * _placed(cast(scale, "float32"), x, axis, block_size)
    return cast(y, dtype_of(output_dtype) if output_dtype else scale.dtype)


@translates("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> tuple[Tensor, ...]:
    low, high = math.minimum(x.min(), 0), math.maximum(x.max(), 0)
    scale = base.where(high == low, 1.0, (high - low) / 255)
    zero = _rounded(-low / scale, None, np.dtype("uint8"))
    return _rounded(x / scale, zero, zero.dtype), scale, zero


@translates("MatMulInteger")
def matmul_integer(a: Tensor, b: Tensor, a_zero: Fixed = None, b_zero: Fixed = None) -> Tensor:
    return _centered(a, a_zero, -2, "int32") @ _centered(b, b_zero, -1, "int32")


@translates("QLinearMatMul")
def quantized_matmul(
    a: Tensor,
    a_scale: Fixed,
    a_zero: Fixed,
    b: Tensor,
    b_scale: Fixed,
    b_zero: Fixed,
    scale: Fixed,
    zero: Fixed,
) -> Tensor:
    factor = cast(_placed(a_scale, a, -2) * b_scale / scale, "float64")
    return _rounded(
        matmul_integer(a, b, a_zero, b_zero).astype("float64") * factor, zero, zero.dtype
    )


@translates("ConvInteger")
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero: Fixed = None,
    w_zero: Fixed = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    """Sums of int32 are exact in float64."""
    return conv(
        _centered(x, x_zero, 1, "float64"),
        _centered(w, w_zero, 0, "float64"),
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    ).astype("int32")
