"""Rules for ops that make, reshape and join tensors."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import (
    Rule,
    along,
    axes_of,
    constant,
    fixed,
    iota,
    listed,
    rank,
    size,
    sizes,
)
from samediff.ops import base
from samediff.ops.table import Tensor, is_symbolic


def _cast(x: Tensor, *, dtype: str) -> Any:
    if x.dtype.name == dtype:
        return x
    return x != 0 if dtype == "bool" else NotImplemented


def _fill(value: Tensor, *, shape: Any, dtype: str | None) -> Any:
    if value.kind == "constant" and value.shape == ():
        if isinstance(shape, tuple) and shape and not dtype:
            return NotImplemented
        value = constant(value, value.value, dtype)
        return base.fill(value, shape=sizes) if (sizes := listed(shape)) else value
    return base.broadcast_to(value.astype(dtype or value.dtype), shape=shape)


def _broadcast_to(x: Tensor, *, shape: Any) -> Tensor:
    if x.dtype == bool:
        return x | tools.full(x, listed(shape))
    return x + tools.full(x, listed(shape))


def _like(value: int) -> Rule:
    def rule(x: Tensor, *, dtype: str | None) -> Tensor:
        if x.shape is None:
            return (x != x).astype(dtype or x.dtype) * 0 + value
        return tools.full(x, sizes(x), value, dtype)

    return rule


def _one_hot(indices: Tensor, *, depth: Any, axis: int, on: Any, off: Any, dtype: str) -> Tensor:
    hot = tools.moved(indices[..., None] == iota(indices, depth), -1, axis).astype(dtype)
    return hot if (fixed(on, "`on`"), fixed(off, "`off`")) == (1, 0) else hot * on + (1 - hot) * off


def _linspace(start: Tensor, stop: Tensor, *, count: int, dtype: str | None) -> Tensor:
    span = tools.floats(stop - start)
    steps = np.linspace(0, 1, fixed(count, "a `count`")).reshape(-1, *[1] * rank(span))
    return start + constant(span, steps) * span


def _meshgrid(*xs: Tensor, indexing: str) -> list[Tensor]:
    order = [*range(len(xs))]
    order[:2] = order[:2][::-1] if indexing == "xy" else order[:2]
    shape = tuple(size(xs[k], 0) for k in order)
    lines = (x.reshape([-1 if k == own else 1 for k in order]) for own, x in enumerate(xs))
    return [base.broadcast_to(line, shape=shape) for line in lines]


def _size(x: Tensor, *, axis: Any) -> Any:
    if axis is None or (isinstance(axis, int) and axis >= 0):
        return NotImplemented
    count = tools.product([size(x, k) for k in axes_of(x, axis)])
    return count if is_symbolic(count) else constant(x, count, "int64")


def _reshape(x: Tensor, *, shape: Any) -> Any:
    if not isinstance(shape, tuple):
        return NotImplemented if is_symbolic(shape) and shape.ndim else x.reshape([shape])
    return x if not any(map(is_symbolic, shape)) and shape == x.shape else NotImplemented


def _permute(x: Tensor, *, axes: Any) -> Any:
    order = tuple(axis % len(axes) for axis in fixed(axes, "axes"))
    if order == tuple(range(len(order))):
        return x
    return NotImplemented if order == axes else x.permute(order)


def _reshaped(x: Tensor, source: list[int | None]) -> Tensor:
    """`x` with axes of size 1 added (None) or left out. One unknown size needs no variable."""
    unknown = [axis for axis in source if axis is not None and x.shape[axis] is None]
    free = unknown[0] if len(unknown) == 1 and 0 not in x.shape else -1
    return x.reshape([1 if k is None else -1 if k == free else size(x, k) for k in source])


def _expand_dims(x: Tensor, *, axis: Any) -> Tensor:
    count, old = rank(x) + len(listed(axis)), iter(range(rank(x)))
    new = normalize_axis_tuple(fixed(axis, "axes"), count)
    return _reshaped(x, [None if k in new else next(old) for k in range(count)])


def _squeeze(x: Tensor, *, axis: Any) -> Tensor:
    if axis is None:
        axis = tuple(k for k in range(rank(x)) if fixed(x.shape[k], "sizes") == 1)
    return _reshaped(x, [k for k in range(rank(x)) if k not in axes_of(x, axis)])


def _flip(x: Tensor, *, axis: Any) -> Any:
    if axis == (axes := axes_of(x, axis)):
        return NotImplemented if axes else x
    return base.flip(x, axis=axes)


def _concat(*xs: Tensor, axis: int) -> Any:
    if len(xs) == 1:
        return xs[0]
    return (
        NotImplemented if fixed(axis, "an axis") >= 0 else base.concat(*xs, axis=axis % rank(xs[0]))
    )


def _stack(*xs: Tensor, axis: int) -> Tensor:
    return base.concat(*(base.expand_dims(x, axis=axis) for x in xs), axis=axis)


def _split(x: Tensor, *, parts: Any, axis: int) -> list[Tensor]:
    total = size(x, axis)
    if isinstance(fixed(parts, "parts"), tuple):
        widths = [total - sum(parts) - 1 if width == -1 else width for width in parts]
    else:
        widths = [total // parts] * parts
    starts = accumulate(widths, initial=0)
    return [along(x, axis, slice(k, k + width)) for k, width in zip(starts, widths, strict=False)]


def _tile(x: Tensor, *, repeats: Any) -> Tensor:
    """Through broadcasting, since DL4J's own `tile` has a wrong gradient."""
    counts = listed(repeats)
    shape = [*[1] * (len(counts) - rank(x)), *sizes(x)]
    pairs = list(zip([*[1] * (len(shape) - len(counts)), *counts], shape, strict=True))
    spread = x.reshape([n for _, length in pairs for n in (1, length)])
    spread = base.broadcast_to(spread, shape=tuple(n for pair in pairs for n in pair))
    return spread.reshape([count * length for count, length in pairs])


