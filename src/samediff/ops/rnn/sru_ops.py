"""Simple recurrent units, whose gates depend on the input alone."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.ops.rnn.unroll import Cell, State, Weights, units_of
from samediff.ops.table import op


@op("rnn.sru")
def sru(
    x: Array,
    w: Array,
    b: Array | None = None,
    c: Array | None = None,
    lengths: Array | None = None,
    *,
    direction: str = "forward",
    left_padded: bool = False,
    channels_last: bool = False,
) -> tuple[Array, ...]:
    """Run `sru_cell` over a sequence. Return every output, and the last `c`.

    `help(ops.rnn)` explains directions and lengths.
    """
    return _cell("rnn.sru", w, b, c).unroll(x, lengths, direction, left_padded, channels_last)


@op("rnn.sru_cell")
def sru_cell(
    x: Array, w: Array, b: Array | None = None, c: Array | None = None
) -> tuple[Array, Array]:
    """One step on `(batch, features)`: return the output and the next `c`, of the same shape.

    The column blocks of `w`, `(features, 3 * features)`, give the candidate `z` and the gates `f`
    and `r`. `b`, `(2 * features,)`, is for the gates. The cell becomes `f * c + (1 - f) * z`, and
    the output is `r * tanh(c) + (1 - r) * x`.
    """
    y, (c,) = _cell("rnn.sru_cell", w, b, c).once(x)
    return y, c


def _cell(name: str, w: Array, b: Array | None, c: Array | None) -> Cell:
    def shapes(features: int) -> dict[str, tuple[int, ...]]:
        return {"w": (features, 3 * features), "b": (2 * features,)}

    return Cell(name, units_of("w", w), _step, {"w": w, "b": b}, shapes, {"c": c}, _project)


def _project(x: Array, weights: Weights) -> Array:
    candidate, gates = jnp.split(x @ weights["w"], [x.shape[-1]], axis=-1)
    return jnp.concatenate([x, candidate, jax.nn.sigmoid(gates + weights.get("b", 0))], -1)


def _step(projected: Array, state: State, weights: Weights) -> tuple[Array, State]:
    x, candidate, forget, reset = jnp.split(projected, 4, axis=-1)
    c = forget * state[0] + (1 - forget) * candidate
    return reset * jnp.tanh(c) + (1 - reset) * x, (c,)
