"""Recurrent layers."""

import warnings
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from samediff import ops
from samediff.arrays import Array
from samediff.config import Count, number
from samediff.errors import ConfigError, UnsupportedError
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
from samediff.nn.params import Param, WeightInit
from samediff.ops.table import Tensor

Finite = Annotated[float, number("that is finite", lambda _: True)]

NEEDS_THE_END = "its backward half starts from the end of the whole sequence"


def sequences(x: InputType) -> SequenceInput:
    """Return `x` if it is sequences."""
    fix = "Declare a SequenceInput, or make sequences of vectors with RepeatVector."
    return expect(x, SequenceInput, fix)


class Unrolling(Builtin):
    """A recurrent layer, or a wrapper."""

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return self._unroll(params, x, ctx.mask if self._heeds_mask() else None, ctx)

    @abstractmethod
    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        """Run over `x`, heeding `mask`."""

    def _heeds_mask(self) -> bool:
        """Whether it uses the network's mask even if no wrapper makes it."""
        return True


@dataclass(frozen=True)
class Recurrent(Unrolling, Weighted):
    """A layer of `n_out` units that carries a state from step to step."""

    n_out: Count
    _: KW_ONLY
    activation: AnActivation = "tanh"
    dropout: InputDropout | None = None
    recurrent_weight_init: WeightInit | None = None

    def output_type(self, x: InputType) -> InputType:
        return with_channels(sequences(x), self.n_out)

    def _memory(self, x: InputType) -> dict[str, int]:
        return {"h": self.n_out}

    def _is_causal(self) -> bool:
        return True


@layer("lstm")
@dataclass(frozen=True, kw_only=True)
class LSTM(Recurrent):
    """Long short-term memory with `n_out` units. It returns the output of every step.

    As in DL4J, it runs through masked steps and hands the mask on. So pad at the end, where
    padding cannot reach a real step. `forget_bias` is the first bias of the forget gate.
    """

    gate_activation: AnActivation = "sigmoid"
    forget_bias: Finite = 1.0

    _peephole_columns = 0

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in, units = known_channels(x), self.n_out
        fans, columns = (units, n_in + units), 4 * units + self._peephole_columns
        return {
            "W": Param((n_in, 4 * units), order="F", fans=fans),
            "RW": Param((units, columns), self.recurrent_weight_init, order="F", fans=fans),
            "b": Param((4 * units,), (0.0, self.forget_bias, 0.0, 0.0), regularize=False),
        }

    def _check_mask(self, mask: Array, title: str) -> None:
        if not self._heeds_mask() and not is_padded_at_end(mask):
            warnings.warn(
                f"{title} runs through masked steps, as in DL4J, so padding before or between "
                "real steps changes them. Pad at the end.",
                stacklevel=1,
            )

    def _heeds_mask(self) -> bool:
        return False

    def _memory(self, x: InputType) -> dict[str, int]:
        return {"h": self.n_out, "c": self.n_out}

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        x = drop(self.dropout, x, ctx)
        return self._run(x, params["W"], params["RW"], params["b"], mask, ctx)

    def _run(
        self, x: Tensor, w: Tensor, rw: Tensor, b: Tensor, mask: Tensor, ctx: Context
    ) -> Tensor:
        settings = {"activation": self.activation, "gate_activation": self.gate_activation}
        memory, peepholes = ctx._memory or {}, None
        if self._peephole_columns:
            rw, peepholes = rw[:, : 4 * self.n_out], rw[:, 4 * self.n_out :]
        elif not memory:
            return ops.rnn.lstm(x, w, rw, b, mask, **settings, channels_last=True)
        tensors = x, w, rw, b, mask, memory.get("h"), memory.get("c"), peepholes
        y, h, c = ops.rnn.lstm_with_state(*tensors, **settings, channels_last=True)
        _remember(ctx, h=h, c=c)
        return y


@layer("graves_lstm")
@dataclass(frozen=True)
class GravesLSTM(LSTM):
    """An `LSTM` whose gates also see the cell, through three more columns of `RW`."""

    _peephole_columns = 3


