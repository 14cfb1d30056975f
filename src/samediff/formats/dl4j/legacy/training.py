"""The enums and numbers by which an old layer stated how it is trained."""

from typing import Any

from samediff.formats.dl4j.legacy.names import DISTRIBUTIONS, INITIALIZERS, tagged
from samediff.formats.dl4j.settings import LINALG, NN, Json

# For each field of an updater: the field of the layer that held it, and its value if unset.
_Fields = dict[str, tuple[str, float]]
_RATE: _Fields = {"learningRate": ("learningRate", 0.1)}
_MOMENTS: _Fields = _RATE | {
    "beta1": ("adamMeanDecay", 0.9),
    "beta2": ("adamVarDecay", 0.999),
    "epsilon": ("epsilon", 1e-8),
}
_UPDATERS: dict[str, tuple[str, _Fields]] = {
    "NONE": ("NoOp", {}),
    "SGD": ("Sgd", _RATE),
    "NESTEROVS": ("Nesterovs", _RATE | {"momentum": ("momentum", 0.9)}),
    "ADAM": ("Adam", _MOMENTS),
    "ADAMAX": ("AdaMax", _MOMENTS),
    "NADAM": ("Nadam", _MOMENTS),
    "ADAGRAD": ("AdaGrad", _RATE | {"epsilon": ("epsilon", 1e-6)}),
    "ADADELTA": ("AdaDelta", {"rho": ("rho", 0.95), "epsilon": ("epsilon", 1e-6)}),
    "RMSPROP": ("RmsProp", _RATE | {"rmsDecay": ("rmsDecay", 0.95), "epsilon": ("epsilon", 1e-8)}),
}
_PENALTIES = {"regularization": ("l1", "l2"), "regularizationBias": ("l1Bias", "l2Bias")}
_CONSTANTS = {"ZERO": 0.0, "ONES": 1.0}
_USUAL_DISTRIBUTION = {"normal": {"mean": 1e-3, "std": 1.0}}

REPLACED = {
    *("updater", "weightInit", "dist", "dropOut", "biasL1", "biasL2", "biasLearningRate"),
    *("learningRateSchedule", "momentumSchedule"),
    *(key for keys in _PENALTIES.values() for key in keys),
    *(old for _, fields in _UPDATERS.values() for old, _ in fields.values()),
}
"""The fields that `training_fields` stands in for."""


def training_fields(layer: Json, conf: Json) -> Json:
    """Today's fields for those old ones that the layer has."""
    fields = _noise(layer, conf)
    if layer.get("iupdater"):
        fields["iupdater"] = {k: v for k, v in layer["iupdater"].items() if k != "momentumSchedule"}
    elif layer.get("updater"):
        fields["iupdater"] = _updater(layer)
    if "l1" in layer or "l2" in layer:
        fields |= {name: _penalties(layer, *keys) for name, keys in _PENALTIES.items()}
    if layer.get("weightInit") and not layer.get("weightInitFn"):
        fields["weightInitFn"] = _initializer(layer["weightInit"], layer.get("dist"))
    return fields


def lost_settings(layer: Json, conf: Json) -> list[str]:
    """The settings in use that today's DL4J drops when it loads the file, as is done here."""
    rate = _number(layer, "learningRate")
    in_use = {
        "learningRatePolicy": conf.get("learningRatePolicy") not in (None, "None"),
        "numIterations": _number(conf, "numIterations", 1) > 1,
        "learningRateSchedule": layer.get("learningRateSchedule"),
        "momentumSchedule": layer.get("momentumSchedule"),
        "biasLearningRate": _number(layer, "biasLearningRate", rate) != rate,
        "biasL1": _number(layer, "biasL1"),
        "biasL2": _number(layer, "biasL2"),
    }
    return [name for name, used in in_use.items() if used]


def _number(java: Json, key: str, unset: float = 0.0) -> float:
    value: Any = java.get(key)
    return unset if value in (None, "NaN") or value != value else float(value)


def _updater(layer: Json) -> Json:
    name, fields = _UPDATERS.get(layer["updater"], (layer["updater"], {}))
    values = {new: _number(layer, old, unset) for new, (old, unset) in fields.items()}
    return {"@class": f"{LINALG}.learning.config.{name}", **values}


def _penalties(layer: Json, l1: str, l2: str) -> list[Json]:
    # The old l2 was added after the updater, and so is weight decay without the learning rate.
    kinds = {l1: ("L1Regularization", "l1", {}), l2: ("WeightDecay", "coeff", {"applyLR": False})}
    return [
        {
            "@class": f"{LINALG}.learning.regularization.{name}",
            key: {"@class": f"{LINALG}.schedule.FixedSchedule", "value": _number(layer, old)},
            **more,
        }
        for old, (name, key, more) in kinds.items()
        if _number(layer, old) > 0
    ]


def _noise(layer: Json, conf: Json) -> Json:
    if layer.get("idropout") or not (keep := _number(layer, "dropOut")) > 0:
        return {}
    if conf.get("useDropConnect") and "nin" in layer:
        noise = {"weightRetainProb": keep, "weightRetainProbSchedule": None, "applyToBiases": False}
        return {"weightNoise": {"@class": f"{NN}.conf.weightnoise.DropConnect", **noise}}
    return {"idropout": {"@class": f"{NN}.conf.dropout.Dropout", "p": keep, "pschedule": None}}


def _initializer(name: str, distribution: Json | None) -> Json:
    if name in _CONSTANTS:
        return {"@class": f"{NN}.weights.WeightInitConstant", "value": _CONSTANTS[name]}
    if name == "DISTRIBUTION":
        drawn = tagged(distribution or _USUAL_DISTRIBUTION, DISTRIBUTIONS, "type")
        return {"@class": f"{NN}.weights.WeightInitDistribution", "distribution": drawn}
    return tagged(name.replace("_", ""), INITIALIZERS)
