"""Weight initializers in DL4J's JSON."""

from samediff.formats.dl4j.settings import NN, Json, class_of, field

_INITS = {
    "xavier": "WeightInitXavier",
    "xavier_uniform": "WeightInitXavierUniform",
    "relu": "WeightInitRelu",
    "relu_uniform": "WeightInitReluUniform",
    "normal": "WeightInitNormal",
    "uniform": "WeightInitUniform",
}


def _read_init(java: Json | None) -> str | None:
    # The weights are in the file, so an initializer that samediff lacks is no reason to refuse it.
    return next((ours for ours, name in _INITS.items() if java and name == class_of(java)), None)


WEIGHT_INIT = field(
    "weight_init",
    "weightInitFn",
    _read_init,
    lambda name: {"@class": f"{NN}.weights.{_INITS[name]}"},
    absent=None,
)
