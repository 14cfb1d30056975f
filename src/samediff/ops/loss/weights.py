"""How every loss weights and reduces its terms."""

import jax.numpy as jnp
from jax import Array
from numpy.lib.array_utils import normalize_axis_index

from samediff.config import one_of
from samediff.errors import ShapeError

MEAN = "mean_by_nonzero_weight_count"
_REDUCTION = one_of("a way to reduce", (MEAN, "mean_by_weight", "sum", "none"))


def fitted(weights: Array | None, shape: tuple[int, ...], axis: int | None = None) -> Array:
    """The weight of each term, on the axes of data of this `shape`.

    If the loss sums over `axis`, that gets size 1, and `weights` may lack it.
    """
    if axis is not None:
        axis = normalize_axis_index(axis, len(shape))
        shape = (*shape[:axis], 1, *shape[axis + 1 :])
    if weights is None or not weights.ndim:
        return jnp.broadcast_to(True if weights is None else weights, shape)
    given = weights.shape
    if axis is not None and weights.ndim == len(shape) - 1:
        weights = jnp.expand_dims(weights, axis)
    # NumPy would line up a weight for each example with the columns.
    pairs = zip(weights.shape, shape, strict=False)
    if weights.ndim != len(shape) or any(size not in (1, wanted) for size, wanted in pairs):
        terms = shape if axis is None else (*shape[:axis], *shape[axis + 1 :])
        raise ShapeError(
            f"`weights` must be one number or have the shape {terms}, with size 1 on the axes "
            f"that share a weight, but its shape is {given}."
        )
    return jnp.broadcast_to(weights, shape)


def cleaned(x: Array, weights: Array) -> Array:
    """Replace NaN and infinities of weight 0, which would spoil the sum and the gradients."""
    return jnp.where((weights == 0) & ~jnp.isfinite(x), 0, x)


def aligned(
    labels: Array, predictions: Array, weights: Array | None, axis: int | None = None
) -> tuple[Array, Array, Array]:
    """Labels and predictions as floats of one type, and their `fitted` weights."""
    if labels.shape != predictions.shape:
        raise ShapeError(
            f"the labels must have the shape of the predictions, {predictions.shape}, "
            f"not {labels.shape}. Reshape them, or one-hot encode class numbers."
        )
    dtype = jnp.result_type(labels, predictions, float)
    weights = fitted(weights, predictions.shape, axis)
    labels, predictions = (cleaned(x.astype(dtype), weights) for x in (labels, predictions))
    return labels, predictions, weights


def reduced(terms: Array, weights: Array, reduction: str, name: str) -> Array:
    """Weight and reduce the `terms` of the op `name`."""
    reduction = _REDUCTION.check(reduction, f"`reduction` of {name}")
    # Sums and counts soon outgrow 16 bits.
    weights = weights.reshape(terms.shape).astype(jnp.promote_types(terms.dtype, jnp.float32))
    result = cleaned(terms, weights) * weights
    if reduction != "none":
        result = result.sum()
    if reduction.startswith("mean"):
        divisor = (weights != 0 if reduction == MEAN else weights).sum(dtype=weights.dtype)
        result = jnp.where(divisor == 0, 0, result / jnp.where(divisor == 0, 1, divisor))
    return result.astype(terms.dtype)
