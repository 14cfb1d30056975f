"""LSTM, GRU and RNN. Ours take the batch first, transposed weights and gates in another order."""

from collections.abc import Sequence
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import Node, chosen, size, translates
from samediff.formats.onnx.translators.shapes import reshaped
from samediff.ops import base, rnn
from samediff.ops.table import Tensor

_DIRECTIONS = {"forward": "forward", "reverse": "backward", "bidirectional": "bidirectional"}
_PLAIN = ("relu", "tanh", "sigmoid", "softsign", "softplus")
_WITH_ALPHA = {
    "leakyrelu": ("alpha", 0.01),
    "elu": ("alpha", 1.0),
    "thresholdedrelu": ("theta", 1.0),
}
_USUAL = {"LSTM": ("sigmoid", "tanh", "tanh"), "GRU": ("sigmoid", "tanh"), "RNN": ("tanh",)}
# Where ONNX has each of our blocks of weights.
_BLOCKS = {"LSTM": (0, 2, 3, 1), "GRU": (1, 0, 2), "RNN": (0,)}
_PEEPHOLES = (0, 2, 1)
_ONLY_MOVE = {"base.broadcast_to", "base.identity", "base.split", "base.cast", "index.get"}


@translates("LSTM", "GRU", "RNN")
def recurrent(
    node: Node,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor = None,
    lengths: Tensor = None,
    h: Tensor = None,
    c: Tensor = None,
    peepholes: Tensor = None,
    *,
    activations: tuple[str, ...] = (),
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
    output_sequence: int = 0,
) -> tuple[Tensor, ...]:
    """`output_sequence`, in the first opsets, only says whether the first output is wanted."""
    direction = chosen(_DIRECTIONS, direction, "direction")
    count, units = 2 if direction == "bidirectional" else 1, size(r, -1)
    if hidden_size and r.shape[-1] not in (None, hidden_size):
        raise ValueError(f"`hidden_size` is {hidden_size}, but the weights are {r.shape}")
    names = _activations(node.op, activations, activation_alpha, activation_beta, count)

    def one(tensor: Tensor) -> Tensor:
        return tensor if count == 2 else base.squeeze(tensor, axis=0)

    def ordered(tensor: Tensor, order: Sequence[int] = _BLOCKS[node.op]) -> Tensor:
        blocks = base.split(tensor, parts=len(order), axis=-1)
        return one(base.concat(*(blocks[n] for n in order), axis=-1))

    def state(given: Tensor) -> Tensor:
        if given is None or _is_zeros(given):
            return None
        return one(given.permute(1, 0, 2) if layout else given)

    x = x if layout else x.permute(1, 0, 2)
    w, r = ordered(w.permute(0, 2, 1)), ordered(r.permute(0, 2, 1))
    biases: list[Tensor] = [None] * 2 if b is None else base.split(b, parts=2, axis=-1)
    wb, rb = biases if b is None else map(ordered, biases)
    settings = {"direction": direction, "channels_last": True}
    if node.op == "LSTM":
        y, *last = rnn.lstm_layer(
            *(x, w, r, None if b is None else wb + rb, state(h), state(c), lengths),
            None if peepholes is None else ordered(peepholes, _PEEPHOLES),
            gate_activation=names[0],
            activation=names[1],
            output_activation=None if names[2] == names[1] else names[2],
            **settings,
        )
    elif node.op == "GRU":
        settings |= {"gate_activation": names[0], "reset_after": bool(linear_before_reset)}
        y, *last = rnn.gru(x, w, r, wb, state(h), lengths, rb, activation=names[1], **settings)
    else:
        # A GRU whose reset gate is always open, and whose update gate is always shut.
        bias = _gated(base.zeros_like(w[..., 0, :]) if b is None else wb + rb, reset=1)
        settings |= {"gate_activation": "identity", "activation": names[0]}
        y, *last = rnn.gru(x, _gated(w), _gated(r), bias, state(h), lengths, **settings)

    if count == 1:
        y = base.expand_dims(y, axis=2) if layout else base.expand_dims(y.permute(1, 0, 2), axis=1)
        return y, *(base.expand_dims(part, axis=layout) for part in last)
    y = reshaped(y, (size(y, 0), size(y, 1), 2, units))
    if layout:
        return y, *(part.permute(1, 0, 2) for part in last)
    return y.permute(1, 2, 0, 3), *last


def _gated(candidate: Tensor, reset: int = 0) -> Tensor:
    zeros = base.zeros_like(candidate)
    return base.concat(zeros + reset, zeros, candidate, axis=-1)


def _is_zeros(x: Tensor) -> bool:
    """Exporters spell out the state of zeros that our ops start from anyway."""
    while x.op in _ONLY_MOVE:
        x = x.inputs[0]
    return x.kind in ("constant", "variable") and not x.value.any()


def _activations(
    op: str, given: Sequence[str], alphas: Sequence[float], betas: Sequence[float], count: int
) -> Sequence[str]:
    """Our names for the activations of one direction. Each takes the next alpha if it has one."""
    usual, alpha, beta = _USUAL[op], iter(alphas), iter(betas)

    def spelled(name: str) -> Any:
        if name in _WITH_ALPHA:
            key, default = _WITH_ALPHA[name]
            return f"{name}({key}={next(alpha, default)})"
        if name == "hardsigmoid" and (round(next(alpha, 0.2), 7), next(beta, 0.5)) == (0.2, 0.5):
            return name
        if name == "affine" and (next(alpha, 1.0), next(beta, 0.0)) == (1, 0):
            return "identity"
        if name not in _PLAIN:
            raise UnsupportedError(f"the activation {name} with these settings")
        return name

    names = [spelled(name.lower()) for name in given[: count * len(usual)]] or usual
    if names[len(usual) :] and names[: len(usual)] != names[len(usual) :]:
        raise UnsupportedError("activations that differ between the directions")
    return names
