"""From a `SameDiff` to a `FlatGraph`."""

import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from samediff import ops
from samediff.errors import UnsupportedError
from samediff.formats.flat_graph import training
from samediff.formats.flat_graph.emitters import EMITTERS, NO_GRADIENT, waiting
from samediff.formats.flat_graph.schema import TRAINING, UPDATE, FlatGraph, FlatNode
from samediff.formats.flat_graph.simplify import KEYS, Simplified
from samediff.formats.flat_graph.wires import Scope, Wire, Wiring
from samediff.graph import SameDiff
from samediff.graph.model import Body, Node, Value, order, substitute
from samediff.graph.training import trained
from samediff.ops.table import is_float
from samediff.train.rule import Rule

_Env = ChainMap[Value, Wire]
_STATE_STEPS = "(over a sequence, state its `steps` to have it unrolled)"


def to_flat(sd: SameDiff) -> FlatGraph:
    sd = sd.dup()  # It gains values, and no step of training may come between the reads.
    rule, problems = None, []
    try:
        rule = _prepare_training(sd)
    except UnsupportedError as error:
        problems.append(f"it has no training configuration, since DL4J cannot hold {error}")
    flat = _Writer(sd).flat
    if rule:
        training.write(sd, rule, flat)
    if blocked := _without_gradient(flat):
        problems.append(f"DL4J has no sound gradient for {', '.join(blocked)}")
    if problem := "; and ".join(problems):
        warnings.warn(f"DL4J can run this .fb file but not train it: {problem}.", stacklevel=5)
    return flat


def _prepare_training(sd: SameDiff) -> Rule | None:
    """Make each loss a scalar, and add as one more the penalties that differ between variables."""
    for loss in (loss for loss in sd.losses if loss.shape != ()):
        loss.mark_as_loss(False).sum().mark_as_loss()
    if not sd.losses:
        return None
    if sd._training.groups:
        raise UnsupportedError("gradient normalization")
    rules = {value: sd._training.rule_of(value) for value in trained(sd._graph)}
    rule, penalized = training.shared_rule(
        rules, sd._training.rule, has_statistics=bool(sd._graph.updates)
    )
    if penalized:
        with sd.name_scope("penalty"):
            penalties: list[Any] = [
                own.penalty(sd._variable(v), None) for v, own in penalized.items()
            ]
            reduce(ops.math.add, penalties).mark_as_loss()
    return rule


