"""From bytes to a `FlatGraph`.

The FlatBuffers library for Python trusts every offset and length, so we follow them ourselves.
"""

import math
import struct
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.flat_graph.schema import (
    EMPTY,
    KINDS,
    TEXT,
    TYPES,
    FlatGraph,
    FlatNode,
    FlatVariable,
)

MOST_AXES = 32
MOST_EXPANSION = 4
"""Parts may share bytes. All that is read may come to this many times the size of the file."""
_LONGEST_VTABLE = 64
_ANY_SIZE = -(2**63)


class _File:
    def __init__(self, content: bytes) -> None:
        self._content, self._allowance = memoryview(content), MOST_EXPANSION * len(content)

    def take(self, start: int, size: int) -> memoryview:
        self._allowance -= size
        self.check(start, size)
        if self._allowance < 0:
            raise FormatError(f"its parts come to over {MOST_EXPANSION} times its size")
        return self._content[start : start + size]

    def number(self, code: str, start: int) -> Any:
        self.check(start, struct.calcsize(code))
        return struct.unpack_from(f"<{code}", self._content, start)[0]

    def check(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self._content):
            raise FormatError(
                f"expected {size:,} bytes at offset {start:,}, but it has {len(self._content):,}"
            )

    def target(self, pointer: int) -> int:
        return int(pointer + self.number("I", pointer))

    def items(self, start: int, size: int) -> memoryview:
        return self.take(start + 4, self.number("I", start) * size)

    def text(self, start: int) -> str:
        try:
            return str(self.items(start, 1), "utf-8")
        except UnicodeDecodeError:
            raise FormatError(f"the text at offset {start:,} is not UTF-8") from None


class _Table:
    """A FlatBuffers table, whose fields go by number."""

    def __init__(self, file: _File, start: int) -> None:
        self._file, self._start = file, start
        self._vtable = start - file.number("i", start)
        self._fields = file.number("H", self._vtable) // 2 - 2
        file.take(start, 4)

    def number(self, field: int, code: str) -> Any:
        return self._file.number(code, place) if (place := self._place(field)) else 0

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def data(self, field: int, size: int = 1) -> memoryview:
        return self._file.items(self._target(field), size) if self.has(field) else memoryview(b"")

    def numbers(self, field: int, code: str) -> tuple[Any, ...]:
        data = self.data(field, size := struct.calcsize(code))
        return struct.unpack(f"<{len(data) // size}{code}", data)

    def text(self, field: int) -> str:
        return self._file.text(self._target(field)) if self.has(field) else ""

    def texts(self, field: int) -> list[str]:
        return [*map(self._file.text, self._targets(field))]

    def table(self, field: int) -> "_Table":
        if not self.has(field):
            raise FormatError(f"the table at offset {self._start:,} lacks its field {field}")
        return _Table(self._file, self._target(field))

    def tables(self, field: int) -> list["_Table"]:
        return [_Table(self._file, start) for start in self._targets(field)]

    def _place(self, field: int) -> int:
        offset = self._file.number("H", self._vtable + 4 + 2 * field) if field < self._fields else 0
        return offset and self._start + offset

    def _target(self, field: int) -> int:
        return self._file.target(self._place(field))

    def _targets(self, field: int) -> list[int]:
        first = self._target(field) + 4 if self.has(field) else 0
        return [first + 4 * n + offset for n, offset in enumerate(self.numbers(field, "I"))]


def is_flat_graph(head: bytes, size: int) -> bool:
    """Whether a file of `size` bytes that starts with `head` looks like a SameDiff graph.

    The format has no signature, so this looks for a root table with variables and nodes.
    """
    try:
        file = _File(head)
        root = file.number("I", 0)
        vtable = root - file.number("i", root)
        length = file.number("H", vtable)
        if root % 4 or vtable < 4 or length % 2 or not 10 <= length <= _LONGEST_VTABLE:
            return False
        places = [file.number("H", vtable + 6), file.number("H", vtable + 8)]
        table_size = file.number("H", vtable + 2)
    except FormatError:
        return False
    return all(4 <= place <= table_size - 4 for place in places) and root + table_size <= size


