"""The chance to keep a value, as dropout and `DropConnect` state it."""

from typing import TYPE_CHECKING, Annotated

from samediff import ops
from samediff.config import Config, number
from samediff.errors import ConfigError
from samediff.ops.nn import KEEP
from samediff.ops.table import Tensor
from samediff.train.schedules import Schedule, or_schedule

if TYPE_CHECKING:  # Layers have weight noise among their settings, which needs this module.
    from samediff.nn.layers.base import Context

_RATE = number("from 0 up to, but not including, 1", lambda v: 0 <= v < 1)
DropRate = Annotated[float | Schedule, or_schedule(_RATE)]
KeepRate = Annotated[float | Schedule, or_schedule(KEEP)]

_LEAST_KEPT = 1e-7  # Dropout divides by the chance, and a schedule may run down to 0.


def settle(owner: Config, rate: DropRate | None, keep: KeepRate | None) -> None:
    """Fill in `rate` or `keep` from the other. Beside a schedule, the other stays None."""
    if isinstance(rate, Schedule) or isinstance(keep, Schedule):
        if rate is None or keep is None:
            return
    # Both are set in a copy or a loaded layer, and then they agree.
    elif (kept := keep if rate is None else 1 - rate) and abs(kept - (keep or kept)) <= 1e-12:
        owner._set("keep", keep or kept)
        owner._set("rate", round(1 - kept, 15))
        return
    name = type(owner).__name__
    raise ConfigError(
        f"{name} takes one of `rate` and `keep`, but got rate={rate} and keep={keep}. "
        f"Write {name}(rate=0.2) or {name}(keep=0.8)."
    )


def present(setting: float | Schedule, ctx: "Context") -> Tensor:
    """A number as it is, or the value that a schedule has in this step."""
    return ctx._current(setting) if isinstance(setting, Schedule) else setting


def chance_to_keep(rate: DropRate | None, keep: KeepRate | None, ctx: "Context") -> Tensor:
    """The chance in this step, from whichever of the two is set."""
    if isinstance(rate, Schedule):
        return ops.math.clip(1 - present(rate, ctx), low=_LEAST_KEPT, high=1)
    if isinstance(keep, Schedule):
        return ops.math.clip(present(keep, ctx), low=_LEAST_KEPT, high=1)
    return keep or 1 - (rate or 0.0)
