"""Batch normalization by the batch's own statistics, with its derivative in closed form."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
from jax import Array, lax

from samediff.kernels.backward import tangents
from samediff.kernels.chain import chains, gated, origin
from samediff.kernels.library import Library, absent, floats
from samediff.kernels.primitive import Kernel
from samediff.kernels.program import Call
from samediff.kernels.steps import Step, Value

_Triple = tuple[Array, Array, Array]
_FEWEST_VALUES = 1 << 12


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def batch_norm(x: Array, gamma: Array, beta: Array, eps: float) -> _Triple:
    """Normalize along the last axis; return the result, the mean and the biased variance.

    `gamma` and `beta` have the type of `x`, and a value for each channel.
    """
    return _forward(x, gamma, beta, eps)[0]


def _forward(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[_Triple, Array, Array]:
    mean, variance = moments(x)
    scale = lax.rsqrt(variance + eps)
    gain = gamma * scale
    return ((x - _row(mean, x)) * _row(gain, x) + _row(beta, x), mean, variance), scale, gain


@batch_norm.defjvp
def _batch_norm_jvp(eps: float, primals: _Triple, moves: _Triple) -> tuple[_Triple, _Triple]:
    (y, mean, variance), scale, gain = _forward(*primals, eps)
    x, dx = primals[0], moves[0]
    (dy,) = tangents(backward, moves, (x, mean, scale, gain), [y])
    return (y, mean, variance), (dy, _mean(dx), 2 * _mean(dx * (x - _row(mean, x))))


def _row(values: Array, x: Array) -> Array:
    return lax.broadcast_to_rank(values, x.ndim)


def _mean(x: Array) -> Array:
    return x.mean(range(x.ndim - 1))


def _moments_twin(x: Array) -> list[Array]:
    mean = _mean(x)
    return [mean, _mean((x - _row(mean, x)) ** 2)]


def _moments_native(library: Library, x: Array) -> Any:
    return library.call("moments", [floats(x.shape[-1])] * 2, x)


def _backward_twin(dy: Array, x: Array, mean: Array, scale: Array, gain: Array) -> list[Array]:
    unit, leading = (x - _row(mean, x)) * _row(scale, x), range(x.ndim - 1)
    dx = (dy - _row(_mean(dy), x) - unit * _row(_mean(dy * unit), x)) * _row(gain, x)
    return [dx, (dy * unit).sum(leading), dy.sum(leading)]


def _backward_native(
    library: Library, dy: Array, *kept: Array, beta: Array | None = None, in_place: bool = False
) -> Any:
    results = [floats(*dy.shape), floats(dy.shape[-1]), floats(dy.shape[-1])]
    return library.call(
        "batch_norm_backward",
        results,
        dy,
        *kept,
        absent() if beta is None else beta,
        in_place=in_place,
    )


def _suits(x: Array, *_: Array) -> bool:
    return x.size >= _FEWEST_VALUES and x.shape[-1] >= 4


moments = Kernel(
    "moments", twin=_moments_twin, native=_moments_native, suits=_suits, multiple_results=True
)
backward = Kernel(
    "batch_norm_backward",
    twin=_backward_twin,
    native=_backward_native,
    suits=_suits,
    multiple_results=True,
)
moments.differentiate_twin()
backward.differentiate_twin()


def through_relu(library: Library, step: Step) -> Call | None:
    """The rule that takes the gradient of a rectifier together with that of the norm before it."""
    if step.name != backward.primitive.name or not backward.runs_natively(step.inputs[0].aval):
        return None
    dy, x, mean, scale, gain = step.inputs
    if not (found := gated(dy)):
        return None
    error, gate = found
    chain = chains(gate, back_to=x)[0]
    *norm, (last, beta) = chain.by_channel or [("", x)]
    is_this_norm = chain.source is x and norm == [("sub", origin(mean)), ("mul", origin(gain))]
    if (
        not is_this_norm
        or (last, beta.shape) != ("add", mean.shape)
        or chain.gate
        or not chain.low <= 0 < chain.high
    ):
        return None

    def call(arrays: Mapping[Value, Any]) -> Any:
        operands = (arrays[value] for value in (error, x, mean, scale, gain))
        return _backward_native(
            library,
            *operands,
            beta=arrays[beta],
            in_place=error.uses == 1 and error.step is not None,
        )

    return Call([error, x, mean, scale, gain, beta], call)
