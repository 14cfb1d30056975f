"""How first weights are drawn."""

import math
from collections.abc import Callable

import numpy as np

from samediff.arrays import Array
from samediff.config import one_of

_Draw = Callable[[np.random.Generator, tuple[int, ...], float, float], Array]


def _normal(variance: Callable[[float, float], float]) -> _Draw:
    return lambda rng, shape, *fans: rng.normal(0, math.sqrt(variance(*fans)), shape)


def _uniform(bound: Callable[[float, float], float]) -> _Draw:
    return lambda rng, shape, *fans: rng.uniform(-bound(*fans), bound(*fans), shape)


# DL4J's `WeightInit` names and distributions, as functions of the fan in and the fan out.
INITS: dict[str, _Draw] = {
    "xavier": _normal(lambda i, o: 2 / (i + o)),
    "xavier_uniform": _uniform(lambda i, o: math.sqrt(6 / (i + o))),
    "relu": _normal(lambda i, o: 2 / i),
    "relu_uniform": _uniform(lambda i, o: math.sqrt(6 / i)),
    "normal": _normal(lambda i, o: 1 / i),
    "uniform": _uniform(lambda i, o: 1 / math.sqrt(i)),
}
INIT = one_of("the name of a weight initializer", INITS)


def fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """The fan in and fan out of weights with the outputs last, after the inputs and any window.

    >>> fans((4, 3)), fans((5, 5, 4, 3))
    ((4, 3), (100, 75))
    """
    *window, inputs, outputs = shape if len(shape) > 1 else (*shape, *shape, 1, 1)[:2]
    return max(math.prod(window) * inputs, 1), max(math.prod(window) * outputs, 1)
