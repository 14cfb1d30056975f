"""Long short-term memory."""

import jax.numpy as jnp
from jax import Array

from samediff.config import number
from samediff.kernels.lstm import lstm as lstm_kernel
from samediff.ops.rnn.unroll import Cell, State, Weights, activation_named, check_shapes, units_of
from samediff.ops.spatial import from_last, to_last
from samediff.ops.table import op

_CLIP = number("above 0, or None", lambda v: v > 0)


@op("rnn.lstm")
def lstm(
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    channels_last: bool = False,
) -> Array:
    """Run DL4J's LSTM layer from zero state, and return the output of every step.

    `w` is `(features, 4 * units)` and `rw` is `(units, 4 * units)`. Their column blocks, and those
    of `b`, are the candidate, then the forget, output and input gates. Where `mask`, of shape
    `(batch, time)`, is 0, the output and the cell become 0.
    """
    activations = activation, gate_activation
    return _as_dl4j("rnn.lstm", x, w, rw, b, mask, None, None, None, activations, channels_last)[0]


@op("rnn.lstm_with_state")
def lstm_with_state(
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None = None,
    h: Array | None = None,
    c: Array | None = None,
    peepholes: Array | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    channels_last: bool = False,
) -> tuple[Array, ...]:
    """Run `lstm` from the output `h` and the cell `c`. Return every output, the last `h` and `c`.

    `peepholes`, `(units, 3)`, lets the forget, output and input gates see the cell, as in DL4J's
    `GravesLSTM`. The output gate sees the new cell, and the others the old one.
    """
    name, activations = "rnn.lstm_with_state", (activation, gate_activation)
    return _as_dl4j(name, x, w, rw, b, mask, h, c, peepholes, activations, channels_last)


def _as_dl4j(
    name: str,
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None,
    h: Array | None,
    c: Array | None,
    peepholes: Array | None,
    activations: tuple[str, str],
    channels_last: bool,
) -> tuple[Array, ...]:
    act = activation_named(activations[0], f"`activation` of {name}")
    gate = activation_named(activations[1], f"`gate_activation` of {name}")
    x, units = to_last(x, 1, channels_last), units_of("rw", rw)
    shape = (len(x), units)
    check_shapes(h=(h, shape), c=(c, shape), peepholes=(peepholes, (units, 3)))
    given = [part for part in (h, c, peepholes) if part is not None]
    zeros = jnp.zeros(shape, jnp.result_type(x, w, rw, b, *given, float))
    h, c = (zeros if part is None else part.astype(zeros.dtype) for part in (h, c))
    unusual = None if activations == ("tanh", "sigmoid") else (act, gate)
    y, state = lstm_kernel(x, w, rw, b, mask, (h, c), peepholes, unusual)
    return from_last(y, channels_last), *state


@op("rnn.lstm_layer")
def lstm_layer(
    x: Array,
    w: Array,
    rw: Array,
    b: Array | None = None,
    h: Array | None = None,
    c: Array | None = None,
    lengths: Array | None = None,
    peepholes: Array | None = None,
    *,
    direction: str = "forward",
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    output_activation: str | None = None,
    cell_clip: float | None = None,
    left_padded: bool = False,
    channels_last: bool = False,
) -> tuple[Array, ...]:
    """Run `lstm_cell` over a sequence. Return every output, the last `h` and the last `c`.

    The blocks of the weights are in another order than those of `lstm`. `help(ops.rnn)` explains
    directions and lengths.
    """
    activations = activation, gate_activation, output_activation
    cell = _cell("rnn.lstm_layer", w, rw, b, h, c, peepholes, activations, cell_clip)
    return cell.unroll(x, lengths, direction, left_padded, channels_last)


@op("rnn.lstm_cell")
def lstm_cell(
    x: Array,
    w: Array,
    rw: Array,
    b: Array | None = None,
    h: Array | None = None,
    c: Array | None = None,
    peepholes: Array | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    output_activation: str | None = None,
    cell_clip: float | None = None,
) -> tuple[Array, ...]:
    """One step on `(batch, features)`: return the next output `h` and cell `c`, `(batch, units)`.

    `w` is `(features, 4 * units)` and `rw` is `(units, 4 * units)`. Their column blocks, and those
    of `b`, are the input gate, the forget gate, the candidate and the output gate, as in PyTorch
    and Keras. `peepholes`, `(3 * units,)`, lets the input and forget gates see the old cell and
    the output gate the new one.

    `activation` serves the candidate, and the cell on its way out unless there is an
    `output_activation`. `cell_clip` limits the size of the cell's values.
    """
    activations = activation, gate_activation, output_activation
    return _cell("rnn.lstm_cell", w, rw, b, h, c, peepholes, activations, cell_clip).once(x)[1]


def _cell(
    name: str,
    w: Array,
    rw: Array,
    b: Array | None,
    h: Array | None,
    c: Array | None,
    peepholes: Array | None,
    activations: tuple[str, str, str | None],
    clip: float | None,
) -> Cell:
    act = out = activation_named(activations[0], f"`activation` of {name}")
    gate = activation_named(activations[1], f"`gate_activation` of {name}")
    if activations[2] is not None:
        out = activation_named(activations[2], f"`output_activation` of {name}")
    if clip is not None:
        clip = _CLIP.check(clip, f"`cell_clip` of {name}")
    units = units_of("rw", rw)

    def step(projected: Array, state: State, weights: Weights) -> tuple[Array, State]:
        h, c = state
        update, forget, candidate, output = jnp.split(projected + h @ weights["rw"], 4, axis=-1)
        if peepholes is not None:
            to_update, to_forget, to_output = jnp.split(weights["peepholes"], 3)
            update, forget = update + to_update * c, forget + to_forget * c
        c = gate(forget) * c + gate(update) * act(candidate)
        if clip is not None:
            c = jnp.clip(c, -clip, clip)
        if peepholes is not None:
            output += to_output * c
        h = gate(output) * out(c)
        return h, (h, c)

    def shapes(features: int) -> dict[str, tuple[int, ...]]:
        wide = 4 * units
        return {"w": (features, wide), "rw": (units, wide), "b": (wide,), "peepholes": (3 * units,)}

    weights = {"rw": rw, "w": w, "b": b, "peepholes": peepholes}
    is_usual = activations[:2] == ("tanh", "sigmoid") and activations[2] in (None, "tanh")
    whole = _by_kernel if is_usual and clip is None else None
    return Cell(name, units, step, weights, shapes, {"h": h, "c": c}, whole=whole)


def _by_kernel(x: Array, mask: Array | None, weights: Weights, state: State) -> tuple[Array, State]:
    def in_its_order(blocks: Array) -> Array:
        update, forget, candidate, output = jnp.split(blocks, 4, axis=-1)
        return jnp.concatenate([candidate, forget, output, update], -1)

    (h, c), w, rw = state, in_its_order(weights["w"]), in_its_order(weights["rw"])
    b = in_its_order(weights["b"]) if "b" in weights else jnp.zeros(w.shape[1], h.dtype)
    if (peepholes := weights.get("peepholes")) is not None:
        to_update, to_forget, to_output = jnp.split(peepholes, 3)
        peepholes = jnp.stack([to_forget, to_output, to_update], 1)
    return lstm_kernel(x, w, rw, b, mask, (h, c), peepholes, None)
