"""Joining, splitting and extending tensors."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.array_utils import normalize_axis_index

from samediff.config import Accepts, is_whole, one_of, whole
from samediff.errors import ConfigError, ShapeError
from samediff.ops.table import op

_ORDER = one_of("an order of values", ("c", "f"))
_PAD_MODE = one_of("a way to pad", ("constant", "reflect", "symmetric", "edge", "wrap"))
_COUNTS = Accepts(
    "a whole number of at least 0, or several",
    lambda v: all(is_whole(count, 0) for count in (v if isinstance(v, tuple) else (v,))),
)


@op("base.concat")
def concat(*xs: Array, axis: int = 0) -> Array:
    """Join arrays along an axis that they have.

    >>> concat([1, 2], [3]).tolist()
    [1, 2, 3]
    """
    return jnp.concatenate(xs, axis)


@op("base.stack")
def stack(*xs: Array, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    return jnp.stack(xs, axis)


@op("base.flatten")
def flatten(*xs: Array, order: str = "c") -> Array:
    """All values of all arrays in one vector, each in row-major ("c") or column-major order."""
    order = _ORDER.check(order, "`order` of base.flatten").upper()
    return jnp.concatenate([x.ravel(order) for x in xs])


@op("base.unstack")
def unstack(x: Array, *, axis: int = 0) -> tuple[Array, ...]:
    """Undo `stack`: the slices along `axis`, without that axis."""
    return jnp.unstack(x, axis=axis)


@op("base.split")
def split(x: Array, *, parts: int | tuple[int, ...], axis: int = 0) -> tuple[Array, ...]:
    """Undo `concat`. `parts` is a number of equal parts, or their sizes, of which one may be -1.

    >>> [part.tolist() for part in split([1, 2, 3], parts=(1, -1))]
    [[1], [2, 3]]
    """
    axis = normalize_axis_index(axis, x.ndim)
    total = x.shape[axis]
    if isinstance(parts, tuple):
        given = [whole(-1).check(size, "Each size in `parts` of base.split") for size in parts]
        if given.count(-1) > 1:
            raise ConfigError(f"Only one size in `parts` of base.split may be -1, but got {parts}.")
        rest = max(0, total - sum(size for size in given if size > 0))
        sizes = [rest if size == -1 else size for size in given]
    else:
        sizes = [total // whole(1).check(parts, "`parts` of base.split")] * parts
    if sum(sizes) != total:
        raise ShapeError(
            f"axis {axis} has size {total}, which does not split into parts={parts}. "
            f"Give sizes that add up to {total}."
        )
    return tuple(jax.lax.split(x, sizes, axis))


@op("base.tile")
def tile(x: Array, *, repeats: int | tuple[int, ...]) -> Array:
    """Lay copies of `x` side by side. `repeats` has their number for each of the last axes."""
    return jnp.tile(x, _COUNTS.check(repeats, "`repeats` of base.tile"))


@op("base.repeat")
def repeat(x: Array, *, repeats: int | tuple[int, ...], axis: int | None = None) -> Array:
    """Repeat each slice along `axis`, or each value of the flattened `x`, where it stands.

    `repeats` is one count for all, or a count for each.

    >>> repeat([1, 2, 3], repeats=(2, 0, 1)).tolist()
    [1, 1, 3]
    """
    repeats = _COUNTS.check(repeats, "`repeats` of base.repeat")
    return jnp.repeat(x, np.array(repeats) if isinstance(repeats, tuple) else repeats, axis)


@op("base.pad")
def pad(
    x: Array, *, padding: tuple[tuple[int, int], ...], mode: str = "constant", value: float = 0
) -> Array:
    """Extend `x`. `padding` has a pair for each axis: how many places to add before and after.

    "constant" fills them with `value`. "reflect" mirrors `x` without its edge, and "symmetric"
    with it. "edge" repeats the edge, and "wrap" goes on from the other end.

    >>> pad([1, 2, 3], padding=[(2, 1)], mode="reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    mode = _PAD_MODE.check(mode, "`mode` of base.pad")
    pairs = padding if isinstance(padding, tuple) else (padding,)
    if len(pairs) != x.ndim or any(np.shape(pair) != (2,) for pair in pairs):
        raise ShapeError(
            f"`padding` needs a pair (before, after) for each of the {x.ndim} axes, but got "
            f"{padding}. Give (0, 0) for an axis that stays."
        )
    for pair in pairs:
        _COUNTS.check(pair, "Each pair in `padding` of base.pad")
    if mode == "constant":
        return jnp.pad(x, padding, constant_values=jnp.asarray(value, x.dtype))
    if value != 0:
        raise ConfigError(f"`value` of base.pad is for the mode 'constant', but got {mode!r}.")
    return jnp.pad(x, padding, mode)
