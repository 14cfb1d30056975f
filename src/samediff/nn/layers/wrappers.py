"""Layers that run another layer in their own way."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from samediff import ops
from samediff.arrays import Array
from samediff.config import Accepts, one_of
from samediff.errors import ConfigError, ShapeError, UnsupportedError
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, channels, with_channels
from samediff.nn.layers.base import (
    Builtin,
    Context,
    Layer,
    Params,
    check_not_empty,
    known_channels,
    layer,
    masked,
)
from samediff.nn.layers.recurrent import NEEDS_THE_END, Finite, Unrolling, backwards, sequences
from samediff.nn.layers.spatial import Sliding
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_JOIN: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "concat": lambda a, b: ops.base.concat(a, b, axis=-1),
    "add": lambda a, b: a + b,
    "product": lambda a, b: a * b,
    "average": lambda a, b: (a + b) / 2,
}
_BUILTIN = Accepts("a built-in layer, such as nn.LSTM(8)", lambda v: isinstance(v, Builtin))
_RECURRENT = Accepts("a recurrent layer, such as nn.LSTM(8)", lambda v: isinstance(v, Unrolling))


@dataclass(frozen=True)
class Wrapper(Unrolling):
    """A layer around another, whose parameters and settings of training it takes on."""

    layer: Annotated[Builtin, _BUILTIN]

    def __post_init__(self) -> None:
        super().__post_init__()
        own, inner = type(self).__name__, self.layer
        if inner.name is not None:
            raise ConfigError(f"The layer in {own} has name={inner.name!r}. Give it to {own}.")
        while isinstance(inner, Wrapper):
            if type(inner) is type(self):
                raise ConfigError(f"{own} cannot hold another {own}. Remove one.")
            inner = inner.layer

    def output_type(self, x: InputType) -> InputType:
        return self.layer.output_type(x)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return self.layer.param_specs(x)

    def output_mask(self, *masks: Tensor) -> Tensor:
        return self.layer.output_mask(*masks)

    def _memory(self, x: InputType) -> dict[str, int]:
        return self.layer._memory(x)

    def _is_causal(self) -> bool:
        return self.layer._is_causal()

    def _heeds_mask(self) -> bool:
        return not isinstance(self.layer, Unrolling) or self.layer._heeds_mask()

    def _mixes_examples(self) -> bool:
        return self.layer._mixes_examples()

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        if isinstance(self.layer, Unrolling):
            return self.layer._unroll(params, x, mask, ctx)
        outer, ctx.masks = ctx.masks, (mask,)
        y = self.layer.forward(params, x, ctx=ctx)
        ctx.masks = outer
        return y

    def _real_steps(self, x: Tensor, mask: Tensor) -> Tensor:
        """Which steps of the output are real, even where that mask is not handed on."""
        if isinstance(self.layer, Wrapper):
            return self.layer._real_steps(x, mask)
        return self.layer.output_mask(mask)


def unwrapped(outer: Layer) -> Layer:
    """The layer inside any wrappers."""
    return unwrapped(outer.layer) if isinstance(outer, Wrapper) else outer


def _draws(outer: Layer) -> bool:
    """Read backwards, padding would shift the steps that dropout's draws go by."""
    return getattr(unwrapped(outer), "dropout", None) is not None


@layer("last_time_step")
@dataclass(frozen=True)
class LastTimeStep(Wrapper):
    """The output of a layer that gives sequences, at the last unmasked step of each.

    As in DL4J, an LSTM in here does heed the mask: a masked step sets its state to 0.
    """

    def output_type(self, x: InputType) -> InputType:
        steps = self.layer.output_type(sequences(x))
        if not isinstance(steps, SequenceInput):
            raise ShapeError(f"Its layer must give sequences, but gives {steps}. Use it unwrapped.")
        return VectorInput(channels(steps))

    def _check_mask(self, mask: Array, title: str) -> None:
        if not isinstance(unwrapped(self), Unrolling):
            self.layer._check_mask(mask, title)
        if (steps := self.layer.output_mask(mask)) is not None:
            check_not_empty(steps, title)

    def _heeds_mask(self) -> bool:
        return True

    def _is_causal(self) -> bool:
        # A recurrent layer heeds the mask in here, unless a MaskZero takes the mask away.
        if isinstance(self.layer, Bidirectional):
            return self.layer.layer._is_causal() and not _draws(self)
        return self.layer._is_causal()

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        y = super()._unroll(params, x, mask, ctx)
        if (mask := self._real_steps(x, mask)) is None:
            return y[:, -1]
        later = ops.base.cumsum(mask, axis=1, exclusive=True, reverse=True)
        last = ops.base.expand_dims(ops.base.where(later, 0, mask), axis=-1)
        return ops.base.sum(ops.base.where(last, y, 0), axis=1)


