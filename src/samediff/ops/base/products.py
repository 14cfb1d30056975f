"""Sums of products."""

import jax.numpy as jnp
from jax import Array

from samediff.ops.axes import Axes, check_paired
from samediff.ops.table import op


@op("base.matmul")
def matmul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """The matrix product: `(..., n, k), (..., k, m) -> (..., n, m)`.

    Leading axes broadcast, and vectors are taken as in NumPy. To transpose is to swap the last two
    axes first.
    """
    return jnp.matmul(a.mT if transpose_a else a, b.mT if transpose_b else b)


@op("base.dot")
def dot(a: Array, b: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The sum of `a * b` along `axis`, or along all axes. For matrix products see `matmul`."""
    check_paired(a, b, axis)
    return jnp.sum(a * b, axis, keepdims=keepdims)


@op("base.tensordot")
def tensordot(a: Array, b: Array, *, axes: int | tuple[tuple[int, ...], ...] = 2) -> Array:
    """Sum products over the axes `axes[0]` of `a` and `axes[1]` of `b`, taken in pairs.

    A number pairs that many last axes of `a` with the first of `b`. The result has the other axes
    of `a`, then those of `b`.
    """
    return jnp.tensordot(a, b, axes)


@op("base.einsum")
def einsum(*xs: Array, equation: str) -> Array:
    """Sum products in Einstein's notation, as NumPy does.

    >>> einsum([[1, 2], [3, 4]], [1, 1], equation="ij,j->i").tolist()
    [3, 7]
    """
    return jnp.einsum(equation, *xs)
