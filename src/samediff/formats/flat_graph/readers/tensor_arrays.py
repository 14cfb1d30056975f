"""Reading DL4J's tensor arrays.

DL4J changes a list in place. Here each write gives new `Rows`, which travel in the op's result (the
flow, in TensorFlow's words) and so can be a loop's state.
"""

from dataclasses import dataclass, field
from typing import Any

import jax

from samediff.errors import FormatError, UnsupportedError
from samediff.formats.flat_graph.readers.call import Call, Reader, known, listed, rank
from samediff.graph import TensorArray
from samediff.ops import base
from samediff.ops.table import Tensor


@dataclass(eq=False)
class _Handle:
    """One list of DL4J's, with the last contents that were written outside any loop."""

    size: Any
    latest: "Rows | None" = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Rows:
    """A list's tensors along the first axis, or None before the first is written."""

    elements: Tensor
    handle: _Handle = field(metadata={"static": True})

    def is_blank(self) -> bool:
        return self.elements is None

    def shaped_as(self, turned: "Rows") -> "Rows":
        return self if turned.is_blank() else Rows(base.zeros_like(turned.elements), self.handle)


def _create(n: Call, size: Tensor = None, *_: Tensor) -> tuple[Rows, Rows]:
    rows = Rows(None, _Handle(0 if size is None else listed(size)[0]))
    return rows, rows


def _current(array: Any, flow: Any) -> Rows:
    if not isinstance(array, Rows):
        raise FormatError("its first input is not a tensor array")
    rows = flow if isinstance(flow, Rows) else array
    return rows.handle.latest or rows if rows.is_blank() and rows is array else rows


def _elements(array: Any, flow: Any = None) -> Tensor:
    if (rows := _current(array, flow)).is_blank():
        raise UnsupportedError("reading a tensor array that no flow connects with its writing")
    return rows.elements


def _written(rows: Rows, elements: Tensor) -> Rows:
    new = Rows(elements, rows.handle)
    if elements._value.scope is None:
        rows.handle.latest = new
    return new


def _put(rows: Rows, index: Any, values: Tensor, first_axis: int) -> Rows:
    places = known(index) if hasattr(index, "graph") else index
    places = places if isinstance(places, tuple) else (places,)
    fixed = all(isinstance(place, int) for place in places)
    needed, size, elements = max(places) + 1 if fixed else 0, rows.handle.size, rows.elements
    if elements is None:
        if not fixed and isinstance(size, int) and not size:
            raise UnsupportedError("a tensor array that grows as the graph runs")
        sizes = (values.shape[k] or values.length(k) for k in range(first_axis, rank(values)))
        count = max(size, needed) if isinstance(size, int) else size
        elements = values.graph.tensor_array(count, tuple(sizes), values.dtype).elements
    elif elements.shape and needed > (elements.shape[0] or needed):
        others = [(0, 0)] * (elements.ndim - 1)
        elements = base.pad(elements, padding=((0, needed - elements.shape[0]), *others))
    return _written(rows, elements.put(index, values))


def _write(_: Call, array: Rows, index: Tensor, value: Tensor, flow: Any = None) -> Rows:
    return _put(_current(array, flow), index, value, 0)


def _is_everything(indices: Tensor) -> bool:
    return indices.kind == "constant" and known(indices) in (-1, (-1,))


def _scatter(_: Call, array: Rows, indices: Tensor, values: Tensor, flow: Any = None) -> Rows:
    rows = _current(array, flow)
    return _written(rows, values) if _is_everything(indices) else _put(rows, indices, values, 1)


def _split(_: Call, array: Rows, values: Tensor, sizes: Tensor, flow: Any = None) -> Rows:
    if len(set(parts := listed(sizes))) > 1:
        raise UnsupportedError("a tensor array of several shapes")
    return _written(_current(array, flow), base.stack(*base.split(values, parts=parts)))


def _gather(_: Call, array: Rows, indices: Tensor, flow: Any = None) -> Tensor:
    elements = _elements(array, flow)
    return elements if _is_everything(indices) else elements[indices]


def _size(n: Call, array: Rows, flow: Any = None) -> Tensor:
    if not (rows := _current(array, flow)).is_blank():
        return rows.elements.length(0)
    return n.constant(size) if isinstance(size := rows.handle.size, int) else size


_BY_TENSORFLOWS_NAME: dict[str, Reader] = {
    "": _create,
    "write": _write,
    "read": lambda _, array, index, flow=None: _elements(array, flow)[index],
    "scatter": _scatter,
    "split": _split,
    "gather": _gather,
    "concat": lambda _, array, flow=None: TensorArray(_elements(array, flow)).concat(),
    "size": _size,
}
READERS: dict[str, Reader] = {
    name: reader
    for verb, reader in _BY_TENSORFLOWS_NAME.items()
    for name in (f"tensorarray{verb}v3", f"{verb.replace('concat', 'stack') or 'create'}_list")
}
