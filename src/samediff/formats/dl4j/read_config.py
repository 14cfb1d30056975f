"""An architecture from `configuration.json`, in the dialect of DL4J 1.0.0-beta4 and later."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from samediff import nn, train
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.follower import Follower
from samediff.formats.dl4j.implied_inputs import implied_inputs
from samediff.formats.dl4j.needs import Needs
from samediff.formats.dl4j.read_preprocessors import check_known
from samediff.formats.dl4j.settings import Json, class_of
from samediff.formats.dl4j.training import read_training
from samediff.formats.dl4j.translate import read_layer
from samediff.formats.dl4j.vertices import CHAIN_INPUT, Vertex, read_vertices
from samediff.nn.architecture import Architecture, Defaults
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.settings import with_own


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
                "Map a class of your own to Python with load(path, classes={...}). Rebuild the "
                "network in DL4J without the others, or run it there."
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
                check_known(preprocessor)
    missing.report()

    names = [CHAIN_INPUT] if chain else config["networkInputs"]
    outputs = [*vertices][-1:] if chain else config["networkOutputs"]
    needs = Needs(vertices)
    inputs = implied_inputs({name: inputs.get(name) for name in names}, vertices, needs)
    follower = Follower(inputs, needs, outputs=outputs, chain=chain)
    for name, vertex in vertices.items():
        with missing.at(f"layer {name!r}"):
            follower.follow(name, vertex)
        missing.report()  # The forms further on are not known.

    with missing.at("the network"):
        architecture = follower.architecture(Defaults(**settings))
    missing.report()
    return architecture


def with_stored_state(config: Json, architecture: Architecture) -> Architecture:
    """The network whose updater state the file has: some frozen layers keep theirs."""
    kept = {
        name: replace(layer, frozen=False)
        for name, vertex in read_vertices(config).items()
        if vertex.keeps_state
        and getattr(unwrapped(layer := architecture.layers[name]), "updater", None)
    }
    return replace(architecture, layers={**architecture.layers, **kept}) if kept else architecture


def read_seed(config: Json) -> int:
    """The network's seed, without the sign that Java gives it."""
    conf = config["confs"][0] if "confs" in config else config["defaultConfiguration"]
    return int(conf["seed"]) % 2**64


def _read_layer(name: str, vertex: Vertex, chain: bool) -> nn.Layer | None:
    if vertex.java is None:
        return None
    if class_of(vertex.java) == "PoolHelperVertex":
        return nn.Cropping2D(((1, 0), (1, 0)))
    named = chain and vertex.java.get("layerName") != f"layer{name}"
    # DL4J goes by `variables`, and not by the stored flag, to tell how batch norm holds its spread.
    settled: Json = {"useLogStd": "var" not in (vertex.conf.get("variables") or ())}
    layer = read_layer(vertex.java | settled | ({} if named else {"layerName": None}))
    if not vertex.frozen:
        return layer
    if isinstance(getattr(unwrapped(layer), "updater", None), train.NoOp):  # It stands for none.
        layer = with_own(layer, updater=None)
    return replace(layer, frozen=True)
