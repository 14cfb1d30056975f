"""Recurrent layers."""

import warnings
from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.arrays import Array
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

    As in DL4J, it runs through masked steps and hands the mask on. So pad at the end, where
    padding cannot reach a real step.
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

    def check_mask(self, mask: Array, title: str) -> None:
        if (mask[:, 1:] > mask[:, :-1]).any():
            warnings.warn(
                f"{title} runs through masked steps, as in DL4J, so padding before or between "
                "real steps changes them. Pad at the end.",
                stacklevel=1,
            )

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return ops.rnn.lstm(
            drop(self.dropout, x, ctx),
            params["W"],
            params["RW"],
            params["b"],
            activation=self.activation,
            gate_activation=self.gate_activation,
            channels_last=True,
        )
