"""Gated recurrent units."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.rnn.unroll import Cell, State, Weights, activation_named, units_of
from samediff.ops.table import op


@op("rnn.gru")
def gru(
    x: Array,
    w: Array,
    rw: Array,
    b: Array | None = None,
    h: Array | None = None,
    lengths: Array | None = None,
    rb: Array | None = None,
    mask: Array | None = None,
    *,
    direction: str = "forward",
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    reset_after: bool = True,
    left_padded: bool = False,
    channels_last: bool = False,
) -> tuple[Array, ...]:
    """Run `gru_cell` over a sequence. Return every output, and the last `h`.

    `help(ops.rnn)` explains directions and lengths. A step where `mask`, `(batch, time)`, is 0 also
    gives 0 and leaves the state alone.
    """
    cell = _cell("rnn.gru", w, rw, b, h, rb, activation, gate_activation, reset_after)
    return cell.unroll(x, lengths, direction, left_padded, channels_last, mask)


@op("rnn.gru_cell")
def gru_cell(
    x: Array,
    w: Array,
    rw: Array,
    b: Array | None = None,
    h: Array | None = None,
    rb: Array | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    reset_after: bool = True,
) -> Array:
    """One step on `(batch, features)`: return the next `h`, `(batch, units)`.

    `w` is `(features, 3 * units)` and `rw` is `(units, 3 * units)`. Their column blocks are the
    reset gate, the update gate and the candidate, as in PyTorch. `b` is added to `x @ w`, and `rb`
    to `h @ rw`. The reset gate multiplies the candidate's block of that second sum if
    `reset_after`, and else `h` before the product. An update gate of 1 keeps the old `h`.
    """
    return _cell("rnn.gru_cell", w, rw, b, h, rb, activation, gate_activation, reset_after).once(x)[
        0
    ]


def _cell(
    name: str,
    w: Array,
    rw: Array,
    b: Array | None,
    h: Array | None,
    rb: Array | None,
    activation: str,
    gate_activation: str,
    reset_after: bool,
) -> Cell:
    act = activation_named(activation, f"`activation` of {name}")
    gate = activation_named(gate_activation, f"`gate_activation` of {name}")
    units = units_of("rw", rw)
    gates, candidates = slice(2 * units), slice(2 * units, None)

    def step(projected: Array, state: State, weights: Weights) -> tuple[Array, State]:
        def recurrent(h: Array, columns: slice) -> Array:
            product = h @ weights["rw"][:, columns]
            return product if rb is None else product + weights["rb"][columns]

        (h,) = state
        reset, update = map(gate, jnp.split(projected[:, gates] + recurrent(h, gates), 2, axis=-1))
        past = reset * recurrent(h, candidates) if reset_after else recurrent(reset * h, candidates)
        h = update * h + (1 - update) * act(projected[:, candidates] + past)
        return h, (h,)

    def shapes(features: int) -> dict[str, tuple[int, ...]]:
        wide = 3 * units
        return {"w": (features, wide), "rw": (units, wide), "b": (wide,), "rb": (wide,)}

    return Cell(name, units, step, {"rw": rw, "w": w, "b": b, "rb": rb}, shapes, {"h": h})
