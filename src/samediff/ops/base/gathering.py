"""Reading by index."""

import jax
import jax.numpy as jnp
from jax import Array
from numpy.lib.array_utils import normalize_axis_index

from samediff.config import whole
from samediff.errors import ConfigError, ShapeError
from samediff.ops.base.indices import as_rows, coordinates, true_indices, within
from samediff.ops.checks import require
from samediff.ops.table import op


@op("base.gather")
def gather(x: Array, indices: Array, *, axis: int = 0) -> Array:
    """Take slices of `x` along `axis`, whose place the axes of `indices` take.

    An index out of range is an error. So is a negative one, which in a lookup is a fault more
    often than a wish for the last row: `x[indices]` allows it.

    >>> gather([[1, 2], [3, 4], [5, 6]], [2, 0]).tolist()
    [[5, 6], [1, 2]]
    """
    size = x.shape[normalize_axis_index(axis, x.ndim)]
    what = f"the indices of base.gather, along an axis of size {size},"
    return jnp.take(x, within(indices, 0, size - 1, what), axis)


@op("base.gather_nd")
def gather_nd(x: Array, indices: Array) -> Array:
    """Take slices by their coordinates: `indices` of `(..., k)` give `(..., *x.shape[k:])`."""
    return x.at[coordinates(indices, x.shape, "base.gather_nd")].get(mode="fill")


@op("base.take_along_axis")
def take_along_axis(x: Array, indices: Array, *, axis: int = -1) -> Array:
    """Take values from each line along `axis`, by that line's `indices`, which have the same rank.

    Negative indices count from the end.
    """
    size = x.shape[normalize_axis_index(axis, x.ndim)]
    indices = within(indices, -size, size - 1, "the indices of base.take_along_axis")
    return jnp.take_along_axis(x, indices, axis)


@op("base.slice")
def slice(x: Array, start: Array, *, size: tuple[int | None, ...]) -> Array:
    """The block of `size` that begins at the vector `start`, which may change from run to run.

    A size of None takes a whole axis. So do the axes after the last that `size` names.

    >>> slice([[1, 2, 3], [4, 5, 6]], [0, 1], size=(None, 2)).tolist()
    [[2, 3], [5, 6]]
    """
    size = size if isinstance(size, tuple) else (size,)
    start = jnp.atleast_1d(start)
    if start.shape != (len(size),) or len(size) > x.ndim:
        raise ShapeError(
            f"`start` and `size` need one entry for each of up to {x.ndim} axes, "
            f"but `size` is {size}."
        )
    starts: list[Array | int] = [0] * x.ndim
    sizes = list(x.shape)
    for i, wanted in enumerate(size):
        if wanted is not None:
            sizes[i] = whole(0).check(wanted, "Each `size` of base.slice, unless None,")
        if sizes[i] > x.shape[i]:
            raise ShapeError(f"`size` must be at most {x.shape[i]} on axis {i}, but is {wanted}.")
        what = f"the start of base.slice, for {sizes[i]} of the {x.shape[i]} places on axis {i},"
        starts[i] = within(start[i], 0, x.shape[i] - sizes[i], what)
    return jax.lax.dynamic_slice(x, starts, sizes)


@op("base.reverse_sequence")
def reverse_sequence(x: Array, lengths: Array, *, axis: int = 1, batch_axis: int = 0) -> Array:
    """Reverse the first `lengths[i]` steps of each example `i` along `axis`. The padding stays."""
    if normalize_axis_index(axis, x.ndim) == normalize_axis_index(batch_axis, x.ndim):
        raise ConfigError(
            f"`axis` and `batch_axis` of base.reverse_sequence must differ, but both are {axis}."
        )
    x = jnp.moveaxis(x, (batch_axis, axis), (0, 1))
    batch, steps = x.shape[:2]
    if lengths.shape != (batch,):
        raise ShapeError(f"`lengths` must have the shape ({batch},): one for each example.")
    lengths = within(lengths, 0, steps, "the lengths of base.reverse_sequence")[:, None]
    time = jnp.arange(steps)
    y = x[jnp.arange(batch)[:, None], jnp.where(time < lengths, lengths - 1 - time, time)]
    return jnp.moveaxis(y, (0, 1), (batch_axis, axis))


@op("base.invert_permutation")
def invert_permutation(order: Array) -> Array:
    """The permutation that undoes `order`, a vector that holds each of 0 to `n - 1` once."""
    if order.ndim != 1:
        raise ShapeError("a permutation must be a vector. For a batch of them, use base.argsort.")
    order = within(order, 0, order.size - 1, "the values of base.invert_permutation")
    inverse = jnp.full_like(order, -1).at[order].set(jnp.arange(order.size))
    require(inverse >= 0, "base.invert_permutation needs each index once, but one is repeated.")
    return inverse


@op("base.dynamic_partition", dynamic=True)
def dynamic_partition(x: Array, partitions: Array, *, parts: int) -> tuple[Array, ...]:
    """Deal the rows of `x` out to `parts` results: row `i` goes to result `partitions[i]`."""
    parts = whole(1).check(parts, "`parts` of base.dynamic_partition")
    partitions = within(partitions, 0, parts - 1, "the partitions of base.dynamic_partition")
    rows, partitions = as_rows(x, partitions)
    return tuple(jnp.take(rows, true_indices(partitions == part)[0], 0) for part in range(parts))
