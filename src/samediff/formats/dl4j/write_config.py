"""`configuration.json` for a network, in the dialect of DL4J 1.0.0-M2.1."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j import forms, in_place, training
from samediff.formats.dl4j.binary import JAVA_TYPES
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.settings import NN, Json
from samediff.formats.dl4j.translate import write_layer
from samediff.nn.architecture import Node
from samediff.nn.snapshot import Snapshot


def write_config(snapshot: Snapshot) -> Json:
    """The configuration, or an error that lists every layer that a zip cannot hold."""
    architecture = snapshot.architecture
    graph, problems = _Graph(snapshot), []
    for node in architecture.nodes.values():
        try:
            graph.add(node)
        except UnsupportedError as error:
            problems.append(f"{node.title}: {error}")
            graph.forms[node.name] = forms.form_of(node.output_type)
    if problems:
        raise UnsupportedError(
            "A DL4J zip cannot hold this network:\n"
            + "".join(f"  - {problem}\n" for problem in problems)
            + "Save it as a .samediff file, or change these layers."
        )
    return (graph.as_chain() if architecture.chain else graph.as_graph()) | {
        **training.network_fields(architecture),
        "cacheMode": "NONE",
        "dataType": JAVA_TYPES[architecture.dtype],
        "epochCount": snapshot.epoch,
        "iterationCount": snapshot.iteration,
    }


class _Graph:
    """DL4J's vertices, gathered in the order of the flat vectors."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.architecture = snapshot.architecture
        self.seed = (snapshot.seed + 2**63) % 2**64 - 2**63  # Java's longs are signed.
        self.forms = {name: forms.form_of(kind) for name, kind in self.architecture.inputs.items()}
        self.first = forms.stays_channels_first(self.architecture)
        self.vertices: dict[str, Json] = {}
        self.sources: dict[str, list[str]] = {}

    def add(self, node: Node) -> None:
        if type(node.layer) not in ROWS:
            raise UnsupportedError("a custom layer")
        given = [self.forms[source] for source in node.sources]
        form = forms.needed_form(node, given[0], self.first)
        java = write_layer(node, form, forms.form_fields(node.layer, form))
        self.forms[node.name] = result = forms.result_form(node.layer, form)
        if node.name in self.architecture.outputs and result != forms.form_of(node.output_type):
            raise UnsupportedError(f"as an output, DL4J would return {result}; end with RnnOutput")

        converters = [forms.converter(x, form, node.given[0]) for x in given]
        if isinstance(node.layer, nn.EmbeddingSequence):  # Its form is that of its output.
            self._add_layer(node, java, None)
        elif not ROWS[type(node.layer)].is_vertex:
            self._add_layer(node, java, converters[0])
        elif self.architecture.chain:
            raise UnsupportedError("a vertex, which only a ComputationGraph can have")
        else:
            sources = list(map(self._converted, node.sources, converters))
            self.vertices[node.name], self.sources[node.name] = java, sources

    def _add_layer(self, node: Node, java: Json, preprocessor: Json | None) -> None:
        if self.architecture.chain:
            in_place.check_chain(self.architecture, node, preprocessor)
        if preprocessor is None and node.sources[0] in self.architecture.inputs:
            preprocessor = forms.from_flat_images(self.architecture.inputs[node.sources[0]])
        name = (node.layer.name or f"layer{node.name}") if self.architecture.chain else node.name
        self.sources[node.name] = [*node.sources]
        if in_place.needs_copy(self.architecture, node):
            copy = self._between(node.sources[0], in_place.COPY_SUFFIX, in_place.COPY)
            self.sources[node.name] = [copy]
        self.vertices[node.name] = {
            "@class": f"{NN}.conf.graph.LayerVertex",
            # Batch norm stores variances, and not logarithms, only if `variables` lists them.
            "layerConf": self._conf(java | {"layerName": name}, [*node.params]),
            "preProcessor": preprocessor,
            "outputVertex": node.name in self.architecture.outputs,
        }

    def _converted(self, source: str, preprocessor: Json | None) -> str:
        """Only layers carry preprocessors, so a vertex gets its own through another vertex."""
        if preprocessor is None:
            return source
        vertex = {"@class": f"{NN}.conf.graph.PreprocessorVertex", "preProcessor": preprocessor}
        return self._between(source, "-reshaped", vertex)

    def _between(self, source: str, suffix: str, vertex: Json) -> str:
        """Add a vertex that only DL4J needs, and return its name."""
        name = source + suffix
        while name in self.vertices or name in self.architecture.layers or name in self.forms:
            name += "'"
        self.vertices[name], self.sources[name] = vertex, [source]
        return name

    def _conf(self, layer: Json | None, variables: list[str]) -> Json:
        return training.conf_fields(self.architecture) | {
            "layer": layer,
            "variables": variables,
            "seed": self.seed,
            "cacheMode": "NONE",
            "dataType": JAVA_TYPES[self.architecture.dtype],
        }

    def as_chain(self) -> Json:
        preprocessors = {name: vertex["preProcessor"] for name, vertex in self.vertices.items()}
        return {
            "confs": [vertex["layerConf"] for vertex in self.vertices.values()],
            "inputPreProcessors": {index: p for index, p in preprocessors.items() if p},
        }

    def as_graph(self) -> Json:
        order = [*self.architecture.inputs, *self.vertices]
        return {
            "defaultConfiguration": self._conf(None, []),
            "networkInputs": [*self.architecture.inputs],
            "networkOutputs": self.architecture.outputs,
            "vertexInputs": self.sources,
            "vertices": self.vertices,
            "topologicalOrder": [*range(len(order))],
            "topologicalOrderStr": order,
        }
