"""Batch normalization by the batch's own statistics, with its derivative in closed form."""

from functools import partial

import jax
from jax import Array, lax

_Triple = tuple[Array, Array, Array]


def _mean(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1]).mean(0)


def _statistics(x: Array, eps: float) -> tuple[Array, Array, Array, Array]:
    mean = _mean(x)
    variance = _mean((x - mean) ** 2)
    scale = lax.rsqrt(variance + eps)
    return mean, variance, scale, (x - mean) * scale


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def batch_norm(x: Array, gamma: Array, beta: Array, eps: float) -> _Triple:
    """Normalize along the last axis; return the result, the mean and the biased variance."""
    mean, variance, _, unit = _statistics(x, eps)
    return unit * gamma + beta, mean, variance


@batch_norm.defjvp
def _batch_norm_jvp(eps: float, primals: _Triple, tangents: _Triple) -> tuple[_Triple, _Triple]:
    # Autodiff of the definition makes more passes over the batch than this needs.
    (x, gamma, beta), (dx, dgamma, dbeta) = primals, tangents
    mean, variance, scale, unit = _statistics(x, eps)
    dmean, along_unit = _mean(dx), _mean(dx * unit)
    dy = (dx - dmean - unit * along_unit) * (gamma * scale) + unit * dgamma + dbeta
    return (unit * gamma + beta, mean, variance), (dy, dmean, 2 * along_unit / scale)
