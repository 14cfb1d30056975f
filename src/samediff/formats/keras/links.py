"""The calls that link the layers of a functional model, in each version's notation."""

from collections.abc import Callable
from typing import Any, NamedTuple

from samediff.errors import FormatError
from samediff.formats.keras.assembly import found_in
from samediff.formats.keras.description import MODELS, Json, Origin, Spec, plain


class Link(NamedTuple):
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int


class Arguments(NamedTuple):
    """What a layer is called with. Tensors are links."""

    args: list[Any]
    kwargs: Json


class Wiring:
    """A functional model's calls by layer, and the links to its inputs and outputs."""

    def __init__(self, model: Spec, origin: Origin) -> None:
        self.layers = {spec.name: spec for spec in model.children}
        self.calls = {
            name: [_arguments(node) for node in plain(spec.entry.get("inbound_nodes", []))]
            for name, spec in self.layers.items()
        }
        self.inputs: list[Link] = found_in(_linked(_ordered(model.config["input_layers"])), Link)
        ends = model.config["output_layers"]
        self.outputs: list[Link] = found_in(_linked(_ordered(ends)), Link)
        self.output_keys = sorted(ends) if isinstance(ends, dict) else []
        self._count_calls_from_zero(origin)

    def _count_calls_from_zero(self, origin: Origin) -> None:
        """Some versions count the making of an inner model as its first call."""
        models = {name for name, spec in self.layers.items() if spec.kind in MODELS}

        def lowered(names: set[str]) -> Callable[[Link], Link]:
            return lambda x: x._replace(call=max(x.call - 1, 0)) if x.layer in names else x

        if origin.version >= (3,):
            functional = {name for name in models if self.layers[name].kind == "Functional"}
            self.outputs = replaced(self.outputs, Link, lowered(functional))
        inner = [[*arguments] for calls in self.calls.values() for arguments in calls]
        links = found_in([inner, self.outputs], Link)
        lower = lowered(models - {link.layer for link in links if link.call == 0})
        if origin.version < (3,):
            self.outputs = replaced(self.outputs, Link, lower)
        for calls in self.calls.values():
            calls[:] = [Arguments(*replaced([*arguments], Link, lower)) for arguments in calls]

    def arguments(self, link: Link) -> Arguments:
        """Those of the call that a link comes from."""
        if not 0 <= link.call < len(self.calls.get(link.layer, ())):
            raise FormatError(f"a layer reads call {link.call} of {link.layer!r}, which it lacks")
        return self.calls[link.layer][link.call]


def replaced(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """A copy of lists and dictionaries with `function` applied to each object of a class."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: replaced(item, kind, function) for key, item in value.items()}
    return [replaced(item, kind, function) for item in value] if isinstance(value, list) else value


def _ordered(ends: Any) -> Any:
    return [ends[key] for key in sorted(ends)] if isinstance(ends, dict) else ends


def _is_link(value: Any) -> bool:
    return isinstance(value, list) and [*map(type, value[:3])] == [str, int, int]


def _linked(value: Any) -> Any:
    if _is_link(value):
        return value[2] if value[0] == "_CONSTANT_VALUE" else Link(*value[:3])
    if isinstance(value, dict):
        if value.get("class_name") == "__keras_tensor__":
            return Link(*value["config"]["keras_history"])
        return {key: _linked(item) for key, item in value.items()}
    if isinstance(value, list):
        return value[2] if value[:1] == ["_CONSTANT_VALUE"] else [*map(_linked, value)]
    return value


def _arguments(node: Any) -> Arguments:
    if isinstance(node, dict) and "args" in node:
        return Arguments(_linked(node["args"]), _linked(node.get("kwargs", {})))
    # Keras 2 lists the tensors of the first argument, each with all the keyword arguments.
    node = _ordered(node)
    tensors = [node] if isinstance(node[0], str) else node
    kwargs = tensors[0][3] if len(tensors[0]) > 3 and isinstance(tensors[0][3], dict) else {}
    first = _linked(tensors)
    return Arguments([first[0] if len(first) == 1 else first], _linked(kwargs))
