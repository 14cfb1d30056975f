"""Activations, normalization and losses."""

from samediff.formats.tensorflow.translators.tools import Translator, bare, size, typed
from samediff.ops import base, cnn, math, nn
from samediff.ops.table import Tensor

_ALIKE = {
    "Elu": nn.elu,
    "LogSoftmax": nn.log_softmax,
    "Selu": nn.selu,
    "Sigmoid": nn.sigmoid,
    "Softmax": nn.softmax,
    "Softplus": nn.softplus,
    "Softsign": nn.softsign,
    "Tanh": nn.tanh,
}


def _activation(activate: Translator) -> Translator:
    return lambda x: x if 0 in (x.shape or ()) else activate(x)


def _relu(x: Tensor) -> Tensor:
    return math.maximum(x, 0) if x.dtype.kind in "iu" else nn.relu(x)


def _relu6(x: Tensor) -> Tensor:
    return math.minimum(_relu(x), 6) if x.dtype.kind in "iu" else nn.relu6(x)


def _bias_add(x: Tensor, b: Tensor, *, data_format: str = "NHWC") -> Tensor:
    return nn.bias_add(x, b) if data_format.startswith("NC") else x + b


def _batch_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
    exponential_avg_factor: float = 1.0,
) -> Tensor:
    """The results after the first are the new running statistics, and those that were used."""
    axis, wide = 1 if data_format.startswith("NC") else -1, typed(x, gamma.dtype)
    if not is_training:
        y = nn.batch_norm(wide, mean, variance, gamma, beta, axis=axis, eps=epsilon)
        return typed(y, x.dtype), mean, variance, mean, variance
    y, *used = nn.batch_norm_training(wide, gamma, beta, axis=axis, eps=epsilon)
    count = typed(x.length() // x.length(axis), gamma.dtype)
    new = [used[0], used[1] * count / base.where(count > 1, count - 1, 1)]
    if (share := exponential_avg_factor) != 1:
        new = [(1 - share) * a + share * b for a, b in zip((mean, variance), new, strict=True)]
    return typed(y, x.dtype), *new, *used


def _global_batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    beta: Tensor,
    gamma: Tensor,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Tensor:
    gamma = gamma if scale_after_normalization else base.ones_like(gamma)
    return nn.batch_norm(x, mean, variance, gamma, beta, axis=-1, eps=variance_epsilon)


def _local_response(
    x: Tensor, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    return cnn.local_response_norm(
        x, radius=depth_radius, bias=bias, alpha=alpha, beta=beta, channels_last=True
    )


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -(labels * nn.log_softmax(logits)).sum(-1), nn.softmax(logits) - labels


def _sparse_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    losses = -base.take_along_axis(nn.log_softmax(logits), labels[:, None])[:, 0]
    wanted = base.one_hot(labels, depth=size(logits, -1), dtype=logits.dtype)
    return losses, nn.softmax(logits) - wanted


TRANSLATORS: dict[str, Translator] = {
    **{name: _activation(op) for name, op in _ALIKE.items()},
    **{f"FusedBatchNorm{version}": _batch_norm for version in ("", "V2", "V3")},
    **dict.fromkeys(("BiasAdd", "BiasAddV1"), _bias_add),
    **dict.fromkeys(("StopGradient", "PreventGradient"), bare(base.stop_gradient)),
    "BatchNormWithGlobalNormalization": _global_batch_norm,
    "LRN": _local_response,
    "LeakyRelu": lambda x, *, alpha=0.2: nn.leaky_relu(x, alpha=alpha),
    "Relu": _relu,
    "Relu6": _relu6,
    "SoftmaxCrossEntropyWithLogits": _cross_entropy,
    "SparseSoftmaxCrossEntropyWithLogits": _sparse_cross_entropy,
}
