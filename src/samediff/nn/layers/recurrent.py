"""Recurrent layers."""

from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.config import Count
from samediff.nn.inputs import InputType, SequenceInput, with_channels
from samediff.nn.layers.base import (
    ActivationName,
    Context,
    Params,
    Weighted,
    expect,
    known_channels,
    layer,
)
from samediff.nn.layers.core import InputDropout, drop
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_FIRST_BIASES = (0.0, 1.0, 0.0, 0.0)  # The forget gate starts open.


@layer("lstm")
@dataclass(frozen=True)
class LSTM(Weighted):
    """Long short-term memory with `n_out` units. It returns the output of every step.

    A masked step gives 0 and clears the cell.
    """

    n_out: Count
    _: KW_ONLY
    activation: ActivationName = "tanh"
    gate_activation: ActivationName = "sigmoid"
    dropout: InputDropout | None = None

    def output_type(self, x: InputType) -> InputType:
        fix = "Declare a SequenceInput, and put it before any GlobalPool."
        return with_channels(expect(x, SequenceInput, fix), self.n_out)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in, units = known_channels(x), self.n_out
        fans = (units, n_in + units)
        return {
            "W": Param((n_in, 4 * units), order="F", fans=fans),
            "RW": Param((units, 4 * units), order="F", fans=fans),
            "b": Param((4 * units,), _FIRST_BIASES, regularize=False),
        }

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.rnn.lstm(
            drop(self.dropout, x, ctx),
            params["W"],
            params["RW"],
            params["b"],
            ctx.mask,
            activation=self.activation,
            gate_activation=self.gate_activation,
            channels_last=True,
        )
