"""What `configuration.json` alone tells of a network, even one that cannot be built here."""

from itertools import pairwise
from typing import NamedTuple

from samediff import nn
from samediff.formats.archive import Archive
from samediff.formats.dl4j import legacy
from samediff.formats.dl4j.legacy.layers import nested
from samediff.formats.dl4j.model import CONFIGURATION
from samediff.formats.dl4j.settings import NN, Json, class_of

_SEQUENCE_WORDS = ("LSTM", "Rnn", "1D", "Attention", "Sequence", "TimeStep")
_IMAGE_WORDS = ("Convolution", "Subsampling", "Cnn", "2D", "ZeroPadding", "LocalResponse")
_FORMAT_KEYS = ("rnnDataFormat", "cnn2dDataFormat", "dataFormat", "format")


class Entry(NamedTuple):
    """A layer or a vertex."""

    name: str
    type: str
    inputs: list[str]
    n_in: int | None
    n_out: int | None


class Outline(NamedTuple):
    """The types of the inputs are guesses from the layers that read them."""

    chain: bool
    inputs: dict[str, nn.InputType]
    outputs: list[str]
    layers: list[Entry]
    iteration: int
    epoch: int


def outline(archive: Archive) -> Outline:
    """Describe the network of a zip, or of a loose configuration."""
    with archive.reading(CONFIGURATION):
        config = legacy.upgrade(archive.json(CONFIGURATION)).config
        if chain := "confs" in config:
            names = ["input", *map(str, range(len(config["confs"])))]
            sources = {name: [before] for before, name in pairwise(names)}
            vertices = {
                name: {"layerConf": conf, "preProcessor": config["inputPreProcessors"].get(name)}
                for name, conf in zip(sources, config["confs"], strict=True)
            }
            inputs, outputs = names[:1], names[-1:]
        else:
            vertices, sources = config["vertices"], config["vertexInputs"]
            inputs, outputs = config["networkInputs"], config["networkOutputs"]
        first = {source: vertices[name] for name in reversed(vertices) for source in sources[name]}
        return Outline(
            chain,
            {str(name): _input_type(first.get(name)) for name in inputs},
            [*map(str, outputs)],
            [_entry(name, vertex, sources[name]) for name, vertex in vertices.items()],
            config.get("iterationCount", 0),
            config.get("epochCount", 0),
        )


def _layers(vertex: Json) -> list[Json]:
    """The layer and those that it wraps, or else the vertex itself."""
    return [*nested(vertex["layerConf"]["layer"])] if "layerConf" in vertex else [vertex]


def _size(java: Json, key: str) -> int | None:
    return size if type(size := java.get(key)) is int and size > 0 else None


def _entry(name: str, vertex: Json, sources: list[str]) -> Entry:
    *_, inner = layers = _layers(vertex)
    classes = [class_of(x) if x["@class"].startswith(NN) else x["@class"] for x in layers]
    kind = "(".join(dict.fromkeys(classes)) + ")" * (len(set(classes)) - 1)
    return Entry(name, kind, [*map(str, sources)], _size(inner, "nin"), _size(inner, "nout"))


def _input_type(vertex: Json | None) -> nn.InputType:
    if vertex is None:
        return nn.VectorInput(None)
    layer, preprocessor = _layers(vertex)[-1], vertex.get("preProcessor")
    first = preprocessor or layer
    kind, channels = class_of(first), _size(first, "numChannels") or _size(layer, "nin")
    last = any(str(first.get(key)).endswith("WC") for key in _FORMAT_KEYS)
    height, width = _size(first, "inputHeight"), _size(first, "inputWidth")
    if "3D" in kind:
        depth = _size(first, "inputDepth")
        return nn.VolumeInput(depth, height, width, channels, channels_last=last)
    if not height and any(word in kind for word in _SEQUENCE_WORDS):
        return nn.SequenceInput(channels, channels_last=last)
    if any(word in kind for word in _IMAGE_WORDS):
        return nn.ImageInput(height, width, channels, channels_last=last)
    return nn.VectorInput(channels)
