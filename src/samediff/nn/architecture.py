"""A network without its arrays: its layers, how they connect, and what flows between them."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from samediff.config import one_of
from samediff.errors import ConfigError, ShapeError, choices
from samediff.nn.inputs import InputType, unify, with_sizes
from samediff.nn.layers.base import Builtin, Layer
from samediff.nn.layers.reshaping import Reshaping
from samediff.nn.layers.stored import StoredLayer
from samediff.nn.order import topological_order
from samediff.nn.params import Param, check_params
from samediff.nn.rows import ONE_EACH, Rows, rows_after
from samediff.nn.rules import rule, with_named_constraints
from samediff.nn.settings import OWN_SETTINGS as OWN_SETTINGS
from samediff.nn.settings import Defaults as Defaults
from samediff.nn.settings import nested
from samediff.nn.working_state import listed
from samediff.train.rule import Rule

HALVES = ("float16", "bfloat16")
DTYPE = one_of("a floating-point type", ("float32", "float64", *HALVES))


@dataclass(frozen=True)
class Node:
    """A layer in its place, with everything inferred."""

    name: str
    layer: Layer
    sources: tuple[str, ...]
    given: tuple[InputType, ...]
    """The types of the sources' outputs."""
    taken: tuple[InputType, ...]
    """The types that the layer gets: vectors, where the network flattens for it."""
    output_type: InputType
    params: Mapping[str, Param]
    settings: Defaults
    rows: Rows = ONE_EACH

    @cached_property
    def title(self) -> str:
        """How messages name the layer."""
        return _title(self.name, self.layer)

    def key(self, param: str) -> str:
        """The name of one of its parameters in the whole network, as in DL4J."""
        return f"{self.name}_{param}"

    @property
    def frozen(self) -> bool:
        """Whether it is left as it is by training."""
        return any(layer.frozen for layer in nested(self.layer))


