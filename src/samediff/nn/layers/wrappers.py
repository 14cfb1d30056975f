"""Layers that run a recurrent layer in their own way."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from samediff import ops
from samediff.arrays import Array
from samediff.config import Accepts, one_of
from samediff.errors import ConfigError, UnsupportedError
from samediff.nn.inputs import InputType, VectorInput, channels, with_channels
from samediff.nn.layers.base import (
    Context,
    Layer,
    Params,
    check_not_empty,
    known_channels,
    layer,
)
from samediff.nn.layers.recurrent import LSTM, Unrolling
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_JOIN: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "concat": lambda a, b: ops.base.concat(a, b, axis=-1),
    "add": lambda a, b: a + b,
    "product": lambda a, b: a * b,
    "average": lambda a, b: (a + b) / 2,
}
_RECURRENT = Accepts("a recurrent layer, such as nn.LSTM(8)", lambda v: isinstance(v, Unrolling))


@dataclass(frozen=True)
class Wrapper(Unrolling):
    """A layer around another, whose parameters and settings of training it takes on."""

    layer: Annotated[Unrolling, _RECURRENT]

    def __post_init__(self) -> None:
        super().__post_init__()
        own, inner = type(self).__name__, self.layer
        if inner.name is not None:
            raise ConfigError(f"The layer in {own} has name={inner.name!r}. Give it to {own}.")
        while isinstance(inner, Wrapper):
            if type(inner) is type(self):
                raise ConfigError(f"{own} cannot hold another {own}. Remove one.")
            inner = inner.layer

    def _memory(self, x: InputType) -> dict[str, int]:
        return self.layer._memory(x)


def unwrapped(outer: Layer) -> Layer:
    """The layer inside any wrappers."""
    return unwrapped(outer.layer) if isinstance(outer, Wrapper) else outer


@layer("last_time_step")
@dataclass(frozen=True)
class LastTimeStep(Wrapper):
    """The output of a recurrent layer at the last unmasked step of each sequence.

    As in DL4J, an LSTM in here does heed the mask: a masked step sets its state to 0.
    """

    def output_type(self, x: InputType) -> InputType:
        return VectorInput(channels(self.layer.output_type(x)))

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return self.layer.param_specs(x)

    def check_mask(self, mask: Array, title: str) -> None:
        check_not_empty(mask, title)

    def _is_causal(self) -> bool:
        return True

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        y = self.layer._unroll(params, x, mask, ctx)
        if mask is None:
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

    mode: Annotated[str, one_of("a way to join", _JOIN)] = "concat"

    def output_type(self, x: InputType) -> InputType:
        one = self.layer.output_type(x)
        return with_channels(one, 2 * known_channels(one)) if self.mode == "concat" else one

    def param_specs(self, x: InputType) -> dict[str, Param]:
        specs = self.layer.param_specs(x)
        return {half + name: param for half in "fb" for name, param in specs.items()}

    def check_mask(self, mask: Array, title: str) -> None:
        if isinstance(self.layer, LastTimeStep):
            self.layer.check_mask(mask, title)
        elif isinstance(self.layer, LSTM) and not mask.all():
            warnings.warn(
                f"{title} runs its LSTMs through masked steps, as in DL4J, so padding reaches the "
                "real steps from behind. Batch sequences of one length, or for one vector each "
                "write Bidirectional(LastTimeStep(LSTM(...))).",
                stacklevel=1,
            )

    def _memory(self, x: InputType) -> dict[str, int]:
        raise UnsupportedError("its backward half starts from the end of the whole sequence")

    def _is_causal(self) -> bool:
        return not isinstance(self.layer, LSTM)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return self._unroll(params, x, None if isinstance(self.layer, LSTM) else ctx.mask, ctx)

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        first, second = ({k[1:]: v for k, v in params.items() if k[0] == half} for half in "fb")
        ahead = self.layer._unroll(first, x, mask, ctx)
        back = self.layer._unroll(second, x[:, ::-1], None if mask is None else mask[:, ::-1], ctx)
        return _JOIN[self.mode](ahead, back if back.ndim == 2 else back[:, ::-1])
