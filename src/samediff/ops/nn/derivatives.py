"""The derivatives that DL4J offers as ops. Gradients do not need them."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.ops.nn.shapes import check_broadcasts
from samediff.ops.table import op


@op("nn.hard_tanh_derivative")
def hard_tanh_derivative(x: Array) -> Array:
    """The slope of `hard_tanh`: 1 from -1 to 1, both included, and 0 elsewhere."""
    return (jnp.abs(x) <= 1).astype(x.dtype)


@op("nn.leaky_relu_derivative")
def leaky_relu_derivative(x: Array, *, alpha: float = 0.01) -> Array:
    """The slope of `leaky_relu`: 1 from 0 up, and `alpha` below."""
    return jnp.where(x < 0, alpha, jnp.ones_like(x))


@op("nn.softsign_derivative")
def softsign_derivative(x: Array) -> Array:
    """The slope of `softsign`: `1 / (1 + abs(x))**2`."""
    return 1 / jnp.square(1 + jnp.abs(x))


@op("nn.sigmoid_derivative")
def sigmoid_derivative(x: Array, dy: Array) -> Array:
    """The gradient at `x`, given the gradient `dy` at `sigmoid(x)`."""
    check_broadcasts("dy", dy, x.shape)
    return dy * jax.nn.sigmoid(x) * jax.nn.sigmoid(-x)


@op("nn.softmax_derivative")
def softmax_derivative(x: Array, dy: Array, *, axis: int = -1) -> Array:
    """The gradient at `x`, given the gradient `dy` at `softmax(x, axis=axis)`."""
    check_broadcasts("dy", dy, x.shape)
    y = jax.nn.softmax(x, axis)
    return y * (dy - (y * dy).sum(axis, keepdims=True))
