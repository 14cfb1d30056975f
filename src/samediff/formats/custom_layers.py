"""How the native file holds a custom layer: by its class's name and fields, and as its ops."""

from typing import Any

from samediff.config import can_build, from_json, to_json
from samediff.formats import tensors
from samediff.formats.archive import Archive
from samediff.nn.architecture import OWN_SETTINGS, Node
from samediff.nn.layers.base import Layer
from samediff.nn.layers.stored import StoredLayer, StoredOutput
from samediff.nn.params import Param
from samediff.nn.tracing import stored


def write(node: Node, number: int, dtype: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The layer's keys in its entry of `model.json`, and its entries of the zip."""
    if (layer := stored(node, dtype)) is None:
        return {"layer": to_json(node.layer)}, {}
    traced = {
        "class": layer.class_name,
        "settings": {name: getattr(layer, name) for name in ("name", *OWN_SETTINGS)},
        "params": [[name, vars(param)] for name, param in layer.params.items()],
        "output": layer.output,
        "classifies": layer.classifies if isinstance(layer, StoredOutput) else None,
    }
    keys = {"layer": layer.settings, "traced": to_json(traced) | {"graph": layer.document.data}}
    return keys, {_entry(number): tensors.pack(layer.document.arrays)}


def read(archive: Archive, entry: dict[str, Any], number: int) -> Layer:
    """The layer of an entry: an instance of its class if that is defined, and else its ops."""
    settings, traced = entry["layer"], entry["traced"]
    if settings is not None and can_build(settings):
        layer: Layer = from_json(settings)
        return layer
    document = tensors.read_document(archive, _entry(number), traced["graph"])
    fields: dict[str, Any] = {
        "class_name": traced["class"],
        "settings": settings,
        "params": {name: Param(**from_json(param)) for name, param in traced["params"]},
        "output": from_json(traced["output"]),
        "document": document,
        **from_json(traced["settings"]),
    }
    loaded = (
        StoredLayer(**fields)
        if traced["classifies"] is None
        else StoredOutput(**fields, gives_probabilities=traced["classifies"])
    )
    _ = loaded._graph  # Building it now finds any damage, and the layer keeps it.
    return loaded


def _entry(number: int) -> str:
    return f"layers/{number}.safetensors"
