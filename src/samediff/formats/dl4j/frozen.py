"""DL4J's three frozen wrappers, which here are a flag of the layer inside."""

from collections.abc import Mapping, Sequence

from samediff import nn, train
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import NN, Json, class_of
from samediff.formats.dl4j.updaters import write_updater
from samediff.nn.architecture import Architecture
from samediff.nn.order import ancestors

_PASSING = "FrozenLayerWithBackprop"
_HOLDERS = ("layer", "underlying", "fwd", "bwd")
_STILL = write_updater(train.NoOp())  # type: ignore[call-arg]


def thawed(java: Json) -> tuple[Json, bool]:
    """The Java object without frozen wrappers, at any depth; and whether it had one."""
    if class_of(java) in ("FrozenLayer", "FrozenVertex", _PASSING):
        inner, _ = thawed(java.get("underlying") or java["layer"])
        return inner | ({"layerName": java["layerName"]} if java.get("layerName") else {}), True
    held = {key: thawed(java[key]) for key in _HOLDERS if isinstance(java.get(key), dict)}
    frozen = any(flag for _, flag in held.values())
    return java | {key: inner for key, (inner, _) in held.items()}, frozen


def keeps_state(java: Json) -> bool:
    """Whether a frozen layer still has its place in the file's updater state."""
    return class_of(java) == _PASSING or any(
        keeps_state(java[key]) for key in _HOLDERS if isinstance(java.get(key), dict)
    )


def freeze(
    architecture: Architecture, vertices: dict[str, Json], sources: Mapping[str, Sequence[str]]
) -> None:
    """Wrap the frozen ones among a file's vertices.

    `FrozenLayer` spares DL4J the backward pass, but ends it for all that comes before.
    """
    nodes = architecture.nodes
    ends: set[str] = set()
    for name in vertices:
        if name in nodes and nodes[name].frozen and name not in architecture.outputs:
            before = ancestors(sources, [name]) - architecture.inputs.keys()
            if all(x not in nodes or nodes[x].frozen for x in before):
                ends |= before
    for name, vertex in vertices.items():
        conf = vertex.get("layerConf")
        if name in nodes and nodes[name].frozen and isinstance(nodes[name].layer, nn.AutoEncoder):
            raise UnsupportedError(
                f"A DL4J zip cannot hold {nodes[name].title}: DL4J miscounts the parameters of a "
                "frozen AutoEncoder. Give it updater=train.Sgd(0), or save it as a .samediff file."
            )
        if name in ends and conf:
            conf["layer"] = _wrapped("FrozenLayer", "layer", conf["layer"])
        elif name in ends:
            vertices[name] = {"@class": f"{NN}.conf.graph.FrozenVertex", "underlying": vertex}
        elif name in nodes and nodes[name].frozen and conf:
            conf["layer"] = _wrapped(_PASSING, "underlying", _idle(conf["layer"]))
        elif name in nodes and nodes[name].frozen and nodes[name].params:
            raise UnsupportedError(
                f"A DL4J zip cannot hold {nodes[name].title}: a frozen vertex after a layer that "
                "is trained. Freeze those too, or save it as a .samediff file."
            )


def _wrapped(kind: str, key: str, layer: Json) -> Json:
    return {"@class": f"{NN}.conf.layers.misc.{kind}", "layerName": layer["layerName"], key: layer}


def _idle(java: Json) -> Json:
    """DL4J would go on applying the momentum and the penalties of a layer with no gradient."""
    none: Json = {"biasUpdater": None, "regularization": [], "regularizationBias": []}
    none |= dict.fromkeys(("iupdater", "updater"), _STILL)
    inner = {key: _idle(java[key]) for key in _HOLDERS if isinstance(java.get(key), dict)}
    return java | {key: value for key, value in none.items() if key in java} | inner