def _repeat(x: Tensor, *, repeats: Any, axis: int | None) -> Tensor:
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis % rank(x))
    if isinstance(repeats, tuple):
        counts = fixed(repeats, "counts")
        return base.gather(x, np.repeat(np.arange(len(counts)), counts), axis=axis)
    shape, copies = sizes(x), [repeats if k == axis + 1 else 1 for k in range(rank(x) + 1)]
    spread = base.expand_dims(x, axis=axis + 1)
    spread = spread | tools.full(x, copies) if x.dtype == bool else spread + tools.full(x, copies)
    return spread.reshape([*shape[:axis], shape[axis] * repeats, *shape[axis + 1 :]])


def _pad(x: Tensor, *, padding: Any, mode: str, value: Any) -> Tensor:
    for axis, pair in enumerate(padding):
        if not any(is_symbolic(width) or width for width in pair):
            continue
        if mode != "constant":
            places = np.arange(fixed(x.shape[axis], "a size"))
            x = base.gather(x, np.pad(places, fixed(pair, "padding"), mode), axis=axis)  # type: ignore[call-overload]
            continue
        shape, filler = sizes(x), fixed(value, "a value")
        before, after = (
            [tools.full(x, [*shape[:axis], width, *shape[axis + 1 :]], filler)]
            if is_symbolic(width) or width
            else []
            for width in pair
        )
        x = base.concat(*before, x, *after, axis=axis)
    return x


RULES: dict[str, Rule] = {
    "base.identity": lambda x: x,
    "base.cast": _cast,
    "base.assign": lambda x, value: base.broadcast_to(value.astype(x.dtype), shape=tuple(sizes(x))),
    "base.fill": _fill,
    "base.broadcast_to": _broadcast_to,
    "base.zeros_like": _like(0),
    "base.ones_like": _like(1),
    "base.one_hot": _one_hot,
    "base.sequence_mask": lambda lengths, *, steps, dtype: (
        iota(lengths, steps) < lengths[..., None]
    ).astype(dtype),
    "base.linspace": _linspace,
    "base.meshgrid": _meshgrid,
    "base.size": _size,
    "base.reshape": _reshape,
    "base.permute": _permute,
    "base.transpose": lambda x: base.permute(x, axes=tuple(range(rank(x)))[::-1]),
    "base.expand_dims": _expand_dims,
    "base.squeeze": _squeeze,
    "base.flip": _flip,
    "base.concat": _concat,
    "base.stack": _stack,
    "base.flatten": lambda *xs, order: base.concat(
        *((base.transpose(x) if order == "f" else x).reshape(-1) for x in xs)
    ),
    "base.unstack": lambda x, *, axis: [along(x, axis, k) for k in range(size(x, axis))],
    "base.split": _split,
    "base.tile": _tile,
    "base.repeat": _repeat,
    "base.pad": _pad,
}
