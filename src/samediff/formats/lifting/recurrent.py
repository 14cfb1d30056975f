"""Rules for recurrent ops."""

from typing import Any

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.lifting.draft import Draft, Fixed, View
from samediff.formats.lifting.pointwise import Rule, weights
from samediff.formats.lifting.routes import REVERSE
from samediff.formats.lifting.routing import put, take

_BLOCKS = (2, 1, 3, 0)
"""Where `lstm_layer` has DL4J's candidate, and its forget, output and input gates."""
_PEEPHOLES = (1, 2, 0)


def _check_plain(lengths: Any, *states: Any) -> None:
    if lengths is not None:
        raise UnsupportedError("sequences of stated lengths, where a network takes a mask")
    for state in states:
        if isinstance(state, View) or (state and any(x.any() for x in state.arrays)):
            raise UnsupportedError("a first state other than zeros")


def _unrolled(
    draft: Draft, x: View, layer: Any, arrays: dict[str, Array], direction: str, channels_last: bool
) -> tuple[View, Any]:
    """Every output, and the last state, which is one of them."""
    part, order = take(draft, x, batch=0, channels=-1 if channels_last else 1)
    if direction.startswith("bidirectional"):
        both = nn.Bidirectional(layer, "concat" if direction == "bidirectional" else "add")
        halves = {half + name: w[n] for name, w in arrays.items() for n, half in enumerate("fb")}
        part = draft.add(both, part, **halves)
    elif direction == "backward":
        part = draft.add(REVERSE, draft.add(layer, draft.add(REVERSE, part), **arrays))
    else:
        part = draft.add(layer, part, **arrays)

    def last(y: Array) -> Array:
        if direction == "bidirectional":
            return np.stack([y[:, -1, : layer.n_out], y[:, 0, layer.n_out :]])
        return y[:, 0 if direction == "backward" else -1]

    if direction == "bidirectional_sum":
        return put(draft, part, order), UnsupportedError("the states of directions that are added")
    return put(draft, part, order), put(draft, part, (0, 1, 2)).moved(last)


def _blocks(array: Array, order: tuple[int, ...]) -> list[Array]:
    parts = np.split(array, len(order), -1)
    return [parts[n] for n in order]


def _lstm(
    draft: Draft,
    x: View,
    w: Fixed,
    rw: Fixed,
    b: Fixed | None,
    h: Any,
    c: Any,
    lengths: Any,
    peepholes: Fixed | None,
    *,
    direction: str,
    output_activation: str | None,
    cell_clip: float | None,
    left_padded: bool,
    channels_last: bool,
    **activations: Any,
) -> tuple[Any, ...]:
    _check_plain(lengths, h, c)
    if cell_clip or output_activation not in (None, activations["activation"]):
        raise UnsupportedError("a clipped cell, or a third activation")
    arrays = weights(W=w, RW=rw, b=b)
    arrays.setdefault("b", np.zeros_like(arrays["W"][..., 0, :]))
    arrays = {name: np.concatenate(_blocks(x, _BLOCKS), -1) for name, x in arrays.items()}
    if peepholes:
        columns = np.stack(_blocks(weights(p=peepholes)["p"], _PEEPHOLES), -1)
        arrays["RW"] = np.concatenate([arrays["RW"], columns], -1)
    layer = (nn.GravesLSTM if peepholes else nn.LSTM)(arrays["RW"].shape[-2], **activations)
    results = _unrolled(draft, x, layer, arrays, direction, channels_last)
    return *results, UnsupportedError("the last cell of an LSTM, which no layer gives")


def _gru(
    draft: Draft,
    x: View,
    w: Fixed,
    rw: Fixed,
    b: Fixed | None,
    h: Any,
    lengths: Any,
    rb: Fixed | None,
    mask: Any,
    *,
    direction: str,
    activation: str,
    gate_activation: str,
    channels_last: bool,
    **_: Any,
) -> tuple[Any, ...]:
    """DL4J has only the one whose reset gate is always open and whose update gate is shut."""
    blocks = {name: np.split(x, 3, -1) for name, x in weights(W=w, RW=rw, b=b).items()}
    is_plain = gate_activation == "identity" and b and not rb and not mask
    if not is_plain or any(
        (reset != (name == "b")).any() or update.any()
        for name, (reset, update, _) in blocks.items()
    ):
        raise UnsupportedError("DL4J has no GRU layer")
    _check_plain(lengths, h)
    arrays = {name: candidate for name, (_, _, candidate) in blocks.items()}
    layer = nn.SimpleRnn(arrays["RW"].shape[-1], activation=activation)
    return _unrolled(draft, x, layer, arrays, direction, channels_last)


RULES: dict[str, Rule] = {"rnn.gru": _gru, "rnn.lstm_layer": _lstm}
