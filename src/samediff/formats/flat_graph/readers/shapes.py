"""Reading DL4J's ops that make, move and pick elements."""

from collections.abc import Callable
from typing import Any

from samediff.errors import FormatError
from samediff.formats.flat_graph.readers.call import Call, Reader, axes, known, listed, plain, rank
from samediff.formats.flat_graph.schema import UPDATE
from samediff.ops import base, math
from samediff.ops.table import Tensor

_C_ORDER, _F_ORDER = -ord("c"), -ord("f")
_SCATTERS = {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}
_SCATTERS |= {"min": "min", "max": "max", "upd": "update", "update": "update"}
_SEGMENTS = ("sum", "mean", "prod", "min", "max")


def _given(n: Call, x: Tensor) -> Any:
    """Sizes or axes, from an input or else from the arguments."""
    return n.i if x is None else known(x)


def _reshape(n: Call, x: Tensor, shape: Tensor = None) -> Tensor:
    order = n.integer(0)
    sizes = n.i[order in (_C_ORDER, _F_ORDER) :] if shape is None else listed(shape)
    if order == _F_ORDER:
        return base.transpose(base.reshape(base.transpose(x), shape=sizes[::-1]))
    return base.reshape(x, shape=sizes)


def _permute(n: Call, x: Tensor, order: Tensor = None) -> Tensor:
    return base.permute(x, axes=_given(n, order)) if n.i or order is not None else base.transpose(x)


def _concat(n: Call, *xs: Tensor) -> Tensor:
    dynamic = n.flag(0) or n.node.properties.get("isDynamicAxis")
    axis, xs = (listed(xs[-1])[0], xs[:-1]) if dynamic else (n.i[0], xs)
    return base.concat(*(x[None] if x.shape == () else x for x in xs), axis=axis)


def _split(n: Call, *xs: Tensor) -> Tensor:
    if len(xs) == 1:
        return base.split(xs[0], parts=n.count, axis=n.integer(1))
    axis, x = sorted(xs, key=lambda x: x.shape != ())
    return base.split(x, parts=n.count, axis=known(axis))


def _split_sizes(n: Call, x: Tensor, sizes: Tensor, axis: Tensor = None) -> Tensor:
    return base.split(x, parts=listed(sizes), axis=n.integer(0) if axis is None else known(axis))


def _unstack(n: Call, x: Tensor) -> Tensor:
    before = (slice(None),) * (n.integer(0) % rank(x))
    return [x[*before, place] for place in range(n.count)]


def _slice(n: Call, x: Tensor, start: Tensor = None, size: Tensor = None) -> Tensor:
    half = len(n.i) // 2
    starts, sizes = (n.i[:half], n.i[half:]) if start is None else (listed(start), listed(size))
    if start is not None and not all(isinstance(first, int) for first in starts):
        whole = (None if isinstance(count, int) and count < 0 else count for count in sizes)
        pairs = zip(starts, sizes := tuple(whole), strict=True)
        if all(isinstance(first, int) and not first for first, count in pairs if count is None):
            return base.slice(x, start, size=sizes)
    ends = (
        None if count is None or (isinstance(count, int) and count < 0) else first + count
        for first, count in zip(starts, sizes, strict=True)
    )
    return x[tuple(map(slice, starts, ends))]


def _strided_slice(n: Call, x: Tensor, *bounds: Tensor) -> Tensor:
    open_start, ellipsis, open_end, new_axis, shrink, *numbers = n.i
    third = len(numbers) // 3
    parts = [*map(listed, bounds)] or [tuple(numbers[k * third :][:third]) for k in range(3)]
    index: list[Any] = []
    for place, (start, end, step) in enumerate(zip(*parts, strict=True)):
        bit = 1 << place
        if (ellipsis | new_axis) & bit:
            index.append(... if ellipsis & bit else None)
        elif shrink & bit:
            index.append(start)
        else:
            first, last = None if open_start & bit else start, None if open_end & bit else end
            index.append(slice(first, last, step))
    return x[tuple(index)]


def _gather(n: Call, x: Tensor, indices: Tensor = None, axis: Tensor = None) -> Tensor:
    along = n.integer(0) if axis is None else listed(axis)[0]
    return base.gather(x, n.i[1:] if indices is None else indices, axis=along)


