"""Activations that have settings."""

from collections.abc import Callable
from math import isclose

from samediff.formats.onnx.table import Node, chosen, rank, sizes, translates
from samediff.formats.onnx.translators.elementwise import widened
from samediff.formats.onnx.translators.shapes import flatten, reshaped
from samediff.ops import base, math, nn
from samediff.ops.table import Tensor

_SELU_ALPHA, _SELU_GAMMA = 1.6732632, 1.050701


@translates("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return nn.leaky_relu(x, alpha=alpha)


@translates("PRelu")
def prelu(node: Node, x: Tensor, slope: Tensor) -> Tensor:
    if node.opset < 7 and rank(slope) == 1 and rank(x) > 2:  # A slope for each channel.
        slope = base.expand_dims(slope, axis=range(1, rank(x) - 1))
    return nn.prelu(x, slope)


@translates("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.elu(x, alpha=alpha)


@translates("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return base.where(x > 0, x, alpha * math.expm1(math.minimum(x, 0) / alpha))


@translates("Selu")
def selu(
    node: Node, x: Tensor, *, alpha: float | None = None, gamma: float | None = None
) -> Tensor:
    usual = (_SELU_ALPHA, _SELU_GAMMA) if node.opset >= 6 else (1.6732, 1.0507)
    alpha, gamma = usual[0] if alpha is None else alpha, usual[1] if gamma is None else gamma
    if isclose(alpha, _SELU_ALPHA, rel_tol=1e-7) and isclose(gamma, _SELU_GAMMA, rel_tol=1e-7):
        return nn.selu(x)
    return gamma * nn.elu(x, alpha=alpha)


@translates("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return base.where(x > alpha, x, 0.0)


@translates("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    if isclose(alpha, 0.2, rel_tol=1e-7) and beta == 0.5:
        return nn.hard_sigmoid(x)
    return math.clip(alpha * x + beta, low=0, high=1)


@translates("HardSwish")
def hard_swish(x: Tensor) -> Tensor:
    return x * hard_sigmoid(x, alpha=1 / 6)


@translates("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.swish(x) if alpha == 1 else x * nn.sigmoid(alpha * x)


@translates("Gelu")
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    return chosen({"none": nn.exact_gelu, "tanh": nn.tanh_gelu}, approximate, "approximate")(x)


@translates("GeGLU")
def geglu(a: Tensor, b: Tensor, *, approximate: str = "none") -> Tensor:
    """In float64, since the product shows the digits that GELU loses far below 0."""
    return gelu(a.astype("float64"), approximate=approximate) * b.astype("float64")


def _log_softmax(x: Tensor, *, axis: int) -> Tensor:
    """Unlike `nn.log_softmax`, this keeps the digits of a result near 0, as ONNX's tests ask."""
    x = widened(x)
    shifted = x - base.stop_gradient(x.max(axis, keepdims=True))
    is_greatest = shifted == 0
    terms = base.where(is_greatest, math.expm1(shifted), math.exp(shifted))
    ties = is_greatest.astype(x.dtype).sum(axis, keepdims=True) - 1
    return shifted - math.log1p(terms.sum(axis, keepdims=True) + ties)


def _hardmax(x: Tensor, *, axis: int) -> Tensor:
    is_greatest = (x == x.max(axis, keepdims=True)).astype("int32")
    return base.where(base.cumsum(is_greatest, axis=axis) == 1, is_greatest, 0)


_ALONG_AN_AXIS: dict[str, Callable[..., Tensor]] = {
    "Softmax": nn.softmax,
    "LogSoftmax": _log_softmax,
    "Hardmax": _hardmax,
}


@translates(*_ALONG_AN_AXIS)
def softmax(node: Node, x: Tensor, *, axis: int | None = None) -> Tensor:
    """Before opset 13, all axes from `axis` on count as one."""
    op = _ALONG_AN_AXIS[node.op]
    if 0 in (x.shape or ()):
        return x
    if node.opset >= 13:
        return op(x, axis=-1 if axis is None else axis)
    axis = 1 if axis is None else axis
    if axis == -1 or axis == rank(x) - 1:
        return op(x, axis=axis)
    return reshaped(op(flatten(x, axis=axis), axis=-1), sizes(x))
