"""Both kinds of `configuration.json` as one list of vertices, and the inputs that it implies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from samediff import nn
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.dl4j import forms
from samediff.formats.dl4j.form import CHANNELS_LAST, IMAGES, SEQUENCES, VOLUMES, Form
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.settings import Json, class_of
from samediff.formats.dl4j.translate import innermost
from samediff.nn.layers.base import Updated, Weighted
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.spatial import Spatial
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.order import topological_order

CHAIN_INPUT = "input"


@dataclass
class Vertex:
    """A layer or a vertex as the file has it."""

    sources: list[str]
    java: Json | None
    """None for a `PreprocessorVertex`."""
    conf: Json
    preprocessors: list[Json]
    layer: nn.Layer | None = None
    form: Form | None = None
    """The form that its layer gets, once that is known."""

    def expects(self) -> tuple[int | None, ...]:
        """The sizes that it states for its input, channels first."""
        if image := next(filter(None, map(forms.image_sizes, self.preprocessors)), ()):
            return image
        if self.java is None or self.layer is None:
            return ()
        if expects := ROWS[type(inner := unwrapped(self.layer))].expects:
            return expects(inner, innermost(self.java))
        if isinstance(self.layer, nn.PReLU):
            stated, shared = self.java["inputShape"], self.layer.shared_axes
            sizes = [None if axis in shared else size for axis, size in enumerate(stated, 1)]
            if self.form is None and len(sizes) > 1:
                return ()
            return (sizes[-1], *sizes[:-1]) if self.form in CHANNELS_LAST else tuple(sizes)
        if isinstance(self.layer, Lookup):
            return (1,)
        return (innermost(self.java)["nin"],) if isinstance(inner, Updated) else ()

    def needs(self) -> Form | None:
        """The form that its input has, if the vertex tells."""
        if self.preprocessors:
            return next(iter(forms.transitions(self.preprocessors[0])))
        if self.layer is None or self.java is None:
            return None
        pooled = Form.NCW if isinstance(self.layer, nn.GlobalPool) else None
        return forms.stated_form(self.layer, self.java) or pooled


def read_vertices(config: Json) -> dict[str, Vertex]:
    """The vertices by name, in the order of the flat vectors."""
    if "confs" not in config and "vertices" not in config:
        raise FormatError("expected a network, with `confs` or `vertices`, but it has neither")
    if "confs" in config:
        preprocessors = config.get("inputPreProcessors") or {}
        names = [CHAIN_INPUT, *map(str, range(len(config["confs"])))]
        return {
            name: _layer_vertex([source], conf, preprocessors.get(name))
            for source, name, conf in zip(names, names[1:], config["confs"], strict=False)
        }

    sources = {name: config["vertexInputs"][name] for name in config["vertices"]}
    stored = config.get("topologicalOrder") and config.get("topologicalOrderStr")
    with_inputs = stored or topological_order(config["networkInputs"], sources)
    order = [name for name in with_inputs if name in sources]
    if sorted(order) != sorted(sources):
        raise FormatError("its vertices cannot be put in order")
    return {name: _graph_vertex(sources[name], config["vertices"][name]) for name in order}


def _check_dialect(java: Json) -> None:
    if "@class" not in java or "l1Bias" in java:
        raise UnsupportedError(
            "it is from a DL4J before 1.0.0-beta4, whose configuration samediff does not read. "
            "Load it in a newer DL4J and save it again."
        )


def _layer_vertex(sources: list[str], conf: Json, preprocessor: Json | None) -> Vertex:
    _check_dialect(conf["layer"])
    return Vertex(sources, conf["layer"], conf, forms.parts(preprocessor))


def _graph_vertex(sources: list[str], java: Json) -> Vertex:
    _check_dialect(java)
    if class_of(java) == "LayerVertex":
        return _layer_vertex(sources, java["layerConf"], java.get("preProcessor"))
    if class_of(java) == "PreprocessorVertex":
        return Vertex(sources, None, {}, forms.parts(java["preProcessor"]))
    return Vertex(sources, java, {}, [])


def implied_input(name: str, vertices: Mapping[str, Vertex]) -> nn.InputType:
    """DL4J stores no input types, so read one off the first layers that depend on it."""
    form: Form | None = None
    sizes: tuple[int | None, ...] = ()
    for vertex, sizes_kept in _downstream(name, vertices):
        form = form or vertex.needs()
        sizes = max(sizes, vertex.expects()[:sizes_kept], key=len)
    channels, first, second, third = (*sizes, None, None, None, None)[:4]
    last = form in CHANNELS_LAST
    if form in VOLUMES:
        return nn.VolumeInput(first, second, third, channels, channels_last=last)
    if form in IMAGES:
        return nn.ImageInput(first, second, channels, channels_last=last)
    if form in SEQUENCES:
        return nn.SequenceInput(channels, channels_last=last)
    return nn.VectorInput(channels)


def _downstream(name: str, vertices: Mapping[str, Vertex]) -> Iterator[tuple[Vertex, int]]:
    """Follow an input until layers replace it. With each vertex, say how many sizes still hold."""
    reached = {name: 4}
    for own_name, vertex in vertices.items():
        if kept := [reached[source] for source in vertex.sources if source in reached]:
            yield vertex, max(kept)
            layer = vertex.layer and unwrapped(vertex.layer)
            if isinstance(layer, Weighted) and not isinstance(layer, nn.PReLU):
                continue
            if isinstance(layer, nn.Merge | nn.SpaceToDepth):
                reached[own_name] = 0
            elif isinstance(layer, Spatial | nn.GlobalPool | nn.RepeatVector):
                reached[own_name] = min(max(kept), 1)
            else:
                reached[own_name] = max(kept)
