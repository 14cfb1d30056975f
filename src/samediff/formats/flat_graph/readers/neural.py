"""Reading DL4J's activations, normalizations, attention and losses."""

from collections.abc import Callable
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.flat_graph.readers.call import Call, Reader, plain, rank
from samediff.ops import base, loss, nn, random
from samediff.ops.table import Tensor

_Function = Callable[..., Tensor]
_SAME_NAMES = "crelu gelu hard_sigmoid precise_gelu selu sigmoid softplus softsign swish tanh"
_FUNCTIONS: dict[str, _Function] = {
    **{name: getattr(nn, name) for name in _SAME_NAMES.split()},
    "hardtanh": nn.hard_tanh,
    "logsigmoid": nn.log_sigmoid,
    "mish": lambda x: x * nn.tanh(nn.softplus(x)),
    "hardtanhderivative": nn.hard_tanh_derivative,
    "softsignderivative": nn.softsign_derivative,
    "sigmoid_bp": nn.sigmoid_derivative,
    "xw_plus_b": nn.linear,
    "relu_layer": nn.relu_layer,
    "l2_loss": loss.l2_loss,
    "sparse_softmax_cross_entropy_loss_with_logits": lambda labels, logits: (
        loss.sparse_softmax_cross_entropy(labels, logits, reduction="none")
    ),
}
_REDUCTIONS = ("none", "sum", "mean_by_weight", "mean_by_nonzero_weight_count")


def _loss(function: _Function, settings: Callable[[Call], dict[str, Any]] = lambda _: {}) -> Reader:
    def read(n: Call, predictions: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
        reduction = n.option(_REDUCTIONS, n.i[0], "reduction")
        y = function(labels, predictions, weights, reduction=reduction, **settings(n))
        kept = function is loss.cosine_distance and reduction == "none"
        return base.expand_dims(y, axis=n.i[1]) if kept else y

    return read


def _smoothing(n: Call) -> dict[str, Any]:
    return {"label_smoothing": n.real(0)}


def _batch_norm(n: Call, x: Tensor, mean: Tensor, variance: Tensor, *rest: Tensor) -> Tensor:
    gamma, beta = rest[0] if n.i[0] else 1.0, rest[-1] if n.i[1] else 0.0
    if len(n.i) > 3:  # With several axes, DL4J's statistics broadcast against the input.
        return (x - mean) * (variance + n.t[0]) ** -0.5 * gamma + beta
    return nn.batch_norm(x, mean, variance, gamma, beta, axis=n.integer(2, -1), eps=n.t[0])


def _layer_norm(n: Call, x: Tensor, gain: Tensor, bias: Tensor = None) -> Tensor:
    along = (slice(None), *[None] * (rank(x) - 2)) if n.flag(0, True) else slice(None)
    y = nn.layer_norm(x, axis=n.i, eps=0) * gain[along]
    return y if bias is None else y + bias[along]


def _attention(function: _Function) -> Reader:
    def read(n: Call, *inputs: Tensor) -> Tensor:
        if n.integer(1):
            raise UnsupportedError(f"{n.node.op} that also gives its weights")
        return function(*inputs, scaled=bool(n.i[0]))

    return read


def _dropout(n: Call, x: Tensor) -> Tensor:
    """DL4J's op draws in every run, and does not scale what it keeps."""
    return x * random.bernoulli(n.sd.key(), n.t[0], shape=x.runtime_shape(), dtype=x.dtype.name)


READERS: dict[str, Reader] = {
    **{name: plain(function) for name, function in _FUNCTIONS.items()},
    "elu": lambda n, x: nn.elu(x, alpha=n.real(0, 1)),
    "prelu": lambda n, x, alpha: nn.prelu(x, alpha, shared_axes=n.i),
    "softmax": lambda n, x: nn.softmax(x, axis=n.integer(0, -1)),
    "log_softmax": lambda n, x: nn.log_softmax(x, axis=n.integer(0, -1)),
    "softmax_bp": lambda n, x, dy: nn.softmax_derivative(x, dy, axis=n.integer(0, -1)),
    "biasadd": lambda n, x, b: nn.bias_add(x, b, channels_last=not n.flag(0)),
    "batchnorm": _batch_norm,
    "layer_norm": _layer_norm,
    "dropout": _dropout,
    "dropout_inverted": lambda n, x: nn.dropout(x, keep=n.t[0], training=True),
    "dot_product_attention": _attention(nn.dot_product_attention),
    "multi_head_dot_product_attention": _attention(nn.multi_head_dot_product_attention),
    "absolute_difference_loss": _loss(loss.absolute_difference),
    "mean_sqerr_loss": _loss(loss.mean_squared_error),
    "mean_pairwssqerr_loss": _loss(loss.mean_pairwise_squared_error),
    "hinge_loss": _loss(loss.hinge_loss),
    "huber_loss": _loss(loss.huber_loss, lambda n: {"delta": n.t[0]}),
    "log_loss": _loss(loss.log_loss, lambda n: {"eps": n.t[0]}),
    "log_poisson_loss": _loss(loss.log_poisson, lambda n: {"full": bool(n.integer(1))}),
    "cosine_distance_loss": _loss(loss.cosine_distance, lambda n: {"axis": n.i[1]}),
    "sigm_cross_entropy_loss": _loss(loss.sigmoid_cross_entropy, _smoothing),
    "softmax_cross_entropy_loss": _loss(loss.softmax_cross_entropy, _smoothing),
    "ctc_loss": lambda n, *xs: loss.ctc_loss(*xs, blank=n.integer(0), reduction="none"),
}
