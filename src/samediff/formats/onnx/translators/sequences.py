"""Sequences and optionals. They exist only while importing, as Python's lists and None."""

from typing import Any

import numpy as np
from onnx import GraphProto

from samediff.errors import UnsupportedError
from samediff.formats.onnx.importer import MOST_PARTS
from samediff.formats.onnx.table import Node, Raw, Setting, scalar, size, static, translates
from samediff.formats.onnx.translators.indexing import parts_of
from samediff.ops import base
from samediff.ops.table import Tensor


def _place(position: Any) -> int:
    return int(static(scalar(position), "position"))


@translates("SequenceConstruct", "SequenceEmpty")
def construct(*items: Raw, dtype: int | None = None) -> list[Any]:
    """`dtype` is that of the tensors to come, which will have their own."""
    return list(items)


@translates("SequenceAt")
def at(items: Raw, position: Setting) -> Any:
    return items[_place(position)]


@translates("SequenceInsert")
def insert(items: Raw, item: Raw, position: Setting = None) -> list[Any]:
    place = len(items) if position is None else _place(position)
    return [*items[:place], item, *items[place:]]


@translates("SequenceErase")
def erase(items: Raw, position: Setting = -1) -> list[Any]:
    rest = list(items)
    del rest[_place(position)]
    return rest


@translates("SequenceLength")
def length(items: Raw) -> Any:
    return np.int64(len(items))


@translates("ConcatFromSequence")
def concat(node: Node, items: Raw, *, axis: int, new_axis: int = 0) -> Tensor:
    join = base.stack if new_axis else base.concat
    return join(*map(node.scope.importer.tensor, items), axis=axis)


@translates("SplitToSequence")
def split(x: Tensor, split: Setting = None, *, axis: int = 0, keepdims: int = 1) -> list[Any]:
    if isinstance(split, tuple):
        return list(parts_of(x, split, axis))
    total, each = static((size(x, axis), 1 if split is None else split), "the number of parts")
    if total > each * MOST_PARTS:
        raise UnsupportedError(f"more than {MOST_PARTS} parts")
    if split is None and not keepdims:
        return list(base.unstack(x, axis=axis))
    lengths = [min(each, total - start) for start in range(0, total, each)]
    return list(base.split(x, parts=lengths, axis=axis))


@translates("SequenceMap")
def map_over(node: Node, items: Raw, *others: Raw, body: GraphProto) -> tuple[list[Any], ...]:
    """Of `others`, a sequence gives an item to each turn, and a tensor is the same in all."""
    columns = (x if isinstance(x, list) else [x] * len(items) for x in others)
    turns = [node.scope.enter(body, given) for given in zip(items, *columns, strict=True)]
    return tuple([results[n] for results in turns] for n in range(len(body.output)))


@translates("Optional", "OptionalGetElement")
def optional(x: Raw = None, *, type: Any = None) -> Any:
    """`type` is that of an element which is not there."""
    return x


@translates("OptionalHasElement")
def has_element(x: Raw = None) -> Any:
    return np.array(x is not None)
