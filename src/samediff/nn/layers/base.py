"""What every layer is: settings, with a type rule, parameters and one `forward` written in ops."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from samediff import ops
from samediff.arrays import Array
from samediff.config import Config, Finite, registry
from samediff.errors import ConfigError, DataError, ShapeError, UnsupportedError
from samediff.nn.inputs import InputType, channels
from samediff.nn.params import Param, WeightInit
from samediff.nn.weight_noise import AWeightNoise
from samediff.ops.table import Tensor
from samediff.train.constraints import Constraints
from samediff.train.normalization import ANormalization
from samediff.train.regularization import Coefficient, Decay
from samediff.train.schedules import Clock, Schedule, current
from samediff.train.updaters import AnUpdater

Params = Mapping[str, Tensor]

layer = registry("layer")
"""`@layer("name")` gives a layer's class the name that the native file stores it under."""

_Kind = TypeVar("_Kind", bound=InputType)


class Context:
    """What `forward` may need beside its parameters and inputs.

    Attributes:
        masks: For each input, None or `(batch, steps)` with 0 for padding.
        state: The layer's parameters that are not trainable.
    """

    def __init__(
        self, masks: tuple[Tensor, ...], state: Params, key: Tensor, changes: dict[str, Tensor]
    ) -> None:
        self.masks = masks
        self.state = state
        self._key = key
        self._draws = 0
        self._changes = changes
        self._memory: dict[str, Tensor] | None = None
        """If a sequence comes in pieces, what the last one left. The layer replaces its entries."""
        self._clock: Clock | None = None

    def _current(self, setting: float | Schedule) -> Any:
        """The value that a number or a schedule has in this step."""
        if not isinstance(setting, Schedule):
            return setting
        if self._clock is None:
            raise UnsupportedError(
                "A schedule in a layer follows the steps of a network, which a graph does not "
                "count. Give the layer a number in its place."
            )
        return current(setting, self._clock)

    @property
    def training(self) -> bool:
        """Whether this pass is for training."""
        return self._key is not None

    @property
    def mask(self) -> Tensor:
        """The mask of the first input, or None."""
        return self.masks[0]

    def key(self) -> Tensor:
        """Return a key for one random op. There are keys only while training."""
        if not self.training:
            raise ConfigError(
                "ctx.key() was called outside training, where outputs must repeat. "
                "Put the draw under `if ctx.training:`."
            )
        self._draws += 1
        return ops.random.fold_in(self._key, self._draws)

    def update(self, **state: Tensor) -> None:
        """Give entries of `state` their next values. Only a step of `fit` keeps them."""
        for name, value in state.items():
            if name not in self.state or value.shape != self.state[name].shape:
                known = {key: array.shape for key, array in self.state.items()}
                raise ShapeError(
                    f"ctx.update got {name!r} of shape {value.shape}, but the layer's state is "
                    f"{known}. Declare it as Param({value.shape}, trainable=False)."
                )
        self._changes.update(state)


@dataclass(frozen=True, kw_only=True)
class Layer(Config, ABC):
    """A frozen dataclass with no arrays and no functions in its fields.

    A vertex is a layer whose methods take several inputs. `name` labels a layer of a
    `MultiLayerNetwork` in summaries and in DL4J. A `frozen` layer is not trained, and always runs
    as in inference; gradients pass through it.
    """

    name: str | None = None
    frozen: bool = False

    # To a type checker, `*Any, **Any` lets each subclass state how many inputs it takes.

    def output_type(self, *inputs: Any, **_: Any) -> InputType:
        """Return the type of the output, or raise `ShapeError`. By default, the first input's."""
        first: InputType = inputs[0]
        return first

    def param_specs(self, *inputs: Any, **_: Any) -> dict[str, Param]:
        """Declare the parameters for these input types, in the order of the flat vector."""
        return {}

    @abstractmethod
    def forward(self, params: Params, *inputs: Any, **_: Any) -> Tensor:
        """Compute the output with ops and Python's operators. `ctx` comes by keyword."""

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Return the mask of an output sequence.

        By default a step counts if it does in any input, so an input with no mask ends masking.
        """
        if any(mask is None for mask in masks):
            return None
        either, *others = masks
        for mask in others:
            either = 1 - (1 - either) * (1 - mask)
        return either


@dataclass(frozen=True, kw_only=True)
class Builtin(Layer):
    """A layer of ours. It computes channels-last."""

    def _accept(self, x: InputType) -> InputType:
        """Return `x`, or the vectors that the network must flatten it to."""
        return x

    def _memory(self, x: InputType) -> dict[str, int]:
        """The width of each `(batch, width)` array that one step hands to the next, from zeros.

        A layer that cannot take a sequence in pieces raises `UnsupportedError` with the reason.
        """
        return {}

    def _is_for_pretraining(self, param: str) -> bool:
        """Whether a parameter has no part in `forward`, and only `pretrain` changes it."""
        return False

    def _is_causal(self) -> bool:
        """Whether masked steps added at the end leave all that it gives for the others the same."""
        return False

    def _mixes_examples(self) -> bool:
        """Whether, even in inference, its output for one example depends on the batch."""
        return False

    def _check_mask(self, mask: Array, title: str) -> None:
        """Raise or warn if a mask, still on the host, does not suit the layer `title`."""


@dataclass(frozen=True, kw_only=True)
class _UpdateSettings(Layer):
    updater: AnUpdater | None = None
    gradient_normalization: ANormalization | None = None
    constraints: Constraints | None = None


@dataclass(frozen=True, kw_only=True)
class OwnSettings(_UpdateSettings):
    """The settings of training that a layer may have. One that is left at None is the network's."""

    weight_init: WeightInit | None = None
    l1: Coefficient | None = None
    l2: Coefficient | None = None
    weight_decay: Decay | None = None
    weight_noise: AWeightNoise | None = None
    bias_init: Finite | None = None
    bias_updater: AnUpdater | None = None
    bias_l1: Coefficient | None = None
    bias_l2: Coefficient | None = None
    bias_weight_decay: Decay | None = None


@dataclass(frozen=True, kw_only=True)
class Updated(Builtin, _UpdateSettings):
    """A layer with parameters, which may have its own ways to update them."""


@dataclass(frozen=True, kw_only=True)
class Weighted(Updated, OwnSettings):
    """A layer with weights, and mostly biases."""

    _scores_penalties: ClassVar[bool] = True
    """DL4J's layers that are built on SameDiff have their penalties in the update alone."""


def expect(x: InputType, kind: type[_Kind], fix: str) -> _Kind:
    """Return `x` if it is a `kind`. The network adds the layer's name to the error."""
    if not isinstance(x, kind):
        raise ShapeError(f"It takes {kind._noun}. {fix}")
    return x


def known_channels(x: InputType) -> int:
    """The number of features or channels, which a layer needs in order to size its parameters."""
    if (count := channels(x)) is None:
        raise ShapeError("It needs the size of its input. State every size in the input type.")
    return count


def masked(x: Tensor, mask: Tensor) -> Tensor:
    """Zero the steps of a sequence where `mask` is 0."""
    return x if mask is None else x * ops.base.expand_dims(mask, axis=-1)


def is_padded_at_end(mask: Array) -> bool:
    """Whether no real step follows a masked one."""
    return not (mask[:, 1:] > mask[:, :-1]).any()


def check_not_empty(mask: Array, title: str) -> None:
    """Raise if the layer `title` would get a sequence that is all padding."""
    if not (live := mask.any(axis=1)).all():
        raise DataError(
            f"{title} needs at least one step of each sequence, but the mask of example "
            f"{live.argmin()} is all 0. Remove empty sequences."
        )
