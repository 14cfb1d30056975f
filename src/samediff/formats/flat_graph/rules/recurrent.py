"""Rules for the recurrent ops.

DL4J cannot differentiate a loop. So a sequence of unknown length goes to its `lstmLayer` where that
gives the same, and all others to `scan`, which is unrolled if the length is known.
"""

from collections.abc import Callable, Sequence
from typing import Any

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import Rule, floats, share, size
from samediff.ops import base, math, nn
from samediff.ops.nn.named import ACTIVATIONS
from samediff.ops.table import Tensor

_State = tuple[Tensor, ...]
_Step = Callable[[Tensor, _State], tuple[Tensor, _State]]
_Cell = tuple[Callable[[Tensor], Tensor], _Step]
"""The work on all inputs at once, and `(its result for one step, state) -> (output, state)`."""

_SHUT = -1e4
"""A gate that gets this is exactly 0."""
_NATIVE = ("tanh", "relu", "softsign"), ("sigmoid",)
"""The activations and the gates with which `lstmLayer` has the true gradient."""


def _lstm_cell(w: Tensor, rw: Tensor, b: Tensor, peepholes: Tensor, **settings: Any) -> _Cell:
    act, gate = ACTIVATIONS[settings["activation"]], ACTIVATIONS[settings["gate_activation"]]
    out = ACTIVATIONS[settings["output_activation"] or settings["activation"]]
    clip = settings["cell_clip"]
    peeps = None if peepholes is None else base.split(peepholes, parts=3)

    def step(projected: Tensor, state: _State) -> tuple[Tensor, _State]:
        h, c = state
        update, forget, candidate, output = base.split(projected + h @ rw, parts=4, axis=1)
        if peeps:
            update, forget = update + peeps[0] * c, forget + peeps[1] * c
        c = gate(forget) * c + gate(update) * act(candidate)
        c = c if clip is None else math.clip(c, low=-clip, high=clip)
        h = gate(output + peeps[2] * c if peeps else output) * out(c)
        return h, (h, c)

    return lambda x: nn.linear(x, w, b), step


def _gru_cell(w: Tensor, rw: Tensor, b: Tensor, rb: Tensor, **settings: Any) -> _Cell:
    act, gate = ACTIVATIONS[settings["activation"]], ACTIVATIONS[settings["gate_activation"]]
    parts = slice(2 * size(rw, 0)), slice(2 * size(rw, 0), None)
    to_gates, to_candidate = ((rw[:, part], None if rb is None else rb[part]) for part in parts)

    def step(projected: Tensor, state: _State) -> tuple[Tensor, _State]:
        (h,) = state
        gates = base.split(projected[:, parts[0]] + nn.linear(h, *to_gates), parts=2, axis=1)
        reset, update = map(gate, gates)
        if settings["reset_after"]:
            past = reset * nn.linear(h, *to_candidate)
        else:
            past = nn.linear(reset * h, *to_candidate)
        h = update * h + (1 - update) * act(projected[:, parts[1]] + past)
        return h, (h,)

    return lambda x: nn.linear(x, w, b), step


def _sru_cell(w: Tensor, b: Tensor) -> _Cell:
    def project(x: Tensor) -> Tensor:
        candidate, gates = base.split(x @ w, parts=(size(w, 0), -1), axis=-1)
        return base.concat(x, candidate, nn.sigmoid(gates if b is None else gates + b), axis=-1)

    def step(projected: Tensor, state: _State) -> tuple[Tensor, _State]:
        x, candidate, forget, reset = base.split(projected, parts=4, axis=1)
        c = forget * state[0] + (1 - forget) * candidate
        return reset * nn.tanh(c) + (1 - reset) * x, (c,)

    return project, step


def _start(x: Tensor, units: Any, given: Sequence[Tensor]) -> _State:
    """`x` has the examples on its last axis but one."""
    return tuple(tools.full(x, [size(x, -2), units]) if s is None else s for s in given)


def _once(cell: _Cell, x: Tensor, units: Any, *state: Tensor) -> tuple[Tensor, _State]:
    return cell[1](cell[0](x), _start(x, units, state))


def _by_time(x: Tensor, channels_last: bool) -> Tensor:
    return floats(x).permute((1, 0, 2) if channels_last else (2, 0, 1))


def _by_example(y: Tensor, channels_last: bool) -> Tensor:
    return y.permute((1, 0, 2) if channels_last else (1, 2, 0))


