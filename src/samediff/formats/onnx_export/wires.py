"""Adding ONNX's nodes. What is constant is worked out at once, and nothing is added twice."""

import dataclasses
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.onnx_export.precision import computed_in
from samediff.graph.model import Shape

OPSET = 19
LAST = 2**63 - 1
"""The end of a slice that goes all the way."""

_TESTS = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"}
_EXACT = {*_TESTS, "Add", "Sub", "Mul", "Neg", "Abs", "Max", "Min", "And", "Or", "Not", "Where"}
_ELEMENT_WISE = {
    *(*_EXACT, "Cast", "Clip", "Div", "Elu", "Erf", "Exp", "HardSigmoid", "LeakyRelu", "Log"),
    *("Pow", "Reciprocal", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Sqrt", "Tanh"),
}
_FOLDED = {
    *(*_EXACT, "Cast", "Concat", "Div", "Gather", "Mod", "ReduceProd", "ReduceSum", "Reshape"),
    *("Slice", "Sqrt", "Squeeze", "Unsqueeze", "Expand", "Range", "Ceil", "Floor", "Tile"),
}
_SMALL = 256
_OPERANDS = {
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "Tile", "TopK", "CumSum"), (0,)),
    **dict.fromkeys(("ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean"), (0,)),
    **dict.fromkeys(("Pad", "ScatterElements"), (0, 2)),
    "Where": (1, 2),
    "Resize": (0,),
    "NonMaxSuppression": (0, 1),
    "Trilu": (0,),
}
"""The inputs that hold the data, where others hold indices, sizes or a condition."""


@dataclass(frozen=True, eq=False)
class Wire:
    """A tensor of the file. A number in arithmetic with it takes its type."""

    g: "Builder"
    name: str
    dtype: np.dtype[Any]
    shape: Shape = None
    """Known for the inputs of a rule, and seldom for what the rule makes of them."""
    value: Array | None = None
    turned: "tuple[Wire, tuple[int, ...]] | None" = None
    """What it is a transpose of. Layouts change around each image op, and most changes cancel."""

    @property
    def sizes(self) -> tuple[int | None, ...]:
        if self.shape is None:
            raise UnsupportedError("the number of axes of an input is unknown. State its shape")
        return self.shape

    @property
    def fixed_sizes(self) -> tuple[int, ...]:
        if None in self.sizes:
            raise UnsupportedError("the sizes of its weights are unknown. State them")
        return tuple(size or 0 for size in self.sizes)

    @property
    def rank(self) -> int:
        return len(self.sizes)

    def shaped(self, shape: Shape) -> "Wire":
        return self if self.value is not None else dataclasses.replace(self, shape=shape)

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Wire":
        return self.g.op(operator, self, *others, **attributes)

    def cast(self, dtype: Any) -> "Wire":
        if self.dtype == (dtype := np.dtype(dtype)):
            return self
        return self.op("Cast", to=_code(dtype), dtype=dtype).shaped(self.shape)

    def transpose(self, axes: Iterable[int]) -> "Wire":
        axes = tuple(map(int, axes))
        shape = self.shape and tuple(self.shape[axis] for axis in axes)
        if self.value is not None:
            return self.g.constant(self.value.transpose(axes), name=self.name)
        x, before = self.turned or (self, range(len(axes)))
        if (axes := tuple(before[axis] for axis in axes)) == tuple(range(len(axes))):
            return x.shaped(shape)
        return dataclasses.replace(x.op("Transpose", perm=axes), shape=shape, turned=(x, axes))

    def size(self, axis: int) -> "int | Wire":
        """The size of an axis: a number, or else a vector that holds one."""
        if self.shape and (known := self.shape[axis]) is not None:
            return known
        if self.turned:
            return self.turned[0].size(self.turned[1][axis])
        return self.op("Shape", start=axis, end=axis + 1 or LAST, dtype="int64").shaped((1,))

    def dims(self) -> "Wire":
        """All sizes, as a vector."""
        if self.shape is not None and None not in self.shape:
            return self.g.constant(self.shape, "int64")
        return self.op("Shape", dtype="int64")

    def reshape(self, *sizes: Any) -> "Wire":
        return self.op("Reshape", sizes, allowzero=1)

    def expand(self, *sizes: Any) -> "Wire":
        return self.op("Expand", sizes)

    def unsqueeze(self, *axes: int) -> "Wire":
        return self.op("Unsqueeze", axes) if axes else self

    def squeeze(self, *axes: int) -> "Wire":
        return self.op("Squeeze", axes) if axes else self

    def slice(self, axis: int, start: Any, stop: Any, step: Any = 1) -> "Wire":
        return self.op("Slice", [start], [stop], [axis], [step])

    def where(self, if_true: Any, if_false: Any) -> "Wire":
        return self.op("Where", if_true, if_false)

    def __add__(self, other: Any) -> "Wire":
        return self.g.op("Add", self, other)

    def __sub__(self, other: Any) -> "Wire":
        return self.g.op("Sub", self, other)

    def __rsub__(self, other: Any) -> "Wire":
        return self.g.op("Sub", other, self)

    def __mul__(self, other: Any) -> "Wire":
        return self.g.op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Wire":
        return self.g.op("Div", self, other)

    def __mod__(self, other: Any) -> "Wire":
        return self.g.op("Mod", self, other)

    def __rmod__(self, other: Any) -> "Wire":
        return self.g.op("Mod", other, self)

    def __floordiv__(self, other: Any) -> "Wire":
        return self.op("Sub", self % other).op("Div", other)

    def __lt__(self, other: Any) -> "Wire":
        return self.g.op("Less", self, other)

    def __gt__(self, other: Any) -> "Wire":
        return self.g.op("Greater", self, other)

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None


