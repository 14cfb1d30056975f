"""A graph rebuilt from the ops, branches and loops that DL4J has."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from samediff import ops
from samediff.errors import SameDiffError, UnsupportedError
from samediff.formats.flat_graph.emitters import DRAW, EMITTERS
from samediff.formats.flat_graph.rules import RULES, tools
from samediff.formats.flat_graph.schema import TRAINING
from samediff.graph import SameDiff, SDVariable, gradients
from samediff.graph.model import Body, Node, Shape, Value, order, substitute
from samediff.ops.table import (
    MISFITS,
    OPS,
    Op,
    Tensor,
    _bound,
    apply,
    is_float,
    is_symbolic,
    leaves,
    plain,
)

MOST_UNROLLED = 256
"""A `scan` of a known length up to this is written turn by turn, which DL4J can differentiate."""

_Env = ChainMap[Value, Any]


class Simple(SameDiff):
    """A graph that replaces each op, as it is added, by what the rules make of it."""

    def __init__(self, dtype: str) -> None:
        super().__init__(dtype=dtype, seed=0)
        self.floats = dtype
        """The type that the op being replaced makes of integers."""
        self.reaches_loss = False
        self._moving: set[Value] = set()

    def learns(self, x: SDVariable) -> bool:
        return self.reaches_loss and (x.kind == "variable" or x._value in self._moving)

    def native(self, name: str, *inputs: Tensor, **attributes: Any) -> Tensor:
        """Add an op as it is."""
        return self._as_it_is(OPS[name], *_bound(OPS[name], inputs, attributes))

    def uniform(self, shape: Sequence[Any], dtype: str) -> Tensor:
        """Numbers from 0 to 1.

        DL4J seeds each such op from the clock, so two often draw the same. Each therefore drops
        another number of its first draws.
        """
        skipped = self._graph.new_stream()
        sizes = (tools.product(shape) + skipped,)
        draws = self._shaped(Node(DRAW, (), {"shape": self._unwrapped(sizes)}), dtype, sizes)
        return draws[skipped:].reshape([*shape])

    def _add_op(self, op: Op, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Tensor:
        if rule := RULES.get(op.name):
            results = rule(*self._tensors(inputs), **attributes)
            if results is not NotImplemented:
                return results
        if op.name not in EMITTERS:
            raise UnsupportedError("")
        return self._as_it_is(op, inputs, attributes)

    def _as_it_is(self, op: Op, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Tensor:
        sizes = attributes.get("shape", attributes.get("size"))
        if isinstance(sizes, tuple) and (any(map(is_symbolic, sizes)) or inputs[0].shape is None):
            node = Node(op.name, self._unwrapped(inputs), self._unwrapped(dict(attributes)))
            results = self._shaped(node, inputs[0].dtype, sizes)  # Inferring it is guesswork.
        else:
            results = super()._add_op(op, inputs, attributes)
        if any(
            x.kind == "variable" or x._value in self._moving for x in filter(is_symbolic, inputs)
        ):
            self._moving.update(y._value for y in jax.tree.leaves(results) if is_float(y.dtype))
        return results

    def _shaped(self, node: Node, dtype: Any, sizes: Sequence[Any]) -> SDVariable:
        shape = tuple(None if is_symbolic(n) or n < 0 else n for n in sizes)
        return self._variable(self._graph.add_node(node, [(np.dtype(dtype), shape)])[0])

    def _tensors(self, inputs: Sequence[Tensor]) -> list[Any]:
        """A rule gets variables in place of arrays and numbers."""
        dtypes = [x.dtype for x in inputs if is_symbolic(x) and x.dtype != bool]
        floats = next(filter(is_float, dtypes), np.dtype(self.floats))

        def variable(x: Any) -> SDVariable:
            array = np.asarray(x)
            if type(x) is int and dtypes:
                array = array.astype(next(filter(is_float, dtypes), dtypes[-1]))
            return self._variable(self._graph.as_value(array, floats))

        return [x if x is None or is_symbolic(x) else variable(x) for x in inputs]

    def scan(
        self, body: Callable[[Any, Any], Any], state: Any, sequences: Any, *, reverse: bool = False
    ) -> tuple[Any, Any]:
        xs = jax.tree.leaves(sequences)
        length = next((x.shape[0] for x in xs if x.shape and x.shape[0]), None)
        if length is None or length > MOST_UNROLLED:
            return self._loop_over(body, state, sequences, reverse)
        outputs, step = [], -1 if reverse else 1
        for turn in range(length)[::step]:
            state, y = body(state, jax.tree.map(lambda x, turn=turn: x[turn], sequences))
            outputs.append(y)
        return state, jax.tree.map(lambda *ys: ops.base.stack(*ys), *outputs[::step])

    def _loop_over(self, body: Any, state: Any, sequences: Any, reverse: bool) -> tuple[Any, Any]:
        self.reaches_loss = False  # No gradient passes a loop, so the plainest ops will do.
        length = jax.tree.leaves(sequences)[0].length(0)
        _, first = body(state, jax.tree.map(lambda x: x[0], sequences))
        room = jax.tree.map(lambda y: tools.full(y, [length, *tools.sizes(y)]), first)

        def turn(count: Tensor, state: Any, outputs: Any) -> Any:
            place = length - 1 - count if reverse else count
            state, y = body(state, jax.tree.map(lambda x: x[place], sequences))
            written = jax.tree.map(
                lambda rows, row: ops.base.scatter(rows, place[None], row[None]), outputs, y
            )
            return count + 1, state, written

        start = tools.constant(length, 0), state, room
        _, state, outputs = self.while_loop(lambda count, *_: count < length, turn, start)
        return state, outputs


class Simplified:
    """The graph `source` as a `Simple` one, in which `env` has each value outside its bodies."""

    def __init__(self, source: SameDiff) -> None:
        self._source = graph = source._graph
        self.sd = Simple(source.dtype)
        self.env: _Env = ChainMap()
        self._lacking: dict[str, None] = {}
        self.flag = self.sd.placeholder(TRAINING, (), "bool")
        self._to_loss = gradients.sources(graph.losses)
        tops = [value for value in graph.values.values() if value.scope is None]
        for value in (value for value in tops if value.kind != "array"):
            self.env[value] = self._given(value)
        self._run(order(tops), self.env)
        if self._lacking:
            raise UnsupportedError(
                f"A .fb file cannot hold {', '.join(self._lacking)}, since DL4J 1.0.0-M2.1 lacks "
                "a sound way to compute that. Remove it, or save a .samediff file."
            )

    def _given(self, value: Value) -> SDVariable:
        if value.dtype.kind == "c":
            self._lacking[f"the complex numbers of {value.name!r}"] = None
        name, graph = self.sd._graph.automatic_name("given"), self.sd._graph
        if value.is_stored:
            return self.sd._variable(
                graph.add_stored(name, value.kind, self._source.store.read(value))
            )
        return self.sd.placeholder(name, value.shape, value.dtype)

    def _run(self, nodes: Iterable[Node], env: _Env) -> None:
        for node in nodes:
            first = node.outputs[0]
            if first.scope is None:
                self.sd.reaches_loss = not self._to_loss.isdisjoint(node.outputs)
            self.sd.floats = first.dtype.name if is_float(first.dtype) else self.sd.dtype
            try:
                with self.sd.name_scope(first.name.replace(":", "_")):
                    results = self._node(node, env)
            except (SameDiffError, *MISFITS) as error:
                form = error if isinstance(error, UnsupportedError) else f"as {first.name!r} has it"
                self._lacking[f"{node.op} {form}".strip()] = None
                stand_in = partial(self.sd._graph.add_node, Node("lacking"))
                results = self.sd._wrapped(stand_in([(y.dtype, y.shape) for y in node.outputs]))
            for value, y in zip(node.outputs, jax.tree.leaves(results), strict=True):
                env[value] = y if node.op in KEYS else self._as_declared(y, value)
            for waited in (env[value] for value in node.after):
                env[first] = self._after(env[first], waited)

    def _as_declared(self, y: SDVariable, value: Value) -> SDVariable:
        y = y.astype(value.dtype)
        y._value.shape = _sharpest(y.shape, value.shape)
        return y

    def _after(self, y: SDVariable, waited: SDVariable) -> SDVariable:
        """DL4J runs only what a result is computed from."""
        done = waited.rank() >= 0
        return y & done if y.dtype == bool else y * done.astype(y.dtype)

    def _node(self, node: Node, env: _Env) -> Any:
        inputs, sd = substitute(node.inputs, env.__getitem__), self.sd
        bodies = [partial(self._body, body, env) for body in node.bodies]
        if node.op == "key":
            return sd._variable(sd._graph.as_value(np.zeros(2, np.int64)))
        if node.op == "training":
            return self.flag
        if node.op == "call":
            return bodies[0](*inputs)
        if node.op == "cond":
            return self._cond(inputs[0], *bodies)
        if node.op == "while_loop":
            sd.reaches_loss = False
            return sd.while_loop(
                bodies[0], bodies[1], inputs, max_turns=node.attributes["max_turns"]
            )
        if node.op == "scan":
            count = node.attributes["carried"]

            def turn(state: Any, items: Any) -> Any:
                results = bodies[0](*state, *items)
                return results[:count], results[count:]

            return sd.scan(turn, inputs[:count], inputs[count:], reverse=node.attributes["reverse"])
        if node.op not in OPS or any(y.dtype.kind == "c" for y in (*node.outputs, *node.reads)):
            raise UnsupportedError("")
        setting = partial(self._setting, env)
        attributes = {key: substitute(item, setting) for key, item in node.attributes.items()}
        if not any(map(is_symbolic, leaves((*inputs, *attributes.values())))):
            if "key" in OPS[node.op].signature.parameters:
                return sd._add_op(OPS[node.op], inputs, attributes)
            results = apply(OPS[node.op], inputs, attributes)
            return jax.tree.map(lambda y: sd._variable(sd._graph.as_value(y)), results)
        return apply(OPS[node.op], inputs, attributes)

    def _setting(self, env: _Env, value: Value) -> Any:
        if value.kind == "constant" and value not in self._source.updates:
            return plain(self._source.store.read(value), value.name, "a setting")
        return env[value]

    def _body(self, body: Body, env: _Env, *arguments: Any) -> tuple[Any, ...]:
        inner = env.new_child(dict(zip(body.params, arguments, strict=True)))
        self._run(body.nodes(), inner)
        return tuple(inner[value] for value in body.results)

    def _cond(self, condition: SDVariable, true: Any, false: Any) -> Any:
        if condition is not self.flag:
            return self.sd.cond(condition.reshape(()), true, false)
        # DL4J cannot differentiate a branch. So both are computed, and the flag picks one.
        pairs, place = zip(false(), true(), strict=True), condition.astype("int64")
        return [a if a is b else ops.base.stack(a, b)[place] for a, b in pairs]


KEYS = ("key", "random.fold_in")
"""Their results stand for nothing, since DL4J draws from a generator of its own."""


def _sharpest(a: Shape, b: Shape) -> Shape:
    if a is None or b is None or len(a) != len(b):
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b, strict=True))
