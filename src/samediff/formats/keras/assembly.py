"""The network under construction, and what the rule for one call of a Keras layer works with."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.keras.description import Json, Origin, Spec
from samediff.nn.inputs import InputType, is_channels_last, of_shape
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.reshaping import Reshaping

Shape = tuple[int | None, ...]

_MOST_NAMED = 3


@dataclass(eq=False)
class Node:
    """An input, or a layer in its place. Its type has the shape that Keras gives it."""

    kind: InputType
    name: str
    """The name that it would like. That of a helper is the name of the layer that it serves."""
    layer: nn.Layer | None = None
    sources: tuple["Node", ...] = ()
    values: dict[str, Array] = field(default_factory=dict)
    is_helper: bool = False
    is_read: bool = False
    holds_ids: bool = False
    """Whether it is an input that has an axis of size 1 more than in Keras."""
    drops_last_axis: bool = False
    """Whether it is its source without a last axis of size 1."""


class Flow(NamedTuple):
    """One of Keras's tensors. Its mask is a tensor like it, with one feature that is 0 or 1."""

    node: Node
    mask: "Flow | None" = None

    @property
    def shape(self) -> Shape:
        """The shape of one example."""
        return self.node.kind.shape

    @property
    def rank(self) -> int:
        """The number of axes of one example."""
        return len(self.shape)

    def masked_by(self, mask: "Flow | None") -> "Flow":
        """The same values with another mask."""
        return Flow(self.node, mask)


class Assembly:
    """The nodes so far, what could not be mapped, and what was mapped but not exactly."""

    def __init__(self, origin: Origin, mappings: Mapping[str, Any]) -> None:
        self.origin, self.mappings = origin, mappings
        self.has_channels_first = False
        self.inputs: list[Node] = []
        self.nodes: list[Node] = []
        self.problems: dict[str, None] = {}
        self.notes: dict[str, dict[str, None]] = defaultdict(dict)
        self.used: set[Spec] = set()

    def note(self, owner: str, difference: str) -> None:
        """Remember a difference from Keras, for the warning."""
        self.notes[difference][owner] = None

    def listed_notes(self) -> list[str]:
        """Each difference once, after those that it concerns."""
        lines = []
        for difference, owners in self.notes.items():
            more = f" and {len(owners) - _MOST_NAMED} more" if len(owners) > _MOST_NAMED else ""
            lines.append(f"{', '.join([*owners][:_MOST_NAMED])}{more}: {difference}")
        return lines


class Call:
    """One use of a Keras layer. It notes which settings have been looked at."""

    def __init__(
        self, net: Assembly, spec: Spec, args: Sequence[Any], kwargs: Json, frozen: bool = False
    ) -> None:
        self.net, self.spec, self.origin = net, spec, net.origin
        self.args, self.kwargs = list(args), dict(kwargs)
        self.frozen = frozen or not spec.config.get("trainable", True)
        self.seen: set[str] = set()
        self.node_name = spec.name

    def __getitem__(self, key: str) -> Any:
        self.seen.add(key)
        return self.spec.config[key]

    def get(self, key: str, default: Any = None) -> Any:
        """A setting, or `default` if it is absent or None."""
        self.seen.add(key)
        return default if (value := self.spec.config.get(key)) is None else value

    def refuse(self, *keys: str) -> None:
        """Raise if any of these settings is on."""
        if found := [f"{key}={self[key]!r}" for key in keys if self.get(key)]:
            raise UnsupportedError(", ".join(found))

    def note(self, difference: str) -> None:
        """Remember that the layer differs from Keras's."""
        self.net.note(self.spec.title, difference)

    @property
    def inputs(self) -> list[Flow]:
        """The tensors among its positional arguments."""
        return found_in(self.args, Flow)

    @property
    def x(self) -> Flow:
        """The first of them."""
        return self.inputs[0]

    @property
    def channels_last(self) -> bool:
        """What its `data_format` says."""
        return bool(self.get("data_format") != "channels_first")

    def weights(self, *present: object) -> list[Any]:
        """Its arrays, with None for each that its settings leave out."""
        if len(self.spec.weights) != (count := sum(map(bool, present))):
            raise FormatError(f"expected {count} arrays, but got {len(self.spec.weights)}")
        arrays = iter(self.spec.weights)
        return [next(arrays) if is_there else None for is_there in present]

    def add(self, layer: nn.Layer, *sources: Flow, **values: Array | None) -> Flow:
        """Add a layer with its parameters. The result has no mask."""
        kinds = [x.node.kind for x in sources]
        placed = layer._placed(kinds[0]) if isinstance(layer, Reshaping) else layer
        kinds = [*map(placed._accept, kinds)] if isinstance(placed, Builtin) else kinds
        kind = placed.output_type(*kinds)
        arrays = {key: np.asarray(array) for key, array in values.items() if array is not None}
        wanted = {key: param.shape for key, param in placed.param_specs(*kinds).items()}
        if wanted != (shapes := {key: array.shape for key, array in arrays.items()}):
            raise FormatError(f"expected weights of the shapes {wanted}, but got {shapes}")
        for x in sources:
            x.node.is_read = True
        node = Node(kind, self.node_name, layer, tuple(x.node for x in sources), arrays, True)
        self.net.nodes.append(node)
        return Flow(node)

    def compute(self, function: Callable[..., Any], *sources: Flow, **settings: Any) -> Flow:
        """Add a function in ops, for what no layer does. It gets Keras's shapes."""
        return self.add(nn.Lambda(partial(function, **settings)), *sources)

    def laid_out(self, x: Flow, channels_last: bool = True) -> Flow:
        """The same array, whose last axis or else whose first is taken for the channels."""
        node = x.node
        if x.rank == 1 or is_channels_last(node.kind) == channels_last:
            return x
        if node.layer is None and not node.is_read:
            node.kind = of_shape(x.shape, channels_last)
            return x
        same = nn.Permute(tuple(range(1, x.rank + 1)), channels_last=channels_last)
        return self.add(same, x).masked_by(x.mask)

    def reshaped(self, x: Flow, shape: Sequence[int | None], channels_last: bool = True) -> Flow:
        """`x` in another shape, of which one size may be None."""
        if tuple(shape) == x.shape:
            return self.laid_out(x, channels_last)
        sizes = tuple(size or -1 for size in shape)
        if not 1 <= len(sizes) <= 4 or sizes.count(-1) > 1:
            raise UnsupportedError(
                f"examples of the shape {tuple(shape)}, where a network takes one to four axes and "
                "reshapes with at most one of them free"
            )
        if len(sizes) == 1 and (sizes == (-1,) or all(x.shape)):
            return x if x.rank == 1 else self.add(nn.Flatten(), x)
        return self.add(nn.Reshape(sizes, channels_last=channels_last), x)

    def axes(self, stated: int | Sequence[int], x: Flow) -> tuple[int, ...]:
        """Axes of `x` in rising order, counted from the batch, which must not be among them."""
        listed = [stated] if isinstance(stated, int) else stated
        axes = tuple(sorted(axis + x.rank + 1 if axis < 0 else axis for axis in listed))
        if not all(1 <= axis <= x.rank for axis in axes):
            raise UnsupportedError(f"axis={stated}, which is not within one example")
        return axes


Rule = Callable[[Call], Flow | list[Flow]]


def found_in(value: Any, kind: type) -> list[Any]:
    """All objects of a class within lists and dictionaries, in order."""
    if isinstance(value, kind):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [found for item in items for found in found_in(item, kind)]
