"""New tensors, and copies of a tensor."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number, one_of, whole
from samediff.ops.base.dtypes import dtype_of, making
from samediff.ops.checks import require
from samediff.ops.table import op

_FINITE = number("that is finite", lambda _: True)
_STEP = number("other than 0", lambda v: v != 0)
_INDEXING = one_of("an order of axes", ("xy", "ij"))


@op("base.identity")
def identity(x: Array) -> Array:
    """Return `x`. In a graph, this gives a value a second name."""
    return x


@op("base.stop_gradient")
def stop_gradient(x: Array) -> Array:
    """Return `x`, as a constant for differentiation."""
    return jax.lax.stop_gradient(x)


@op("base.assert_true")
def assert_true(condition: Array, *, message: str) -> Array:
    """Raise a `DataError` with `message` unless all of `condition` is true, and return it."""
    require(condition, message)
    return condition


@op("base.cast")
def cast(x: Array, *, dtype: str) -> Array:
    """Convert to `dtype`. Floats become integers by rounding toward 0."""
    with making(dtype, "base.cast") as dtype:
        return x.astype(dtype)


@op("base.assign")
def assign(x: Array, value: Array) -> Array:
    """`value`, broadcast to the shape of `x` and in its type. `x` itself does not change."""
    return jnp.broadcast_to(value.astype(x.dtype), x.shape)


@op("base.fill")
def fill(value: Array, *, shape: tuple[int, ...], dtype: str | None = None) -> Array:
    """A tensor of `shape` that holds `value`, by default in its type. A Python float is float32.

    >>> fill(7, shape=(1, 2)).tolist()
    [[7, 7]]
    """
    with making(dtype or dtype_of(value), "base.fill") as dtype:
        return jnp.full(shape, value, dtype)


@op("base.zeros_like")
def zeros_like(x: Array, *, dtype: str | None = None) -> Array:
    """Zeros in the shape of `x`, and by default in its type."""
    with making(dtype or x.dtype.name, "base.zeros_like") as dtype:
        return jnp.zeros(x.shape, dtype)


@op("base.ones_like")
def ones_like(x: Array, *, dtype: str | None = None) -> Array:
    """Ones in the shape of `x`, and by default in its type."""
    with making(dtype or x.dtype.name, "base.ones_like") as dtype:
        return jnp.ones(x.shape, dtype)


@op("base.one_hot")
def one_hot(
    indices: Array,
    *,
    depth: int,
    axis: int = -1,
    on: float = 1,
    off: float = 0,
    dtype: str = "float32",
) -> Array:
    """Add an axis of size `depth` that holds `on` at each index and `off` elsewhere.

    An index out of range, such as -1 for padding, gives `off` throughout.
    """
    depth = whole(0).check(depth, "`depth` of base.one_hot")
    with making(dtype, "base.one_hot") as dtype:
        hot = jax.nn.one_hot(indices, depth, dtype=bool, axis=axis)
        return jnp.where(hot, jnp.asarray(on, dtype), jnp.asarray(off, dtype))


@op("base.sequence_mask")
def sequence_mask(lengths: Array, *, steps: int, dtype: str = "bool") -> Array:
    """Mark the real time steps of a padded batch: `(...) -> (..., steps)`.

    A length above `steps` gives a full row.

    >>> sequence_mask([1, 5], steps=3).tolist()
    [[True, False, False], [True, True, True]]
    """
    steps = whole(0).check(steps, "`steps` of base.sequence_mask")
    require(lengths >= 0, "The lengths of base.sequence_mask must be at least 0, but one is not.")
    with making(dtype, "base.sequence_mask") as dtype:
        return (jnp.arange(steps) < lengths[..., None]).astype(dtype)


@op("base.arange")
def arange(*, start: float = 0, stop: float, step: float = 1, dtype: str | None = None) -> Array:
    """Count from `start` by `step`, ending before `stop`. Floats give float32 by default.

    >>> arange(start=5, stop=0, step=-2).tolist()
    [5, 3, 1]
    """
    _FINITE.check(start, "`start` of base.arange")
    _FINITE.check(stop, "`stop` of base.arange")
    _STEP.check(step, "`step` of base.arange")
    count = max(0, math.ceil((stop - start) / step))
    if dtype is None and all(isinstance(v, int) for v in (start, stop, step)):
        return start + step * jnp.arange(count)
    with making(dtype or "float32", "base.arange") as dtype:
        return (start + step * jnp.arange(count)).astype(dtype)


@op("base.linspace")
def linspace(start: Array, stop: Array, *, count: int, dtype: str | None = None) -> Array:
    """`count` evenly spaced values from `start` to `stop`, both included, along a new first axis.

    By default they have the type of `start` and `stop` if those are float tensors, else float32.
    """
    count = whole(0).check(count, "`count` of base.linspace")
    with making(dtype or dtype_of(1.0 * (stop - start)), "base.linspace") as dtype:
        return jnp.linspace(start, stop, count).astype(dtype)


@op("base.meshgrid")
def meshgrid(*xs: Array, indexing: str = "xy") -> tuple[Array, ...]:
    """Spread each vector over the grid that they span.

    With "ij", vector `i` runs along axis `i`. With "xy", the first two axes are swapped.
    """
    return tuple(
        jnp.meshgrid(*xs, indexing=_INDEXING.check(indexing, "`indexing` of base.meshgrid"))
    )
