"""The parts of `ops.cnn`."""
