"""Rules for ops that read, write and search by index."""

from typing import Any

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import (
    Rule,
    along,
    constant,
    iota,
    learns,
    moved,
    product,
    rank,
    share,
    size,
    sizes,
)
from samediff.graph import indexing
from samediff.ops import base, math
from samediff.ops.table import Tensor, is_float, is_symbolic, leaves

MOST_ROWS_TRAINED = 10_000
"""DL4J's `gather` has no usable gradient. A product with one-hot rows has, but costs more."""
_MOST_TURNS = 16
_WHOLE = (None, None, None)


def _gather(x: Tensor, indices: Tensor, *, axis: int) -> Any:
    axis, shape = axis % rank(x), sizes(x)
    result = [*shape[:axis], *sizes(indices), *shape[axis + 1 :]]
    if learns(x) and (x.shape[axis] or 0) <= MOST_ROWS_TRAINED:
        hot = base.one_hot(indices.reshape(-1), depth=shape[axis], dtype=x.dtype.name)
        return moved(base.tensordot(hot, x, axes=((1,), (axis,))), 0, axis).reshape(result)
    if axis == 0 and indices.ndim == 1:
        return NotImplemented
    return moved(base.gather(moved(x, axis, 0), indices.reshape(-1)), 0, axis).reshape(result)


def _wrapped(index: Tensor, length: Any) -> Tensor:
    index = index.astype("int64")
    return index + share(index < 0, index) * length


def _gather_each(x: Tensor, columns: list[Tensor]) -> Tensor:
    """`x[*columns]`."""
    shape, count = sizes(x), len(columns)
    places = _wrapped(columns[0], shape[0])
    for column, length in zip(columns[1:], shape[1:], strict=False):
        places = places * length + _wrapped(column, length)
    return base.gather(x.reshape([product(shape[:count]), *shape[count:]]), places)