class Builder:
    def __init__(self, reserved: Iterable[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.stem = ""
        """What new names start with."""
        self.narrowed: set[str] = set()
        """The operators that compute float64 values in float32."""
        self.draws = False
        self._taken, self._numbers = set(reserved), Counter[str]()
        self._made = ChainMap[Any, list[Wire]]()
        self._small: dict[Any, Wire] = {}

    def constant(self, value: Any, dtype: Any = None, *, name: str = "constant") -> Wire:
        array = np.asarray(value)
        if (array := array.astype(dtype or array.dtype, copy=False)).dtype.kind == "c":
            raise UnsupportedError("ONNX computes on real numbers only")
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= _SMALL else object()
        if key not in self._small:
            self.constants[name := self._name(name)] = array
            self._small[key] = Wire(self, name, array.dtype, array.shape, array)
        return self._small[key]

    def wire(self, item: Any, dtype: Any) -> Wire:
        return item.cast(dtype) if isinstance(item, Wire) else self.constant(item, dtype)

    def ints(self, items: Any) -> Wire:
        """One vector, from numbers and from wires that hold one number or several."""
        items = items if isinstance(items, list | tuple) else [items]
        if not any(isinstance(item, Wire) for item in items):
            return self.constant(items, "int64")
        wires = (self.wire(x if isinstance(x, Wire) else [x], "int64") for x in items)
        parts = [x if x.shape and x.rank == 1 else x.reshape(-1) for x in wires]
        return self.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def arange(self, count: Any) -> Wire:
        return self.op("Range", 0, self.wire(count, "int64").reshape(), 1)

    def op(self, operator: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Wire:
        """An input is a wire, a number, None, or a list or tuple for `ints`."""
        return self.several(operator, inputs, [dtype], **attributes)[0]

    def several(
        self, operator: str, inputs: Sequence[Any], dtypes: Sequence[Any], **attributes: Any
    ) -> list[Wire]:
        """A result whose type is None has that of the operands."""
        places = _OPERANDS.get(operator, range(len(inputs)))
        given = [x for n, x in enumerate(inputs) if n in places and isinstance(x, Wire)]
        own = given[0].dtype
        wide = computed_in(operator, own)
        if own == np.float64 and wide == np.float32:
            self.narrowed.add(operator)

        def taken(place: int, x: Any) -> Any:
            if x is None or isinstance(x, list | tuple):
                return x if x is None else self.ints(x)
            is_widened = place in places and wide != own
            return x if isinstance(x, Wire) and not is_widened else self.wire(x, wide)

        wires = [taken(place, x) for place, x in enumerate(inputs)]
        dtypes = [bool] if operator in _TESTS else dtypes
        types = [np.dtype(wide if dtype is None else dtype) for dtype in dtypes]
        if operator in _ELEMENT_WISE and (unturned := self._unturned(wires)):
            results = [
                self._add(operator, unturned[0], types, attributes)[0].transpose(unturned[1])
            ]
        else:
            results = self._add(operator, wires, types, attributes)
        return [y.cast(own) if t is None else y for y, t in zip(results, dtypes, strict=True)]

    def subgraph(
        self, dtypes: Sequence[Any], build: Callable[[list[Wire]], Sequence[Wire]]
    ) -> tuple[onnx.GraphProto, list[np.dtype[Any]]]:
        """The body of a branch or a loop, and the types of its results."""
        outer, self.nodes, self._made = self.nodes, [], self._made.new_child()
        try:
            params = [Wire(self, self._name("argument"), np.dtype(dtype)) for dtype in dtypes]
            made = build(params)
            names = [self._name("result") for _ in made]
            pairs = [*zip(made, names, strict=True)]
            self.nodes += [helper.make_node("Identity", [y.name], [name]) for y, name in pairs]
            body = helper.make_graph(
                needed(self.nodes, names)[0],
                self._name("body"),
                [declaration(x.name, x.dtype, None) for x in params],
                [declaration(name, y.dtype, None) for y, name in pairs],
            )
            return body, [y.dtype for y in made]
        finally:
            self.nodes, self._made = outer, self._made.parents

    def _unturned(self, wires: Sequence[Wire]) -> tuple[list[Wire], tuple[int, ...]] | None:
        """The operands as they were before a transpose, if all but the constants had the same."""
        turns = {x.turned and x.turned[1] for x in wires if x.value is None}
        if len(turns) != 1 or (axes := turns.pop()) is None:
            return None
        if any(x.value is not None and x.rank > len(axes) for x in wires):
            return None

        def before(x: Wire) -> Wire:
            if x.turned or not x.shape:
                return x.turned[0] if x.turned else x
            return self.constant(np.array(x.value, ndmin=len(axes))).transpose(np.argsort(axes))

        return [*map(before, wires)], axes

    def _add(
        self, operator: str, wires: Sequence[Wire | None], types: Sequence[Any], attributes: Any
    ) -> list[Wire]:
        inputs = ["" if x is None else x.name for x in wires]
        self.draws |= (draws := operator.startswith("Random"))
        is_unique = draws or operator in ("If", "Loop", "Scan")
        key = object() if is_unique else (operator, *inputs, repr(attributes), len(types))
        if key not in self._made:
            names = [self._name(self.stem + operator) for _ in types]
            node = helper.make_node(operator, inputs, names, names[0], **attributes)
            if (value := _folded(node, wires)) is not None:
                self._made[key] = [self.constant(value, types[0], name=f"{names[0]}_value")]
            else:
                self.nodes.append(node)
                self._made[key] = [Wire(self, *pair) for pair in zip(names, types, strict=True)]
        return self._made[key]

    def _name(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._numbers[stem] += 1
            name = f"{stem}_{self._numbers[stem]}"
        self._taken.add(name)
        return name


def _folded(node: onnx.NodeProto, wires: Sequence[Wire | None]) -> Any:
    """The result of a node that reads only constants, unless it is larger than they are."""
    values: dict[str, Any] = {x.name: x.value for x in wires if x is not None}
    if node.op_type not in _FOLDED or any(value is None for value in values.values()):
        return None
    with np.errstate(all="ignore"):
        results: Any = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, values)
    most = max(_SMALL, sum(values[name].size for name in node.input if name))
    return results[0] if results[0].size <= most else None


def _code(dtype: np.dtype[Any]) -> int:
    if dtype.kind == "c":
        raise UnsupportedError("ONNX computes on real numbers only")
    is_bfloat16 = dtype.name == "bfloat16"
    return onnx.TensorProto.BFLOAT16 if is_bfloat16 else helper.np_dtype_to_tensor_dtype(dtype)


def declaration(name: str, dtype: np.dtype[Any], shape: Any) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _code(dtype), shape)


def needed(
    nodes: Sequence[onnx.NodeProto], results: Iterable[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that `results` need, and all names that those read."""
    read, kept = set(results), []
    for node in reversed(nodes):
        if not read.isdisjoint(node.output):
            kept.append(node)
            read.update(node.input)
            for body in (attribute.g for attribute in node.attribute):
                read |= needed(body.node, (y.name for y in body.output))[1]
    return kept[::-1], read
