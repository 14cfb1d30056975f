"""A graph as plain data: what files, copies and pickles hold.

Values, bodies and nodes are flat lists that refer to each other by position, so no graph is too
deep for JSON.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, from_json, is_whole, to_json
from samediff.data.dataset import PARTS
from samediff.errors import FormatError
from samediff.graph import edits, intake, validation
from samediff.graph.builder import Graph
from samediff.graph.datasets import Wiring
from samediff.graph.model import Body, Kind, Node, Value
from samediff.graph.training import Progress, Training
from samediff.ops.table import is_float
from samediff.train.constraints import CONSTRAINTS
from samediff.train.normalization import NORMALIZATION
from samediff.train.rule import Rule, rule_fields
from samediff.train.step import COUNTER, SEED


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    """What `json.dumps` takes."""
    arrays: Mapping[str, Array]
    """A stored value's array is under its position, and its updater state under "position/slot"."""

    def without_updater_state(self) -> "Document":
        return Document(self.data, {key: x for key, x in self.arrays.items() if "/" not in key})


class Settings(NamedTuple):
    seed: int
    draws: int
    eager: bool


class Parts(NamedTuple):
    graph: Graph
    training: Training
    wiring: Wiring
    settings: Settings


def describe(parts: Parts) -> Document:
    graph, training, wiring, settings = parts
    if graph.scope is not None:
        raise FormatError("A graph cannot be saved or copied while a body is being built.")
    values, progress = list(graph.values.values()), training.progress()
    place: dict[Any, int] = {x: n for items in (values, graph.bodies) for n, x in enumerate(items)}

    def places(items: Any) -> list[int | None]:
        return [place.get(item) for item in items]

    def encoded(item: Any) -> Any:
        if isinstance(item, tuple):
            return [encoded(part) for part in item]
        if isinstance(item, Value):
            return {"value": place[item]}
        if isinstance(item, complex) or (isinstance(item, float) and not math.isfinite(item)):
            return {type(item).__name__: repr(item)}
        return item

    data = {
        "dtype": graph.floats.name,
        **settings._asdict(),
        "streams": graph.streams,
        "values": [
            {
                "name": value.name,
                "kind": value.kind,
                "dtype": value.dtype.name,
                "shape": encoded(value.shape),
                "body": place.get(value.scope),
            }
            for value in values
        ],
        "bodies": [
            {
                "parent": place.get(b.parent),
                "params": places(b.params),
                "results": places(b.results),
            }
            for b in graph.bodies
        ],
        "nodes": [
            {
                "op": node.op,
                "inputs": encoded(node.inputs),
                "attributes": {key: encoded(item) for key, item in node.attributes.items()},
                "bodies": places(node.bodies),
                "outputs": places(node.outputs),
                "after": places(node.after),
            }
            for node in edits.nodes(graph)
        ],
        "losses": places(graph.losses),
        "updates": [places(pair) for pair in graph.updates.items()],
        "training": {
            "iteration": progress.iteration,
            "epoch": progress.epoch,
            "data": {part: places(wiring.parts.get(part, ())) for part in PARTS},
            "rule": _rule_to_json(training.rule),
            "rules": [
                [place[v], _rule_to_json(r)] for v, r in training.rules.items() if v in place
            ],
            "normalized": [
                [to_json(normalization), [place[v] for v in layer if v in place]]
                for normalization, layer in training.groups
            ],
        },
    }
    arrays = {str(place[value]): graph.store.read(value) for value in values if value.is_stored}
    for value, slots in progress.slots.items():
        arrays |= {f"{place[value]}/{slot}": np.array(array) for slot, array in slots.items()}
    return Document(data, arrays)


def rebuild(document: Document) -> Parts:
    """Undo `describe`, checking as much as a file needs."""
    data, arrays = document.data, dict(document.arrays)
    validation.check_ops(data["nodes"])
    graph = Graph(intake.dtype_of(data["dtype"], "the graph"))
    graph.streams = COUNTER.check(data["streams"], "`streams`")
    bodies = _Places([Body(None) for _ in data["bodies"]])
    values = _Places([_value(graph, entry, bodies) for entry in data["values"]])

    def decoded(item: Any) -> Any:
        if isinstance(item, dict):
            ((tag, content),) = item.items()
            return values[content] if tag == "value" else _NUMBERS[tag](content)
        return tuple(map(decoded, item)) if isinstance(item, list) else item

    for body, entry in zip(bodies.items, data["bodies"], strict=True):
        body.parent = bodies.or_none(entry["parent"])
        body.params, body.results = values.each(entry["params"]), values.each(entry["results"])
    for entry in data["nodes"]:
        node = Node(
            entry["op"],
            decoded(entry["inputs"]),
            {key: decoded(item) for key, item in entry["attributes"].items()},
            bodies.each(entry["bodies"]),
            values.each(entry["outputs"]),
            values.each(entry["after"]),
        )
        for value in node.outputs:
            if value.node or value.kind != "array":
                raise FormatError(f"{value.name!r} has two sources")
            value.node = node
    graph.bodies = dict.fromkeys(bodies.items)
    graph.losses = values.each(data["losses"])
    graph.updates = {values[constant]: values[new] for constant, new in data["updates"]}
    validation.settle(graph)

    for place, value in enumerate(values.items):
        if value.is_stored:
            graph.store.write(value, _array(arrays.pop(str(place), None), value))
    trained = data["training"]
    wiring = Wiring({part: [*map(values.or_none, trained["data"][part])] for part in PARTS})
    settings = Settings(
        SEED.check(data["seed"], "`seed`"),
        SEED.check(data["draws"], "`draws`"),
        FLAG.check(data["eager"], "`eager`"),
    )
    return Parts(graph, _training(graph, trained, values, arrays), wiring, settings)


