"""The plain recurrent network."""

import jax.numpy as jnp
from jax import Array, lax

from samediff.ops.nn import layer_norm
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
    gain: Array | None = None,
    *,
    activation: str = "tanh",
    channels_last: bool = False,
) -> Array:
    """Return `h = activation(x @ w + h @ rw + b)` for every step, as DL4J's `SimpleRnn` does.

    `h` starts at 0 unless it is given, and is 0 at each step where `mask`, `(batch, time)`, is 0.
    With `gain`, `(2 * units,)`, each of the two products is standardized and scaled by its half.

    >>> simple_rnn([[[1.0, 2.0, 4.0]]], [[1.0]], [[1.0]], [0.0], activation="identity").tolist()
    [[[1.0, 3.0, 7.0]]]
    """
    activate = activation_named(activation, "`activation` of rnn.simple_rnn")
    x, units = to_last(x, 1, channels_last), units_of("rw", rw)
    check_shapes(w=(w, (x.shape[2], units)), rw=(rw, (units, units)), b=(b, (units,)))
    check_shapes(mask=(mask, x.shape[:2]), h=(h, (len(x), units)), gain=(gain, (2 * units,)))

    x = x.swapaxes(0, 1).astype(
        jnp.result_type(x, w, rw, b, float if gain is None else gain, float)
    )
    live = None if mask is None else mask.T[..., None] != 0
    if live is not None:
        x = jnp.where(live, x, 0)  # NaN in the padding would reach the gradients.

    def product(x: Array, weights: Array, half: int) -> Array:
        z = x @ weights
        return z if gain is None else layer_norm(z, gain.reshape(2, units)[half], eps=0)

    def step(h: Array, inputs: tuple[Array, Array | None]) -> tuple[Array, Array]:
        projected, live = inputs
        h = activate(projected + product(h, rw, 1))
        h = h if live is None else jnp.where(live, h, 0)
        return h, h

    start = jnp.zeros((x.shape[1], units), x.dtype) if h is None else h.astype(x.dtype)
    y = lax.scan(step, start, (product(x, w, 0) + b[None, None], live))[1]
    return from_last(y.swapaxes(0, 1), channels_last)
