"""The plain recurrent network."""

import jax.numpy as jnp
from jax import Array, lax

from samediff.ops.rnn.unroll import activation_named, check_shapes, units_of
from samediff.ops.spatial import from_last, to_last
from samediff.ops.table import op


@op("rnn.simple_rnn")
def simple_rnn(
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None = None,
    h: Array | None = None,
    *,
    activation: str = "tanh",
    channels_last: bool = False,
) -> Array:
    """Return `h = activation(x @ w + h @ rw + b)` for every step, as DL4J's `SimpleRnn` does.

    `h` starts at 0 unless it is given, and is 0 at each step where `mask`, `(batch, time)`, is 0.

    >>> simple_rnn([[[1.0, 2.0, 4.0]]], [[1.0]], [[1.0]], [0.0], activation="identity").tolist()
    [[[1.0, 3.0, 7.0]]]
    """
    activate = activation_named(activation, "`activation` of rnn.simple_rnn")
    x, units = to_last(x, 1, channels_last), units_of("rw", rw)
    check_shapes(w=(w, (x.shape[2], units)), rw=(rw, (units, units)), b=(b, (units,)))
    check_shapes(mask=(mask, x.shape[:2]), h=(h, (len(x), units)))

    x = x.swapaxes(0, 1).astype(jnp.result_type(x, w, rw, b, float))
    live = None if mask is None else mask.T[..., None] != 0
    if live is not None:
        x = jnp.where(live, x, 0)  # NaN in the padding would reach the gradients.

    def step(h: Array, inputs: tuple[Array, Array | None]) -> tuple[Array, Array]:
        projected, live = inputs
        h = activate(projected + h @ rw)
        h = h if live is None else jnp.where(live, h, 0)
        return h, h

    start = jnp.zeros((x.shape[1], units), x.dtype) if h is None else h.astype(x.dtype)
    y = lax.scan(step, start, (x @ w + b[None, None], live))[1]
    return from_last(y.swapaxes(0, 1), channels_last)
