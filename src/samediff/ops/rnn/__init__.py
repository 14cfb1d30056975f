"""Recurrent networks. Sequences are `(batch, features, time)` unless `channels_last`.

`lstm_layer`, `gru` and `sru` return the output of every step, then the last state. They share:

- `direction`: "forward", "backward", "bidirectional" (the two outputs joined, the forward one
  first) or "bidirectional_sum". For the last two, each weight and state has a first axis of 2.
- `lengths`, of shape `(batch,)`: how many steps are real. They are the first ones, or the last if
  `left_padded`. The others give 0 and leave the state alone. A length of 0 gives a state of 0.

A state that is not given starts at 0. Each has a cell op, which takes one step on the same weights.
"""

from samediff.ops.rnn.attention_ops import recurrent_attention
from samediff.ops.rnn.gru_ops import gru, gru_cell
from samediff.ops.rnn.lstm_ops import lstm, lstm_cell, lstm_layer, lstm_with_state
from samediff.ops.rnn.simple_ops import simple_rnn
from samediff.ops.rnn.sru_ops import sru, sru_cell

__all__ = [
    "gru",
    "gru_cell",
    "lstm",
    "lstm_cell",
    "lstm_layer",
    "lstm_with_state",
    "recurrent_attention",
    "simple_rnn",
    "sru",
    "sru_cell",
]
