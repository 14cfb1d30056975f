"""Writing and reducing by index."""

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import one_of, whole
from samediff.errors import ShapeError
from samediff.ops.axes import float_type
from samediff.ops.base.dtypes import dtype_of
from samediff.ops.base.indices import as_rows, coordinates, within
from samediff.ops.table import is_float, op

_SCATTER = one_of(
    "a way to write", ("update", "add", "subtract", "multiply", "divide", "min", "max")
)
_SEGMENT = one_of("a way to reduce", ("sum", "mean", "sqrt_n", "prod", "min", "max"))


@op("base.scatter")
def scatter(x: Array, indices: Array, updates: Array, *, mode: str = "update") -> Array:
    """A copy of `x` with `updates` written into the rows `indices`.

    `updates` is a number, or has the shape `(*indices.shape, *x.shape[1:])`. `mode` is "update",
    "add", "subtract", "multiply", "divide", "min" or "max". Updates of the same row all apply,
    in their order, so that with "update" the last one stays.

    >>> scatter([1, 1, 1], [2, 0, 2], [10, 20, 30], mode="add").tolist()
    [21, 1, 41]
    """
    mode = _SCATTER.check(mode, "`mode` of base.scatter")
    shape = (*indices.shape, *x.shape[1:])
    if not x.ndim or updates.shape not in ((), shape):
        raise ShapeError(f"`x` must have rows, and `updates` must be a number or of shape {shape}.")
    dtype = jnp.result_type(x, updates)
    indices = within(indices, 0, len(x) - 1, "the indices of base.scatter")
    x, (rows, indices) = x.astype(dtype), as_rows(jnp.full(shape, updates, dtype), indices)
    if mode == "update":
        return _overwrite(x, indices, rows)
    if mode in ("multiply", "divide"):
        factors = _products(rows, indices, len(x))
        return x * factors if mode == "multiply" else x / factors
    at = x.at[indices]
    return {"add": at.add, "subtract": at.subtract, "min": at.min, "max": at.max}[mode](rows)


@op("base.segment_reduce")
def segment_reduce(
    x: Array, ids: Array, *, segments: int, mode: str = "sum", empty: float | None = None
) -> Array:
    """Reduce the rows of `x` that share an id: `(n, ...), (n,) -> (segments, ...)`.

    The ids may come in any order. `mode` is "sum", "mean", "sqrt_n" (the sum over the root of the
    count), "prod", "min" or "max". A segment with no rows gives `empty`. By default that is 1 for
    "prod", the type's greatest finite value for "min" and its least for "max", and else 0.

    >>> segment_reduce([1.0, 2.0, 5.0], [2, 0, 2], segments=3, mode="mean").tolist()
    [2.0, 0.0, 3.0]
    """
    mode = _SEGMENT.check(mode, "`mode` of base.segment_reduce")
    segments = whole(0).check(segments, "`segments` of base.segment_reduce")
    rows, ids = as_rows(x, within(ids, 0, segments - 1, "the ids of base.segment_reduce"))
    counts = jnp.bincount(ids, length=segments).reshape(segments, *[1] * (rows.ndim - 1))
    if mode == "prod":
        y = _products(rows, ids, segments)
    elif mode in ("min", "max"):
        y = (jax.ops.segment_min if mode == "min" else jax.ops.segment_max)(rows, ids, segments)
        if is_float(y.dtype):  # JAX leaves an infinity in an empty segment.
            y = jnp.where(counts > 0, y, jnp.nan_to_num(y))
    else:
        y = jax.ops.segment_sum(rows, ids, segments)
    if mode in ("mean", "sqrt_n"):
        divisors = jnp.maximum(counts, 1).astype(float_type(y))
        y /= divisors if mode == "mean" else jnp.sqrt(divisors)
    return y if empty is None else jnp.where(counts > 0, y, jnp.asarray(empty, y.dtype))


@op("base.sparse_to_dense")
def sparse_to_dense(
    indices: Array, values: Array, *, shape: tuple[int, ...], default: float = 0
) -> Array:
    """A tensor of `shape` that holds `default`, and `values` at the coordinates `indices`.

    `indices` is `(n, len(shape))`, and `values` is `(n,)` or a number. Of two values for the same
    place, the last stays.
    """
    if indices.shape[1:] != (len(shape),) or values.shape not in ((), indices.shape[:1]):
        raise ShapeError(
            f"`indices` must have the shape (n, {len(shape)}), and `values` must be n or a number."
        )
    places = jnp.ravel_multi_index(
        coordinates(indices, shape, "base.sparse_to_dense"), shape, mode="clip"
    )
    dense = jnp.full(shape, default, dtype_of(values))
    values = jnp.full(places.shape, values, dense.dtype)
    return _overwrite(dense.ravel(), places, values).reshape(shape)


@op("base.dynamic_stitch", dynamic=True)
def dynamic_stitch(*tensors: Array) -> Array:
    """Undo `dynamic_partition`. It takes `n` tensors of indices, then the `n` with their rows.

    Each row goes where its index says. Of two with the same index the last stays, and a row that
    no index names is zero.

    >>> dynamic_stitch([0, 2], [1], [10, 30], [20]).tolist()
    [10, 20, 30]
    """
    count, odd = divmod(len(tensors), 2)
    if odd or not count:
        raise ShapeError("it needs as many tensors of rows as of indices, the indices first.")
    pairs = [
        as_rows(x, within(indices, 0, 2**31 - 1, "the indices of base.dynamic_stitch"))
        for indices, x in zip(tensors[:count], tensors[count:], strict=True)
    ]
    rows, indices = (jnp.concatenate(parts) for parts in zip(*pairs, strict=True))
    blank = jnp.zeros((int(indices.max(initial=-1)) + 1, *rows.shape[1:]), rows.dtype)
    return _overwrite(blank, indices, rows)


def _overwrite(x: Array, indices: Array, rows: Array) -> Array:
    """`x.at[indices].set(rows)` where the last duplicate wins. XLA may pick any."""
    if not indices.size:
        return x
    turn = jnp.arange(indices.size)
    wins = jax.ops.segment_max(turn, indices, len(x))[indices] == turn
    return x.at[jnp.where(wins, indices, len(x))].set(rows, mode="drop")


def _products(rows: Array, ids: Array, segments: int) -> Array:
    """Each segment's product, by a scan, since JAX's own has no gradient for repeated ids."""

    def extend(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        same = jnp.expand_dims(left[0] == right[0], range(1, rows.ndim))
        return right[0], jnp.where(same, left[1], 1) * right[1]

    order = jnp.argsort(ids)
    ids, running = jax.lax.associative_scan(extend, (ids[order], rows[order]))
    return _overwrite(jnp.ones((segments, *rows.shape[1:]), running.dtype), ids, running)
