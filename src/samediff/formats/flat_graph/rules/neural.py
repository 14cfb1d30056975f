"""Rules for activations, normalizations, dropout and attention."""

from collections.abc import Callable
from math import pi, sqrt
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import Rule, floats, iota, moved, rank, share, size
from samediff.ops import base, math, nn
from samediff.ops.table import Tensor, is_float, is_symbolic

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _relu(x: Tensor, *, cutoff: float) -> Any:
    if is_symbolic(cutoff) or cutoff:
        return nn.relu(x - cutoff) + cutoff
    return NotImplemented if is_float(x.dtype) else math.maximum(x, 0)


def _sloped(x: Tensor, alpha: Any) -> Tensor:
    below = share(x < 0, floats(x))
    return x * (below * alpha + (1 - below))


def _prelu(x: Tensor, alpha: Tensor, *, shared_axes: Any) -> Tensor:
    if shared := normalize_axis_tuple(shared_axes, rank(x)):
        alpha = alpha.reshape([1 if k in shared else size(x, k) for k in range(1, rank(x))])
    return _sloped(x, alpha)


def _elu(x: Tensor, *, alpha: float) -> Tensor:
    return nn.relu(x) + alpha * math.expm1(math.minimum(0, x))


def _softplus(x: Tensor) -> Tensor:
    """DL4J's own overflows."""
    return (x + abs(x)) / 2 + math.log1p(math.exp(-abs(x)))


def _tanh_gelu(x: Tensor, cubed: Tensor) -> Tensor:
    return x / 2 * (1 + nn.tanh(sqrt(2 / pi) * (x + cubed)))


def _softmax(x: Tensor, *, axis: int) -> Any:
    if axis == -1 and rank(x) == 2 and is_float(x.dtype):
        return NotImplemented
    lines = moved(floats(x), axis, -1)
    return moved(nn.softmax(lines.reshape(-1, size(x, axis))).reshape(tools.sizes(lines)), -1, axis)


def _softmax_derivative(x: Tensor, dy: Tensor, *, axis: int) -> Tensor:
    y = nn.softmax(x, axis=axis)
    return y * (dy - (y * dy).sum(axis, keepdims=True))


def _bias_add(x: Tensor, b: Tensor, *, channels_last: bool) -> Tensor:
    return x + b.reshape([-1, *[1] * (0 if channels_last else rank(x) - 2)])


def _linear(x: Tensor, w: Tensor, b: Tensor = None) -> Tensor:
    return x @ w if b is None else nn.bias_add(x @ w, b, channels_last=True)


def _dropout(x: Tensor, _: Tensor = None, *, rate: Any, keep: Any, training: Any) -> Tensor:
    if training is not None and not is_symbolic(training) and not training:
        return x
    keep, x = keep if rate is None else 1 - rate, floats(x)
    factors = share(x.graph.uniform(tuple(tools.sizes(x)), "float32") < keep, x) / keep
    if is_symbolic(training):
        factors = factors * share(training, x) + (1 - share(training, x))
    return x * factors


def _global_pool(x: Tensor, mask: Tensor = None, *, mode: str, channels_last: bool) -> Tensor:
    x = tools.merged(x, tuple(range(1, rank(x) - 1) if channels_last else range(2, rank(x))))
    if mask is None:
        return {"max": base.max, "avg": base.mean, "sum": base.sum}[mode](x, axis=-1)
    live = tools.merged(mask, tuple(range(1, rank(mask))))[:, None] != 0
    if mode == "max":
        return base.where(live, x, -float("inf")).max(-1)
    total = base.where(live, x, 0).sum(-1)
    return total / share(live, total).sum(-1) if mode == "avg" else total


