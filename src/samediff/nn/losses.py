"""Losses as a layer's setting: a name, or a class if there are options."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from math import log, pi
from typing import Annotated, Any

import numpy as np

from samediff import ops
from samediff.arrays import Array, as_array
from samediff.config import Accepts, Config, Count, Positive, number, one_of, registry
from samediff.errors import ConfigError, ShapeError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.layers.base import Context
from samediff.nn.loss_formulas import FORMULAS, Formula, Guess
from samediff.ops.table import Tensor

_loss = registry("loss")

_ALIASES = {
    "squared_loss": "mse",
    "kl_divergence": "kld",
    "reconstruction_crossentropy": "kld",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_logarithmic_error": "msle",
}
"""The constants of DL4J's `LossFunction` that are spelled otherwise than its classes."""
_NAME = one_of("the name of a loss", [*FORMULAS, *_ALIASES])
FINITE = number("that is finite", lambda v: True)


def _canonical(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())


def is_row(value: Any, item: Accepts) -> bool:
    """Whether `value` is a list, tuple or array of things that `item` accepts, and not empty."""
    items = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(items, list | tuple) and bool(items) and all(map(item.test, items))


_WEIGHTS = Accepts(
    "a list with a number for each output",
    lambda v: is_row(v, FINITE),
    lambda v: tuple(map(float, v)),
)


@dataclass(frozen=True)
class LossFunction(Config, ABC):
    """The base of the losses. Its defaults describe one that takes any activation and labels."""

    @abstractmethod
    def _losses(self, labels: Tensor, guess: Guess, mask: Tensor) -> Tensor:
        """Reduce the last axis, leaving out what the mask hides."""

    def _activation(self, size: int | None) -> str:
        """The activation of a layer with `size` outputs that names none."""
        return "identity"

    def _fitting(self) -> tuple[str, ...]:
        """If it needs probabilities, the activations that give them."""
        return ()

    def _is_separable(self) -> bool:
        """Whether a mask may hide single outputs."""
        return False

    def _has_signed_labels(self) -> bool:
        """Whether its labels are no probabilities even after a softmax."""
        return False

    def _label_size(self, size: int | None) -> int | None:
        """How many labels go with `size` outputs. Raises `ShapeError` if it cannot score those."""
        return size


