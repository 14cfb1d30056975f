"""The parts of `ops.rnn`."""
