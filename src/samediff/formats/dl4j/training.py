"""How a network and its layers are trained, in DL4J's JSON."""

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import (
    LINALG,
    Codec,
    Json,
    class_of,
    fixed,
    require,
)
from samediff.formats.dl4j.updaters import read_updater, write_updater
from samediff.nn.architecture import Architecture
from samediff.train import WeightDecay

_CONF = {
    "miniBatch": True,
    "minimize": True,
    "optimizationAlgo": "STOCHASTIC_GRADIENT_DESCENT",
    "stepFunction": None,
}


def _read_updater(java: Json) -> Json:
    updater = read_updater(java["iupdater"])
    require(java, {"biasUpdater": java["iupdater"]})
    return {"updater": updater}


def _write_updater(fields: Json) -> Json:
    return {"iupdater": write_updater(fields["updater"])}


_PENALTIES = {"L1Regularization": "l1", "L2Regularization": "l2", "WeightDecay": "coeff"}


def _read_regularization(java: Json) -> Json:
    found: Json = {}
    for entry in java["regularization"] or ():
        key = _PENALTIES.get(class_of(entry))
        ours = "weight_decay" if key == "coeff" else key
        if key is None or ours is None or ours in found:
            raise UnsupportedError(f"{class_of(entry)}{' twice' if key else ''}")
        if class_of(entry[key]) != "FixedSchedule":
            raise UnsupportedError(f"a schedule in {class_of(entry)}")
        value = entry[key]["value"]
        found[ours] = WeightDecay(value, apply_lr=entry["applyLR"]) if key == "coeff" else value
    return found


def _write_regularization(fields: Json) -> Json:
    decay = fields["weight_decay"]
    values = {"l1": fields["l1"], "l2": fields["l2"], "coeff": decay.coefficient}
    entries = [
        {
            "@class": f"{LINALG}.learning.regularization.{name}",
            key: {"@class": f"{LINALG}.schedule.FixedSchedule", "value": values[key]},
            **({"applyLR": decay.apply_lr} if key == "coeff" else {}),
        }
        for name, key in _PENALTIES.items()
        if values[key]
    ]
    return {"regularization": entries}


UPDATER = Codec(_read_updater, _write_updater)
REGULARIZATION = Codec(_read_regularization, _write_regularization)
UPDATED = (UPDATER, fixed(gradientNormalization="None", constraints=None))
REGULARIZED = (*UPDATED, REGULARIZATION, fixed(regularizationBias=[], weightNoise=None))


def read_training(config: Json, confs: list[Json]) -> Json:
    """The network-wide settings, from the configuration and from those of its layers."""
    require(config, {"backpropType": "Standard"})
    for conf in confs:
        require(conf, _CONF)
    return {}


def network_fields(architecture: Architecture) -> Json:
    """What the configuration says of training."""
    return {"backpropType": "Standard", "tbpttBackLength": 20, "tbpttFwdLength": 20}


def conf_fields(architecture: Architecture) -> Json:
    """What each layer's configuration repeats of the network's training."""
    return _CONF | {"maxNumLineSearchIterations": 5}
