"""The types that ONNX Runtime computes each operator in."""

from typing import Any

import numpy as np

from samediff.errors import UnsupportedError

_ANY_TYPE = {
    *("Cast", "Concat", "Expand", "Gather", "GatherElements", "GatherND", "Identity", "Reshape"),
    *("Shape", "Slice", "Squeeze", "Transpose", "Unsqueeze", "If", "Loop", "Scan", "Compress"),
    *("And", "Or", "Xor", "Not", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor"),
}
_NO_FLOAT64 = {
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Erf", "Sinh", "Tan", "Det"),
    *("AveragePool", "Conv", "ConvTranspose", "NonMaxSuppression", "Resize"),
}
_NO_INTEGERS = {"MaxPool", "Conv"}
_UINT64 = {"Abs", "Div", "Mod", "Max", "Min", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_NO_UINT64 = {"ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "TopK", "Unique", "Sign"}
"""Those that would see a large value as negative. Arithmetic wraps around alike in int64."""


def computed_in(operator: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type to cast the operands to, which is `dtype` itself where that will do."""
    if dtype.kind == "c":
        raise UnsupportedError("ONNX computes on real numbers only")
    if operator in _ANY_TYPE or dtype == np.float32:
        return dtype
    if operator in _NO_FLOAT64 or dtype.name in ("float16", "bfloat16"):
        return np.dtype("float32")
    if dtype == np.float64 or operator in _NO_INTEGERS:
        return np.dtype("float64")
    if dtype == np.uint64 and operator in _NO_UINT64:
        raise UnsupportedError(f"ONNX Runtime has no {operator} for uint64. Cast to int64")
    if dtype == np.uint64 and operator in _UINT64:
        return dtype
    return dtype if dtype == np.int32 and operator != "Unique" else np.dtype("int64")
