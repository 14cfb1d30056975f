"""Dot-product attention that never holds the weights of all queries at once."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff.kernels.backward import tangents
from samediff.kernels.cudnn import Fused
from samediff.kernels.library import Library, absent, floats
from samediff.kernels.primitive import Kernel, has_cudnn, has_native

_FEWEST_STEPS, _FEWEST_FEATURES, _FEWEST_PRODUCTS = 8, 4, 1 << 12


def attend(
    q: Array, k: Array, v: Array, visible: Array | None, scale: float, causal: bool
) -> Array:
    """Attend on `(batch, heads, time, features)`. `visible` broadcasts to the weights.

    `scale` is positive. The queries count as the last steps, and one that sees no key gives 0.
    """
    on_gpu = has_cudnn(q, k, v) and _suits_cudnn(q, k, v)
    if not (on_gpu or (has_native(q, k, v) and _suits(q, k, v))):
        return _definition(q, k, v, visible, scale, np.bool_(causal) if causal else None)
    mask = absent()
    if visible is not None:
        mask = jnp.broadcast_to(visible, (*visible.shape[:3], k.shape[2])).astype(np.float32)
    # Both have the layout of the projections around them, so these transposes cancel theirs.
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    y: Array
    if on_gpu:
        (y,) = _fused[causal](q * scale, k, v, mask)
    else:
        y = _attend(q, k, v, jnp.asarray(mask), jnp.array([scale, causal], np.float32))
    return y.swapaxes(1, 2)


def _suits(q: Array, k: Array, v: Array) -> bool:
    (queries, size), keys = q.shape[2:], k.shape[2]
    is_wide = min(queries, keys) >= _FEWEST_STEPS and min(size, v.shape[3]) >= _FEWEST_FEATURES
    return is_wide and queries * keys * size >= _FEWEST_PRODUCTS


def _suits_cudnn(q: Array, k: Array, v: Array) -> bool:
    is_even = k.shape == v.shape and q.shape[:2] == k.shape[:2]
    return is_even and q.shape[3] % 8 == 0 and k.shape[2] > 1


def _past(queries: int, keys: int) -> Array:
    return jnp.tri(queries, keys, keys - queries, dtype=bool)[None, None]


def _definition(q: Array, k: Array, v: Array, visible: Any, scale: Any, causal: Any) -> Array:
    scores = (q * scale) @ k.mT
    if causal is not None:
        past = _past(*scores.shape[-2:]) | ~causal
        visible = past if visible is None else visible & past
    if visible is None:
        return jax.nn.softmax(scores) @ v
    # A finite floor: a row of nothing but -inf would make NaN, in the gradient too.
    floor = jnp.finfo(scores.dtype).min  # type: ignore[no-untyped-call]
    weights = jax.nn.softmax(jnp.where(visible, scores, floor))
    return jnp.where(visible.any(-1, keepdims=True), weights @ v, 0)


def _steps_first(q: Array, k: Array, v: Array, mask: Array, scale: Any, causal: Any) -> Array:
    """The definition on `(batch, time, heads, features)`, with a mask that may be `absent`."""
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    visible = mask != 0 if mask.size else None
    return _definition(q, k, v, visible, scale, causal).swapaxes(1, 2)


def _forward_twin(q: Array, k: Array, v: Array, mask: Array, settings: Array) -> Array:
    return _steps_first(q, k, v, mask, settings[0], settings[1] != 0)


def _forward_native(library: Library, q: Array, k: Array, v: Array, *others: Array) -> Any:
    return library.call("attention", floats(*q.shape[:3], v.shape[3]), q, k, v, *others)


def _backward_twin(dy: Array, *kept: Array) -> list[Array]:
    return [*jax.vjp(lambda *x: _forward_twin(*x, *kept[3:]), *kept[:3])[1](dy)]


def _backward_native(library: Library, dy: Array, *kept: Array) -> Any:
    return library.call("attention_backward", [floats(*x.shape) for x in kept[:3]], dy, *kept)


forward = Kernel("attention", twin=_forward_twin, native=_forward_native)
backward = Kernel(
    "attention_backward", twin=_backward_twin, native=_backward_native, multiple_results=True
)
forward.differentiate_twin()
backward.differentiate_twin()


@jax.custom_jvp
def _attend(*operands: Array) -> Any:
    return forward(*operands)


@_attend.defjvp
def _attend_jvp(primals: tuple[Array, ...], moves: tuple[Array, ...]) -> tuple[Array, Array]:
    y = forward(*primals)
    return y, tangents(backward, moves[:3], primals, [y])[0]


def _by_xla(causal: bool, q: Array, k: Array, v: Array, mask: Array) -> list[Array]:
    return [_steps_first(q, k, v, mask, 1, np.True_ if causal else None)]


def _by_cudnn(causal: bool, q: Array, k: Array, v: Array, mask: Array) -> list[Array]:
    if mask.size:  # cuDNN adds to a hidden key's score, which leaves a NaN one.
        k = jnp.where((mask != 0).any(2).mT[..., None], k, 0)
    narrow = (x.astype(jnp.bfloat16) for x in (q, k, v))
    attended = partial(jax.nn.dot_product_attention, *narrow, scale=1.0, implementation="cudnn")
    queries, keys = q.shape[1], k.shape[1]
    if not mask.size and (queries == keys or not causal):  # Its queries count as the first steps.
        return [attended(is_causal=causal).astype(q.dtype)]
    visible = _past(queries, keys) if causal else jnp.ones((1, 1, queries, keys), bool)
    visible = visible & (mask != 0) if mask.size else visible
    sees = visible.any(-1, keepdims=True)
    return [jnp.where(sees.swapaxes(1, 2), attended(mask=visible | ~sees).astype(q.dtype), 0)]


_fused = {
    causal: Fused(
        "causal_attention" if causal else "attention",
        definition=partial(_by_xla, causal),
        by_cudnn=partial(_by_cudnn, causal),
        results=1,
        bfloat16=True,
    )
    for causal in (False, True)
}
