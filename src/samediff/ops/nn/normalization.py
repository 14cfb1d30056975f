"""Batch and layer normalization."""

import jax.numpy as jnp
from jax import Array, lax
from numpy.lib.array_utils import normalize_axis_tuple

from samediff.config import number
from samediff.kernels import layer_norm as rows
from samediff.kernels.batch_norm import batch_norm as batch_norm_kernel
from samediff.ops.nn.shapes import check_broadcasts
from samediff.ops.table import op

_EPS = number("of at least 0", lambda v: v >= 0)


@op("nn.batch_norm")
def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array,
    beta: Array,
    *,
    axis: int | tuple[int, ...] = 1,
    eps: float = 1e-5,
) -> Array:
    """Normalize each channel along `axis` by the given statistics, then scale and shift it.

    With several axes, the statistics, `gamma` and `beta` have the shape of those axes.
    """
    eps = _EPS.check(eps, "`eps` of nn.batch_norm")
    axes = normalize_axis_tuple(axis, x.ndim)
    last = range(-len(axes), 0)
    x = jnp.moveaxis(x, axes, last)
    for name, part in {"mean": mean, "variance": variance, "gamma": gamma, "beta": beta}.items():
        check_broadcasts(name, part, (1, *x.shape[last.start :]))
    return jnp.moveaxis((x - mean) * (gamma / jnp.sqrt(variance + eps)) + beta, last, axes)


@op("nn.batch_norm_training")
def batch_norm_training(
    x: Array, gamma: Array, beta: Array, *, axis: int = 1, eps: float = 1e-5
) -> tuple[Array, Array, Array]:
    """`batch_norm` by the statistics of `x`: return the result, its mean and biased variance."""
    eps = _EPS.check(eps, "`eps` of nn.batch_norm_training")
    x = jnp.moveaxis(x, axis, -1).astype(jnp.result_type(x, gamma, beta, float))
    for name, part in {"gamma": gamma, "beta": beta}.items():
        check_broadcasts(name, part, (*[1] * (x.ndim - 1), x.shape[-1]))
    gamma, beta = (jnp.broadcast_to(a.ravel(), x.shape[-1:]).astype(x.dtype) for a in (gamma, beta))
    y, mean, variance = batch_norm_kernel(x, gamma, beta, eps)
    return jnp.moveaxis(y, -1, axis), mean, variance


@op("nn.layer_norm")
def layer_norm(
    x: Array,
    gain: Array | None = None,
    bias: Array | None = None,
    *,
    axis: int | tuple[int, ...] = -1,
    eps: float = 1e-5,
) -> Array:
    """`(x - mean) / sqrt(variance + eps) * gain + bias`, by the biased statistics along `axis`.

    `gain` and `bias` have the shape of the axes in `axis`. With any other number of axes, they
    broadcast against `x`. Values that are all equal give `bias`, even with `eps=0`.

    >>> layer_norm([[1.0, 5.0], [3.0, 3.0]], eps=0).tolist()
    [[-1.0, 1.0], [0.0, 0.0]]
    """
    eps = _EPS.check(eps, "`eps` of nn.layer_norm")
    axes = normalize_axis_tuple(axis, x.ndim)

    def placed(name: str, part: Array) -> Array:
        if part.ndim == len(axes):
            check_broadcasts(name, part, tuple(x.shape[index] for index in axes))
            part = jnp.moveaxis(lax.broadcast_to_rank(part, x.ndim), range(-len(axes), 0), axes)
        check_broadcasts(name, part, x.shape)
        return part

    if axes == (x.ndim - 1,) and rows.suits(x, *(a for a in (gain, bias) if a is not None)):
        gain = jnp.ones(x.shape[-1], x.dtype) if gain is None else gain
        bias = jnp.zeros(x.shape[-1], x.dtype) if bias is None else bias
        return rows.layer_norm(x, gain, bias, jnp.asarray(eps, x.dtype))
    dtype = jnp.result_type(x, float)
    # Squares overflow float16 from 256 up.
    wide = x.astype(jnp.promote_types(dtype, jnp.float32))
    y = rows.standardized(wide, axes, eps).astype(dtype)
    y = y if gain is None else y * placed("gain", gain)
    return y if bias is None else y + placed("bias", bias)