@layer("graves_bidirectional_lstm")
@dataclass(frozen=True)
class GravesBidirectionalLSTM(GravesLSTM):
    """The sum of two `GravesLSTM`s, of which the second reads each sequence backwards.

    The names of their parameters end in "F" and "B". A masked step sets their states to 0.
    """

    def param_specs(self, x: InputType) -> dict[str, Param]:
        specs = super().param_specs(x)
        return {name + half: param for half in "FB" for name, param in specs.items()}

    def _heeds_mask(self) -> bool:
        return True

    def _memory(self, x: InputType) -> dict[str, int]:
        raise UnsupportedError(NEEDS_THE_END)

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        x = drop(self.dropout, x, ctx)
        ahead = self._run(x, params["WF"], params["RWF"], params["bF"], mask, ctx)
        x, mask = backwards(x), backwards(mask)
        return ahead + backwards(self._run(x, params["WB"], params["RWB"], params["bB"], mask, ctx))


@layer("gru")
@dataclass(frozen=True, kw_only=True)
class GRU(Recurrent):
    """Gated recurrent units. A masked step gives 0 and leaves the state as it was.

    The column blocks of the parameters are the reset gate, the update gate and the candidate. With
    `reset_after`, as in PyTorch and Keras, the reset gate multiplies `h @ RW + Rb`. Without it, the
    gate multiplies `h`, and there is no `Rb`.
    """

    gate_activation: AnActivation = "sigmoid"
    reset_after: bool = True

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in, units = known_channels(x), self.n_out
        fans, bias = (units, n_in + units), Param((3 * units,), 0, regularize=False)
        return {
            "W": Param((n_in, 3 * units), order="F", fans=fans),
            "RW": Param((units, 3 * units), self.recurrent_weight_init, order="F", fans=fans),
            **dict.fromkeys(("b", "Rb") if self.reset_after else ("b",), bias),
        }

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        y, h = ops.rnn.gru(
            drop(self.dropout, x, ctx),
            params["W"],
            params["RW"],
            params["b"],
            h=(ctx._memory or {}).get("h"),
            rb=params.get("Rb"),
            mask=mask,
            activation=self.activation,
            gate_activation=self.gate_activation,
            reset_after=self.reset_after,
            channels_last=True,
        )
        _remember(ctx, h=h)
        return y


@layer("simple_rnn")
@dataclass(frozen=True, kw_only=True)
class SimpleRnn(Recurrent):
    """`h = activation(x @ W + h @ RW + b)` at every step. A masked step sets `h` to 0.

    With `layer_norm`, each of the two products is standardized, and scaled by its half of the
    gains `g`, which start at `gain_init`.
    """

    layer_norm: bool = False
    gain_init: Finite = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gain_init != 1 and not self.layer_norm:
            raise ConfigError(
                f"SimpleRnn got gain_init={self.gain_init}, but has gains only with layer norm. "
                "Pass layer_norm=True too."
            )

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return {
            "W": Param((known_channels(x), self.n_out), order="F"),
            "RW": Param((self.n_out, self.n_out), self.recurrent_weight_init, order="F"),
            "b": Param((self.n_out,), 0, regularize=False),
            **({"g": Param((2 * self.n_out,), self.gain_init)} if self.layer_norm else {}),
        }

    def _unroll(self, params: Params, x: Tensor, mask: Tensor, ctx: Context) -> Tensor:
        tensors = drop(self.dropout, x, ctx), params["W"], params["RW"], params["b"], mask
        h, gain = (ctx._memory or {}).get("h"), params.get("g")
        y = ops.rnn.simple_rnn(*tensors, h, gain, activation=self.activation, channels_last=True)
        if ctx._memory:
            _remember(ctx, h=y[:, -1])
        return y


@layer("repeat_vector")
@dataclass(frozen=True)
class RepeatVector(Builtin):
    """Make each vector a sequence of `n` equal steps, in the layout that `channels_last` says."""

    n: Count
    _: KW_ONLY
    channels_last: bool = False
    dropout: InputDropout | None = None

    def _accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        size = expect(x, VectorInput, "Put a GlobalPool or a LastTimeStep before it.").size
        return SequenceInput(size, self.n, channels_last=self.channels_last)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        steps = ops.base.expand_dims(drop(self.dropout, x, ctx), axis=1)
        return ops.base.repeat(steps, repeats=self.n, axis=1)

    def _is_causal(self) -> bool:
        return True


def backwards(x: Tensor) -> Tensor:
    """Reverse the steps of sequences, or of a mask if there is one."""
    return None if x is None else x[:, ::-1]


def _remember(ctx: Context, **state: Tensor) -> None:
    if ctx._memory is not None:
        ctx._memory.update(state)
