"""Products of matrices."""

from samediff.formats.onnx.table import translates
from samediff.ops import base, linalg, nn
from samediff.ops.table import Tensor


@translates("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@translates("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transa: int = 0,
    transb: int = 0,
    broadcast: int = 1,
) -> Tensor:
    """Before opset 7, `broadcast` allows what is now always allowed."""
    a, b = (x.swapaxes(-1, -2) if turn else x for x, turn in ((a, transa), (b, transb)))
    if c is None or beta == 0:
        return _scaled(a @ b, alpha)
    if alpha == 1 and b.ndim == 2 and c.shape == b.shape[1:] != (None,):
        return nn.linear(a, b, _scaled(c, beta))
    return _scaled(a @ b, alpha) + _scaled(c, beta)


def _scaled(x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    return x.astype("float64") * factor if x.dtype.kind in "iu" else x * factor


@translates("Einsum")
def einsum(*xs: Tensor, equation: str) -> Tensor:
    return base.einsum(*xs, equation=equation.replace(" ", ""))


@translates("Det")
def det(x: Tensor) -> Tensor:
    return linalg.det(x)
