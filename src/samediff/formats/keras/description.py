"""Keras's JSON as a tree of layers, in one vocabulary for all versions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from samediff.arrays import Array
from samediff.formats.keras import first_version

Json = dict[str, Any]

MODELS = ("Sequential", "Functional")
CELLS = ("LSTM", "GRU", "SimpleRNN")

_LAYERS_WITHOUT_TRAINABLE = (
    *(*MODELS, "InputLayer", "Pipeline"),
    *("SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"),
)
_OPERATIONS_MODULES = ("keras.src.ops", "keras.ops", "keras.src.activations")
_ALIASES = {
    "Model": "Functional",
    "GroupQueryAttention": "GroupedQueryAttention",
    "SyncBatchNormalization": "BatchNormalization",
    "BatchNormalizationV1": "BatchNormalization",
}


class Origin(NamedTuple):
    """The Keras that wrote a file."""

    version: tuple[int, ...]
    backend: str
    in_tensorflow: bool
    """Whether it is TensorFlow's own Keras 2, or a later one."""

    @property
    def recurrence_ends_mask(self) -> bool:
        """Whether recurrent layers and `TimeDistributed` hand no mask on."""
        return self.version >= (3, 16)

    @classmethod
    def of(cls, version: str, backend: str) -> "Origin":
        """From the two attributes that Keras stores."""
        numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
        return cls(numbers, backend, version.endswith("-tf") or numbers >= (2, 4))


@dataclass(eq=False)
class Spec:
    """One of Keras's layers, operations or models."""

    kind: str
    config: Json
    entry: Json
    """The JSON around the config, with the stored class name and the layer's calls."""
    is_operation: bool = False
    children: list["Spec"] = field(default_factory=list)
    weights: list[Array] = field(default_factory=list)
    """Those of a layer without children, in the order of `get_weights`."""

    @property
    def name(self) -> str:
        """The name that other layers know it by."""
        return str(self.entry.get("name") or self.config.get("name") or self.kind.lower())

    @property
    def title(self) -> str:
        """How messages name it."""
        return f"{self.name!r} ({self.kind})"

    def leaves(self) -> Iterator["Spec"]:
        """The layers in it that have no others inside."""
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def describe(entry: Json, origin: Origin) -> Spec:
    """The tree for an object of the form `{"class_name": ..., "config": ...}`."""
    kind, config = entry["class_name"].rpartition(">")[2], entry["config"]
    config = {"layers": config} if isinstance(config, list) else plain(config)
    kind = _ALIASES.get(kind, kind)
    if "input_layers" in config and "layers" in config:  # A subclass, made by the functional API.
        kind = "Functional"
    if origin.version < (2,):
        kind, config = first_version.upgraded(kind, config)
    if kind == "RNN" and (cell := config["cell"]["class_name"].removesuffix("Cell")) in CELLS:
        kind, config = cell, config.pop("cell")["config"] | config
    spec = Spec(kind, config, entry, origin.version >= (3,) and _is_operation(kind, config, entry))
    if kind in (*MODELS, "Merge", "Pipeline"):
        spec.children = [describe(child, origin) for child in config.get("layers", ())]
    elif kind == "TimeDistributed":
        spec.children = [describe(config["layer"], origin)]
    elif kind == "Bidirectional":
        ahead = describe(config["layer"], origin)
        back = describe(config.get("backward_layer") or config["layer"], origin)
        back.config["go_backwards"] = not ahead.config.get("go_backwards")
        spec.children = [ahead, back]
    return spec


def _is_operation(kind: str, config: Json, entry: Json) -> bool:
    """Some layers, and many of users', leave `trainable` out. An `.h5` may not name the module."""
    if "trainable" in config or kind in _LAYERS_WITHOUT_TRAINABLE:
        return False
    return (entry.get("module") or "keras.src.ops").startswith(_OPERATIONS_MODULES)


def plain(value: Any) -> Any:
    """A copy of JSON in which Keras's wrapped tuples, arrays and slices are Python's."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    match value.get("class_name"):
        case "__tuple__":
            return plain(value["items"] if "items" in value else value["config"]["value"])
        case "__numpy__" | "__tensor__":
            return value["config"]["value"]
        case "__slice__":
            return slice(*(value["config"][key] for key in ("start", "stop", "step")))
        case "__ellipsis__":
            return ...
    return {key: plain(item) for key, item in value.items()}
