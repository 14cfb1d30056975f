"""Functions of each value on its own."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import number, one_of
from samediff.ops.axes import float_type
from samediff.ops.table import is_float, op

BASE = number("above 0, other than 1", lambda v: v > 0 and v != 1)
_HALVES = one_of("a way to round halves", ("away", "even"))


@op("math.exp")
def exp(x: Array) -> Array:
    """`e` to the power `x`."""
    return jnp.exp(x)


@op("math.expm1")
def expm1(x: Array) -> Array:
    """`exp(x) - 1`, accurate near 0."""
    return jnp.expm1(x)


@op("math.log")
def log(x: Array, *, base: float | None = None) -> Array:
    """The logarithm to `base`, by default the natural one."""
    if base is None:
        return jnp.log(x)
    return jnp.log(x) / math.log(BASE.check(base, "`base` of math.log"))


@op("math.log1p")
def log1p(x: Array) -> Array:
    """`log(1 + x)`, accurate near 0."""
    return jnp.log1p(x)


@op("math.sqrt")
def sqrt(x: Array) -> Array:
    """The square root. Its slope at 0 is infinite."""
    return jnp.sqrt(x)


@op("math.rsqrt")
def rsqrt(x: Array) -> Array:
    """`1 / sqrt(x)`."""
    return jax.lax.rsqrt(x.astype(float_type(x)))


@op("math.square")
def square(x: Array) -> Array:
    """`x ** 2`."""
    return jnp.square(x)


@op("math.cube")
def cube(x: Array) -> Array:
    """`x ** 3`."""
    return x**3


@op("math.reciprocal")
def reciprocal(x: Array) -> Array:
    """`1 / x`."""
    return jnp.reciprocal(x)


@op("math.sign")
def sign(x: Array) -> Array:
    """-1, 0 or 1, as `x` is below, at or above 0."""
    return jnp.sign(x)


@op("math.floor")
def floor(x: Array) -> Array:
    """Round down."""
    return jnp.floor(x)


@op("math.ceil")
def ceil(x: Array) -> Array:
    """Round up."""
    return jnp.ceil(x)


@op("math.round")
def round(x: Array, *, halves: str = "away") -> Array:
    """The nearest whole number. Halves go "away" from 0 as in DL4J, or to "even" as in NumPy.

    >>> round([0.5, -2.5]).tolist()
    [1.0, -3.0]
    """
    even = _HALVES.check(halves, "`halves` of math.round") == "even"
    return jnp.round(x) if even or not is_float(x.dtype) else jax.lax.round(x)


@op("math.step")
def step(x: Array, *, cutoff: float = 0) -> Array:
    """1 where `x` is above `cutoff` and 0 elsewhere, in the type of `x`."""
    return (x > cutoff).astype(x.dtype)


@op("math.sin")
def sin(x: Array) -> Array:
    """The sine of an angle in radians."""
    return jnp.sin(x)


@op("math.cos")
def cos(x: Array) -> Array:
    """The cosine of an angle in radians."""
    return jnp.cos(x)


@op("math.tan")
def tan(x: Array) -> Array:
    """The tangent of an angle in radians."""
    return jnp.tan(x)


@op("math.asin")
def asin(x: Array) -> Array:
    """The inverse sine, from -pi/2 to pi/2."""
    return jnp.asin(x)


@op("math.acos")
def acos(x: Array) -> Array:
    """The inverse cosine, from 0 to pi."""
    return jnp.acos(x)


@op("math.atan")
def atan(x: Array) -> Array:
    """The inverse tangent, from -pi/2 to pi/2."""
    return jnp.atan(x)


@op("math.atan2")
def atan2(y: Array, x: Array) -> Array:
    """The angle of the point `(x, y)`, from -pi to pi."""
    return jnp.atan2(y, x)


@op("math.sinh")
def sinh(x: Array) -> Array:
    """The hyperbolic sine."""
    return jnp.sinh(x)


@op("math.cosh")
def cosh(x: Array) -> Array:
    """The hyperbolic cosine."""
    return jnp.cosh(x)


@op("math.asinh")
def asinh(x: Array) -> Array:
    """The inverse hyperbolic sine."""
    return jnp.asinh(x)


@op("math.acosh")
def acosh(x: Array) -> Array:
    """The inverse hyperbolic cosine, for `x` from 1 up."""
    return jnp.acosh(x)


@op("math.atanh")
def atanh(x: Array) -> Array:
    """The inverse hyperbolic tangent, for `x` between -1 and 1."""
    return jnp.atanh(x)


@op("math.erf")
def erf(x: Array) -> Array:
    """The error function."""
    return jax.scipy.special.erf(x)


@op("math.erfc")
def erfc(x: Array) -> Array:
    """`1 - erf(x)`, accurate for large `x`."""
    return jax.scipy.special.erfc(x)


@op("math.rational_tanh")
def rational_tanh(x: Array) -> Array:
    """An approximation of `1.7159 * tanh(2 * x / 3)` by a ratio of polynomials."""
    z = x * (2 / 3)
    # A branch on the sign, unlike a product with it, keeps the slope at 0.
    side = jnp.where(z < 0, -1, 1)
    return 1.7159 * side * (1 - 1 / (1 + side * z + z**2 + 1.41645 * z**4))


@op("math.rectified_tanh")
def rectified_tanh(x: Array) -> Array:
    """`max(tanh(x), 0)`. Its slope at 0 is 0."""
    return jax.nn.relu(jnp.tanh(x))
