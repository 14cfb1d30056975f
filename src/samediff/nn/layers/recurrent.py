"""Recurrent layers."""

import warnings
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.arrays import Array
from samediff.config import Count
from samediff.nn.activations import AnActivation
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, flattened, with_channels
from samediff.nn.layers.base import (
    Builtin,
    Context,
    Params,
    Weighted,
    expect,
    is_padded_at_end,
    known_channels,
    layer,
)
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_FIRST_BIASES = (0.0, 1.0, 0.0, 0.0)  # The forget gate starts open.


class Unrolling(Builtin):
    """A recurrent layer, or a wrapper around one."""

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return self._unroll(params, x, ctx.mask, ctx)

    @abstractmethod
    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        """Run over `x`. The state and the output are 0 at each step where `mask` is."""


@dataclass(frozen=True)
class Recurrent(Unrolling, Weighted):
    """A layer of `n_out` units that carries a state from step to step."""

    n_out: Count
    _: KW_ONLY
    activation: AnActivation = "tanh"
    dropout: InputDropout | None = None

    def output_type(self, x: InputType) -> InputType:
        fix = "Declare a SequenceInput, or make sequences of vectors with RepeatVector."
        return with_channels(expect(x, SequenceInput, fix), self.n_out)

    def _memory(self, x: InputType) -> dict[str, int]:
        return {"h": self.n_out}

    def _is_causal(self) -> bool:
        return True


@layer("lstm")
@dataclass(frozen=True, kw_only=True)
class LSTM(Recurrent):
    """Long short-term memory with `n_out` units. It returns the output of every step.

    As in DL4J, it runs through masked steps and hands the mask on. So pad at the end, where
    padding cannot reach a real step.
    """

    gate_activation: AnActivation = "sigmoid"

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in, units = known_channels(x), self.n_out
        fans = (units, n_in + units)
        return {
            "W": Param((n_in, 4 * units), order="F", fans=fans),
            "RW": Param((units, 4 * units), order="F", fans=fans),
            "b": Param((4 * units,), _FIRST_BIASES, regularize=False),
        }

    def check_mask(self, mask: Array, title: str) -> None:
        if not is_padded_at_end(mask):
            warnings.warn(
                f"{title} runs through masked steps, as in DL4J, so padding before or between "
                "real steps changes them. Pad at the end.",
                stacklevel=1,
            )

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return self._unroll(params, x, None, ctx)

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        tensors = drop(self.dropout, x, ctx), params["W"], params["RW"], params["b"], mask
        settings = {"activation": self.activation, "gate_activation": self.gate_activation}
        if (memory := ctx._memory) is None:
            return ops.rnn.lstm(*tensors, **settings, channels_last=True)
        y, memory["h"], memory["c"] = ops.rnn.lstm_with_state(
            *tensors, memory["h"], memory["c"], **settings, channels_last=True
        )
        return y

    def _memory(self, x: InputType) -> dict[str, int]:
        return {"h": self.n_out, "c": self.n_out}


@layer("simple_rnn")
@dataclass(frozen=True)
class SimpleRnn(Recurrent):
    """`h = activation(x @ W + h @ RW + b)` at every step. A masked step sets `h` to 0."""

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return {
            "W": Param((known_channels(x), self.n_out), order="F"),
            "RW": Param((self.n_out, self.n_out), order="F"),
            "b": Param((self.n_out,), 0, regularize=False),
        }

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        tensors = drop(self.dropout, x, ctx), params["W"], params["RW"], params["b"], mask
        h = ctx._memory["h"] if ctx._memory else None
        y = ops.rnn.simple_rnn(*tensors, h, activation=self.activation, channels_last=True)
        if ctx._memory:
            ctx._memory["h"] = y[:, -1]
        return y


@layer("repeat_vector")
@dataclass(frozen=True)
class RepeatVector(Builtin):
    """Make each vector a sequence of `n` equal steps, in the layout that `channels_last` says."""

    n: Count
    _: KW_ONLY
    channels_last: bool = False

    def accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        size = expect(x, VectorInput, "Put a GlobalPool or a LastTimeStep before it.").size
        return SequenceInput(size, self.n, channels_last=self.channels_last)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.base.repeat(ops.base.expand_dims(x, axis=1), repeats=self.n, axis=1)

    def _is_causal(self) -> bool:
        return True
