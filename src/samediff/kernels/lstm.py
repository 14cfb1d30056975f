"""An LSTM over a whole sequence."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

_Function = Callable[[Array], Array]
_Pair = tuple[Array, Array]


def lstm(
    x: Array, w: Array, rw: Array, b: Array, mask: Array | None, act: _Function, gate: _Function
) -> Array:
    """Run from zero state: `(batch, time, features) -> (batch, time, units)`.

    The column blocks of the weights are the candidate, then the forget, output and input gates.
    """

    def step(carry: _Pair, inputs: tuple[Array, Array | None]) -> tuple[_Pair, Array]:
        (hidden, cell), (projected, live) = carry, inputs
        candidate, forget, output, update = jnp.split(projected + hidden @ rw, 4, axis=-1)
        cell = gate(forget) * cell + gate(update) * act(candidate)
        hidden = gate(output) * act(cell)
        if live is not None:
            hidden, cell = hidden * live, cell * live
        return (hidden, cell), hidden

    # One large product for all steps is much faster than a small one in each.
    projected = x.swapaxes(0, 1) @ w + b
    live = None if mask is None else mask.T[..., None].astype(projected.dtype)
    zeros = jnp.zeros((x.shape[0], rw.shape[0]), projected.dtype)
    _, hidden = lax.scan(step, (zeros, zeros), (projected, live))
    return hidden.swapaxes(0, 1)
