"""`configuration.json` for a network, in the dialect of DL4J 1.0.0-M2.1."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j import forms, frozen, in_place, lending, training, user_classes
from samediff.formats.dl4j.binary import JAVA_TYPES
from samediff.formats.dl4j.form import SEQUENCES, Form, form_of
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.preprocessors import CONVERTED_SUFFIX, as_vertex, composed
from samediff.formats.dl4j.settings import NN, Json
from samediff.formats.dl4j.translate import write_layer
from samediff.formats.dl4j.write_preprocessors import (
    check_batch_known,
    converters,
    from_flat_images,
    preprocessors_for,
)
from samediff.nn.architecture import Node
from samediff.nn.chain import is_name_before
from samediff.nn.layers.by_axes import AxisNorm, Einsum, GroupNorm
from samediff.nn.layers.carrying import CarryState
from samediff.nn.layers.multi_head import MultiHeadAttention, ScoredAttention
from samediff.nn.layers.reshaping import Reshaping
from samediff.nn.rows import ONE_EACH
from samediff.nn.snapshot import Snapshot
from samediff.nn.working_state import listed

_WITHOUT_A_CLASS: dict[type, str] = {
    CarryState: "DL4J's recurrent layers keep no state over masked steps, and take and give none",
    **dict.fromkeys((AxisNorm, GroupNorm, Einsum), "DL4J has no such layer"),
    **dict.fromkeys((MultiHeadAttention, ScoredAttention), "DL4J's attention computes otherwise"),
}
"""The layers that only imports make."""


def write_config(snapshot: Snapshot) -> Json:
    """The configuration, or an error that lists every layer that a zip cannot hold."""
    architecture = snapshot.architecture
    graph, problems = _Graph(snapshot), []
    for node in architecture.nodes.values():
        try:
            graph.add(node)
        except UnsupportedError as error:
            problems.append(f"{node.title}: {error}")
            graph.forms[node.name] = form_of(node.output_type)
    if problems:
        raise UnsupportedError(
            "A DL4J zip cannot hold this network:\n"
            + "".join(f"  - {problem}\n" for problem in problems)
            + "Save it as a .samediff file, or for Java as a .fb file, or change these layers."
        )
    frozen.freeze(architecture, graph.vertices, graph.sources)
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
        self.forms = {name: form_of(kind) for name, kind in self.architecture.inputs.items()}
        self.first = forms.stays_channels_first(self.architecture)
        self.vertices: dict[str, Json] = {}
        self.sources: dict[str, list[str]] = {}
        self.waiting: dict[str, tuple[str, list[Json]]] = {}
        """For a reshaping layer that its reader will carry: its source, and its preprocessors."""

    def add(self, node: Node) -> None:
        is_output = node.name in self.architecture.outputs
        carried = not is_output and (self.architecture.chain or is_name_before(node.name))
        is_vertex = isinstance(node.layer, nn.Reshape) and not carried
        if isinstance(node.layer, Reshaping) and not is_vertex:
            self._add_reshaping(node, carried)
            return
        node, users_own = user_classes.as_written(node)
        if type(node.layer) not in ROWS:
            raise UnsupportedError(_WITHOUT_A_CLASS.get(type(node.layer), "a custom layer"))
        form = forms.needed_form(node, self.forms[node.sources[0]], self.first)
        if isinstance(node.layer, nn.EmbeddingSequence) and self._clashes(node, form):
            # It has no gradient for a vertex before it, but can give either form.
            form = SEQUENCES[form == Form.NCW]
        lent = lending.fields(self.architecture, node)
        java = write_layer(node, form, forms.form_fields(node.layer, form) | lent) | users_own
        result = form_of(node.output_type) if is_vertex else forms.result_form(node.layer, form)
        self.forms[node.name] = result
        if is_output and result != form_of(node.output_type):
            raise UnsupportedError(f"as an output, DL4J would return {result}; end with RnnOutput")

        if isinstance(node.layer, nn.EmbeddingSequence):  # Its form is that of its output.
            self._add_layer(node, java, form, node.sources[0], None)
        elif not ROWS[type(node.layer)].is_vertex:
            source, parts = self._reach(node, 0, form)
            self._add_layer(node, java, form, source, composed(parts))
        elif self.architecture.chain:
            raise UnsupportedError("a vertex, which only a ComputationGraph can have")
        else:
            places = range(1 if lent else len(node.sources))
            sources = [self._converted(*self._reach(node, place, form)) for place in places]
            if copy := in_place.copy_for_vertex(self.architecture, node):
                sources = [self._between(x, in_place.COPY_SUFFIX, copy) for x in sources]
            self.vertices[node.name], self.sources[node.name] = java, sources

    def _reach(self, node: Node, place: int, form: Form) -> tuple[str, list[Json]]:
        """The vertex behind one of the layer's sources, and the preprocessors from it to `form`."""
        name = node.sources[place]
        source, parts = self.waiting.get(name, (name, []))
        rows = self.architecture.nodes[name].rows if name in self.architecture.nodes else ONE_EACH
        return source, [*parts, *converters(self.forms[name], form, node.given[place], rows)]

    def _add_reshaping(self, node: Node, carried: bool) -> None:
        self.forms[node.name] = form_of(node.output_type)
        if self.architecture.chain and not carried:
            raise UnsupportedError("a reshape at the end, where no layer can carry it")
        source, parts = self._reach(node, 0, form_of(node.given[0]))
        parts += preprocessors_for(self.architecture, node)
        if carried:
            self.waiting[node.name] = source, parts
        else:
            self.vertices[node.name], self.sources[node.name] = as_vertex(parts), [source]

    def _add_layer(
        self, node: Node, java: Json, form: Form, source: str, preprocessor: Json | None
    ) -> None:
        if self.architecture.chain:
            in_place.check_chain(self.architecture, node, preprocessor)
            check_batch_known(self.architecture, preprocessor)
            if source != node.sources[0] and (before := self.architecture.layers.get(source)):
                forms.check_neighbours(before, self.forms[source], node.layer, form)
        if preprocessor is None and source in self.architecture.inputs:
            preprocessor = from_flat_images(self.architecture.inputs[source])
        name = (node.layer.name or f"layer{node.name}") if self.architecture.chain else node.name
        clashes = not self.architecture.chain and self._clashes(node, form)
        if clashes or in_place.needs_copy(self.architecture, node):
            source = self._between(source, in_place.COPY_SUFFIX, in_place.COPY)
        self.sources[node.name] = [source]
        self.vertices[node.name] = {
            "@class": f"{NN}.conf.graph.LayerVertex",
            # Batch norm stores variances, and not logarithms, only if `variables` lists them.
            "layerConf": self._conf(java | {"layerName": name}, [*listed(node.params)]),
            "preProcessor": preprocessor,
            "outputVertex": node.name in self.architecture.outputs,
        }

    def _clashes(self, node: Node, form: Form) -> bool:
        """Whether DL4J would go wrong on running the layer right after the last vertex."""
        last = next(reversed(self.vertices), "")
        before = self.architecture.layers.get(last)
        return before is not None and forms.clash(before, self.forms[last], node.layer, form)

    def _converted(self, source: str, parts: list[Json]) -> str:
        """Only layers carry preprocessors, so a vertex gets its own through another vertex."""
        return self._between(source, CONVERTED_SUFFIX, as_vertex(parts)) if parts else source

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
