"""Weight noise in DL4J's JSON."""

import warnings

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.dropout import read_scheduled, write_scheduled
from samediff.formats.dl4j.initializers import read_distribution, write_distribution
from samediff.formats.dl4j.settings import NN, Json, class_of, field
from samediff.nn.weight_noise import DropConnect, WeightNoise

_CONNECT, _NOISE = f"{NN}.conf.weightnoise.DropConnect", f"{NN}.conf.weightnoise.WeightNoise"


def _read(java: Json | None) -> DropConnect | WeightNoise | None:
    if java is None:
        return None
    if java["@class"] == _CONNECT:
        keep = read_scheduled(java, "weightRetainProb")
        return DropConnect(keep=keep, biases=java["applyToBiases"])
    if java["@class"] == _NOISE:
        distribution = read_distribution(java["distribution"])
        return WeightNoise(distribution, additive=java["additive"], biases=java["applyToBias"])
    raise UnsupportedError(class_of(java))


def _write(noise: DropConnect | WeightNoise | None) -> Json | None:
    if noise is None:
        return None
    if noise.biases:
        warnings.warn(
            f"With biases=True, DL4J applies {type(noise).__name__} to biases outside training "
            "too, so its outputs will vary. For inference there, save without the weight noise.",
            stacklevel=1,
        )
    if isinstance(noise, DropConnect):
        keep = write_scheduled(noise.keep, "weightRetainProb")
        return {"@class": _CONNECT, **keep, "applyToBiases": noise.biases}
    return {
        "@class": _NOISE,
        "distribution": write_distribution(noise.distribution),
        "additive": noise.additive,
        "applyToBias": noise.biases,
    }


WEIGHT_NOISE = field("weight_noise", "weightNoise", _read, _write, absent=None)
