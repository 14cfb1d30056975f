"""Arithmetic. The inputs broadcast against each other."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.errors import ConfigError
from samediff.ops.checks import require
from samediff.ops.table import is_float, op


def _are_integers(x: Array, y: Array) -> bool:
    return not jnp.issubdtype(jnp.result_type(x, y), jnp.inexact)


def _check_divisor(x: Array, y: Array, name: str) -> None:
    if _are_integers(x, y):
        require(y != 0, f"{name} cannot divide an integer by 0. Cast to floats to get inf or NaN.")


@op("math.add")
def add(x: Array, y: Array) -> Array:
    """`x + y`."""
    return jnp.add(x, y)


@op("math.subtract")
def subtract(x: Array, y: Array) -> Array:
    """`x - y`."""
    return jnp.subtract(x, y)


@op("math.multiply")
def multiply(x: Array, y: Array) -> Array:
    """`x * y`."""
    return jnp.multiply(x, y)


@op("math.divide")
def divide(x: Array, y: Array) -> Array:
    """`x / y`. Integers give floats."""
    return jnp.divide(x, y)


@op("math.floor_divide")
def floor_divide(x: Array, y: Array) -> Array:
    """`x // y`: the quotient, rounded down."""
    _check_divisor(x, y, "math.floor_divide")
    return jnp.floor_divide(x, y)


@op("math.mod")
def mod(x: Array, y: Array) -> Array:
    """`x % y`: the remainder, with the sign of `y`.

    >>> mod([-7, 7], [3, -3]).tolist()
    [2, -2]
    """
    _check_divisor(x, y, "math.mod")
    return jnp.mod(x, y)


@op("math.truncate_divide")
def truncate_divide(x: Array, y: Array) -> Array:
    """The quotient, rounded toward 0, as Java and C divide integers."""
    _check_divisor(x, y, "math.truncate_divide")
    if not _are_integers(x, y):
        return jnp.trunc(x / y)
    dtype = jnp.result_type(x, y)
    return jax.lax.div(*jnp.broadcast_arrays(x.astype(dtype), y.astype(dtype)))


@op("math.fmod")
def fmod(x: Array, y: Array) -> Array:
    """The remainder with the sign of `x`, as in Java and C."""
    _check_divisor(x, y, "math.fmod")
    return jnp.fmod(x, y)


@op("math.power")
def power(x: Array, y: Array) -> Array:
    """`x ** y`. An integer has no negative integer power."""
    if _are_integers(x, y):
        require(y >= 0, "math.power cannot raise an integer to a negative power. Cast to floats.")
    elif is_float(y.dtype):
        # The same value, without the slope of 0 * inf that JAX finds for 0 ** 0.
        x = jnp.where((x == 0) & (y == 0), 1, x)
    return jnp.power(x, y)


@op("math.squared_difference")
def squared_difference(x: Array, y: Array) -> Array:
    """`(x - y) ** 2`."""
    return jnp.square(x - y)


@op("math.negative")
def negative(x: Array) -> Array:
    """`-x`."""
    return jnp.negative(x)


@op("math.abs")
def abs(x: Array) -> Array:
    """The absolute value. Its slope at 0 is 0."""
    return x * jnp.sign(x) if is_float(x.dtype) else jnp.abs(x)


@op("math.maximum")
def maximum(x: Array, y: Array) -> Array:
    """The larger of each pair. In a tie the whole gradient goes to `x`."""
    return jnp.where((y > x) | jnp.isnan(y), y, x)


@op("math.minimum")
def minimum(x: Array, y: Array) -> Array:
    """The smaller of each pair. In a tie the whole gradient goes to `x`."""
    return jnp.where((y < x) | jnp.isnan(y), y, x)


@op("math.clip")
def clip(x: Array, *, low: float, high: float) -> Array:
    """Limit `x` to the range from `low` to `high`. The slope at both ends is 1."""
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low <= high):
        raise ConfigError(
            f"`low` and `high` of math.clip must be numbers in rising order, but got {low!r} and "
            f"{high!r}. For bounds that are tensors, use math.maximum and math.minimum."
        )
    return jnp.where(x < low, low, jnp.where(x > high, high, x))


@op("math.merge_add")
def merge_add(*xs: Array) -> Array:
    """The sum of arrays of one shape, value by value."""
    return jnp.stack(xs).sum(0, promote_integers=False)


@op("math.merge_avg")
def merge_avg(*xs: Array) -> Array:
    """The mean of arrays of one shape, value by value."""
    return jnp.stack(xs).mean(0)


@op("math.merge_max")
def merge_max(*xs: Array) -> Array:
    """The greatest of arrays of one shape, value by value. In a tie the first gets the gradient."""
    stacked = jnp.stack(xs)
    return jnp.take_along_axis(stacked, stacked.argmax(0, keepdims=True), 0)[0]


@op("math.merge_max_index")
def merge_max_index(*xs: Array) -> Array:
    """Which of the arrays `merge_max` takes each value from."""
    return jnp.stack(xs).argmax(0)
