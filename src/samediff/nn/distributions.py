"""What a decoder's outputs say of the data: DL4J's reconstruction distributions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from math import inf, log, pi
from typing import Annotated, Any

from samediff import ops
from samediff.config import Accepts, Config, is_whole, registry
from samediff.errors import ShapeError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.layers.base import Context
from samediff.nn.losses import ALoss, example_losses, loss_function
from samediff.ops.table import Tensor

_reconstruction = registry("reconstruction")

Bounds = list[tuple[float, float]]
"""The least and the greatest value that each feature may have."""


@dataclass(frozen=True)
class Reconstruction(Config, ABC):
    """The base of the distributions. `raw` is what the decoder gives, before any activation."""

    @abstractmethod
    def _losses(self, x: Tensor, raw: Tensor, ctx: Context) -> Tensor:
        """The negative log probability of each row of `x`."""

    @abstractmethod
    def _mean(self, raw: Tensor) -> Tensor:
        """The expected data."""

    @abstractmethod
    def _sample(self, raw: Tensor, key: Tensor) -> Tensor:
        """Data drawn at random."""

    def _width(self, features: int) -> int:
        """How many outputs describe so many features. Raises `ShapeError` if none can."""
        return features

    def _bounds(self, features: int) -> Bounds:
        return [(-inf, inf)] * features

    def _is_loss(self) -> bool:
        """Whether it only measures errors, and knows no probabilities."""
        return False


@_reconstruction("gaussian")
@dataclass(frozen=True, kw_only=True)
class GaussianReconstruction(Reconstruction):
    """For any real numbers. The decoder gives the means, and then the logarithms of the variances.

    `activation` acts on both.
    """

    activation: AnActivation = "identity"

    def _losses(self, x: Tensor, raw: Tensor, ctx: Context) -> Tensor:
        mean, log_variance = _halves(activate(self.activation, raw))
        terms = log(2 * pi) + log_variance + (x - mean) ** 2 * ops.math.exp(-log_variance)
        return ops.base.sum(terms, axis=-1) / 2

    def _mean(self, raw: Tensor) -> Tensor:
        return activate(self.activation, _halves(raw)[0])

    def _sample(self, raw: Tensor, key: Tensor) -> Tensor:
        mean, log_variance = _halves(activate(self.activation, raw))
        return ops.random.normal(key, mean, ops.math.exp(log_variance / 2), dtype=raw.dtype.name)

    def _width(self, features: int) -> int:
        return 2 * features


@_reconstruction("bernoulli")
@dataclass(frozen=True, kw_only=True)
class BernoulliReconstruction(Reconstruction):
    """For values from 0 to 1. The decoder gives the chance of a 1, through `activation`."""

    activation: AnActivation = "sigmoid"

    def _losses(self, x: Tensor, raw: Tensor, ctx: Context) -> Tensor:
        chance = self._mean(raw)
        return -ops.base.sum(x * _log_or_0(chance) + (1 - x) * _log_or_0(1 - chance), axis=-1)

    def _mean(self, raw: Tensor) -> Tensor:
        return activate(self.activation, raw)

    def _sample(self, raw: Tensor, key: Tensor) -> Tensor:
        return ops.random.bernoulli(key, self._mean(raw), dtype=raw.dtype.name)

    def _bounds(self, features: int) -> Bounds:
        return [(0, 1)] * features


@_reconstruction("exponential")
@dataclass(frozen=True, kw_only=True)
class ExponentialReconstruction(Reconstruction):
    """For values from 0 up. The decoder gives the logarithm of the rate, through `activation`."""

    activation: AnActivation = "identity"

    def _losses(self, x: Tensor, raw: Tensor, ctx: Context) -> Tensor:
        log_rate = activate(self.activation, raw)
        return ops.base.sum(x * ops.math.exp(log_rate) - log_rate, axis=-1)

    def _mean(self, raw: Tensor) -> Tensor:
        return ops.math.exp(-activate(self.activation, raw))

    def _sample(self, raw: Tensor, key: Tensor) -> Tensor:
        return ops.random.exponential(key, self._mean(raw), dtype=raw.dtype.name)

    def _bounds(self, features: int) -> Bounds:
        return [(0, inf)] * features


@_reconstruction("loss")
@dataclass(frozen=True)
class LossReconstruction(Reconstruction):
    """A loss in the place of a distribution. By default `activation` is the one that fits it.

    >>> LossReconstruction("xent").activation
    'sigmoid'
    """

    loss: ALoss
    _: KW_ONLY
    activation: AnActivation | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("activation", self._activation)

    @property
    def _activation(self) -> AnActivation:
        return self.activation or loss_function(self.loss)._activation(None)

    def _losses(self, x: Tensor, raw: Tensor, ctx: Context) -> Tensor:
        return example_losses(self.loss, x, raw, self._activation, ctx)

    def _mean(self, raw: Tensor) -> Tensor:
        return activate(self._activation, raw)

    def _sample(self, raw: Tensor, key: Tensor) -> Tensor:
        return self._mean(raw)

    def _width(self, features: int) -> int:
        if loss_function(self.loss)._label_size(features) != features:
            raise ShapeError(
                f"The loss {self.loss!r} cannot compare {features} features with their "
                'reconstruction. Use one whose labels are like its outputs, such as "mse".'
            )
        return features

    def _bounds(self, features: int) -> Bounds:
        takes_chances = loss_function(self.loss)._fitting()
        return [(0, 1)] * features if takes_chances else super()._bounds(features)

    def _is_loss(self) -> bool:
        return True


def _is_part(part: Any) -> bool:
    is_pair = isinstance(part, list | tuple) and len(part) == 2
    return is_pair and is_whole(part[0], 1) and isinstance(part[1], Reconstruction)


_PARTS = Accepts(
    "a list of sizes with their distributions, such as [(3, nn.GaussianReconstruction())]",
    lambda v: isinstance(v, list | tuple) and bool(v) and all(map(_is_part, v)),
    lambda v: tuple((int(size), part) for size, part in v),
)


@_reconstruction("composite")
@dataclass(frozen=True)
class CompositeReconstruction(Reconstruction):
    """For mixed data. Each of `parts` is a number of features in a row, and their distribution."""

    parts: Annotated[tuple[tuple[int, Reconstruction], ...], _PARTS]

    def _losses(self, x: Tensor, raw: Tensor, ctx: Context) -> Tensor:
        return sum(part._losses(x[..., span], own, ctx) for part, span, own in self._split(raw))

    def _mean(self, raw: Tensor) -> Tensor:
        return ops.base.concat(*(part._mean(own) for part, _, own in self._split(raw)), axis=-1)

    def _sample(self, raw: Tensor, key: Tensor) -> Tensor:
        draws = (
            part._sample(own, ops.random.fold_in(key, span.start))
            for part, span, own in self._split(raw)
        )
        return ops.base.concat(*draws, axis=-1)

    def _split(self, raw: Tensor) -> Iterator[tuple[Reconstruction, slice, Tensor]]:
        """Each part, with the span of its features and its share of the decoder's outputs."""
        feature = output = 0
        for size, part in self.parts:
            width = part._width(size)
            yield part, slice(feature, feature + size), raw[..., output : output + width]
            feature, output = feature + size, output + width

    def _width(self, features: int) -> int:
        if (covered := sum(size for size, _ in self.parts)) != features:
            raise ShapeError(
                f"The parts of its distribution cover {covered} features, but there are "
                f"{features}. Make their sizes add up to that."
            )
        return sum(part._width(size) for size, part in self.parts)

    def _bounds(self, features: int) -> Bounds:
        return [pair for size, part in self.parts for pair in part._bounds(size)]

    def _is_loss(self) -> bool:
        return all(part._is_loss() for _, part in self.parts)


AReconstruction = Annotated[
    Reconstruction,
    Accepts(
        "a reconstruction distribution, such as nn.BernoulliReconstruction() or "
        'nn.LossReconstruction("mse")',
        lambda v: isinstance(v, Reconstruction),
    ),
]


def _halves(x: Tensor) -> tuple[Tensor, Tensor]:
    first, second = ops.base.split(x, parts=2, axis=-1)
    return first, second


def _log_or_0(x: Tensor) -> Tensor:
    """As in DL4J, the logarithm of 0 counts as 0."""
    return ops.math.log(ops.base.where(x, x, 1))
