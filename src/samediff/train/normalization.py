"""Gradient normalization, which acts layer by layer before regularization and the updater."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import jax.numpy as jnp
from jax import Array

from samediff.config import Accepts, Config, Positive, one_of, or_off, registry

normalization = registry("gradient_normalization")

_Per = Annotated[str, one_of('"layer" or "param"', ("layer", "param"))]
_NO_NORM = 1e-5


@dataclass(frozen=True)
class GradientNormalization(Config, ABC):
    """The base of `ClipValue`, `ClipNorm` and `Renormalize`."""

    @abstractmethod
    def _apply(self, grads: list[Array]) -> list[Array]:
        """Normalize the gradients of one layer."""


NORMALIZATION = Accepts(
    "a gradient normalization, such as train.ClipValue(1.0)",
    lambda v: isinstance(v, GradientNormalization),
)
ANormalization = Annotated[Any, or_off(NORMALIZATION)]


def _with_norms(grads: list[Array], per: str) -> list[tuple[Array, Array]]:
    squares = [jnp.vdot(grad, grad) for grad in grads]
    if per == "layer":
        squares = [jnp.stack(squares).sum()] * len(grads)
    return [(grad, jnp.sqrt(square)) for grad, square in zip(grads, squares, strict=True)]


@normalization("clip_value")
@dataclass(frozen=True)
class ClipValue(GradientNormalization):
    """Clip each value of the gradient to `[-threshold, threshold]`."""

    threshold: Positive = 1.0

    def _apply(self, grads: list[Array]) -> list[Array]:
        return [jnp.clip(grad, -self.threshold, self.threshold) for grad in grads]


@normalization("clip_norm")
@dataclass(frozen=True)
class ClipNorm(GradientNormalization):
    """Scale the gradient of each "layer" or "param" down to a norm of at most `threshold`."""

    threshold: Positive = 1.0
    _: KW_ONLY
    per: _Per = "layer"

    def _apply(self, grads: list[Array]) -> list[Array]:
        pairs = _with_norms(grads, self.per)
        return [grad * (self.threshold / jnp.maximum(norm, self.threshold)) for grad, norm in pairs]


@normalization("renormalize")
@dataclass(frozen=True, kw_only=True)
class Renormalize(GradientNormalization):
    """Divide the gradient of each "layer" or "param" by its norm."""

    per: _Per = "layer"

    def _apply(self, grads: list[Array]) -> list[Array]:
        pairs = _with_norms(grads, self.per)
        return [grad / jnp.where(norm > 0, norm, _NO_NORM) for grad, norm in pairs]
