"""A recurrence that attends to its input."""

import jax.numpy as jnp
from jax import Array, lax

from samediff.errors import ShapeError
from samediff.ops.nn import dot_product_attention
from samediff.ops.rnn.unroll import activation_named, check_shapes, units_of
from samediff.ops.spatial import from_last, to_last
from samediff.ops.table import op


@op("rnn.recurrent_attention")
def recurrent_attention(
    x: Array,
    w: Array,
    rw: Array,
    b: Array | None = None,
    wq: Array | None = None,
    wk: Array | None = None,
    wv: Array | None = None,
    wo: Array | None = None,
    mask: Array | None = None,
    *,
    activation: str = "tanh",
    channels_last: bool = False,
) -> Array:
    """Return `h = activation(x @ w + a @ rw + b)` for every step, as DL4J's layer does.

    `a` is 0 at the first step. After that it is the attention of the previous `h` to the whole of
    `x`, but for the steps where `mask`, `(batch, time)`, is 0. `wq`, `wk`, `wv` and `wo` are those
    of `nn.multi_head_dot_product_attention`. Without them, `x` needs a feature for each unit.
    """
    activate = activation_named(activation, "`activation` of rnn.recurrent_attention")
    x, units = to_last(x, 1, channels_last), units_of("rw", rw)
    batch, _, features = x.shape
    if all(weights is None for weights in (wq, wk, wv, wo)):
        if features != units:
            raise ShapeError(f"`x` needs {units} features, not {features}, or else projections.")
        keys = values = x[:, None]
    elif wq is None or wk is None or wv is None or wo is None or wq.ndim != 3:
        raise ShapeError("Give all of `wq`, `wk`, `wv` and `wo`; `wq` is (heads, size, units).")
    else:
        heads, size, _ = wq.shape
        inward = (heads, size, features)
        check_shapes(wq=(wq, (heads, size, units)), wk=(wk, inward), wv=(wv, inward))
        check_shapes(wo=(wo, (heads * size, units)))
        keys, values = (jnp.einsum("btf,hsf->bhts", x, weights) for weights in (wk, wv))
    check_shapes(w=(w, (features, units)), rw=(rw, (units, units)), b=(b, (units,)))

    def step(past: Array, projected: Array) -> tuple[Array, Array]:
        h = activate(projected + past)
        query = h[:, None] if wq is None else jnp.einsum("bu,hsu->bhs", h, wq)
        seen = dot_product_attention(query[:, :, None], keys, values, mask, channels_last=True)
        seen = seen.reshape(batch, -1)
        return (seen if wo is None else seen @ wo) @ rw, h

    projected = x.swapaxes(0, 1) @ w
    given = (weights for weights in (b, wq, wk, wv, wo) if weights is not None)
    start = jnp.zeros((batch, units), jnp.result_type(projected, rw, *given, float))
    y = lax.scan(step, start, projected if b is None else projected + b[None, None])[1]
    return from_last(y.swapaxes(0, 1), channels_last)
