"""How a layer declares a parameter, and how its first values are drawn."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np

from samediff.arrays import Array
from samediff.config import is_whole, one_of
from samediff.errors import ConfigError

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
_INIT = one_of("the name of a weight initializer", INITS)
WeightInit = Annotated[str, _INIT]


@dataclass(frozen=True, eq=False)
class Param:
    """A parameter array that a layer asks for.

    Attributes:
        shape: The shape in `param_table` and in files.
        init: Its first values: the name of an initializer, a number, or a tuple of numbers that
            each fill an equal block of the last axis. By default, the layer's `weight_init`.
        regularize: Whether L1, L2 and weight decay apply.
        trainable: If false, no gradient moves it. `forward` reads it from `ctx.state`, and
            changes it with `ctx.update`.
        order: Whether the flat vector holds it row by row ("C") or column by column ("F").
        fans: The fan in and fan out for initializers. By default, the first and last sizes.
        axes: A permutation of the axes, if `forward` is to get them in another order.
    """

    shape: tuple[int, ...]
    init: float | tuple[float, ...] | str | None = None
    _: KW_ONLY
    regularize: bool = True
    trainable: bool = True
    order: Literal["C", "F"] = "C"
    fans: tuple[float, float] | None = None
    axes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.shape, tuple) or not all(is_whole(n, 1) for n in self.shape):
            raise ConfigError(
                f"A Param's shape must be a tuple of sizes of at least 1, but got {self.shape}."
            )
        if self.order not in ("C", "F"):
            raise ConfigError(f'`order` of Param must be "C" or "F", but got {self.order!r}.')
        if isinstance(self.init, str):
            object.__setattr__(self, "init", _INIT.check(self.init, "`init` of Param"))

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)


def draw(param: Param, weight_init: str, rng: np.random.Generator) -> Array:
    """The first values of `param`."""
    init = weight_init if param.init is None else param.init
    sizes = param.shape or (1,)
    if isinstance(init, tuple):
        return np.full(param.shape, np.repeat(init, sizes[-1] // len(init)))
    if not isinstance(init, str):
        return np.full(param.shape, init)
    return INITS[init](rng, param.shape, *(param.fans or (sizes[0], sizes[-1])))
