"""How the native file holds a layer that stands in for a user's Java class.

The layer inside is stored as any custom layer is, and what goes around it under the key `mapped`.
"""

from dataclasses import replace
from typing import Any

from samediff.config import to_json
from samediff.nn.architecture import Node
from samediff.nn.inputs import VectorInput, channels
from samediff.nn.layers.base import Layer
from samediff.nn.layers.mapped import MappedLayer, mapped_class


def split(node: Node) -> tuple[Node, dict[str, Any]]:
    """The node of the layer inside, and the keys for the rest. Other nodes stay as they are."""
    if not isinstance(outer := node.layer, MappedLayer):
        return node, {}
    taken = tuple(map(outer.inner_type, node.taken))
    gives = VectorInput(channels(node.output_type)) if outer.steps else node.output_type
    around = {name: value for name, value in vars(outer).items() if name != "layer"}
    inner = replace(node, layer=outer.layer, taken=taken, output_type=gives)
    return inner, {"mapped": to_json(around)}


def join(entry: dict[str, Any]) -> Layer:
    """Undo `split` for an entry whose settings have been built."""
    layer: Layer = entry["layer"]
    return mapped_class(layer)(layer=layer, **entry["mapped"]) if "mapped" in entry else layer
