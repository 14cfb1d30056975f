"""Indexing, and the searches whose results have a size that the data decides."""

from collections.abc import Sequence
from typing import Any

from samediff.formats.onnx_export.rules.table import Call, Results, rule, spread
from samediff.formats.onnx_export.tracing import traced
from samediff.formats.onnx_export.wires import LAST, Wire

_WHOLE = (None, None, None)


@rule("index.get", computed="index")
def _get(c: Call, x: Wire, *arrays: Wire, index: tuple[Any, ...]) -> Wire:
    entries, arrays = _without_masks(index, arrays)
    skipped = [_WHOLE] * (x.rank - sum(entry not in (None, "...") for entry in entries))
    place = entries.index("...") if "..." in entries else len(entries)
    # An empty `...` still parts the arrays on its two sides.
    kept = [*entries[:place], *(skipped or entries[place : place + 1]), *entries[place + 1 :]]
    picks = [entry for entry in kept if entry not in (None, "...")]
    sizes = [*x.sizes]
    for axis, entry in enumerate(picks):
        if isinstance(entry, tuple) and entry != _WHOLE:
            x, sizes[axis] = _sliced(x, axis, sizes[axis], *entry), None
    numbers = {axis: entry for axis, entry in enumerate(picks) if isinstance(entry, int | Wire)}
    if len(arrays) > 1 or (arrays and (numbers or None in kept)):
        rest = tuple(_WHOLE if isinstance(entry, tuple) else entry for entry in kept)
        return traced(c.g, _by_arrays, [x.shaped(tuple(sizes)), *arrays], index=rest)[0]
    if arrays:
        return x.op("Gather", arrays[0].cast("int64"), axis=picks.index("array"))
    for axis, number in reversed(numbers.items()):
        x = x.op("Gather", c.g.wire(number, "int64"), axis=axis)
    left = [entry for entry in kept if entry is None or isinstance(entry, tuple)]
    return x.unsqueeze(*(axis for axis, entry in enumerate(left) if entry is None))


def _without_masks(
    index: Sequence[Any], arrays: Sequence[Wire]
) -> tuple[list[Any], tuple[Wire, ...]]:
    """A mask comes with the indices of its true cells, which do as well."""
    entries, given, kept = [], iter(arrays), []
    for entry in index:
        count = next(given).rank if entry == "mask" else int(entry == "array")
        entries += ["array"] * count or [entry]
        kept += [next(given) for _ in range(count)]
    return entries, tuple(kept)


def _sliced(x: Wire, axis: int, size: int | None, start: Any, stop: Any, step: Any) -> Wire:
    is_fixed = not any(isinstance(n, Wire) for n in (start, stop, step))
    if is_fixed and size is not None and not range(size)[start:stop:step]:
        return x.slice(axis, 0, 0)  # Going backwards, ONNX would move a start that is outside in.
    step = x.g.wire(1 if step is None else step, "int64")
    start = (step > 0).where(x.g.constant(0), -1) if start is None else start
    stop = (step > 0).where(x.g.constant(LAST), -LAST) if stop is None else stop
    return x.slice(axis, start, stop, step)


def _by_arrays(x: Any, *arrays: Any, index: tuple[Any, ...]) -> Any:
    given = (array.astype(int) for array in arrays)
    plain = {_WHOLE: slice(None), "...": ...}
    return x[tuple(next(given) if item == "array" else plain.get(item, item) for item in index)]


@rule("index.put", computed="index")
def _put(c: Call, x: Wire, values: Wire, *arrays: Wire, index: tuple[Any, ...]) -> Results:
    cells = c.g.arange(x.dims().op("ReduceProd")).reshape(x.dims()).shaped(x.shape)
    places = _get(c, cells, *arrays, index=index).shaped(None)
    values = values.cast(x.dtype).expand(places.dims()).reshape(-1)
    return x.reshape(-1).op("ScatterElements", places.reshape(-1), values).reshape(x.dims())


@rule("base.gather")
def _gather(c: Call, x: Wire, indices: Wire, *, axis: int) -> Results:
    return x.op("Gather", indices.cast("int64"), axis=axis)


@rule("base.gather_nd")
def _gather_nd(c: Call, x: Wire, indices: Wire) -> Results:
    return x.op("GatherND", indices.cast("int64"))


@rule("base.take_along_axis")
def _take_along_axis(c: Call, x: Wire, indices: Wire, *, axis: int) -> Results:
    def widened(a: Wire, b: Wire) -> Wire:
        """The two broadcast along every other axis."""
        return a.expand(*(1 if n == axis % x.rank else b.size(n) for n in range(x.rank)))

    places = widened(indices.cast("int64"), x)
    return widened(x, indices).op("GatherElements", places, axis=axis)