def _scan(
    cell: _Cell, x: Tensor, state: _State, live: Tensor, *, keeps: bool, reverse: bool = False
) -> tuple[Tensor, _State]:
    """A step that is not `live` gives 0, and either `keeps` the state or clears it."""

    def turn(state: _State, item: Any) -> tuple[_State, Tensor]:
        y, new = cell[1](item[0], state)
        if (on := item[1]) is None:
            return new, y
        pairs = zip(new, state, strict=True)
        return tuple(on * a + (1 - on) * b if keeps else on * a for a, b in pairs), on * y

    x = x if live is None else base.where(live, x, 0)
    last, y = x.graph.scan(turn, state, (cell[0](x), live), reverse=reverse)
    return y, last


def _unrolled(
    make: Callable[..., _Cell],
    x: Tensor,
    weights: Sequence[Tensor],
    state: Sequence[Tensor],
    lengths: Tensor,
    mask: Tensor = None,
    **settings: Any,
) -> tuple[Tensor, ...]:
    direction, last = settings.pop("direction"), settings.pop("channels_last")
    x, real, left_padded = _by_time(x, last), None, settings.pop("left_padded")
    units = size(weights[make is not _sru_cell], -2)
    if lengths is not None:
        time = tools.iota(x, size(x, 0))[:, None, None]
        time = size(x, 0) - 1 - time if left_padded else time
        real = share(time < lengths[:, None], x)
    live = (
        real if mask is None else share(mask.T[..., None] != 0, x) * (1 if real is None else real)
    )

    def one_way(half: Any, reverse: bool) -> tuple[Tensor, ...]:
        own, first = ([k if k is None else k[half] for k in part] for part in (weights, state))
        cell, start = make(*own, **settings), _start(x, units, first)
        y, final = _scan(cell, x, start, live, keeps=True, reverse=reverse)
        return y, *(final if real is None else (part * real.max(0) for part in final))

    if not direction.startswith("bidirectional"):
        y, *final = one_way(..., direction == "backward")
        return _by_example(y, last), *final
    (ahead, back), *pairs = zip(one_way(0, False), one_way(1, True), strict=True)
    y = base.concat(ahead, back, axis=2) if direction == "bidirectional" else ahead + back
    return _by_example(y, last), *(base.stack(*pair) for pair in pairs)


def _is_native(x: Tensor, settings: dict[str, Any]) -> bool:
    activations = settings["activation"], settings.get("output_activation") or "tanh"
    return (
        x.shape[1 if settings["channels_last"] else 2] is None
        and set(activations) <= set(_NATIVE[0])
        and settings["gate_activation"] in _NATIVE[1]
    )


def _is_plain(settings: dict[str, Any]) -> bool:
    plain = {"direction": "forward", "activation": "tanh", "reset_after": True}
    return plain.items() <= settings.items()


def _native_lstm(x: Tensor, w: Tensor, rw: Tensor, b: Tensor, **settings: Any) -> Tensor:
    """The outputs, from a state of zeros."""
    last = settings.pop("channels_last")
    x = floats(x if last else x.swapaxes(1, 2))
    y = x.graph.native("rnn.lstm_layer", x, w, rw, b, channels_last=True, **settings)[0]
    return y if last else y.swapaxes(1, 2)


def _lstm_layer(x: Tensor, w: Tensor, rw: Tensor, *optional: Tensor, **settings: Any) -> Any:
    b, h, c, lengths, peepholes = optional
    return _unrolled(_lstm_cell, x, (w, rw, b, peepholes), (h, c), lengths, **settings)


def _reordered(weights: Tensor) -> Tensor:
    """From the order of gates that DL4J's layer has to that of its op."""
    candidate, forget, output, update = base.split(weights, parts=4, axis=-1)
    return base.concat(update, forget, candidate, output, axis=-1)


def _lstm(x: Tensor, w: Tensor, rw: Tensor, b: Tensor, mask: Tensor, **settings: Any) -> Tensor:
    if not _is_native(x, settings):
        return _lstm_with_state(x, w, rw, b, mask, None, None, None, **settings)[0]
    w, rw, b = map(_reordered, (w, rw, b))
    if mask is not None:  # One more feature, which is 1 at a masked step, shuts the gates.
        axis, off = 2 if settings["channels_last"] else 1, share(mask == 0, w)
        x = base.concat(floats(x, w), base.expand_dims(off, axis=axis), axis=axis)
        w = base.concat(w, tools.full(w, [1, size(w, 1)], _SHUT))
    return _native_lstm(x, w, rw, b, **settings)