@dataclass(frozen=True, eq=False)
class Architecture:
    """A checked graph of layers."""

    inputs: Mapping[str, InputType]
    layers: Mapping[str, Layer]
    sources: Mapping[str, tuple[str, ...]]
    outputs: tuple[str, ...]
    defaults: Defaults
    dtype: str
    chain: bool = False
    """Whether this is a `MultiLayerNetwork`."""
    order: tuple[str, ...] = ()
    """The layers' order in the flat vectors, if a file states it."""
    expected: Mapping[str, tuple[int | None, ...]] = field(default_factory=dict)
    """Sizes that layers must be given, channels first. DL4J's files state these, not the inputs."""
    nodes: Mapping[str, Node] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", DTYPE.check(self.dtype, "`dtype`"))
        self._check_parts()
        self._check_links()
        object.__setattr__(self, "order", self._checked_order())
        object.__setattr__(self, "nodes", self.infer(self.inputs))

    @cached_property
    def params(self) -> Mapping[str, Param]:
        """Every parameter by its key, in the order of the flat vector."""
        return {key: param for _, key, param in self._walk_params()}

    @cached_property
    def listed(self) -> Mapping[str, Param]:
        """The parameters that DL4J has too, which make up the flat vector."""
        return listed(self.params)

    @cached_property
    def rules(self) -> Mapping[str, Rule]:
        """The rule of each parameter that has an updater."""
        return {
            node.key(name): rule(node.layer, name, param, node.settings)
            for node in self.nodes.values()
            for name, param in node.params.items()
            if param.trainable and not node.frozen
        }

    @property
    def arithmetic(self) -> str:
        """The type that is computed in. Half precision is for keeping the arrays."""
        return "float32" if self.dtype in HALVES else self.dtype

    def _walk_params(self) -> Iterator[tuple[Node, str, Param]]:
        owners: dict[str, Node] = {}
        for node in self.nodes.values():
            for name, param in node.params.items():
                if (owner := owners.setdefault(key := node.key(name), node)) is not node:
                    raise ConfigError(
                        f"{owner.title} and {node.title} both have a parameter {key!r}. Rename one."
                    )
                yield node, key, param

    def infer(self, inputs: Mapping[str, InputType]) -> dict[str, Node]:
        """Follow these input types through the layers, or raise at the first that they misfit."""
        types, rows, nodes = dict(inputs), dict.fromkeys(inputs, ONE_EACH), {}
        for name in self.order:
            layer, sources = self.layers[name], self.sources[name]
            given = tuple(types[source] for source in sources)
            with _blame(name, layer, sources, given):
                if name in self.expected:
                    given = (_meet(given[0], self.expected[name]), *given[1:])
                if isinstance(layer, Reshaping):
                    layer = layer._placed(given[0])
                taken = tuple(map(layer._accept, given)) if isinstance(layer, Builtin) else given
                types[name] = layer.output_type(*taken)
                rows[name] = rows_after(layer, taken, [rows[source] for source in sources])
                params = check_params(layer.param_specs(*taken))
                settings = with_named_constraints(layer, params, self.defaults.for_layer(layer))
            nodes[name] = Node(
                name, layer, sources, given, taken, types[name], params, settings, rows[name]
            )
        return nodes

    def _check_parts(self) -> None:
        for part, found in {
            "input": self.inputs,
            "layer": self.layers,
            "output": self.outputs,
        }.items():
            if not found:
                raise ConfigError(f"A network needs at least one {part}, but got none.")
        for name in (*self.inputs, *self.layers):
            if not isinstance(name, str) or (name in self.inputs and name in self.layers):
                raise ConfigError(
                    f"Each input and layer needs a name of its own, but got {name!r}. Rename it."
                )
        for name, kind in self.inputs.items():
            if not isinstance(kind, InputType):
                raise ConfigError(
                    f"Input {name!r} must be an input type, such as nn.VectorInput(4) or "
                    f"nn.ImageInput(28, 28, 1), but got {kind!r}."
                )
        for name, layer in self.layers.items():
            if not isinstance(layer, Layer):
                raise ConfigError(
                    f"Layer {name!r} must be a layer, such as nn.Dense(10), but got {layer!r}."
                )
            if not self.chain and layer.name not in (None, name):
                raise ConfigError(
                    f"Layer {name!r} has name={layer.name!r}, but in a graph its key is its name. "
                    "Leave `name` out."
                )

    def _check_links(self) -> None:
        known = dict.fromkeys([*self.inputs, *self.layers])
        for name, layer in self.layers.items():
            sources = self.sources[name]
            for source in sources:
                if not isinstance(source, str) or source not in known:
                    raise ConfigError(
                        f"{_title(name, layer)} reads {source!r}, which is no input or layer. "
                        + choices(source, known)
                    )
            if not sources or not _takes(layer, len(sources)):
                raise ConfigError(
                    f"{_title(name, layer)} cannot take {len(sources)} inputs. Write "
                    '(layer, "source"), and join several sources with nn.Merge() first.'
                )
        for output in self.outputs:
            if not isinstance(output, str) or output not in self.layers:
                raise ConfigError(
                    f"The output {output!r} is no layer. {choices(output, self.layers)}"
                )
            if self.outputs.count(output) > 1:
                raise ConfigError(f"The output {output!r} is listed twice. List it once.")
        used = {*self.outputs, *(source for names in self.sources.values() for source in names)}
        if unused := [name for name in known if name not in used]:
            raise ConfigError(
                f"Nothing reads {', '.join(map(repr, unused))}. Connect each input and layer to "
                "another layer, list it in `outputs`, or remove it."
            )

    def _checked_order(self) -> tuple[str, ...]:
        order = topological_order(list(self.inputs), self.sources)[len(self.inputs) :]
        if stuck := sorted(self.layers.keys() - set(order)):
            raise ConfigError(
                f"The layers {', '.join(map(repr, stuck))} lie on or after a cycle. A layer may "
                "not read its own output, even through others: remove a connection."
            )
        places = {name: place for place, name in enumerate(self.order)}
        if self.order and (
            sorted(self.order) != sorted(order)
            or any(places.get(s, -1) > places[name] for name in order for s in self.sources[name])
        ):
            raise ConfigError(f"The order {self.order} does not put each layer after its sources.")
        return self.order or tuple(order)


def type_name(layer: Layer) -> str:
    """The name of the layer's class, which a stored layer remembers."""
    return layer.class_name if isinstance(layer, StoredLayer) else type(layer).__name__


def _title(name: str, layer: Layer) -> str:
    label = f", {layer.name!r}" if layer.name not in (None, name) else ""
    return f"Layer {name!r} ({type_name(layer)}{label})"


def _takes(layer: Layer, count: int) -> bool:
    try:
        inspect.signature(layer.forward).bind_partial({}, *[None] * count)
    except TypeError:
        return False
    return True


def _meet(given: InputType, sizes: tuple[int | None, ...]) -> InputType:
    expected = with_sizes(given, sizes)
    if (both := unify(given, expected)) is None:
        raise ShapeError(f"It was built for {expected}. Give the network data of the size it had.")
    return both


@contextmanager
def _blame(name: str, layer: Layer, sources: tuple[str, ...], given: Any) -> Iterator[None]:
    """Put the layer's name and its inputs before what its own methods complain of."""
    try:
        yield
    except (ShapeError, ConfigError) as error:
        came = " and ".join(f"{x} from {s!r}" for x, s in zip(given, sources, strict=True))
        raise type(error)(f"{_title(name, layer)} got {came}. {error}") from None
