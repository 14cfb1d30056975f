"""The parts of `ops.linalg`."""