def with_floats(document: Document, floats: np.dtype[Any]) -> Document:
    """The same graph, with `floats` for every real floating-point type."""

    def widened(name: Any) -> Any:
        if (dtype := intake.DTYPES.get(name)) is None:
            return name
        if dtype.kind == "c":
            return intake.complex_of(floats).name
        return floats.name if is_float(dtype) else name

    def changed(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"dtype": widened(entry["dtype"])} if "dtype" in entry else entry

    data = changed(document.data)
    data["values"] = [changed(value) for value in data["values"]]
    data["nodes"] = [node | {"attributes": changed(node["attributes"])} for node in data["nodes"]]
    arrays = {k: x.astype(intake.DTYPES[widened(x.dtype.name)]) for k, x in document.arrays.items()}
    return Document(data, arrays)


_NUMBERS = {"float": float, "complex": complex}


class _Places:
    """A list that only its own positions index."""

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    def __getitem__(self, place: Any) -> Any:
        if not is_whole(place, 0) or place >= len(self.items):
            raise FormatError(f"it refers to entry {place!r} of a list of {len(self.items)}")
        return self.items[place]

    def or_none(self, place: Any) -> Any:
        return None if place is None else self[place]

    def each(self, places: Any) -> tuple[Any, ...]:
        return tuple(self[place] for place in places)


def _value(graph: Graph, entry: dict[str, Any], bodies: _Places) -> Value:
    name = graph.new_name(entry["name"])
    if entry["kind"] not in get_args(Kind):
        raise FormatError(f"{name!r} is of the unknown kind {entry['kind']!r}")
    dtype, shape = intake.dtype_of(entry["dtype"], name), intake.shape_of(entry["shape"], name)
    scope = bodies.or_none(entry["body"])
    return graph.register(Value(name, entry["kind"], dtype, shape, None, scope))


def _array(array: Array | None, value: Value) -> Array:
    if array is None or (array.dtype, array.shape) != (value.dtype, value.shape):
        came = "none" if array is None else f"{array.dtype} {array.shape}"
        raise FormatError(f"expected an array for {value!r}, but it has {came}")
    return np.array(array)


def _rule_to_json(rule: Rule) -> Any:
    fields = {"updater": rule.updater, "l1": rule.l1, "l2": rule.l2, "weight_decay": rule.decay}
    more = {"constraints": rule.constraints, "ascends": rule.ascends, "unscored": not rule.scored}
    return to_json(fields | {name: setting for name, setting in more.items() if setting})


def _rule(data: Any) -> Rule:
    fields = from_json(data)
    constraints = CONSTRAINTS.check(fields.pop("constraints", ()), "`constraints`")
    ascends, scored = bool(fields.pop("ascends", False)), not fields.pop("unscored", False)
    return Rule(**rule_fields(**fields), constraints=constraints, ascends=ascends, scored=scored)


def _training(
    graph: Graph, data: dict[str, Any], values: _Places, state: Mapping[str, Array]
) -> Training:
    training = Training(graph)
    training.rule = _rule(data["rule"])
    training.rules = {values[n]: _rule(r) for n, r in data["rules"]}
    training.groups = [
        (NORMALIZATION.check(from_json(kind), "`normalized`"), [values[n] for n in layer])
        for kind, layer in data.get("normalized", ())
    ]
    slots: dict[Value, dict[str, Array]] = {}
    for key, array in state.items():
        place, _, slot = key.partition("/")
        value = values[int(place)]
        slots.setdefault(value, {})[slot] = _array(array, value)
    for value, found in slots.items():
        if found.keys() != (wanted := training.rule_of(value).updater.init(np.zeros(0)).keys()):
            raise FormatError(
                f"expected the state {[*wanted]} for {value!r}, but it has {[*found]}"
            )
    counters = (COUNTER.check(data[name], f"`{name}`") for name in ("iteration", "epoch"))
    training.restore(Progress(next(counters), next(counters), slots))
    return training
