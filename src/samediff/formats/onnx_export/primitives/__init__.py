"""JAX's primitives in ONNX's operators."""

from samediff.formats.onnx_export.primitives import arithmetic, indexing, shapes
from samediff.formats.onnx_export.primitives.equation import Equation, Primitive

__all__ = ["PRIMITIVES", "Equation"]

PRIMITIVES: dict[str, Primitive] = arithmetic.TABLE | indexing.TABLE | shapes.TABLE
