"""An LSTM over a whole sequence."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

_Function = Callable[[Array], Array]
_Pair = tuple[Array, Array]


def lstm(
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None,
    state: _Pair,
    peepholes: Array | None,
    act: _Function,
    gate: _Function,
) -> tuple[Array, _Pair]:
    """Run over `(batch, time, features)`: return `(batch, time, units)` and the last state.

    `state` is the output and the cell before the first step. The column blocks of the weights are
    the candidate, then the forget, output and input gates. `peepholes` has a column for each gate.
    """

    def step(carry: _Pair, inputs: tuple[Array, Array | None]) -> tuple[_Pair, Array]:
        (hidden, cell), (projected, live) = carry, inputs
        candidate, forget, output, update = jnp.split(projected + hidden @ rw, 4, axis=-1)
        if peepholes is not None:
            forget += cell * peepholes[None, :, 0]
            update += cell * peepholes[None, :, 2]
        cell = gate(forget) * cell + gate(update) * act(candidate)
        if peepholes is not None:
            output += cell * peepholes[None, :, 1]
        hidden = gate(output) * act(cell)
        if live is not None:
            hidden, cell = hidden * live, cell * live
        return (hidden, cell), hidden

    # One large product for all steps is much faster than a small one in each.
    projected = x.swapaxes(0, 1) @ w + b
    live = None if mask is None else mask.T[..., None].astype(projected.dtype)
    state, hidden = lax.scan(step, state, (projected, live))
    return hidden.swapaxes(0, 1), state
