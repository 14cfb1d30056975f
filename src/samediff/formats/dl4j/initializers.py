"""Weight initializers and distributions in DL4J's JSON."""

import re
from contextlib import suppress

from samediff import initializers
from samediff.errors import ConfigError, UnsupportedError
from samediff.formats.dl4j.settings import NN, Json, class_of, field
from samediff.initializers import NAMED, Distribution, Initializer

_PLAIN = {
    "xavier": "Xavier",
    "xavier_uniform": "XavierUniform",
    "xavier_legacy": "XavierLegacy",
    "relu": "Relu",
    "relu_uniform": "ReluUniform",
    "normal": "Normal",
    "lecun_normal": "Normal",
    "xavier_fan_in": "Normal",
    "uniform": "Uniform",
    "lecun_uniform": "LecunUniform",
    "sigmoid_uniform": "SigmoidUniform",
}

# The classes have the same names on both sides.
_MOMENTS = {"mean": "mean", "std": "std"}
_DISTRIBUTIONS: dict[type[Distribution], dict[str, str]] = {
    initializers.NormalDistribution: _MOMENTS,
    initializers.TruncatedNormalDistribution: _MOMENTS,
    initializers.LogNormalDistribution: _MOMENTS,
    initializers.UniformDistribution: {"lower": "lower", "upper": "upper"},
    initializers.BinomialDistribution: {
        "trials": "numberOfTrials",
        "probability": "probabilityOfSuccess",
    },
    initializers.ConstantDistribution: {"value": "value"},
    initializers.OrthogonalDistribution: {"gain": "gain"},
}


def read_distribution(java: Json) -> Distribution:
    """The distribution that a Java object describes."""
    name = str(java.get("type")).rpartition(".")[2]
    for cls, keys in _DISTRIBUTIONS.items():
        if cls.__name__ == name.replace("Gaussian", "Normal"):
            return cls(**{ours: java[theirs] for ours, theirs in keys.items()})
    raise UnsupportedError(f"the distribution {name}")


def write_distribution(distribution: Distribution) -> Json:
    """Undo `read_distribution`."""
    cls = type(distribution)
    fields = {theirs: getattr(distribution, ours) for ours, theirs in _DISTRIBUTIONS[cls].items()}
    return {"type": f"{NN}.conf.distribution.{cls.__name__}", **fields}


def read_init(java: Json | None) -> str | Initializer | None:
    """The initializer that a Java object describes, by its name if it has one."""
    # The weights are in the file, so an initializer that samediff lacks is no reason to refuse it.
    with suppress(UnsupportedError, ConfigError):
        if java:
            init = _described(java, class_of(java).removeprefix("WeightInit"))
            return next((name for name, named in NAMED.items() if named == init), init)
    return None


def _described(java: Json, stem: str) -> str | Initializer | None:
    scale = 1.0 if java.get("scale") is None else java["scale"]
    if stem == "Distribution":
        return read_distribution(java["distribution"])
    if stem == "Constant":
        return initializers.ConstantDistribution(java.get("value", 0))
    if stem == "Identity":
        return initializers.ScaledIdentity(scale)
    if parts := re.fullmatch(r"VarScaling(\w+)Fan(\w+)", stem):
        return initializers.VarianceScaling(scale, distribution=parts[1], fan=parts[2])
    return next((name for name, plain in _PLAIN.items() if plain == stem), None)


def write_init(init: str | Initializer) -> Json:
    """Undo `read_init`."""
    prefix = f"{NN}.weights.WeightInit"
    match NAMED.get(init, init) if isinstance(init, str) else init:
        case initializers.ConstantDistribution(value):
            return {"@class": f"{prefix}Constant", "value": value}
        case Distribution() as distribution:
            java = write_distribution(distribution)
            return {"@class": f"{prefix}Distribution", "distribution": java}
        case initializers.ScaledIdentity(scale):
            return {"@class": f"{prefix}Identity", "scale": scale}
        case initializers.VarianceScaling(scale, distribution=kind, fan=fan):
            return {"@class": f"{prefix}VarScaling{kind.title()}Fan{fan.title()}", "scale": scale}
        case name:
            return {"@class": prefix + _PLAIN[str(name)]}


WEIGHT_INIT = field("weight_init", "weightInitFn", read_init, write_init, absent=None)
