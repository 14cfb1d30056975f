"""A cross-entropy for outputs that stay logits."""

from dataclasses import dataclass

import numpy as np

from samediff import ops
from samediff.config import registry
from samediff.errors import ConfigError
from samediff.nn.loss_formulas import Guess
from samediff.nn.losses import Loss, kept
from samediff.ops.table import Tensor


@registry("loss")("logit")
@dataclass(frozen=True)
class LogitLoss(Loss):
    """A cross-entropy that applies its softmax or sigmoid itself, as Keras's `from_logits` does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._formula.fitting:
            raise ConfigError(f'LogitLoss takes "mcxent" or "xent", but got {self.name!r}.')

    def _losses(self, labels: Tensor, guess: Guess, mask: Tensor) -> Tensor:
        logits = guess.outputs
        if self.name != "xent":
            return super()._losses(labels, Guess(ops.nn.softmax(logits), logits), mask)
        terms = ops.nn.softplus(logits) - labels * logits
        if self.weights:
            terms = terms * np.asarray(self.weights, terms.dtype)
        return ops.base.sum(kept(terms, mask), axis=-1)

    def _fitting(self) -> tuple[str, ...]:
        """One logit does not say yes from 0.5 up, so it does not pass for a probability."""
        return () if self.name == "xent" else super()._fitting()
