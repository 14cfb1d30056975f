"""An old configuration, with its vertices and preprocessors, in today's form."""

import math
from dataclasses import dataclass, field

from samediff.formats.dl4j.legacy import names
from samediff.formats.dl4j.legacy.layers import nested, upgrade_layer
from samediff.formats.dl4j.legacy.names import tagged
from samediff.formats.dl4j.legacy.training import lost_settings
from samediff.formats.dl4j.settings import Json, class_of

_GIVE_IMAGES = ("ConvolutionLayer", "SubsamplingLayer", "LocalResponseNormalization")
_TAKE_VECTORS = ("DenseLayer", "OutputLayer")


@dataclass
class Upgraded:
    """A configuration in today's dialect, and what its age means for the rest of the file."""

    config: Json
    lost: set[str] = field(default_factory=set)
    """The settings of training that it used, and that DL4J no longer has."""
    before_blocks: bool = False
    """Whether it is from before 0.9, when each parameter's updater state stood alone."""
    is_old: bool = False


def upgrade(config: Json) -> Upgraded:
    """Upgrade a copy of a configuration. One in today's dialect comes back equal."""
    result = Upgraded(dict(config))
    if "confs" in config:
        _upgrade_chain(result)
    elif "vertices" in config:
        _upgrade_graph(result)
    return result


def _upgrade_chain(result: Upgraded) -> None:
    config = result.config
    config["confs"] = confs = [_upgrade_conf(conf, result) for conf in config["confs"]]
    stated = config.get("inputPreProcessors") or {}
    preprocessors = {index: _upgrade_preprocessor(stored) for index, stored in stated.items()}
    for index in range(1, len(confs) if result.is_old else 0):
        before, layer = (conf["layer"] for conf in confs[index - 1 : index + 1])
        flattens = class_of(before) in _GIVE_IMAGES and class_of(layer) in _TAKE_VECTORS
        if flattens and _is_wrong(preprocessors.get(str(index)), layer["nin"]):
            preprocessors[str(index)] = tagged("cnnToFeedForward", names.PREPROCESSORS)
    config["inputPreProcessors"] = preprocessors


def _is_wrong(flattening: Json | None, features: int) -> bool:
    """Whether it is absent or at odds with the weights. DL4J threw on that only when it was run."""
    if flattening is None:
        return True
    sizes = [flattening.get(key, 0) for key in ("inputHeight", "inputWidth", "numChannels")]
    is_plain = class_of(flattening) == "CnnToFeedForwardPreProcessor"
    return is_plain and math.prod(map(int, sizes)) != features


def _upgrade_graph(result: Upgraded) -> None:
    config = result.config
    config["vertices"] = {
        name: _upgrade_vertex(v, result) for name, v in config["vertices"].items()
    }
    if not config.get("defaultConfiguration"):
        confs = (v["layerConf"] for v in config["vertices"].values() if "layerConf" in v)
        config["defaultConfiguration"] = next(confs, {"seed": 0}) | {"layer": None}
    config["defaultConfiguration"] = _upgrade_conf(config["defaultConfiguration"], result)


def _upgrade_vertex(stored: Json, result: Upgraded) -> Json:
    vertex = tagged(stored, names.VERTICES)
    if "layerConf" in vertex:
        vertex["layerConf"] = _upgrade_conf(vertex["layerConf"], result)
    if "preProcessor" in vertex:
        vertex["preProcessor"] = _upgrade_preprocessor(vertex["preProcessor"])
    if class_of(vertex) == "FrozenVertex":
        vertex["underlying"] = _upgrade_vertex(vertex["underlying"], result)
    return vertex


def _upgrade_conf(stored: Json, result: Upgraded) -> Json:
    conf = dict(stored)
    if conf.get("layer") is None:
        return conf
    for layer in nested(conf["layer"]):
        if "l2" not in layer:
            continue
        result.is_old = True
        result.before_blocks |= "iupdater" not in layer
        result.lost.update(lost_settings(layer, conf))
        if class_of(layer) == "BatchNormalization" and not layer.get("useLogStd"):
            # It held variances. A frozen layer or a bare configuration does not list them.
            conf["variables"] = [*dict.fromkeys([*(conf.get("variables") or ()), "var"])]
    return conf | {"layer": upgrade_layer(conf["layer"], conf)}


def _upgrade_preprocessor(stored: Json | None) -> Json | None:
    if stored is None:
        return None
    preprocessor = tagged(stored, names.PREPROCESSORS)
    if parts := preprocessor.get("inputPreProcessors"):
        preprocessor["inputPreProcessors"] = [*map(_upgrade_preprocessor, parts)]
    return preprocessor
