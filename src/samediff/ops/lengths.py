"""The lengths of padded sequences."""

import jax.numpy as jnp
from jax import Array

from samediff.errors import ShapeError
from samediff.ops.checks import CAME, require


def live_steps(lengths: Array | None, shape: tuple[int, ...], place: str) -> Array:
    """Mark the first `lengths` steps of each row of `shape`, or all if there are no lengths."""
    batch, time = shape
    if lengths is None:
        return jnp.ones(shape, bool)
    if lengths.shape != (batch,):
        raise ShapeError(f"{place} must have the shape {(batch,)}, not {lengths.shape}.")
    steps = lengths.astype(int)
    require(
        (steps == lengths) & (steps >= 0) & (steps <= time),
        f"{place} must hold whole numbers from 0 to {time}, the padded length, but holds {CAME}.",
        lengths,
    )
    return jnp.arange(time) < steps[:, None]
