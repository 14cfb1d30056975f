"""How each setting of a layer is spelled in DL4J's JSON, in both directions.

A reader raises `UnsupportedError` with the bare name of what samediff lacks.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.updaters import read_updater, write_updater
from samediff.nn import Dropout
from samediff.nn.losses import BINARY_CLIP, SOFTMAX_CLIP
from samediff.train import WeightDecay

Json = dict[str, Any]

NN = "org.deeplearning4j.nn"
_LINALG = "org.nd4j.linalg"


class Codec(NamedTuple):
    """Reads fields of ours from a Java object, and writes its fields from ours."""

    read: Callable[[Json], Json]
    write: Callable[[Json], Json]


def class_of(java: Json) -> str:
    """The simple name of a Java object's class."""
    return str(java["@class"]).rpartition(".")[2]


def require(java: Json, values: Mapping[str, Any], owner: str = "") -> None:
    """Refuse an object unless each of these fields is absent, empty or as given."""
    if odd := [key for key, value in values.items() if java.get(key) not in (None, [], value)]:
        shown = (key if isinstance(java[key], dict | list) else f"{key}={java[key]}" for key in odd)
        raise UnsupportedError(", ".join(shown) + (f" in {owner}" if owner else ""))


def fixed(**values: Any) -> Codec:
    """Java fields of which samediff has one value."""

    def read(java: Json) -> Json:
        require(java, values)
        return {}

    return Codec(read, lambda _: values)


def field(
    ours: str,
    theirs: str,
    read: Callable[[Any], Any] = lambda value: value,
    write: Callable[[Any], Any] = lambda value: value,
    *,
    absent: Any = ...,
) -> Codec:
    """One field for one field. `absent` is what DL4J assumes without it, if it may be missing."""
    return Codec(
        lambda java: {ours: read(java[theirs] if absent is ... else java.get(theirs, absent))},
        lambda fields: {theirs: write(fields[ours])},
    )


def enum(ours: str, theirs: str, names: Mapping[str, str]) -> Codec:
    """A Java enum, with our name for each constant that we have."""

    def read(constant: str) -> str:
        if constant not in names:
            raise UnsupportedError(f"{theirs}={constant}")
        return names[constant]

    return field(ours, theirs, read, {name: constant for constant, name in names.items()}.get)


def named_class(
    ours: str, theirs: str, prefix: str, table: Mapping[str, tuple[str, Json]]
) -> Codec:
    """A Java object that is a name here. Each row has its class and the values that it implies."""
    by_class = {f"{prefix}{stem}": (name, implied) for name, (stem, implied) in table.items()}

    def read(java: Json) -> str:
        if java["@class"] not in by_class:
            raise UnsupportedError(class_of(java))
        name, implied = by_class[java["@class"]]
        require(java, implied, class_of(java))
        return name

    return field(
        ours, theirs, read, lambda name: {"@class": prefix + table[name][0]} | table[name][1]
    )


_ACTIVATIONS: dict[str, tuple[str, Json]] = {
    "identity": ("Identity", {}),
    "elu": ("ELU", {"alpha": 1.0}),
    "hardsigmoid": ("HardSigmoid", {}),
    "hardtanh": ("HardTanH", {}),
    "leakyrelu": ("LReLU", {"alpha": 0.01}),
    "relu": ("ReLU", {"max": None, "negativeSlope": None, "threshold": None}),
    "relu6": ("ReLU6", {}),
    "selu": ("SELU", {}),
    "sigmoid": ("Sigmoid", {}),
    "softmax": ("Softmax", {}),
    "softplus": ("SoftPlus", {}),
    "softsign": ("SoftSign", {}),
    "swish": ("Swish", {}),
    "tanh": ("TanH", {}),
}
_UNWEIGHTED: Json = {"weights": None}
_LOSSES = {
    "mcxent": ("MCXENT", _UNWEIGHTED | {"softmaxClipEps": SOFTMAX_CLIP}),
    "negativeloglikelihood": (
        "NegativeLogLikelihood",
        _UNWEIGHTED | {"softmaxClipEps": SOFTMAX_CLIP},
    ),
    "xent": ("BinaryXENT", _UNWEIGHTED | {"clipEps": BINARY_CLIP}),
    "mse": ("MSE", _UNWEIGHTED),
    "l2": ("L2", _UNWEIGHTED),
    "mae": ("MAE", _UNWEIGHTED),
    "l1": ("L1", _UNWEIGHTED),
}
_INITS = {
    "xavier": "WeightInitXavier",
    "xavier_uniform": "WeightInitXavierUniform",
    "relu": "WeightInitRelu",
    "relu_uniform": "WeightInitReluUniform",
    "normal": "WeightInitNormal",
    "uniform": "WeightInitUniform",
}


def activation(ours: str = "activation", theirs: str = "activationFn") -> Codec:
    """A field that holds an activation."""
    return named_class(ours, theirs, f"{_LINALG}.activations.impl.Activation", _ACTIVATIONS)


def _read_init(java: Json | None) -> str | None:
    # The weights are in the file, so an initializer that samediff lacks is no reason to refuse it.
    return next((ours for ours, name in _INITS.items() if java and name == class_of(java)), None)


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
            "@class": f"{_LINALG}.learning.regularization.{name}",
            key: {"@class": f"{_LINALG}.schedule.FixedSchedule", "value": values[key]},
            **({"applyLR": decay.apply_lr} if key == "coeff" else {}),
        }
        for name, key in _PENALTIES.items()
        if values[key]
    ]
    return {"regularization": entries}


def read_keep(java: Json | None) -> float:
    """The chance that a layer's `idropout` keeps a value."""
    if java is None:
        return 1.0
    if class_of(java) != "Dropout":
        raise UnsupportedError(class_of(java))
    require(java, {"pschedule": None, "pSchedule": None}, "Dropout")
    return float(java["p"])


def write_keep(keep: float | None) -> Json:
    """Undo `read_keep`."""
    return {"@class": f"{NN}.conf.dropout.Dropout", "p": keep}


LOSS = named_class("loss", "lossFn", f"{_LINALG}.lossfunctions.impl.Loss", _LOSSES)
UPDATER = Codec(_read_updater, _write_updater)
REGULARIZATION = Codec(_read_regularization, _write_regularization)
WEIGHT_INIT = field(
    "weight_init",
    "weightInitFn",
    _read_init,
    lambda name: {"@class": f"{NN}.weights.{_INITS[name]}"},
    absent=None,
)
INPUT_DROPOUT = field(
    "dropout",
    "idropout",
    lambda java: java and Dropout(keep=read_keep(java)),
    lambda dropout: dropout and write_keep(dropout.keep),
    absent=None,
)