def _scatter_nd(mode: str) -> Reader:
    def read(n: Call, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        depth, places = indices.shape[-1], indices[..., 0]
        rows = x.reshape(-1, *(x.length(axis) for axis in range(depth, rank(x))))
        for axis in range(1, depth):
            places = places * x.length(axis) + indices[..., axis]
        rows = base.scatter(x if depth == 1 else rows, places, updates, mode=mode)
        return rows if depth == 1 else rows.reshape(x.runtime_shape())

    return read


def _segments(mode: str, *, ordered: bool) -> Reader:
    def read(n: Call, x: Tensor, ids: Tensor, count: Tensor = None) -> Tensor:
        segments = ids.max() + 1 if ordered else n.i[0] if count is None else known(count)
        empty = 0 if ordered and mode in ("min", "max") else None
        return base.segment_reduce(x, ids, segments=segments, mode=mode, empty=empty)

    return read


def _running(function: Callable[..., Tensor]) -> Reader:
    def read(n: Call, x: Tensor, axis: Tensor = None) -> Tensor:
        along = axes(n.i[2:]) or tuple(range(rank(x))) if axis is None else known(axis)
        return function(x, axis=along, exclusive=bool(n.i[0]), reverse=bool(n.i[1]))

    return read


def _pad(n: Call, x: Tensor, padding: Tensor, value: Tensor = None) -> Tensor:
    mode = n.option(("constant", "reflect", "symmetric"), n.integer(0), "mode")
    filler = 0 if mode != "constant" else n.real(0) if value is None else known(value)
    return base.pad(x, padding=known(padding), mode=mode, value=filler)


def _where(n: Call, condition: Tensor, x: Tensor = None, y: Tensor = None) -> Tensor:
    if x is None:
        return base.stack(*base.nonzero(condition), axis=1)
    if condition.ndim == 1 and n.node.op != "where_np":  # It chooses rows.
        condition = condition[:, *[None] * (rank(x) - 1)]
    return base.where(condition, x, y)


def _one_hot(n: Call, indices: Tensor, *given: Tensor) -> Tensor:
    defaults = [n.integer(1), n.real(0, 1), n.real(1)]
    depth, on, off = [*map(known, given), *defaults[len(given) :]]
    return base.one_hot(indices, depth=depth, axis=n.integer(0, -1), on=on, off=off, dtype=n.dtype)


def _sequence_mask(n: Call, lengths: Tensor, steps: Tensor = None) -> Tensor:
    least = n.integer(0) if steps is None else steps
    return base.sequence_mask(lengths, steps=math.maximum(lengths.max(), least), dtype=n.dtype)


def _fill(n: Call, shape: Tensor, value: Tensor = None) -> Tensor:
    filler = n.constant(n.real(0)) if value is None else value
    return base.fill(filler, shape=listed(shape), dtype=n.dtype)


def _assign(n: Call, x: Tensor, value: Tensor) -> Tensor:
    if n.node.name.endswith(UPDATE) and x.kind in ("variable", "constant"):
        x.convert_to_constant().update_in_fit(value)
    return base.assign(x, value)


def _partition(n: Call, x: Tensor, partitions: Tensor) -> Tensor:
    if n.i[0] != n.count:
        raise FormatError(f"it makes {n.i[0]} parts, but has {n.count} results")
    return base.dynamic_partition(x, partitions, parts=n.count)


READERS: dict[str, Reader] = {
    "identity": plain(base.identity),
    "identity_n": lambda _, *xs: [*map(base.identity, xs)],
    "stop_gradient": plain(base.stop_gradient),
    "noop": lambda n, *_: n.constant(False),
    "assert": lambda n, x, *_: base.assert_true(x, message=f"The assertion {n.node.name} failed."),
    "assign": _assign,
    "cast": lambda n, x: x.astype(n.type_named((n.node.dtypes or n.i)[0])),
    "shape_of": plain(base.shape),
    "shapes_of": lambda _, *xs: [*map(base.shape, xs)],
    "rank": plain(base.rank),
    "size": plain(base.size),
    "size_at": lambda n, x: x.length(n.i[0]),
    "is_numeric_tensor": lambda n, x: n.constant(x.dtype.kind != "b"),
    "ones_as": lambda n, x: base.ones_like(x, dtype=n.dtype),
    **dict.fromkeys(["zeroslike", "zeros_as"], lambda n, x: base.zeros_like(x, dtype=n.dtype)),
    **dict.fromkeys(["fill", "create"], _fill),
    "onehot": _one_hot,
    "sequence_mask": _sequence_mask,
    "meshgrid": lambda n, *xs: base.meshgrid(*xs, indexing="xy" if n.integer(0, 1) else "ij"),
    **dict.fromkeys(["reshape", "set_shape"], _reshape),
    **dict.fromkeys(["permute", "transpose"], _permute),
    "expand_dims": lambda n, x, axis=None: base.expand_dims(x, axis=_given(n, axis)),
    "squeeze": lambda n, x, axis=None: base.squeeze(x, axis=_given(n, axis) or None),
    "broadcast_to": lambda _, x, shape: base.broadcast_to(x, shape=listed(shape)),
    **dict.fromkeys(
        ["reverse", "reverse_v2"],
        lambda n, x, axis=None: base.flip(x, axis=_given(n, axis) or None),
    ),
    "reverse_sequence": lambda n, x, lengths: base.reverse_sequence(
        x, lengths, axis=n.i[0], batch_axis=n.integer(1)
    ),
    "tile": lambda n, x, repeats=None: base.tile(x, repeats=_given(n, repeats)),
    "flatten": lambda n, *xs: base.flatten(*xs, order="f" if n.integer(0) == ord("f") else "c"),
    "concat": _concat,
    "stack": lambda n, *xs: base.stack(*xs, axis=n.integer(0)),
    "unstack": _unstack,
    "split": _split,
    "split_v": _split_sizes,
    "pad": _pad,
    "slice": _slice,
    **dict.fromkeys(["strided_slice", "stridedslice"], _strided_slice),
    "gather": _gather,
    "embedding_lookup": plain(base.gather),
    "gather_nd": plain(base.gather_nd),
    "invert_permutation": plain(base.invert_permutation),
    "listdiff": plain(base.list_diff),
    "top_k": lambda n, x, k=None: base.top_k(x, k=n.integer(0, 1) if k is None else known(k)),
    "dynamic_partition": _partition,
    "dynamic_stitch": plain(base.dynamic_stitch),
    **dict.fromkeys(["where", "where_np", "select"], _where),
    "cumsum": _running(base.cumsum),
    "cumprod": _running(base.cumprod),
    **{f"scatter_{name}": plain(base.scatter, mode=mode) for name, mode in _SCATTERS.items()},
    **{f"scatter_nd_{name}": _scatter_nd(_SCATTERS[name]) for name in ("add", "sub", "update")},
    **{f"segment_{mode}": _segments(mode, ordered=True) for mode in _SEGMENTS},
    **{f"unsorted_segment_{m}": _segments(m, ordered=False) for m in (*_SEGMENTS, "sqrt_n")},
}
