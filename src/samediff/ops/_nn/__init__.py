"""The parts of `ops.nn`."""