@_loss("named")
@dataclass(frozen=True)
class Loss(LossFunction):
    """A loss by its name, with options.

    Attributes:
        weights: A factor for the term of each class or output. They are not normalized.
        clip_eps: How near to 0 and 1 a cross-entropy lets probabilities come; 0 for no limit. The
            default is 1e-10 after a softmax, and 1e-5 for "xent".

    >>> Loss("mcxent", weights=[1, 5])
    Loss(name='mcxent', weights=(1.0, 5.0), clip_eps=1e-10)
    """

    name: Annotated[str, _NAME]
    _: KW_ONLY
    weights: Annotated[tuple[float, ...], _WEIGHTS] | None = None
    clip_eps: Annotated[float, number("from 0 to 0.5", lambda v: 0 <= v <= 0.5)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("name", _canonical(self.name))
        takers = {
            "weights": [name for name, formula in FORMULAS.items() if formula.weighted],
            "clip_eps": [name for name, formula in FORMULAS.items() if formula.clip_eps],
        }
        for option, names in takers.items():
            if getattr(self, option) is not None and self.name not in names:
                raise ConfigError(
                    f"The loss {self.name!r} takes no `{option}`. Leave it out, or use one of "
                    f"{', '.join(names)}."
                )
        if self.clip_eps is None:
            self._set("clip_eps", self._formula.clip_eps)

    @property
    def _formula(self) -> Formula:
        return FORMULAS[self.name]

    def _losses(self, labels: Tensor, guess: Guess, mask: Tensor) -> Tensor:
        terms = self._formula.terms(labels, guess._replace(clip_eps=self.clip_eps or 0))
        if self.weights:
            terms = terms * np.asarray(self.weights, terms.dtype)
        reduce = ops.base.mean if self._formula.averaged else ops.base.sum
        return reduce(kept(terms, mask), axis=-1)

    def _activation(self, size: int | None) -> str:
        return self._formula.activation

    def _fitting(self) -> tuple[str, ...]:
        return self._formula.fitting

    def _is_separable(self) -> bool:
        return self._formula.separable

    def _has_signed_labels(self) -> bool:
        return self._formula.signed_labels

    def _label_size(self, size: int | None) -> int | None:
        if self.weights and size not in (None, len(self.weights)):
            raise ShapeError(
                f"Its loss has {len(self.weights)} weights for {size} outputs. Give one for each."
            )
        return 1 if self.name == "sparse_mcxent" else size


@_loss("fmeasure")
@dataclass(frozen=True, kw_only=True)
class FMeasureLoss(LossFunction):
    """One minus the F-measure of a batch, counted in probabilities. It takes two classes.

    The examples share this one value equally. Recall counts `beta` times as much as precision.
    """

    beta: Positive = 1.0

    def _losses(self, labels: Tensor, guess: Guess, mask: Tensor) -> Tensor:
        def no_and_yes(x: Tensor) -> tuple[Tensor, Tensor]:
            return (1 - x, x) if x.shape[-1] == 1 else (x[..., :1], x[..., 1:])

        (negative, positive), (no, yes) = no_and_yes(labels), no_and_yes(guess.outputs)
        counted = kept(ops.base.ones_like(yes), mask)
        hits = (1 + self.beta**2) * ops.base.sum(counted * positive * yes)
        errors = ops.base.sum(counted * (self.beta**2 * positive * no + negative * yes))
        shares = (hits + errors) * ops.base.sum(counted)
        return counted[..., 0] * errors / ops.base.where(shares, shares, 1)

    def _activation(self, size: int | None) -> str:
        return "softmax" if size == 2 else "sigmoid"

    def _label_size(self, size: int | None) -> int | None:
        if size not in (None, 1, 2):
            raise ShapeError(
                f'The F-measure takes 1 or 2 outputs, not {size}. For more classes, use "mcxent".'
            )
        return size


@_loss("mixture_density")
@dataclass(frozen=True, kw_only=True)
class MixtureDensityLoss(LossFunction):
    """The negative log-likelihood of `label_width` labels under a mixture of round Gaussians.

    The layer needs `mixtures * (label_width + 2)` outputs: the logits of the mixture's weights,
    the logarithms of the standard deviations, and then one mean after another.
    """

    mixtures: Count
    label_width: Count

    def components(self, output: Any) -> tuple[Array, Array, Array]:
        """Split outputs, channels last, into the weights, the standard deviations and the means.

        Their shapes are `(..., mixtures)`, twice, and `(..., mixtures, label_width)`.

        >>> loss = MixtureDensityLoss(mixtures=1, label_width=2)
        >>> [part.tolist() for part in loss.components([5, 0, 3, 4])]
        [[1.0], [1.0], [[3.0, 4.0]]]
        """
        values = np.atleast_1d(as_array(output, "the output")) * 1.0
        self._label_size(values.shape[-1])
        log_weights, log_deviations, means = self._split(values)
        return np.exp(log_weights), np.exp(log_deviations), means

    def _split(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = self.mixtures
        logits, log_deviations, *means = ops.base.split(
            x, parts=(count, count, *[self.label_width] * count), axis=-1
        )
        return ops.nn.log_softmax(logits), log_deviations, ops.base.stack(*means, axis=-2)

    def _losses(self, labels: Tensor, guess: Guess, mask: Tensor) -> Tensor:
        log_weights, log_deviations, means = self._split(guess.outputs)
        distances = ops.base.sum((labels[..., None, :] - means) ** 2, axis=-1)
        log_densities = -distances * ops.math.exp(-2 * log_deviations) / 2
        log_densities -= self.label_width * (log_deviations + log(2 * pi) / 2)
        likelihood = ops.math.logsumexp(log_weights + log_densities, axis=-1, keepdims=True)
        return kept(-likelihood, mask)[..., 0]

    def _has_signed_labels(self) -> bool:
        return True

    def _label_size(self, size: int | None) -> int | None:
        if size not in (None, needed := self.mixtures * (self.label_width + 2)):
            raise ShapeError(
                f"{self} needs {needed} outputs, but got {size}. Give the layer "
                "mixtures * (label_width + 2) of them."
            )
        return self.label_width


_LOSS_NAME = one_of("the name of a loss", [*FORMULAS, "fmeasure", *_ALIASES])
ALoss = Annotated[
    str | LossFunction,
    Accepts(
        "the name of a loss, or one with options such as nn.Loss(name, weights=...)",
        lambda v: isinstance(v, LossFunction) or _LOSS_NAME.test(v),
        lambda v: _canonical(v) if isinstance(v, str) else v,
        [*FORMULAS, "fmeasure"],
    ),
]


@lru_cache
def loss_function(loss: ALoss) -> LossFunction:
    """The loss as an object, if it is only a name."""
    if isinstance(loss, LossFunction):
        return loss
    return FMeasureLoss() if loss == "fmeasure" else Loss(loss)


def kept(x: Tensor, mask: Tensor, filler: float = 0) -> Tensor:
    """Replace what a mask hides. It may be NaN, which times 0 would still be NaN."""
    return x if mask is None else ops.base.where(mask, x, filler)


def example_losses(
    loss: ALoss,
    labels: Tensor,
    logits: Tensor,
    activation: AnActivation,
    ctx: Context,
    mask: Tensor = None,
) -> Tensor:
    """The loss of each example, step or pixel, given the values before the activation.

    The outputs lie on the last axis, which this removes. `mask` broadcasts to the labels.
    """
    # At these fillers every formula has a finite value and slope.
    outputs = kept(activate(activation, logits, ctx), mask, 0.5)
    guess = Guess(outputs, logits if activation == "softmax" else None)
    return loss_function(loss)._losses(kept(labels, mask, 1), guess, mask)
