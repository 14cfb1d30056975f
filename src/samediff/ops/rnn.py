"""Recurrent networks. Sequences are `(batch, features, time)` unless `channels_last`."""

from jax import Array

from samediff.kernels.lstm import lstm as lstm_kernel
from samediff.ops.nn import ACTIVATION, ACTIVATIONS
from samediff.ops.table import op

__all__ = ["lstm"]


@op("rnn.lstm")
def lstm(
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    channels_last: bool = False,
) -> Array:
    """Run DL4J's LSTM layer from zero state, and return the output of every step.

    `w` is `(features, 4 * units)` and `rw` is `(units, 4 * units)`. Their column blocks, and those
    of `b`, are the candidate, then the forget, output and input gates. Where `mask`, of shape
    `(batch, time)`, is 0, the output and the cell become 0.
    """
    act = ACTIVATIONS[ACTIVATION.check(activation, "`activation` of rnn.lstm")]
    gate = ACTIVATIONS[ACTIVATION.check(gate_activation, "`gate_activation` of rnn.lstm")]
    y = lstm_kernel(x if channels_last else x.swapaxes(1, 2), w, rw, b, mask, act, gate)
    return y if channels_last else y.swapaxes(1, 2)