def _take_along_axis(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    x, indices = moved(x, axis, -1), _wrapped(moved(indices, axis, -1), size(x, axis))
    if learns(x):
        hot = indices[..., None] == iota(x, size(x, -1))
        return moved(base.where(hot, x[..., None, :], 0).sum(-1), -1, axis)
    lines = sizes(x)[:-1]
    starts = iota(x, product(lines)).reshape([*lines, 1]) * size(x, -1)
    return moved(base.gather(x.reshape(-1), starts + indices), -1, axis)


def _slice(x: Tensor, start: Tensor, *, size: Any) -> Any:
    wanted = size if isinstance(size, tuple) else (size,)
    if start.shape == (len(wanted),) == (rank(x),) and all(n is not None for n in wanted):
        return NotImplemented
    start, rest = start.reshape(-1), rank(x) - len(wanted)
    start = base.pad(start, padding=((0, rest),))
    pairs = zip([*wanted, *[None] * rest], sizes(x), strict=True)
    return base.slice(x, start, size=tuple(whole if n is None else n for n, whole in pairs))


def _range(x: Tensor, axis: int, start: Any, stop: Any, step: Any) -> Tensor:
    """A slice whose bounds are variables."""
    step = tools.fixed(1 if step is None else step, "a step")
    if step < 0:
        start, stop = (None if bound is None else -1 - bound for bound in (start, stop))
        return along(base.flip(x, axis=axis), axis, slice(start, stop, -step))
    length = x.length(axis)
    first, last = (
        math.minimum(math.maximum(_wrapped(constant(x, 0, "int64") + bound, length), 0), length)
        for bound in (0 if start is None else start, length if stop is None else stop)
    )
    corner = first * constant(first, [k == axis for k in range(rank(x))])
    shape = [math.maximum(last - first, 0) if k == axis else size(x, k) for k in range(rank(x))]
    return along(base.slice(x, corner, size=tuple(shape)), axis, slice(None, None, step))


def _spelled_out(x: Tensor, arrays: tuple[Tensor, ...], index: tuple[Any, ...]) -> list[Any]:
    """An entry for each axis of `x` and each new one: None, a number, a triple or a variable."""
    given, entries = iter(arrays), list[Any]()
    for entry in index:
        if not isinstance(entry, str) or entry == "...":
            entries.append(entry)
        else:
            entries += [next(given) for _ in range(rank(next(given)) if entry == "mask" else 1)]
    places = [k for k, entry in enumerate(entries) if isinstance(entry, str)] or [len(entries)]
    taken = sum(entry is not None and not isinstance(entry, str) for entry in entries)
    entries[places[0] : places[0] + 1] = [_WHOLE] * (rank(x) - taken)
    return entries


def _get(x: Tensor, *arrays: Tensor, index: tuple[Any, ...]) -> Any:
    entries = _spelled_out(x, arrays, index)
    if not any(map(is_symbolic, leaves(tuple(entries)))):
        return _get_fixed(x, entries, index)
    x = base.expand_dims(x, axis=tuple(k for k, entry in enumerate(entries) if entry is None))
    for axis, entry in enumerate(entries):
        if isinstance(entry, tuple):
            dynamic = any(map(is_symbolic, entry))
            x = _range(x, axis, *entry) if dynamic else along(x, axis, slice(*entry))
    picked = [k for k, entry in enumerate(entries) if isinstance(entry, int) or is_symbolic(entry)]
    if not picked:
        return x
    columns = [
        entries[k] if is_symbolic(entries[k]) else constant(x, entries[k], int) for k in picked
    ]
    if len(picked) == 1 and columns[0].shape == ():
        first = _wrapped(columns[0], size(x, picked[0]))
        corner = first * constant(first, [k == picked[0] for k in range(rank(x))])
        shape = tuple(1 if k == picked[0] else size(x, k) for k in range(rank(x)))
        return base.slice(x, corner, size=shape).squeeze(picked[0])
    y = _gather_each(moved(x, picked, range(len(picked))), columns)
    count, first = max(map(rank, columns)), picked[0]
    together = picked[-1] - first == len(picked) - 1  # Else NumPy puts the new axes first.
    return moved(y, range(count), range(first, first + count)) if together else y


def _get_fixed(x: Tensor, entries: list[Any], index: tuple[Any, ...]) -> Any:
    """DL4J is given only rising slices that drop no axis."""
    kept = [entry for entry in entries if entry is not None]
    slices = [e if isinstance(e, tuple) else (e, e + 1 or None, None) for e in kept]
    if falling := tuple(k for k, (_, _, step) in enumerate(slices) if (step or 1) < 0):
        x = base.flip(x, axis=falling)
        for k in falling:
            start, stop = (None if bound is None else -1 - bound for bound in slices[k][:2])
            slices[k] = start, stop, -slices[k][2]
    if any((start or None, stop, step or 1) != (None, None, 1) for start, stop, step in slices):
        if tuple(slices) == index:
            return NotImplemented
        x = indexing.get(x, index=tuple(slices))
    x = x.squeeze(tuple(k for k, entry in enumerate(kept) if isinstance(entry, int)))
    left = [entry for entry in entries if not isinstance(entry, int)]
    return base.expand_dims(x, axis=tuple(k for k, entry in enumerate(left) if entry is None))


def _put(x: Tensor, values: Tensor, *arrays: Tensor, index: tuple[Any, ...]) -> Tensor:
    values, shape = values.astype(x.dtype), sizes(x)
    if len(index) == 1 and isinstance(index[0], str) and index[0] == "array":
        rows = base.broadcast_to(values, shape=(*sizes(arrays[0]), *shape[1:]))
        return base.scatter(x, _wrapped(arrays[0], shape[0]), rows)
    places = indexing.get(iota(x, product(shape)).reshape(shape), *arrays, index=index)
    values = base.broadcast_to(values, shape=tuple(sizes(places)))
    return base.scatter(x.reshape(-1), places, values).reshape(shape)


def _scatter(x: Tensor, indices: Tensor, updates: Tensor, *, mode: str) -> Any:
    rest = sizes(x)[1:]
    if indices.ndim != 1 or updates.ndim != x.ndim:
        updates = base.broadcast_to(updates, shape=(*sizes(indices), *rest))
        return base.scatter(x, indices.reshape(-1), updates.reshape([-1, *rest]), mode=mode)
    if mode == "subtract":
        return base.scatter(x, indices, -updates, mode="add")
    if mode != "update" or not (learns(x) or learns(updates)):
        return NotImplemented
    turns = iota(x, size(indices, 0))
    winners = base.scatter(tools.full(turns, [size(x, 0)], -1), indices, turns)
    spread = (slice(None), *[None] * len(rest))
    written = base.where((base.gather(winners, indices) == turns)[spread], updates, 0)
    return base.scatter(base.where((winners < 0)[spread], x, 0), indices, written, mode="add")


def _segment_reduce(x: Tensor, ids: Tensor, *, segments: Any, mode: str, empty: Any) -> Tensor:
    rest = sizes(x)[rank(ids) :]
    x = tools.floats(x) if mode in ("mean", "sqrt_n") else x
    limits = tools.limits(x)
    start, way = {
        "prod": (1, "multiply"),
        "min": (limits.max, "min"),
        "max": (limits.min, "max"),
    }.get(mode, (0, "add"))
    y = base.scatter(tools.full(x, [segments, *rest], start), ids, x, mode=way)
    counts = base.scatter(tools.full(x, [segments]), ids, 1, mode="add")[:, *[None] * len(rest)]
    if mode in ("mean", "sqrt_n"):
        y = y / math.maximum(counts, 1) ** (1 if mode == "mean" else 0.5)
    return y if empty is None else base.where(counts > 0, y, empty)


def _sparse_to_dense(indices: Tensor, values: Tensor, *, shape: Any, default: Any) -> Tensor:
    dense = tools.full(values, shape, tools.fixed(default, "a default"))
    return dense.put(tuple(base.unstack(indices, axis=1)), values)


def _stitch(*tensors: Tensor) -> Tensor:
    half = len(tensors) // 2
    rest = sizes(tensors[half])[rank(tensors[0]) :]
    indices = base.flatten(*tensors[:half])
    rows = base.concat(*(x.reshape([-1, *rest]) for x in tensors[half:]))
    return base.scatter(tools.full(rows, [indices.max() + 1, *rest]), indices, rows)


def _reverse_sequence(x: Tensor, lengths: Tensor, *, axis: int, batch_axis: int) -> Tensor:
    x, lengths = moved(x, (batch_axis, axis), (0, 1)), lengths.astype("int64")[:, None]
    time = iota(x, size(x, 1))
    places = base.where(time < lengths, lengths - 1 - time, time)[..., *[None] * (rank(x) - 2)]
    return moved(base.take_along_axis(x, places, axis=1), (0, 1), (batch_axis, axis))


def _argsort(x: Tensor, *, axis: int, descending: bool) -> Tensor:
    """By counting the elements that come before each, since DL4J has no op that sorts."""
    lines = moved(x, axis, -1)
    places, (a, b) = iota(x, size(x, axis)), (lines[..., None], lines[..., None, :])
    ahead = (b > a if descending else b < a) | ((a == b) & (places < places[:, None]))
    return moved((ahead.sum(-1)[..., None, :] == places[:, None]).argmax(-1), -1, axis)


def _top_k(x: Tensor, *, k: Any, axis: int) -> tuple[Tensor, Tensor]:
    """Each turn takes the largest of what is left."""
    lines, found = moved(x, axis, -1), list[Tensor]()
    if is_symbolic(k) or k > _MOST_TURNS:
        order = along(base.argsort(x, axis=axis, descending=True), axis, slice(k))
        return base.take_along_axis(x, order, axis=axis), order
    places = iota(x, size(x, axis))
    left = places >= 0
    for _ in range(k):
        top = base.where(left, lines, -float("inf") if is_float(x.dtype) else tools.limits(x).min)
        found.append((left & (lines == top.max(-1, keepdims=True))).argmax(-1, keepdims=True))
        left = left & (places != found[-1])
    order = moved(base.concat(*found, axis=-1), -1, axis)
    return base.take_along_axis(x, order, axis=axis), order


def _list_diff(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    (places,) = base.nonzero((x[:, None] != y.reshape(-1)).all(1))
    return base.gather(x, places), places


RULES: dict[str, Rule] = {
    "index.get": _get,
    "index.put": _put,
    "base.gather": _gather,
    "base.gather_nd": lambda x, indices: _gather_each(x, [*base.unstack(indices, axis=-1)]),
    "base.take_along_axis": _take_along_axis,
    "base.slice": _slice,
    "base.reverse_sequence": _reverse_sequence,
    "base.invert_permutation": lambda x: base.scatter(x, x, iota(x, size(x, 0)).astype(x.dtype)),
    "base.dynamic_stitch": _stitch,
    "base.scatter": _scatter,
    "base.segment_reduce": _segment_reduce,
    "base.sparse_to_dense": _sparse_to_dense,
    "base.argsort": _argsort,
    "base.sort": lambda x, *, axis, descending: base.take_along_axis(
        x, base.argsort(x, axis=axis, descending=descending), axis=axis
    ),
    "base.top_k": _top_k,
    "base.list_diff": _list_diff,
}
