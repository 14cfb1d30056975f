"""Normalization and dropout."""

from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import (
    Fixed,
    Node,
    Setting,
    chosen,
    is_static,
    rank,
    scalar,
    sizes,
    translates,
)
from samediff.formats.onnx.tensors import dtype_of
from samediff.formats.onnx.translators.elementwise import cast, widened
from samediff.formats.onnx.translators.shapes import reshaped
from samediff.ops import base, cnn, math, nn
from samediff.ops.table import Tensor


@translates("BatchNormalization")
def batch_norm(
    node: Node,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Fixed,
    variance: Fixed,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
    is_test: int = 0,
) -> Any:
    """Before opset 14 it is the further outputs that mean training, whatever `is_test` says."""
    if not training_mode and any(node.outputs[1:]):
        raise UnsupportedError("the outputs for training of opsets before 14")
    is_vector = x.ndim == 1  # It counts as one channel.
    x = x[:, None] if is_vector else x
    x = x if x.dtype == scale.dtype == variance.dtype else widened(x)
    gamma, beta = cast(scale, x.dtype), cast(bias, x.dtype)
    running = []
    if training_mode:
        y, *seen = nn.batch_norm_training(x, gamma, beta, eps=epsilon)
        pairs = zip((mean, variance), seen, strict=True)
        running = [momentum * old + (1 - momentum) * cast(new, old.dtype) for old, new in pairs]
    else:
        # Before opset 7 the statistics are by channel even without `spatial`.
        axis = 1 if spatial or mean.ndim == 1 else tuple(range(1, rank(x)))
        statistics = cast(mean, x.dtype), cast(variance, x.dtype)
        y = nn.batch_norm(x, *statistics, gamma, beta, axis=axis, eps=epsilon)
    return y[:, 0] if is_vector else y, *running


def _standardized(x: Tensor, *affine: Tensor, stash_type: int, **settings: Any) -> Tensor:
    """`nn.layer_norm` works in 32 bits or more, so only a `stash_type` of 64 asks for a cast."""
    dtype = "float64" if dtype_of(stash_type) == "float64" else x.dtype
    parts = (None if part is None else cast(part, dtype) for part in (x, *affine))
    return cast(nn.layer_norm(*parts, **settings), x.dtype)


def _per_channel(y: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    space = range(1, rank(y) - 1)
    return y * base.expand_dims(scale, axis=space) + base.expand_dims(bias, axis=space)


@translates("InstanceNormalization")
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return _per_channel(nn.layer_norm(x, axis=range(2, rank(x)), eps=epsilon), scale, bias)


@translates("GroupNormalization")
def group_norm(
    node: Node,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    """Before opset 21 there is a scale and a bias for each group, and then for each channel."""
    shape = sizes(x)
    y = _standardized(reshaped(x, (shape[0], num_groups, -1)), stash_type=stash_type, eps=epsilon)
    if node.opset < 21:
        return reshaped(_per_channel(y, scale, bias), shape)
    return _per_channel(reshaped(y, shape), scale, bias)


def _from(axis: int, x: Tensor) -> int | tuple[int, ...]:
    first = axis if axis < 0 else axis - rank(x)
    return -1 if first == -1 else tuple(range(first, 0))


@translates("LayerNormalization")
def layer_norm(
    node: Node,
    x: Tensor,
    scale: Tensor,
    bias: Tensor = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    axes = _from(axis, x)
    y = _standardized(x, scale, bias, stash_type=stash_type, axis=axes, eps=epsilon)
    if not any(node.outputs[1:]):
        return y
    mean, variance = math.moments(cast(x, dtype_of(stash_type)), axis=axes, keepdims=True)
    return y, mean, math.rsqrt(variance + epsilon)


@translates("RMSNormalization")
def rms_norm(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    wide = cast(x, dtype_of(stash_type))
    squares = base.mean(math.square(wide), axis=_from(axis, x), keepdims=True)
    return cast(wide * math.rsqrt(squares + epsilon), scale.dtype) * scale


@translates("LpNormalization")
def lp_norm(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    x = widened(x)
    norm = chosen({1: base.norm1, 2: base.norm2}, p, "p")(x, axis=axis, keepdims=True)
    return x / base.where(norm == 0, 1.0, norm)


@translates("LRN")
def lrn(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    x = widened(x)
    if size % 2:
        radius = size // 2
        return cnn.local_response_norm(x, radius=radius, bias=bias, alpha=alpha / size, beta=beta)
    batch, channels, *_ = shape = sizes(x)
    squares = reshaped(math.square(x), (batch, 1, channels, -1))
    margins = ((size // 2 - 1, size // 2), 0)
    means = cnn.avg_pool2d(squares, kernel=(size, 1), stride=1, padding=margins, count_padding=True)
    return x * (bias + alpha * reshaped(means, shape)) ** -beta


@translates("Dropout")
def dropout(
    node: Node,
    x: Tensor,
    ratio: Setting = None,
    training_mode: Setting = False,
    *,
    seed: int | None = None,
    is_test: int = 1,
) -> Any:
    """The mode is the file's, not that of `fit`. `is_test` is in opsets before 7."""
    rate, mode = 0.5 if ratio is None else scalar(ratio), scalar(training_mode)
    if is_static(mode) and not mode and is_test:
        return x, base.ones_like(x, dtype="bool" if node.opset >= 10 else None)
    if seed is not None:
        raise UnsupportedError("`seed`, whose draws differ between implementations")
    rate = rate if is_static(rate) else cast(rate, x.dtype)
    rate = rate if is_static(mode) else mode.astype(x.dtype) * rate
    kept = cast(nn.noise_like(x), x.dtype) >= rate
    return base.where(kept, x / (1 - rate), 0.0), kept
