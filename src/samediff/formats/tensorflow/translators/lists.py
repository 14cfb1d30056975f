"""The tensor arrays of TensorFlow 1, and the tensor lists of TensorFlow 2.

Each write gives new `Rows`. Those of an array travel as its flow, and its handle is not needed.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import jax

from samediff.errors import UnsupportedError
from samediff.formats.tensorflow.translators.tools import (
    Translator,
    fixed,
    known,
    listed,
    scalar,
    size,
    sizes,
    typed,
)
from samediff.graph import TensorArray
from samediff.ops import base, math
from samediff.ops.table import Tensor, is_symbolic


@dataclass(frozen=True, eq=False)
class _Declared:
    count: Tensor
    dtype: str
    grows: bool = False
    shape: Any = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Rows:
    """A list's tensors along the first axis, or None until a write tells their shape."""

    elements: Tensor
    declared: _Declared = field(metadata={"static": True})

    def is_blank(self) -> bool:
        return self.elements is None

    def shaped_as(self, turned: "Rows") -> "Rows":
        return self if turned.is_blank() else self.holding(sizes(turned.elements)[1:])

    def holding(self, shape: Any) -> "Rows":
        """With zeros of this shape, if it is blank."""
        if not self.is_blank():
            return self
        count, dtype = self.declared.count, self.declared.dtype
        return replace(
            self, elements=count.graph.tensor_array(scalar(count), shape, dtype).elements
        )


def _array(
    count: Tensor, *, dtype: str, dynamic_size: bool = False, element_shape: Any = None
) -> tuple[None, Rows]:
    return None, Rows(None, _Declared(count, dtype, dynamic_size, element_shape))


def _of(x: Tensor) -> Rows:
    return Rows(x, _Declared(x.length(0), x.dtype.name))


def _elements(rows: Rows, stated: Tensor = None) -> Tensor:
    """What was never written is zeros."""
    if not rows.is_blank():
        return rows.elements
    shape = rows.declared.shape if stated is None else listed(stated)
    if shape is None or any(not is_symbolic(n) and n in (None, -1) for n in shape):
        raise UnsupportedError("reading a list whose tensors have no known shape")
    return rows.holding(tuple(shape)).elements


def _write(rows: Rows, index: Tensor, values: Tensor, grows: bool = False) -> Rows:
    """`index` is a number for one tensor, or a vector for several."""
    elements = rows.holding(sizes(values)[index.ndim or 0 :]).elements
    if grows or rows.declared.grows:
        if index._value.scope is not None and is_symbolic(known(index)):
            raise UnsupportedError("a list that grows in a loop")
        more = math.maximum(index.max() + 1 - elements.length(0), 0)
        elements = base.pad(elements, padding=((0, more), *[(0, 0)] * (elements.ndim - 1)))
    return replace(rows, elements=elements.put(index, values))


def _length(rows: Rows) -> Tensor:
    return typed(rows.declared.count if rows.is_blank() else rows.elements.length(0), "int32")


def _split(values: Tensor, lengths: Tensor) -> Tensor:
    if len(set(parts := fixed(lengths))) > 1:
        raise UnsupportedError("a list of tensors of several shapes")
    return base.stack(*base.split(values, parts=parts))


def _concat(rows: Rows, *_: Tensor) -> tuple[Tensor, Tensor]:
    x = _elements(rows)
    return TensorArray(x).concat(), base.fill(x.length(1), shape=(size(x, 0),), dtype="int64")


def _scattered(values: Tensor, indices: Tensor, _: Tensor, count: Tensor = None) -> Rows:
    least = indices.max() + 1
    declared = _Declared(least if count is None else math.maximum(count, least), values.dtype.name)
    return _write(Rows(None, declared), indices, values)


def _empty(shape: Tensor, _: Tensor, *, element_dtype: str) -> Rows:
    return Rows(None, _Declared(typed(shape.length() * 0, "int32"), element_dtype, grows=True))


def _push(rows: Rows, x: Tensor) -> Rows:
    if x._value.scope is not None:
        raise UnsupportedError("a list that grows in a loop")
    return _of(x[None] if rows.is_blank() else base.concat(rows.elements, x[None]))


def _set_item(
    rows: Rows, index: Tensor, x: Tensor, *, resize_if_index_out_of_bounds: bool = False
) -> Rows:
    return _write(rows, index, x, resize_if_index_out_of_bounds)


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(("TensorListConcat", "TensorListConcatV2"), _concat),
    **dict.fromkeys(("TensorListScatter", "TensorListScatterV2"), _scattered),
    "EmptyTensorList": _empty,
    "TensorArrayCloseV3": lambda _: None,
    "TensorArrayConcatV3": lambda _, rows: _concat(rows),
    "TensorArrayGatherV3": lambda _, indices, rows: base.gather(_elements(rows), indices),
    "TensorArrayReadV3": lambda _, index, rows: base.gather(_elements(rows), index),
    "TensorArrayScatterV3": lambda _, indices, values, rows: _write(rows, indices, values),
    "TensorArraySizeV3": lambda _, rows: _length(rows),
    "TensorArraySplitV3": lambda _, x, lengths, rows: replace(rows, elements=_split(x, lengths)),
    "TensorArrayV3": _array,
    "TensorArrayWriteV3": lambda _, index, value, rows: _write(rows, index, value),
    "TensorListElementShape": lambda rows, *, shape_type: typed(
        _elements(rows).runtime_shape()[1:], shape_type
    ),
    "TensorListFromTensor": lambda x, _: _of(x),
    "TensorListGather": lambda rows, indices, shape: base.gather(_elements(rows, shape), indices),
    "TensorListGetItem": lambda rows, index, shape: base.gather(_elements(rows, shape), index),
    "TensorListLength": _length,
    "TensorListPopBack": lambda rows, _: (_of(_elements(rows)[:-1]), _elements(rows)[-1]),
    "TensorListPushBack": _push,
    "TensorListReserve": lambda _, n, *, element_dtype: Rows(None, _Declared(n, element_dtype)),
    "TensorListScatterIntoExistingList": lambda rows, x, indices: _write(rows, indices, x, True),
    "TensorListSetItem": _set_item,
    "TensorListSplit": lambda x, _, lengths: _of(_split(x, lengths)),
    "TensorListStack": lambda rows, shape, *, num_elements=-1: _elements(rows, shape),
}
