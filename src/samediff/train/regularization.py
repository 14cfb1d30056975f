"""The settings of L1, L2 and weight decay."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from samediff.config import Accepts, Config, registry
from samediff.train.schedules import RATE, Schedule

Coefficient = Annotated[Any, RATE]
"""A number of at least 0, or a schedule."""


@registry("regularization")("weight_decay")
@dataclass(frozen=True)
class WeightDecay(Config):
    """Shrink weights by `coefficient` each step, times the learning rate if `apply_lr`.

    Unlike L2 it bypasses the updater. A plain number stands for `WeightDecay(number)`.
    """

    coefficient: Coefficient
    _: KW_ONLY
    apply_lr: bool = True


DECAY = Accepts(
    "a number of at least 0 or a train.WeightDecay",
    lambda v: isinstance(v, WeightDecay) or RATE.test(v),
    lambda v: v if isinstance(v, WeightDecay) else WeightDecay(v),
)
Decay = Annotated[float | Schedule | WeightDecay, DECAY]
NO_DECAY = WeightDecay(0.0)
