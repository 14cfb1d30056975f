"""Attention. Sequences are `(batch, features, time)` unless `channels_last`."""

from math import sqrt

import jax.numpy as jnp
from jax import Array

from samediff.errors import ShapeError
from samediff.kernels.attention import attend
from samediff.ops.table import op


@op("nn.dot_product_attention")
def dot_product_attention(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None = None,
    *,
    scaled: bool = True,
    causal: bool = False,
    channels_last: bool = False,
) -> Array:
    """Average `values` for each query, weighted by the softmax of its products with `keys`.

    All three are `(batch, features, time)`, or `(batch, time, features)` if `channels_last`, and
    may have an axis of heads after the batch. `scaled` divides the products by `sqrt(features)`.

    A key is hidden where `mask` is 0. The mask is `(batch, keys)`, `(batch, queries, keys)` or
    `(batch, heads, queries, keys)`, and any of its sizes may be 1. `causal` also hides the keys
    after each query's own step. The queries count as the last steps, so that a new one sees all
    cached keys. A query that sees no key gives 0.

    >>> x = [[[0.0, 0.0, 0.0]]]
    >>> dot_product_attention(x, x, [[[3.0, 5.0, 10.0]]], causal=True).round(6).tolist()
    [[[3.0, 4.0, 6.0]]]
    """
    if not queries.ndim == keys.ndim == values.ndim or queries.ndim not in (3, 4):
        raise ShapeError(
            f"queries, keys and values must all be {_layout(channels_last)}, "
            "or all have an axis of heads after the batch."
        )
    if channels_last:
        return _attend(queries, keys, values, mask, scaled, causal, channels_last)
    return _attend(queries.mT, keys.mT, values.mT, mask, scaled, causal, channels_last).mT


@op("nn.multi_head_dot_product_attention")
def multi_head_dot_product_attention(
    queries: Array,
    keys: Array,
    values: Array,
    wq: Array,
    wk: Array,
    wv: Array,
    wo: Array,
    mask: Array | None = None,
    *,
    scaled: bool = True,
    causal: bool = False,
    channels_last: bool = False,
) -> Array:
    """Project the inputs for each head, attend, and project the joined heads to the outputs.

    `wq`, `wk` and `wv` are `(heads, size, features)`, and `wo` is `(heads * size, outputs)`. The
    result is `(batch, outputs, time)`, or `(batch, time, outputs)` if `channels_last`. The mask and
    the settings are those of `dot_product_attention`.
    """

    def project(name: str, x: Array, w: Array) -> Array:
        if x.ndim != 3 or w.ndim != 3 or w.shape[2] != x.shape[2 if channels_last else 1]:
            raise ShapeError(
                f"the {name} must be {_layout(channels_last)} and their weights "
                f"(heads, size, features), but they are {x.shape} and {w.shape}."
            )
        return jnp.einsum("btf,hsf->bhts", x if channels_last else x.mT, w)

    q, k, v = (
        project("queries", queries, wq),
        project("keys", keys, wk),
        project("values", values, wv),
    )
    heads, size, _ = wv.shape
    if wq.shape[:2] != wk.shape[:2] or len(wq) != heads:
        raise ShapeError(
            "`wq`, `wk` and `wv` need the same heads, and `wq` and `wk` the same size."
        )
    if wo.ndim != 2 or len(wo) != heads * size:
        raise ShapeError(f"`wo` must be ({heads * size}, outputs), not {wo.shape}.")
    attended = _attend(q, k, v, mask, scaled, causal, channels_last)
    y = jnp.einsum("bhts,hso->bto", attended, wo.reshape(heads, size, -1))
    return y if channels_last else y.mT


def _layout(channels_last: bool) -> str:
    return "(batch, time, features)" if channels_last else "(batch, features, time)"


def _attend(
    q: Array, k: Array, v: Array, mask: Array | None, scaled: bool, causal: bool, given_last: bool
) -> Array:
    """Attend on `(..., time, features)`. `given_last` is the caller's layout, for the message."""
    if q.shape[:-2] != k.shape[:-2] or q.shape[-1] != k.shape[-1] or k.shape[:-1] != v.shape[:-1]:
        raise ShapeError(
            "queries and keys need the same features, keys and values the same time, and all the "
            f"same batch and heads. With channels_last={given_last} they are {_layout(given_last)}."
        )
    visible = None if mask is None else _spread(mask, (*q.shape[:-1], k.shape[-2])).astype(bool)
    scale = 1 / sqrt(q.shape[-1] or 1) if scaled else 1
    if q.ndim == 4:
        return attend(q, k, v, visible, scale, causal)
    visible = None if visible is None else visible[:, None]
    return attend(q[:, None], k[:, None], v[:, None], visible, scale, causal)[:, 0]


def _spread(mask: Array, shape: tuple[int, ...]) -> Array:
    """Give `mask` the axes of the scores. Those that it lacks come after the batch."""
    if 2 <= mask.ndim <= len(shape):
        spread = jnp.expand_dims(mask, tuple(range(1, 1 + len(shape) - mask.ndim)))
        if all(size in (1, wanted) for size, wanted in zip(spread.shape, shape, strict=True)):
            return spread
    batch, *_, queries, keys = shape
    raise ShapeError(
        f"`mask` must be {(batch, keys)} to hide keys, or {(batch, queries, keys)} to hide them "
        f"from single queries, not {mask.shape}."
    )