def decode(content: bytes) -> FlatGraph:
    file = _File(content)
    root = _Table(file, file.target(0))
    graph = FlatGraph(losses=root.texts(6), training=root.text(7) or None)
    names: dict[tuple[int, int], str] = {}
    for table in root.tables(1):
        variable = _variable(table)
        if not variable.name or variable.name in graph.variables:
            raise FormatError(f"the name {variable.name!r} does not tell one variable")
        graph.variables[variable.name] = variable
        names[_pair(table.table(0))] = variable.name
    nodes = root.tables(2)
    outputs = [table.texts(15) for table in nodes]
    for table, made in zip(nodes, outputs, strict=True):
        for index, name in enumerate(made):
            names.setdefault((table.number(0, "i"), index), name)
    graph.nodes = [_node(table, made, names) for table, made in zip(nodes, outputs, strict=True)]
    for table in root.tables(8):
        keys, arrays = table.texts(1), [*map(_array, table.tables(2))]
        if len(keys) != len(arrays):
            raise FormatError(f"the updater state has {len(arrays)} arrays for the names {keys}")
        graph.slots[table.text(0)] = dict(zip(keys, arrays, strict=True))
    return graph


def _pair(table: _Table) -> tuple[int, int]:
    return table.number(0, "i"), table.number(1, "i")


def _variable(table: _Table) -> FlatVariable:
    name, kind = table.text(1), table.number(6, "B")
    if kind >= len(KINDS):
        raise FormatError(f"the variable {name!r} is of the unknown kind {kind}")
    sizes = table.numbers(3, "q")
    if len(sizes) > MOST_AXES:
        raise FormatError(f"the variable {name!r} has {len(sizes)} axes")
    shape = tuple(n if n > 0 else None for n in sizes) if table.has(3) else None
    variable = FlatVariable(name, KINDS[kind], TYPES.get(table.number(2, "b")), shape)
    variable.after = table.texts(7)
    if sizes == (_ANY_SIZE,):
        variable.shape = None
    if variable.kind in ("variable", "constant"):
        try:
            variable.array = _array(table.table(4))
        except FormatError as error:
            raise FormatError(f"in the variable {name!r}, {error}") from None
    return variable


def _node(table: _Table, outputs: list[str], names: dict[tuple[int, int], str]) -> FlatNode:
    name, pairs = table.text(1), [*map(_pair, table.tables(6))]
    if not all(pair in names for pair in pairs):
        raise FormatError(f"the op {name!r} reads a variable that is not there")
    return FlatNode(
        name,
        table.text(16),
        [names[pair] for pair in pairs],
        outputs,
        ints=table.numbers(9, "q"),
        floats=table.numbers(8, "d"),
        flags=table.numbers(10, "?"),
        axes=table.numbers(11, "i"),
        scalar=_array(table.table(18)) if table.has(18) else None,
        dtypes=table.numbers(22, "b"),
        properties={entry.text(0): _property(entry) for entry in table.tables(4)},
        after=table.texts(19),
        family=table.number(2, "b"),
        number=table.number(3, "q"),
    )


def _property(table: _Table) -> Any:
    kinds = [(5, "?"), (1, "i"), (2, "q"), (3, "d")]
    found = [*(table.numbers(*kind) for kind in kinds), tuple(table.texts(6))]
    values = next(filter(None, found), ())
    return values if table.numbers(7, "i") else next(iter(values), None)


def _array(table: _Table) -> Array:
    """A view of the file's bytes, which may be big-endian."""
    info, code, data = table.numbers(0, "q"), table.number(2, "b"), table.data(1)
    rank = info[0] if info else -1
    if not 0 <= rank <= MOST_AXES or len(info) < 2 * rank + 4:
        raise FormatError(f"an array of rank {rank} has {len(info)} numbers for its shape")
    if code not in TYPES:
        raise UnsupportedError(f"arrays of ND4J's type number {code}")
    dtype, shape, strides = TYPES[code], info[1 : rank + 1], info[rank + 1 : 2 * rank + 1]
    if min(shape, default=0) < 0 or math.prod(n or 1 for n in shape) >= 2**48:
        raise FormatError(f"an array has the shape {shape}")
    if dtype == TEXT:
        return np.empty(0, TEXT)  # No op that we read looks at text.
    if 0 in shape or (not rank and info[1] & EMPTY):
        return np.empty(shape or 0, dtype)
    strides = tuple(stride if n > 1 else 0 for n, stride in zip(shape, strides, strict=True))
    count = len(data) // dtype.itemsize
    last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if min(strides, default=0) < 0 or max(last + 1, math.prod(shape)) > count:
        raise FormatError(f"an array of shape {shape} has only {count} values")
    order: Any = ">" if table.number(3, "b") == 1 else "<"
    values: Array
    if dtype.kind == "b":
        values = np.frombuffer(data, np.uint8) != 0
    elif dtype.name == "bfloat16":  # It has no big-endian form.
        values = np.frombuffer(data, f"{order}u2", count).astype(np.uint16).view(dtype)
    else:
        values = np.frombuffer(data, dtype.newbyteorder(order), count)
    steps = [stride * dtype.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(values, shape, steps, writeable=False)