def _scattered(x: Any, indices: Any, updates: Any, *, mode: str) -> Any:
    """ONNX Runtime writes in order, so the last write to a place wins."""
    return getattr(x.at[indices], "set" if mode == "update" else mode)(updates)


@rule("base.scatter")
def _scatter(c: Call, x: Wire, indices: Wire, updates: Wire, *, mode: str) -> Results:
    inputs = [x.cast(c.dtype), indices.cast("int64"), updates.cast(c.dtype)]
    return traced(c.g, _scattered, inputs, mode=mode)


@rule("base.slice", computed="size")
def _slice(c: Call, x: Wire, start: Wire, *, size: Any) -> Results:
    start = c.g.ints(start)
    for axis, count in enumerate(spread(size)):
        if count is not None:
            first = start.slice(0, axis, axis + 1)
            x = x.slice(axis, first, first + c.g.wire(count, "int64"))
    return x


@rule("base.top_k", computed="k")
def _top_k(c: Call, x: Wire, *, k: Any, axis: int) -> Results:
    return c.g.several("TopK", [x, [k]], [None, "int64"], axis=axis)


@rule("base.nonzero")
def _nonzero(c: Call, x: Wire) -> Results:
    return spread(x.cast(bool).op("NonZero", dtype="int64").shaped((x.rank, None)))


@rule("base.unique")
def _unique(c: Call, x: Wire, **wanted: bool) -> Results:
    values, *extras = c.g.several("Unique", [x.reshape(-1)], [None, *["int64"] * 3])
    keys = ("return_index", "return_inverse", "return_counts")
    return [values, *(y for y, key in zip(extras, keys, strict=True) if wanted[key])]


@rule("base.list_diff")
def _list_diff(c: Call, x: Wire, y: Wire) -> Results:
    matches = x.cast("float64" if "f" in x.dtype.kind + y.dtype.kind else "int64").unsqueeze(1)
    matches = matches.op("Equal", y.reshape(-1).cast(matches.dtype)).cast("int64")
    is_absent = matches.op("ReduceSum", [1], keepdims=0).op("Equal", 0)
    places = is_absent.op("NonZero", dtype="int64").squeeze(0)
    return [x.op("Gather", places), places]


def _rows(x: Wire, indices: Wire) -> Wire:
    """`x` with the axes that `indices` covers made into one."""
    rest = map(x.size, range(indices.rank, x.rank))
    return x.reshape(indices.dims().op("ReduceProd"), *rest)


@rule("base.dynamic_partition")
def _partition(c: Call, x: Wire, partitions: Wire, *, parts: int) -> Results:
    rows, numbers = _rows(x, partitions), partitions.reshape(-1)
    return [rows.op("Compress", numbers.op("Equal", part), axis=0) for part in range(parts)]


@rule("base.dynamic_stitch")
def _stitch(c: Call, *tensors: Wire) -> Results:
    indices, xs = tensors[: len(tensors) // 2], tensors[len(tensors) // 2 :]
    rows = c.g.op("Concat", *map(_rows, (x.cast(c.dtype) for x in xs), indices), axis=0)
    places = c.g.ints(indices)
    # Each place takes the last row that names it, or else a row of zeros put before them all.
    unnamed = c.g.constant([0], "int64").expand(c.g.ints([places, -1]).op("ReduceMax") + 1)
    turns = c.g.arange(places.size(0)) + 1
    chosen = unnamed.op("ScatterElements", places, turns, reduction="max")
    return rows.op("Pad", [1, 0], None, [0]).op("Gather", chosen)


@rule("image.non_max_suppression")
def _suppress(
    c: Call, boxes: Wire, scores: Wire, *, max_boxes: Any, iou_threshold: Any, score_threshold: Any
) -> Results:
    scores = scores.cast("float64")
    # ONNX's own threshold drops a score that equals it.
    passes = scores.op(
        "GreaterOrEqual", float("-inf") if score_threshold is None else score_threshold
    )
    places = passes.op("NonZero", dtype="int64").squeeze(0)
    boxes = boxes.op("Gather", places).unsqueeze(0)
    scores = (
        scores.op("Gather", places)
        .unsqueeze(0, 1)
        .cast(boxes.dtype if boxes.dtype.kind == "f" else "float32")
    )
    most = [2**31 - 1 if max_boxes is None else max_boxes]
    overlap = c.g.constant([iou_threshold], "float32")
    kept = boxes.cast(scores.dtype).op("NonMaxSuppression", scores, most, overlap, dtype="int64")
    return places.op("Gather", kept.op("Gather", c.g.constant(2), axis=1))
