"""Both kinds of `configuration.json` as one list of vertices."""

from dataclasses import dataclass, replace

from samediff import nn
from samediff.errors import FormatError
from samediff.formats.dl4j.form import CHANNELS_LAST, Form
from samediff.formats.dl4j.frozen import keeps_state, thawed
from samediff.formats.dl4j.in_place import is_copy
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.preprocessors import parts
from samediff.formats.dl4j.settings import Json, class_of
from samediff.formats.dl4j.translate import innermost
from samediff.nn.layers.base import Updated
from samediff.nn.layers.embedding import Lookup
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
    frozen: bool = False
    keeps_state: bool = False
    """Whether, though frozen, it has updater state in the file."""

    @property
    def lender(self) -> str | None:
        """The network's input whose mask or steps it reads, beside its sources."""
        java = self.java or {}
        return java.get("maskArrayInputName") or java.get("inputName")

    def expects(self, form: Form) -> tuple[int | None, ...]:
        """The sizes that its layer states for an input of this form, channels first."""
        assert self.java is not None
        assert self.layer is not None
        inner, java = unwrapped(self.layer), innermost(self.java)
        if expects := ROWS[type(inner)].expects:
            return expects(inner, java)
        if isinstance(inner, nn.PReLU):
            stated, shared = java["inputShape"], inner.shared_axes
            sizes = [None if axis in shared else size for axis, size in enumerate(stated, 1)]
            return (sizes[-1], *sizes[:-1]) if form in CHANNELS_LAST else tuple(sizes)
        if isinstance(inner, Lookup):
            return (1,)
        return (java["nin"],) if isinstance(inner, Updated) and "nin" in java else ()

    def features_by_source(self) -> list[int | None]:
        """The features that a vertex with parameters states for each of its sources."""
        java = {key.lower(): value for key, value in innermost(self.java or {}).items()}
        return [java.get(key) for key in ("ninqueries", "ninkeys", "ninvalues")]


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
    return {name: _graph_vertex(name, sources[name], config["vertices"][name]) for name in order}


def _layer_vertex(sources: list[str], conf: Json, preprocessor: Json | None) -> Vertex:
    java, frozen = thawed(conf["layer"])
    return Vertex(
        sources, java, conf, parts(preprocessor), None, frozen, keeps_state(conf["layer"])
    )


def _graph_vertex(name: str, sources: list[str], java: Json) -> Vertex:
    if class_of(java) == "LayerVertex":
        return _layer_vertex(sources, java["layerConf"], java.get("preProcessor"))
    if class_of(java) == "FrozenVertex":
        return replace(_graph_vertex(name, sources, java["underlying"]), frozen=True)
    if is_copy(name, java):
        return Vertex(sources, None, {}, [])
    if class_of(java) == "PreprocessorVertex":
        return Vertex(sources, None, {}, parts(java["preProcessor"]))
    return Vertex(sources, java, {}, [])