def _lstm_with_state(x: Tensor, *tensors: Tensor, **settings: Any) -> tuple[Tensor, ...]:
    (w, rw, b), (mask, h, c, peepholes) = map(_reordered, tensors[:3]), tensors[3:]
    if peepholes is not None:
        peepholes = base.concat(*(peepholes[:, column] for column in (2, 0, 1)))
    cell = _lstm_cell(w, rw, b, peepholes, output_activation=None, cell_clip=None, **settings)
    return _masked(cell, x, mask, size(rw, 0), (h, c), settings["channels_last"])


def _masked(
    cell: _Cell, x: Tensor, mask: Tensor, units: Any, state: Sequence[Tensor], last: bool
) -> tuple[Tensor, ...]:
    x = _by_time(x, last)
    live = None if mask is None else share(mask.T[..., None], x)
    y, final = _scan(cell, x, _start(x, units, state), live, keeps=False)
    return _by_example(y, last), *final


def _simple(x: Tensor, *tensors: Tensor, activation: str, channels_last: bool) -> Tensor:
    w, rw, b, mask, h, gain = tensors

    def product(x: Tensor, weights: Tensor, half: int) -> Tensor:
        z = x @ weights
        return z if gain is None else nn.layer_norm(z, gain.reshape(2, -1)[half], eps=0)

    def step(projected: Tensor, state: _State) -> tuple[Tensor, _State]:
        h = ACTIVATIONS[activation](projected + product(state[0], rw, 1))
        return h, (h,)

    cell, live = (lambda x: product(x, w, 0) + b, step), None if mask is None else mask != 0
    return _masked(cell, x, live, size(rw, 0), (h,), channels_last)[0]


def _attending(x: Tensor, *tensors: Tensor, activation: str, channels_last: bool) -> Tensor:
    w, rw, b, *projections, mask = tensors
    seen = floats(x if channels_last else x.swapaxes(1, 2))

    def step(projected: Tensor, state: _State) -> tuple[Tensor, _State]:
        h = ACTIVATIONS[activation](projected + state[0])
        given = (h[:, None], seen, seen)
        if projections[0] is None:
            found = nn.dot_product_attention(*given, mask, channels_last=True)
        else:
            found = nn.multi_head_dot_product_attention(
                *given, *projections, mask, channels_last=True
            )
        return h, (found[:, 0] @ rw,)

    cell = (lambda x: nn.linear(x, w, b), step)
    return _masked(cell, x, None, size(rw, 0), (None,), channels_last)[0]


def _gru(x: Tensor, w: Tensor, rw: Tensor, *optional: Tensor, **settings: Any) -> Any:
    b, h, lengths, rb, mask = optional
    last = settings["channels_last"]
    if _is_native(x, settings) and _is_plain(settings) and all(k is None for k in optional[2:]):
        x = floats(x if last else x.swapaxes(1, 2))
        b = tools.full(w, [size(w, 1)]) if b is None else b
        h = tools.full(w, [size(x, 0), size(rw, 0)]) if h is None else h
        y = x.graph.native("rnn.gru", x, w, rw, b, h, channels_last=True)[0]
        return y if last else y.swapaxes(1, 2), y[:, -1]
    return _unrolled(_gru_cell, x, (w, rw, b, rb), (h,), lengths, mask, **settings)


def _sru(x: Tensor, w: Tensor, b: Tensor, c: Tensor, lengths: Tensor, **settings: Any) -> Any:
    return _unrolled(_sru_cell, x, (w, b), (c,), lengths, **settings)


def _sru_once(x: Tensor, w: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    y, (c,) = _once(_sru_cell(w, b), x, size(w, 0), c)
    return y, c


RULES: dict[str, Rule] = {
    "rnn.lstm": _lstm,
    "rnn.lstm_with_state": _lstm_with_state,
    "rnn.recurrent_attention": _attending,
    "rnn.lstm_layer": _lstm_layer,
    "rnn.lstm_cell": lambda x, w, rw, b, h, c, peepholes, **settings: _once(
        _lstm_cell(w, rw, b, peepholes, **settings), x, size(rw, 0), h, c
    )[1],
    "rnn.gru": _gru,
    "rnn.gru_cell": lambda x, w, rw, b, h, rb, **settings: _once(
        _gru_cell(w, rw, b, rb, **settings), x, size(rw, 0), h
    )[0],
    "rnn.simple_rnn": _simple,
    "rnn.sru": _sru,
    "rnn.sru_cell": _sru_once,
}