@layer("bidirectional")
@dataclass(frozen=True)
class Bidirectional(Wrapper):
    """Two copies of a recurrent layer, of which the second reads each sequence backwards.

    `mode` joins them by "concat", "add", "product" or "average". The names of their parameters
    start with "f" and "b". Around `LastTimeStep`, it joins what each has after the whole sequence.
    """

    layer: Annotated[Unrolling, _RECURRENT]
    mode: Annotated[str, one_of("a way to join", _JOIN)] = "concat"

    def output_type(self, x: InputType) -> InputType:
        one = self.layer.output_type(x)
        return with_channels(one, 2 * known_channels(one)) if self.mode == "concat" else one

    def param_specs(self, x: InputType) -> dict[str, Param]:
        specs = self.layer.param_specs(x)
        if not all(param.trainable for param in specs.values()):
            inner = type(unwrapped(self)).__name__
            raise ConfigError(f"It cannot keep the state of {inner} twice. Put that layer outside.")
        return {half + name: param for half in "fb" for name, param in specs.items()}

    def _check_mask(self, mask: Array, title: str) -> None:
        if self._heeds_mask():
            self.layer._check_mask(mask, title)
        elif not mask.all():
            warnings.warn(
                f"{title} runs its LSTMs through masked steps, as in DL4J, so padding reaches the "
                "real steps from behind. Batch sequences of one length, or for one vector each "
                "write Bidirectional(LastTimeStep(LSTM(...))).",
                stacklevel=1,
            )

    def _memory(self, x: InputType) -> dict[str, int]:
        raise UnsupportedError(NEEDS_THE_END)

    def _is_causal(self) -> bool:
        # Reversed, the padding comes first, where it would shift the windows of a convolution.
        recurrent = isinstance(unwrapped(self), Unrolling)
        return recurrent and self._heeds_mask() and self.layer._is_causal() and not _draws(self)

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        first, second = ({k[1:]: v for k, v in params.items() if k[0] == half} for half in "fb")
        ahead = self.layer._unroll(first, x, mask, ctx)
        back = self.layer._unroll(second, backwards(x), backwards(mask), ctx)
        return _JOIN[self.mode](ahead, back if back.ndim == 2 else backwards(back))


@layer("time_distributed")
@dataclass(frozen=True)
class TimeDistributed(Wrapper):
    """A layer on vectors, which gets each step of each sequence as an example."""

    def output_type(self, x: InputType) -> InputType:
        features = sequences(x).features
        try:
            step = self.layer.output_type(VectorInput(features))
        except ShapeError as error:
            raise ShapeError(f"Its layer gets each step as a vector. {error}") from None
        if not isinstance(step, VectorInput):
            raise ShapeError(f"Its layer must give vectors, but gives {step}. Wrap another layer.")
        return with_channels(x, step.size)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return self.layer.param_specs(VectorInput(channels(x)))

    def _memory(self, x: InputType) -> dict[str, int]:
        return {}

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        batch, steps, features = x.shape
        rows = ops.base.reshape(x, shape=(-1, features))
        live = None if mask is None else ops.base.reshape(mask, shape=(-1,))
        y = super()._unroll(params, rows, live, ctx)
        return ops.base.reshape(y, shape=(batch, steps, y.shape[-1]))


@layer("mask_zero")
@dataclass(frozen=True)
class MaskZero(Wrapper):
    """Mask, for the layer inside, each step at which all features equal `value`.

    As in DL4J, this replaces any other mask, and the layers after it get none. An LSTM in here
    does heed the mask.
    """

    _: KW_ONLY
    value: Finite = 0.0

    def output_type(self, x: InputType) -> InputType:
        return self.layer.output_type(sequences(x))

    def output_mask(self, *masks: Tensor) -> Tensor:
        return None

    def _heeds_mask(self) -> bool:
        return True

    def _is_causal(self) -> bool:
        return False

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        y = super()._unroll(params, x, mask := self._mask_of(x), ctx)
        # Like its LSTM, DL4J's convolutions and pools apply a mask only if a wrapper sets it.
        return masked(y, self.layer.output_mask(mask)) if isinstance(self.layer, Sliding) else y

    def _real_steps(self, x: Tensor, mask: Tensor) -> Tensor:
        return super()._real_steps(x, self._mask_of(x))

    def _mask_of(self, x: Tensor) -> Tensor:
        return ops.base.cast(ops.base.any(x != self.value, axis=-1), dtype=x.dtype.name)


@layer("mask_layer")
@dataclass(frozen=True)
class MaskLayer(Builtin):
    """Set the masked steps to 0, and hand the mask on."""

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return masked(x, ctx.mask)

    def _is_causal(self) -> bool:
        return True