class _Writer:
    def __init__(self, source: SameDiff) -> None:
        simple, graph = Simplified(source), source._graph
        self._store, self._loops = simple.sd._graph.store, 0
        self._w = w = Wiring([*graph.values, TRAINING])
        self.flat = w.flat
        self._names: dict[Value, list[str]] = {}
        for value, new in simple.env.items():
            if not value.node or value.node.op not in KEYS:
                self._names.setdefault(new._value, []).append(value.name)
        if simple.flag._value in self._names:
            self._names[simple.flag._value].insert(0, TRAINING)
        self._updated = {simple.env[value]._value for value in graph.updates}
        self._top = env = ChainMap[Value, Wire]()
        for value in (value for value in self._names if value.node is None):
            self._wire(env, value)
        self._run(order(self._names), env)
        self.flat.losses = [loss.name for loss in graph.losses]
        if graph.updates and graph.losses:
            pairs = [[env[simple.env[v]._value] for v in pair] for pair in graph.updates.items()]
            self._update(pairs, env[simple.env[graph.losses[0]]._value])

    def _wire(self, env: _Env, value: Value) -> Wire:
        if value not in env:
            array = self._store.read(value) if value.is_stored else None
            if value not in self._names and array is not None:
                return self._w.constant(array, value.dtype)
            name, *others = self._names[value]
            kind = "variable" if value in self._updated else value.kind
            with self._w.within(None):
                self._top[value] = self._w.given(name, kind, value.dtype, value.shape, array)
                self._alias(self._top[value], others)
        return env[value]

    def _alias(self, x: Wire, names: Iterable[str]) -> None:
        for name in names:
            self._w.renamed(self._w.copy(x), name)

    def _run(self, nodes: Iterable[Node], env: _Env) -> None:
        w = self._w
        for node in nodes:
            w.stem, count = node.outputs[0].name.rpartition("/")[0], len(w.flat.nodes)
            wire = partial(self._wire, env)
            inputs = substitute(node.inputs, wire)
            if node.bodies:
                results = (self._cond if node.op == "cond" else self._loop)(node, inputs, env)
            else:
                settings = {key: substitute(item, wire) for key, item in node.attributes.items()}
                made = EMITTERS[node.op](w, node, *inputs, **settings)
                results = made if isinstance(made, list) else [made]
            for value, y in zip(node.outputs, results, strict=False):
                if names := self._names.get(value):
                    is_new = y.node in w.flat.nodes[count:] and not node.bodies
                    y = w.renamed(y if is_new else w.copy(y), names[0])
                    self._alias(y, names[1:])
                env[value] = y

    def _body(self, body: Body, env: _Env, arguments: Sequence[Wire]) -> list[Wire]:
        inner = env.new_child(dict(zip(body.params, arguments, strict=True)))
        self._run(body.nodes(), inner)
        return [self._w.local(self._wire(inner, value)) for value in body.results]

    def _cond(self, node: Node, inputs: Sequence[Wire], env: _Env) -> list[Wire]:
        w, sides = self._w, list[list[Wire]]()
        condition = w.copy(inputs[0])  # DL4J mistakes a switch whose two inputs are one.

        def admit(x: Wire, side: int) -> Wire:
            y = w.logic("switch", [x, condition])[side]
            y.scope = scopes[side]
            return y

        scopes = [Scope(w.scope, partial(admit, side=side)) for side in (0, 1)]
        for body, scope in zip(node.bodies, scopes[::-1], strict=True):
            with w.within(scope):
                sides.append([w.copy(y) for y in self._body(body, env, ())])
        return [w.logic("merge", pair)[0] for pair in zip(*sides, strict=True)]

    def _loop(self, node: Node, inputs: Sequence[Wire], env: _Env) -> list[Wire]:
        """All that the loop reads becomes its state: a file does not keep constant entries."""
        w, (test, turn), bound = self._w, node.bodies, node.attributes["max_turns"]
        self._loops += 1
        frame = {"properties": {"frameName": f"loop_{self._loops}"}, "ints": (self._loops,)}
        merges: dict[Wire, Wire] = {}

        def enter(x: Wire) -> Wire:
            x = w.copy(x) if ":" in x.variable.name else x  # DL4J would cut such a name short.
            (entered,) = w.logic("enter", [x], floats=(bound,) if bound else (), **frame)
            merges[x] = w.logic("merge", [entered, entered])[0]
            merges[x].scope = head
            return merges[x]

        def switch(x: Wire) -> Wire:
            out, on = switches[x] = w.logic("switch", [x, condition])
            out.scope, on.scope = head, rest
            return on

        head, switches = Scope(w.scope, enter), dict[Wire, list[Wire]]()
        rest = Scope(head, switch)
        state = [enter(w.copy(x)) for x in inputs]
        with w.within(head):
            condition = w.copy(self._body(test, env, state)[0])
            started = [*map(switch, state)]
        with w.within(rest):
            nexts = dict(zip(state, map(w.copy, self._body(turn, env, started)), strict=True))
            for merge in list(merges.values()):
                assert merge.node
                (later,) = w.logic("next_iteration", [nexts.get(merge) or w.local(merge)])
                merge.node.inputs[1] = later.variable.name
        return [w.logic("exit", [switches[x][0]])[0] for x in state]

    def _update(self, pairs: Sequence[Sequence[Wire]], loss: Wire) -> None:
        """Have the loss wait for an `assign` to each constant that training sets."""
        w = self._w
        w.stem = loss.variable.name
        for stored, new in pairs:
            loss = waiting(w, loss, new)
            assigned = w.op("assign", [stored, new], stored.dtype)
            loss = waiting(w, loss, w.renamed(assigned, stored.variable.name + UPDATE))
        self.flat.losses[0] = loss.variable.name


def _without_gradient(flat: FlatGraph) -> list[str]:
    """What lies between a variable and a loss, and cannot be differentiated there."""
    floats = {name for name, v in flat.variables.items() if is_float(v.dtype)}
    makers = {name: [node] for node in flat.nodes for name in node.outputs}
    readers: dict[str, list[FlatNode]] = {}
    for node in flat.nodes:
        for name in node.inputs:
            readers.setdefault(name, []).append(node)

    def reached(names: list[str], links: Mapping[str, list[FlatNode]], side: str) -> set[FlatNode]:
        found: set[FlatNode] = set()
        while names:
            for node in set(links.get(names.pop(), ())) - found:
                found.add(node)
                names += floats.intersection(getattr(node, side))
        return found

    variables = [name for name, v in flat.variables.items() if v.kind == "variable"]
    between = reached(variables, readers, "outputs") & reached([*flat.losses], makers, "inputs")
    titles: dict[str, Any] = {name: f"its op {name}" for name in NO_GRADIENT}
    titles |= {"enter": f"a loop {_STATE_STEPS}", "gru": f"its op gru {_STATE_STEPS}"}
    looped = any(node.op == "enter" for node in between)
    between = {node for node in between if not (looped and node.op == "scatter_nd_update")}
    titles |= {"switch": "a branch"} if not looped else {}
    return sorted({titles[node.op] for node in between if node.op in titles})
