"""The parts of `ops.loss`."""
