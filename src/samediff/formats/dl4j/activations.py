"""Activations in DL4J's JSON."""

from samediff.formats.dl4j.settings import LINALG, Codec, Json, named_class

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


def activation(ours: str = "activation", theirs: str = "activationFn") -> Codec:
    """A field that holds an activation."""
    return named_class(ours, theirs, f"{LINALG}.activations.impl.Activation", _ACTIVATIONS)
