"""New tensors, and copies of a tensor."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.ops._base.dtypes import making
from samediff.ops.checks import require
from samediff.ops.table import is_float, op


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
    plain_float = jax.typeof(value).weak_type and is_float(value.dtype)
    with making(dtype or ("float32" if plain_float else value.dtype.name), "base.fill") as dtype:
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
    with making(dtype, "base.one_hot") as dtype:
        hot = jax.nn.one_hot(indices, depth, dtype=bool, axis=axis)
        return jnp.where(hot, jnp.asarray(on, dtype), jnp.asarray(off, dtype))
