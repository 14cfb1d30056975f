"""Reading DL4J's recurrent ops."""

from samediff.formats.flat_graph.readers.call import Call, Reader
from samediff.formats.flat_graph.schema import LSTM_ACTIVATIONS
from samediff.ops import base, math, nn, rnn
from samediff.ops.table import Tensor

_DIRECTIONS = ("forward", "backward", "bidirectional_sum", "bidirectional", "bidirectional")
_EXTRA_AXIS = 4
_TO_BATCH_FIRST = ((1, 0, 2), (0, 1, 2), (0, 2, 1), (1, 0, 2))
"""For each of `lstmLayer`'s layouts, the way to `(batch, time, features)` and back."""


def _lstm_layer(n: Call, x: Tensor, w: Tensor, rw: Tensor, *optional: Tensor) -> list[Tensor]:
    given = list(optional)
    b, lengths, h, c, peepholes = [given.pop(0) if n.flag(k) else None for k in range(5)]
    order = n.option(_TO_BATCH_FIRST, n.i[0], "layout")
    direction = n.option(_DIRECTIONS, n.i[1], "direction")
    gate, cell, output = (n.option(LSTM_ACTIVATIONS, k, "activation") for k in n.i[2:5])
    y, *state = rnn.lstm_layer(
        *(x.permute(order), w, rw, b, h, c, lengths, peepholes),
        direction=direction,
        activation=cell,
        gate_activation=gate,
        output_activation=output,
        cell_clip=n.real(0) or None,
        left_padded=direction == "backward",
        channels_last=True,
    )
    y = y.permute(order)
    if n.i[1] == _EXTRA_AXIS:
        y = base.stack(*base.split(y, parts=2, axis=2), axis=1)
    return [result for k, result in enumerate((y, *state), 5) if n.flag(k)]


def _gru(_: Call, x: Tensor, h: Tensor, w: Tensor, rw: Tensor, b: Tensor) -> Tensor:
    return rnn.gru(x.swapaxes(0, 1), w, rw, b, h, channels_last=True)[0].swapaxes(0, 1)


def _gru_cell(_: Call, x: Tensor, h: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
    gates_w, w, gates_b, b = weights
    gates = nn.sigmoid(nn.linear(base.concat(x, h, axis=1), gates_w, gates_b))
    reset, update = base.split(gates, parts=2, axis=1)
    candidate = nn.tanh(nn.linear(base.concat(x, reset * h, axis=1), w, b))
    return reset, update, candidate, update * h + (1 - update) * candidate


def _block_cell(n: Call, x: Tensor, c: Tensor, y: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
    w, to_input, to_forget, to_output, b = weights
    peeps, (forget_bias, clip) = n.i[0], n.t
    i, z, f, o = base.split(nn.linear(base.concat(x, y, axis=1), w, b), parts=4, axis=1)
    if peeps:
        i, f = i + to_input * c, f + to_forget * c
    i, z, f = nn.sigmoid(i), nn.tanh(z), nn.sigmoid(f + forget_bias)
    c = i * z + f * c
    c = math.clip(c, low=-clip, high=clip) if clip > 0 else c
    o, h = nn.sigmoid(o + to_output * c if peeps else o), nn.tanh(c)
    return i, c, f, o, z, h, o * h


READERS: dict[str, Reader] = {
    "lstmlayer": _lstm_layer,
    "lstmblockcell": _block_cell,
    "gru": _gru,
    "grucell": _gru_cell,
}
