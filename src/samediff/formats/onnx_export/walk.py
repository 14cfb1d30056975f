"""Going through a graph's inference path, node by node."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.onnx_export import control, rules
from samediff.formats.onnx_export.wires import Builder, Wire
from samediff.graph.model import Body, Node, Value, order, substitute
from samediff.graph.store import Store
from samediff.ops.table import plain

KEY = "<a random key>"
"""The name of what stands for keys. Nothing makes it, since the rules that draw do not read it."""

_Env = ChainMap[Value, Wire]
_MOST_NAMED = 5


class Walk:
    def __init__(self, g: Builder, store: Store) -> None:
        self._g, self._store, self._top = g, store, _Env()
        self._refused: dict[tuple[str, str], dict[str, None]] = {}

    def results(self, targets: Sequence[Value]) -> list[Wire]:
        self._run(order(targets), self._top)
        return [self._wire(self._top, value) for value in targets]

    def problems(self) -> Iterator[str]:
        for (op, reason), places in self._refused.items():
            names = ", ".join(map(repr, [*places][:_MOST_NAMED]))
            more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
            yield f"{op}, at {names}{more}: {reason}."

    def _wire(self, env: _Env, value: Value) -> Wire:
        if value not in env:
            is_written = value.is_stored and value.dtype.kind != "c"
            self._top[value] = (
                self._g.constant(self._store.read(value), name=value.name)
                if is_written
                else Wire(self._g, value.name, value.dtype, value.shape)
            )
        return env[value]

    def _run(self, nodes: Iterable[Node], env: _Env) -> None:
        for node in nodes:
            self._g.stem = "".join(node.outputs[0].name.rpartition("/")[:2])
            try:
                made = zip(node.outputs, self._node(node, env), strict=True)
                env.update({value: y.cast(value.dtype).shaped(value.shape) for value, y in made})
            except UnsupportedError as error:  # What reads its results takes them for inputs.
                self._refused.setdefault((node.op, str(error)), {})[node.outputs[0].name] = None

    def _node(self, node: Node, env: _Env) -> Sequence[Wire]:
        inputs = [*substitute(node.inputs, partial(self._wire, env))]
        bodies = [partial(self._body, body, env) for body in node.bodies]
        match node.op:
            case "training":
                return [self._g.constant(False)]
            case "key" | "random.fold_in":
                return [Wire(self._g, KEY, node.outputs[0].dtype)]
            case "gradient":
                raise UnsupportedError("the file holds inference only. Choose other `outputs`")
            case "call":
                return bodies[0](inputs)
            case "cond":
                return control.branch(inputs[0], *bodies)
            case "while_loop":
                return control.loop(inputs, bodies[0], bodies[1], node.attributes["max_turns"])
            case "scan":
                count, reverse = node.attributes["carried"], node.attributes["reverse"]
                return control.scan(inputs[:count], inputs[count:], bodies[0], reverse)

        def setting(key: str, value: Value) -> Any:
            x = self._wire(env, value)
            return x if x.value is None else plain(x.value, key, node.op)

        settings = {k: substitute(v, partial(setting, k)) for k, v in node.attributes.items()}
        return rules.apply(self._g, node, inputs, settings)

    def _body(self, body: Body, env: _Env, arguments: list[Wire]) -> list[Wire]:
        pairs = zip(body.params, arguments, strict=True)
        inner = env.new_child({value: x.shaped(value.shape) for value, x in pairs})
        self._run(body.nodes(), inner)
        return [self._wire(inner, value) for value in body.results]
