"""How a layer declares a parameter, and how its first values are drawn."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np

from samediff.arrays import Array
from samediff.config import is_whole
from samediff.errors import ConfigError
from samediff.initializers import INIT, Initializer, first_values

WeightInit = Annotated[str | Initializer, INIT]


@dataclass(frozen=True, eq=False)
class Param:
    """A parameter array that a layer asks for.

    Attributes:
        shape: The shape in `param_table` and in files.
        init: Its first values: an initializer or its name, a number, or a tuple of numbers that
            each fill an equal block of the last axis. By default, the layer's `weight_init`.
        regularize: Whether L1, L2 and weight decay apply.
        trainable: If false, no gradient moves it. `forward` reads it from `ctx.state`, and
            changes it with `ctx.update`.
        order: Whether the flat vector holds it row by row ("C") or column by column ("F").
        fans: The fan in and fan out for initializers. By default, the first and last sizes.
        axes: A permutation of the axes, if `forward` is to get them in another order.
    """

    shape: tuple[int, ...]
    init: float | tuple[float, ...] | str | Initializer | None = None
    _: KW_ONLY
    regularize: bool = True
    trainable: bool = True
    order: Literal["C", "F"] = "C"
    fans: tuple[float, float] | None = None
    axes: tuple[int, ...] | None = None

    _may_be_bias: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.shape, list):
            object.__setattr__(self, "shape", tuple(self.shape))
        if self.order not in ("C", "F"):
            raise ConfigError(f'`order` of Param must be "C" or "F", but got {self.order!r}.')
        if isinstance(self.init, str):
            object.__setattr__(self, "init", INIT.check(self.init, "`init` of Param"))

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    @property
    def computed_shape(self) -> tuple[int, ...]:
        """The shape that `forward` gets it in."""
        return self.shape if self.axes is None else tuple(self.shape[n] for n in self.axes)


def check_params(params: object) -> dict[str, Param]:
    """Return what `param_specs` gave, if it is sound."""
    if not isinstance(params, dict) or not all(
        isinstance(key, str) and isinstance(param, Param) for key, param in params.items()
    ):
        raise ConfigError(f"`param_specs` must return nn.Param by name, but gave {params!r}.")
    for key, param in params.items():
        if not isinstance(param.shape, tuple) or not all(is_whole(n, 1) for n in param.shape):
            raise ConfigError(
                f"Its parameter {key!r} has the shape {param.shape}, but a shape is a tuple of "
                "sizes of at least 1. Correct the layer's settings, or state the input's sizes."
            )
        if param.axes is not None and sorted(param.axes) != [*range(len(param.shape))]:
            raise ConfigError(
                f"Its parameter {key!r} has the shape {param.shape} and axes={param.axes}. "
                "List each axis once."
            )
    return {k: replace(p, shape=tuple(map(int, p.shape))) for k, p in params.items()}


def draw(param: Param, weight_init: WeightInit, rng: np.random.Generator) -> Array:
    """The first values of `param`."""
    init = weight_init if param.init is None else param.init
    sizes = param.shape or (1,)
    if isinstance(init, tuple):
        return np.full(param.shape, np.repeat(init, sizes[-1] // len(init)))
    if not isinstance(init, str | Initializer):
        return np.full(param.shape, init)
    return first_values(init, rng, param.shape, param.fans or (sizes[0], sizes[-1]))
