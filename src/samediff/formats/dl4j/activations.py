"""Activations in DL4J's JSON."""

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import LINALG, Codec, Json, class_of, field
from samediff.ops.nn.named import parse, spell

_PREFIX = f"{LINALG}.activations.impl.Activation"

# `ActivationPReLU` is absent: DL4J cannot load it, and uses it only inside `PReLULayer`.
_CLASSES = {
    "identity": "Identity",
    "cube": "Cube",
    "elu": "ELU",
    "gelu": "GELU",
    "hardsigmoid": "HardSigmoid",
    "hardtanh": "HardTanH",
    "leakyrelu": "LReLU",
    "mish": "Mish",
    "rationaltanh": "RationalTanh",
    "rectifiedtanh": "RectifiedTanh",
    "relu": "ReLU",
    "relu6": "ReLU6",
    "rrelu": "RReLU",
    "selu": "SELU",
    "sigmoid": "Sigmoid",
    "softmax": "Softmax",
    "softplus": "SoftPlus",
    "softsign": "SoftSign",
    "swish": "Swish",
    "tanh": "TanH",
    "thresholdedrelu": "ThresholdedReLU",
}
_NAMES = {_PREFIX + stem: name for name, stem in _CLASSES.items()}
_RENAMED = {"negative_slope": "negativeSlope", "lower": "l", "upper": "u"}


def read_activation(java: Json) -> str:
    """The activation that a Java object describes."""
    if (name := _NAMES.get(java["@class"])) is None:
        raise UnsupportedError(class_of(java))
    if name == "gelu" and java.get("precise"):
        return "precise_gelu"
    stated = {key: java.get(_RENAMED.get(key, key)) for key in parse(name)[1]}
    return spell(name, {key: value for key, value in stated.items() if value is not None})


def write_activation(text: str) -> Json:
    """Undo `read_activation`."""
    name, parameters = parse(text)
    if name in ("gelu", "precise_gelu"):
        return {"@class": f"{_PREFIX}GELU", "precise": name != "gelu"}
    if name not in _CLASSES:
        raise UnsupportedError(f"the activation {name!r}, which DL4J lacks")
    if name == "relu":  # Given either of these, even as 0, DL4J takes the slope at 0 to be 1.
        parameters |= {key: parameters[key] or None for key in ("threshold", "negative_slope")}
    fields = {_RENAMED.get(key, key): value for key, value in parameters.items()}
    return {"@class": _PREFIX + _CLASSES[name], **fields}


def activation(ours: str = "activation", theirs: str = "activationFn") -> Codec:
    """A field that holds an activation."""
    return field(ours, theirs, read_activation, write_activation)