def _placed(part: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """`part`, whose last axes go with these of `x`, so that it broadcasts against `x`."""
    if not rank(part) or axes == tuple(range(rank(x) - len(axes), rank(x))):
        return part
    return moved(part[*[None] * (rank(x) - rank(part))], range(-len(axes), 0), axes)


def _batch_norm(x: Tensor, *parts: Tensor, axis: Any, eps: float) -> Tensor:
    axes = normalize_axis_tuple(axis, rank(x))
    mean, variance, gamma, beta = (_placed(part, x, axes) for part in parts)
    return (x - mean) * (gamma / math.sqrt(variance + eps)) + beta


def _batch_norm_training(x: Tensor, gamma: Tensor, beta: Tensor, *, axis: int, eps: float) -> Any:
    others = tuple(k for k in range(rank(x)) if k != axis % rank(x))
    mean, variance = math.moments(x, axis=others)
    return nn.batch_norm(x, mean, variance, gamma, beta, axis=axis, eps=eps), mean, variance


def _layer_norm(x: Tensor, gain: Tensor = None, bias: Tensor = None, *, axis: Any, eps: Any) -> Any:
    axes = normalize_axis_tuple(axis, rank(x))
    y = math.standardize(x, axis=axes, eps=eps)
    for part, combine in ((gain, math.multiply), (bias, math.add)):
        if part is not None:
            y = combine(y, _placed(part, x, axes) if part.ndim == len(axes) else part)
    return y


def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor = None, *, channels_last: bool, **settings: Any
) -> Tensor:
    if not channels_last:
        turned = (x.swapaxes(-1, -2) for x in (q, k, v))
        return _attention(*turned, mask, channels_last=True, **settings).swapaxes(-1, -2)  # type: ignore[misc]
    scores = (q / size(q, -1) ** 0.5 if settings["scaled"] else q) @ k.swapaxes(-1, -2)
    visible = None if mask is None else mask[:, *[None] * (rank(scores) - rank(mask))] != 0
    if settings["causal"]:
        queries, keys = size(q, -2), size(k, -2)
        past = iota(q, keys) - iota(q, queries)[:, None] <= keys - queries
        visible = past if visible is None else visible & past
    if visible is None:
        return nn.softmax(scores) @ v
    weights = nn.softmax(base.where(visible, scores, tools.limits(scores).min / 2))
    return weights @ v * share(visible.any(-1, keepdims=True), scores)


def _multi_head(*tensors: Tensor, channels_last: bool, **settings: Any) -> Tensor:
    inputs = (x if channels_last else x.swapaxes(1, 2) for x in tensors[:3])
    pairs = zip(inputs, tensors[3:6], strict=True)
    heads = (base.tensordot(x, w, axes=((2,), (2,))).swapaxes(1, 2) for x, w in pairs)
    attended = nn.dot_product_attention(*heads, *tensors[7:], channels_last=True, **settings)
    y = tools.merged(attended, (1, 3)) @ tensors[6]
    return y if channels_last else y.swapaxes(1, 2)


def _of_floats(function: Callable[[Tensor], Tensor]) -> Rule:
    return lambda x: NotImplemented if is_float(x.dtype) else function(floats(x))


RULES: dict[str, Rule] = {
    "nn.relu": _relu,
    "nn.relu6": lambda x, *, cutoff: 6 - nn.relu(6 - nn.relu(x, cutoff=cutoff)),
    "nn.crelu": lambda x, *, axis: nn.relu(base.concat(x, -x, axis=axis)),
    "nn.prelu": _prelu,
    "nn.leaky_relu": lambda x, *, alpha: _sloped(x, alpha),
    "nn.elu": _elu,
    "nn.selu": lambda x: _SELU_SCALE * nn.elu(x, alpha=_SELU_ALPHA),
    "nn.sigmoid": _of_floats(nn.sigmoid),
    "nn.tanh": _of_floats(nn.tanh),
    "nn.log_sigmoid": lambda x: -nn.softplus(-x),
    "nn.hard_sigmoid": lambda x: math.clip(0.2 * x + 0.5, low=0, high=1),
    "nn.hard_tanh": lambda x: math.clip(x, low=-1, high=1),
    "nn.softplus": _softplus,
    "nn.softsign": lambda x: x / (1 + abs(x)),
    "nn.swish": lambda x: x * nn.sigmoid(x),
    "nn.gelu": lambda x: x * nn.sigmoid(1.702 * x),
    "nn.precise_gelu": lambda x: _tanh_gelu(x, (0.044715 * x) ** 3),
    "nn.tanh_gelu": lambda x: _tanh_gelu(x, 0.044715 * x**3),
    "nn.exact_gelu": lambda x: x / 2 * math.erfc(-x / sqrt(2)),
    "nn.softmax": _softmax,
    "nn.log_softmax": lambda x, *, axis: x - math.logsumexp(x, axis=axis, keepdims=True),
    "nn.hard_tanh_derivative": lambda x: share(abs(x) <= 1, x),
    "nn.leaky_relu_derivative": lambda x, *, alpha: 1 + (alpha - 1) * share(x < 0, x),
    "nn.softsign_derivative": lambda x: 1 / (1 + abs(x)) ** 2,
    "nn.sigmoid_derivative": lambda x, dy: dy * nn.sigmoid(x) * nn.sigmoid(-x),
    "nn.softmax_derivative": _softmax_derivative,
    "nn.bias_add": _bias_add,
    "nn.linear": _linear,
    "nn.relu_layer": lambda *tensors: nn.relu(nn.linear(*tensors)),
    "nn.dropout": _dropout,
    "nn.global_pool": _global_pool,
    "nn.batch_norm": _batch_norm,
    "nn.batch_norm_training": _batch_norm_training,
    "nn.layer_norm": _layer_norm,
    "nn.dot_product_attention": _attention,
    "nn.multi_head_dot_product_attention": _multi_head,
}
