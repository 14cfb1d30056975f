"""A graph's contents, and adding to them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from samediff import kernels
from samediff.arrays import Array
from samediff.errors import ConfigError, ShapeError
from samediff.graph import intake
from samediff.graph.model import Body, Kind, Node, Shape, Value, check_nesting, enclosing, values_in
from samediff.graph.shapes import infer
from samediff.graph.store import Store
from samediff.ops.table import DEFAULT_FLOAT, Op, is_float, is_number

Type = tuple[np.dtype[Any], Shape]


class Graph:
    """Named values. Its nodes are those that they point to."""

    def __init__(self, floats: np.dtype[Any]) -> None:
        kernels.start()
        self.floats = floats
        """The dtype of the floats that nothing else gives one."""
        self.values: dict[str, Value] = {}
        self.bodies: dict[Body, None] = {}
        """Each comes after those that it uses."""
        self.losses: tuple[Value, ...] = ()
        self.updates: dict[Value, Value] = {}
        """For some constants, what each training step sets them to."""
        self.store = Store()
        self.streams = 0
        self.edits = 0
        """Counts the changes that outdate compiled code. Adding is not one."""
        self.scope: Body | None = None
        self.prefix = ""
        self.like_arrays = False
        """Whether variables stand in for arrays, in a layer's code. Then `shape` has variables for
        unknown sizes, and `dot` and the defaults of `training` and `dtype` are as on arrays."""
        self.on_node: Callable[[Node], None] = lambda node: None
        self._numbers: Counter[str] = Counter()
        self._added: list[Value] | None = None

    # Names

    def new_name(self, name: object) -> str:
        """A name that the user chose, within the current name scope."""
        if not isinstance(name, str) or not name:
            raise ConfigError(f"A name must be text that is not empty, but got {name!r}.")
        if (full := self.prefix + name) in self.values:
            raise ConfigError(
                f"There already is a {self.values[full].kind} named {full!r}. "
                "Choose another name, or add it `with sd.name_scope(...)`."
            )
        return full

    def automatic_name(self, stem: str) -> str:
        """A name with a number, which leaves the plain word to the user."""
        stem = self.prefix + stem
        while True:
            self._numbers[stem] += 1
            if (name := f"{stem}_{self._numbers[stem]}") not in self.values:
                return name

    # Values

    def register(self, value: Value) -> Value:
        if value.name in self.values:
            value.name = self.automatic_name(value.name.removeprefix(self.prefix))
        self.values[value.name] = value
        if self._added is not None:
            self._added.append(value)
        return value

    def add_stored(self, name: str, kind: Kind, array: Array) -> Value:
        value = self.register(Value(name, kind, array.dtype, array.shape))
        self.store.write(value, array)
        return value

    def as_value(self, given: Any, floats: np.dtype[Any] | None = None) -> Value:
        """`given`, or else a new constant that holds it. Floats become `floats`."""
        if isinstance(given, Value):
            return self.visible(given)
        array = intake.new_array(given, "a constant", floats or self.floats)
        if floats is not None and is_float(array.dtype):
            array = array.astype(floats)
        return self.add_stored(self.automatic_name("constant"), "constant", array)

    def visible(self, value: Value) -> Value:
        """`value`, if it can be read where the graph is now being built."""
        if value.scope is not None and value.scope not in enclosing(self.scope):
            raise ConfigError(
                f"{value.name!r} belongs to a branch, a loop or a function, and exists only in "
                "there. Return it from that Python function, and use the result."
            )
        return value

    # Nodes

    def add_op(
        self, entry: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]
    ) -> Value | tuple[Value, ...]:
        """Add an op of the table. Arrays among `inputs` become constants."""
        with self.all_or_nothing():
            node = Node(entry.name, self._tensors(entry, inputs), dict(attributes))
            if node.attributes.get("training", False) is None:
                node.attributes["training"] = self.like_arrays or self.training()
            if attributes.get("dtype") is DEFAULT_FLOAT:
                node.attributes["dtype"] = "float32" if self.like_arrays else self.floats.name
            for value in node.known:
                self.visible(value)
            types, several = infer(node, self.store.read)
            has_width = any(value.is_inexact for value in values_in(node.inputs))
            if not has_width and not attributes.get("dtype"):
                types = [(self._default(dtype), shape) for dtype, shape in types]
            outputs = self.add_node(node, types)
        return outputs if several else outputs[0]

    def add_node(self, node: Node, types: Sequence[Type]) -> tuple[Value, ...]:
        first = self.automatic_name(node.op.rpartition(".")[2].rstrip("_"))
        names = [first, *(f"{first}:{index}" for index in range(1, len(types)))]
        with self.all_or_nothing():
            node.outputs = tuple(
                self.register(Value(name, "array", *kind, node, self.scope))
                for name, kind in zip(names, types, strict=False)
            )
            if self.scope is None:
                self.on_node(node)
        return node.outputs

    def key(self, stream: int | None = None) -> Value:
        node = Node("key", attributes={"stream": self.new_stream() if stream is None else stream})
        return self.add_node(node, [(np.dtype(np.uint32), (2,))])[0]

    def training(self) -> Value:
        return self.add_node(Node("training"), [(np.dtype(bool), ())])[0]

    def new_stream(self) -> int:
        """A number for random draws that no other node has."""
        self.streams += 1
        return self.streams - 1

    def add_body(
        self, types: Sequence[Type], build: Callable[[Sequence[Value]], Sequence[Value]]
    ) -> Body:
        """A body with parameters of these types, whose results `build` computes from them."""
        check_nesting(len([*enclosing(self.scope)]))
        body = self.scope = Body(self.scope)
        try:
            body.params = tuple(
                self.register(Value(self.automatic_name("argument"), "array", *kind, None, body))
                for kind in types
            )
            body.results = tuple(build(body.params))
        finally:
            self.scope = body.parent
        body.settle()
        self.bodies[body] = None
        return body

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block raises, take back what it added."""
        outer = self._added
        added = self._added = [] if outer is None else outer
        values, bodies = len(added), len(self.bodies)
        try:
            yield
        except BaseException:
            self.discard(added[values:])
            del added[values:]
            self.bodies = dict.fromkeys(list(self.bodies)[:bodies])
            raise
        finally:
            self._added = outer

    def discard(self, values: Sequence[Value]) -> None:
        for value in values:
            self.values.pop(value.name, None)
            self.updates.pop(value, None)
            self.store.forget(value)
        self.losses = tuple(loss for loss in self.losses if self.holds(loss))

    def holds(self, value: Value) -> bool:
        return self.values.get(value.name) is value

    def _tensors(self, entry: Op, inputs: Sequence[Any]) -> tuple[Any, ...]:
        floats = [x for x in inputs if isinstance(x, Value) and is_float(x.dtype)]
        if other := next((x for x in floats if x.dtype != floats[0].dtype), None):
            raise ShapeError(
                f"{entry.name} needs floats of one width, but got {floats[0]!r} and {other!r}. "
                f'Create both with the same dtype, or call .astype("{floats[0].dtype}").'
            )
        dtype = floats[0].dtype if floats else self.floats
        tensors = [x if x is None or is_number(x) else self.as_value(x, dtype) for x in inputs]
        for place, name in enumerate(entry.signature.parameters):
            if name == "key" and place < len(tensors) and tensors[place] is None:
                tensors[place] = self.key()
        return tuple(tensors)

    def _default(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        if dtype.kind == "c":
            return intake.complex_of(self.floats)
        return self.floats if is_float(dtype) else dtype
