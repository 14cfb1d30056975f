"""The settings of a whole network, and how a layer's own take their place."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from samediff.config import Config, Count, Finite, one_of, registry
from samediff.errors import ArgumentError, ConfigError, choices
from samediff.nn.layers.base import Layer, OwnSettings
from samediff.nn.layers.wrappers import Wrapper, unwrapped
from samediff.nn.params import WeightInit
from samediff.nn.weight_noise import AWeightNoise
from samediff.train.constraints import Constraints
from samediff.train.normalization import ANormalization
from samediff.train.regularization import NO_DECAY, Coefficient, Decay
from samediff.train.solvers import ASolver
from samediff.train.updaters import Adam, AnUpdater

OWN_SETTINGS = tuple(field.name for field in fields(OwnSettings) if field.name != "name")


@registry("network")("defaults")
@dataclass(frozen=True, kw_only=True)
class Defaults(Config):
    """The network-wide settings, which a layer's field of the same name overrides."""

    updater: AnUpdater = field(default_factory=Adam)
    weight_init: WeightInit = "xavier"
    l1: Coefficient = 0.0
    l2: Coefficient = 0.0
    weight_decay: Decay = NO_DECAY
    weight_noise: AWeightNoise | None = None
    bias_init: Finite = 0.0
    bias_updater: AnUpdater | None = None
    bias_l1: Coefficient = 0.0
    bias_l2: Coefficient = 0.0
    bias_weight_decay: Decay = NO_DECAY
    gradient_normalization: ANormalization | None = None
    constraints: Constraints = ()

    # No layer has these of its own.
    tbptt: Count | None = None
    solver: ASolver | None = None
    reduction: Annotated[str, one_of('"mean" or "sum"', ("mean", "sum"))] = "mean"
    maximize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("weight_noise", "gradient_normalization"):
            self._set(name, getattr(self, name) or None)

    def for_layer(self, layer: Layer) -> "Defaults":
        """These settings with the layer's own in their place."""
        inner = unwrapped(layer)
        own = {name: getattr(inner, name, None) for name in OWN_SETTINGS if name != "frozen"}
        given = {name: x for name, x in own.items() if x is not None}
        return replace(self, **given) if given else self


def check_names(settings: dict[str, Any], owner: str, *others: str) -> None:
    """Raise unless each key is a network-wide setting."""
    known = [*(field.name for field in fields(Defaults)), *others]
    for name in settings.keys() - {*known}:
        raise ArgumentError(f"{owner} has no setting {name!r}. {choices(name, sorted(known))}")


def refuse_updaters(*holders: Mapping[str, Any]) -> None:
    """Raise if any of these settings, which are for a network with a solver, is an updater."""
    for name in ("updater", "bias_updater"):
        if any(holder.get(name) for holder in holders):
            raise ConfigError(
                f"A `solver` chooses its own steps, so `{name}` would do nothing. Leave it out, "
                "or set `solver` to None."
            )


def nested(layer: Layer) -> Iterator[Layer]:
    """The layer, and those that it wraps."""
    yield layer
    if isinstance(layer, Wrapper):
        yield from nested(layer.layer)


def with_own(layer: Layer, **settings: Any) -> Layer:
    """The layer with those of these settings that it has, or that the one inside it has."""
    if isinstance(layer, Wrapper):
        inner: Any = with_own(layer.layer, **settings)
        return replace(layer, layer=inner)
    own = {field.name for field in fields(layer)}
    changes = {k: x for k, x in settings.items() if k in own and getattr(layer, k) is not x}
    return replace(layer, **changes) if changes else layer
