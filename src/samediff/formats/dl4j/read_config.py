"""An architecture from `configuration.json`, in the dialect of DL4J 1.0.0-beta4 and later."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from samediff import nn
from samediff.errors import ConfigError, ShapeError, UnsupportedError
from samediff.formats.dl4j import forms
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.in_place import is_copy
from samediff.formats.dl4j.settings import Json, class_of
from samediff.formats.dl4j.training import read_training
from samediff.formats.dl4j.translate import read_layer
from samediff.formats.dl4j.vertices import CHAIN_INPUT, Vertex, implied_input, read_vertices
from samediff.nn.architecture import Architecture, Defaults


class _Missing:
    """Gathers all that a file needs and samediff lacks, to report it at once."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            self._places.setdefault(str(error), {})[place] = None

    def report(self) -> None:
        if self._places:
            lines = (f"  - {what} ({', '.join(places)})\n" for what, places in self._places.items())
            raise UnsupportedError(
                f"it needs what samediff lacks:\n{''.join(lines)}"
                "Rebuild the network in DL4J without these, or run it there."
            )


def read_config(config: Json, inputs: Mapping[str, nn.InputType]) -> Architecture:
    """Read a configuration. `inputs` has the input types, as far as they are known."""
    chain, vertices, missing = "confs" in config, read_vertices(config), _Missing()
    with missing.at("the network"):
        settings = read_training(config, [vertex.conf for vertex in vertices.values()])
    for name, vertex in vertices.items():
        with missing.at(f"layer {name!r}"):
            vertex.layer = _read_layer(name, vertex, chain)
        with missing.at(f"layer {name!r}"):
            for preprocessor in vertex.preprocessors:
                forms.transitions(preprocessor)
    missing.report()

    names = [CHAIN_INPUT] if chain else config["networkInputs"]
    inputs = {name: inputs.get(name) or implied_input(name, vertices) for name in names}
    outputs = [*vertices][-1:] if chain else config["networkOutputs"]
    found = {name: forms.form_of(kind) for name, kind in inputs.items()}
    for name, vertex in vertices.items():
        with missing.at(f"layer {name!r}"):
            found[name] = _follow(vertex, [found[source] for source in vertex.sources])
        missing.report()  # The forms further on are not known.

    with missing.at("the network"):
        architecture = _assemble(inputs, vertices, outputs, chain, Defaults(**settings))
        for name, own in zip(outputs, architecture.outputs, strict=True):
            if found[name] != forms.form_of(architecture.nodes[own].output_type):
                raise UnsupportedError(f"the output {name!r} as {found[name]}")
        for name, node in architecture.nodes.items():
            if isinstance(node.layer, nn.PReLU) and found[name] != forms.form_of(node.output_type):
                raise UnsupportedError(f"PReLULayer {name!r} on {found[name]}")
    missing.report()
    return architecture


def read_seed(config: Json) -> int:
    """The network's seed, without the sign that Java gives it."""
    conf = config["confs"][0] if "confs" in config else config["defaultConfiguration"]
    return int(conf["seed"]) % 2**64


def _read_layer(name: str, vertex: Vertex, chain: bool) -> nn.Layer | None:
    if vertex.java is None or is_copy(name, vertex.java):
        return None
    named = chain and vertex.java.get("layerName") != f"layer{name}"
    # DL4J goes by `variables`, and not by the stored flag, to tell how batch norm holds its spread.
    settled: Json = {"useLogStd": "var" not in (vertex.conf.get("variables") or ())}
    return read_layer(vertex.java | settled | ({} if named else {"layerName": None}))


def _follow(vertex: Vertex, given: list[Form]) -> Form:
    """The form of a vertex's output, if it computes there what samediff infers."""
    if len(set(given)) > 1:
        raise UnsupportedError(f"joining {' with '.join(given)}")
    form = given[0]
    for preprocessor in vertex.preprocessors:
        result = forms.transitions(preprocessor).get(form)
        # samediff flattens only for the layers that take nothing but vectors.
        flattens = result == Form.VECTORS != form
        if result is None or (flattens and not forms.flattens(vertex.layer)):
            raise UnsupportedError(f"{class_of(preprocessor)} on {form}")
        form = result
    if vertex.layer is None or vertex.java is None:
        return form
    if isinstance(vertex.layer, nn.EmbeddingSequence):  # It lays its output out as it says.
        form = forms.stated_form(vertex.layer, vertex.java) or form
    vertex.form = form
    if not forms.agrees(vertex.layer, vertex.java, form):
        raise UnsupportedError(f"{class_of(vertex.java)} with these settings on {form}")
    return forms.result_form(vertex.layer, form)


def _assemble(
    inputs: Mapping[str, nn.InputType],
    vertices: Mapping[str, Vertex],
    outputs: list[str],
    chain: bool,
    defaults: Defaults,
) -> Architecture:
    # A vertex that only reshapes or copies is no layer here: its consumers read what it reads.
    origins = {name: name for name in inputs}
    for name, vertex in vertices.items():
        origins[name] = name if vertex.layer else origins[vertex.sources[0]]
    layers = {name: vertex.layer for name, vertex in vertices.items() if vertex.layer}
    try:
        return Architecture(
            inputs,
            layers,
            sources={name: tuple(origins[s] for s in vertices[name].sources) for name in layers},
            outputs=tuple(origins[name] for name in outputs),
            defaults=defaults,
            dtype="float32",
            chain=chain,
            order=tuple(layers),
            expected={name: sizes for name in layers if (sizes := vertices[name].expects())},
        )
    except (ConfigError, ShapeError) as error:
        raise UnsupportedError(str(error).rstrip(".")) from None
