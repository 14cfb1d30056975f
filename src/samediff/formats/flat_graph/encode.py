"""From a `FlatGraph` to bytes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.flat_graph.schema import (
    EMPTY,
    KINDS,
    TYPE_CODES,
    FlatGraph,
    FlatNode,
    FlatVariable,
)

LARGEST_FILE = 2**31 - 2**20
_PROPERTY_FIELDS = {bool: (5, "?"), np.int32: (1, "<i4"), int: (2, "<i8"), float: (3, "<f8")}


def encode(graph: FlatGraph) -> bytes:
    arrays = [variable.array for variable in graph.variables.values()]
    arrays += [array for slots in graph.slots.values() for array in slots.values()]
    size = sum(array.nbytes for array in arrays if array is not None)
    size += 512 * (len(arrays) + len(graph.nodes))
    if size > LARGEST_FILE:
        raise UnsupportedError(
            f"A .fb file holds at most 2 GiB, but this graph needs {size / 2**30:.1f}. "
            "Save it as a .samediff file."
        )
    return _Encoder(graph, size).finish()


class _Encoder:
    """Each method adds a part and returns its offset. Fields go by their numbers."""

    def __init__(self, graph: FlatGraph, size: int) -> None:
        try:
            import flatbuffers
        except ImportError:
            raise UnsupportedError(
                "Writing a .fb file needs FlatBuffers: pip install 'samediff[fb]'."
            ) from None
        self._builder, self._graph = flatbuffers.Builder(size), graph
        self._places = {name: place for place, name in enumerate(graph.variables)}
        self._ids = {name: (place + 1, 0) for name, place in self._places.items()}
        for node in graph.nodes:
            first = self._ids[node.outputs[0]][0]
            self._ids |= {name: (first, index) for index, name in enumerate(node.outputs)}

    def finish(self) -> bytes:
        graph = self._graph
        variables = graph.variables.values()
        parts = {
            1: self._list(map(self._variable, variables)),
            2: self._list(map(self._node, graph.nodes)),
            5: self._texts(v.name for v in variables if v.kind == "placeholder"),
            6: self._texts(graph.losses),
            8: self._list(self._state(*entry) for entry in graph.slots.items()),
        }
        if graph.training:
            parts[7] = self._text(graph.training)
        self._builder.Finish(self._table(parts))
        return bytes(memoryview(self._builder.Bytes)[self._builder.Head() :])

    def _variable(self, variable: FlatVariable) -> int:
        parts = {0: self._id(variable.name), 1: self._text(variable.name)}
        if variable.kind == "placeholder" and variable.shape is not None:
            parts[3] = self._numbers([-1 if n is None else n for n in variable.shape], "<i8")
        if variable.array is not None:
            parts[4] = self._array(variable.array)
        assert variable.dtype is not None
        code, kind = TYPE_CODES[variable.dtype], KINDS.index(variable.kind)
        return self._table(parts, (2, "Int8", code), (5, "Int32", -1), (6, "Int8", kind))

    def _node(self, node: FlatNode) -> int:
        parts = {
            1: self._text(node.name),
            6: self._list(map(self._id, node.inputs)),
            7: self._numbers([self._places[name] for name in node.outputs], "<i4"),
            15: self._texts(node.outputs),
            16: self._text(node.op),
        }
        arguments = [(8, node.floats, "<f8"), (9, node.ints, "<i8"), (10, node.flags, "?")]
        arguments += [(11, node.axes, "<i4"), (22, node.dtypes, "i1")]
        parts |= {field: self._numbers(items, code) for field, items, code in arguments if items}
        if node.properties:
            parts[4] = self._list(self._property(*entry) for entry in node.properties.items())
        if node.scalar is not None:
            parts[18] = self._array(node.scalar)
        own = self._ids[node.outputs[0]][0]
        numbers = (0, "Int32", own), (2, "Int8", node.family), (3, "Int64", node.number)
        return self._table(parts, *numbers)

    def _property(self, name: str, value: Any) -> int:
        if isinstance(value, str):
            return self._table({0: self._text(name), 6: self._texts([value])})
        field, code = _PROPERTY_FIELDS[type(value)]
        return self._table({0: self._text(name), field: self._numbers([value], code)})

    def _state(self, name: str, slots: Mapping[str, Array]) -> int:
        arrays = self._list(map(self._array, slots.values()))
        return self._table({0: self._text(name), 1: self._texts(slots), 2: arrays})

    def _array(self, array: Array) -> int:
        strides = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
        info = [array.ndim, *array.shape, *strides, 0 if array.size else EMPTY, 1, ord("c")]
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        parts = {0: self._numbers(info, "<i8"), 1: self._numbers(data, "u1")}
        return self._table(parts, (2, "Int8", TYPE_CODES[array.dtype]))

    def _id(self, name: str) -> int:
        first, second = self._ids[name]
        return self._table({}, (0, "Int32", first), (1, "Int32", second))

    def _table(self, parts: Mapping[int, int], *numbers: tuple[int, str, int]) -> int:
        self._builder.StartObject(max([*parts, *(field for field, _, _ in numbers)]) + 1)
        for field, kind, number in numbers:
            getattr(self._builder, f"Prepend{kind}Slot")(field, number, 0)
        for field, offset in parts.items():
            self._builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return int(self._builder.EndObject())

    def _list(self, parts: Iterable[int]) -> int:
        offsets = list(parts)
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def _numbers(self, items: Sequence[Any] | Array, code: str) -> int:
        return int(self._builder.CreateNumpyVector(np.asarray(items, code)))

    def _text(self, text: str) -> int:
        return int(self._builder.CreateString(text))

    def _texts(self, texts: Iterable[str]) -> int:
        return self._list(map(self._text, texts))
