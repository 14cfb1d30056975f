"""An old layer with today's fields."""

from collections.abc import Iterator
from typing import Any

from samediff.formats.dl4j.legacy import names, training
from samediff.formats.dl4j.legacy.names import tagged
from samediff.formats.dl4j.settings import NN, Json, class_of

_WRAPPED = ("layer", "underlying", "fwd", "bwd")
_RENAMED = {"activationFunction": "activationFn", "pzxActivationFunction": "pzxActivationFn"}

# What Java's constructors leave in the fields that a file is too old to have.
_ANY = dict.fromkeys(["layerName", "idropout", "constraints"])
_TRAINED = {
    **dict.fromkeys(["biasUpdater", "weightNoise"]),
    "biasInit": 0.0,
    "gradientNormalization": "None",
    "gradientNormalizationThreshold": 1.0,
}
_WINDOW = {"convolutionMode": "Truncate", "dilation": [1, 1]}
_GATES = {"gateActivationFn": "sigmoid", "forgetGateBiasInit": 1.0}
_ABSENT: dict[str, Json] = {
    "BatchNormalization": {
        "eps": 1e-5,
        "gamma": 1.0,
        "beta": 0.0,
        "lockGammaBeta": False,
        "minibatch": True,
        "useLogStd": False,
    },
    "ConvolutionLayer": _WINDOW,
    "Convolution1DLayer": _WINDOW,
    "SubsamplingLayer": _WINDOW | {"pnorm": 0, "eps": 1e-8},
    "Subsampling1DLayer": _WINDOW | {"pnorm": 0, "eps": 1e-8},
    "GravesLSTM": _GATES,
    "GravesBidirectionalLSTM": _GATES,
    "LSTM": _GATES,
}
# Up to 0.8 these carried the settings of weights too, though they have none.
_WITHOUT_WEIGHTS = (
    *("ActivationLayer", "GlobalPoolingLayer", "LocalResponseNormalization"),
    *("SubsamplingLayer", "Subsampling1DLayer", "ZeroPaddingLayer"),
)


def upgrade_layer(stored: Json, conf: Json) -> Json:
    """The layer that stands in `conf`, or inside a wrapper there."""
    layer = tagged(stored, names.LAYERS)
    layer |= {key: upgrade_layer(layer[key], conf) for key in _wrapped(layer)}
    if "@class" not in stored or "l2" in layer:
        layer = _with_todays_fields(layer, conf)
    return _upgrade_objects(layer)


def nested(stored: Json) -> Iterator[Json]:
    """A layer, and all that it wraps."""
    yield (layer := tagged(stored, names.LAYERS))
    for key in _wrapped(layer):
        yield from nested(layer[key])


def _wrapped(layer: Json) -> list[str]:
    ours = layer["@class"].startswith(NN)
    return [key for key in _WRAPPED if ours and isinstance(layer.get(key), dict)]


def _with_todays_fields(old: Json, conf: Json) -> Json:
    kind, fields = class_of(old), training.training_fields(old, conf)
    layer = {key: value for key, value in old.items() if key not in training.REPLACED}
    for before, now in _RENAMED.items():
        if (name := layer.pop(before, None)) and not layer.get(now):
            layer[now] = name
    if kind.endswith("OutputLayer") and (loss := layer.pop("lossFunction", None)):
        own = layer.pop("customLossFunction", None)
        layer["lossFn"] = layer.get("lossFn") or (own if loss == "CUSTOM" and own else loss)
    if kind.startswith("Upsampling") and isinstance(layer["size"], int):
        layer["size"] = [layer["size"]] * (3 if kind == "Upsampling3D" else 2)

    absent = _ANY | _ABSENT.get(kind, {})
    if kind in _WITHOUT_WEIGHTS:
        fields = {"idropout": fields["idropout"]} if "idropout" in fields else {}
        layer = {key: value for key, value in layer.items() if key not in _TRAINED}
    elif "regularization" in fields:
        absent |= _TRAINED
    return layer | {key: value for key, value in absent.items() if layer.get(key) is None} | fields


def _upgrade_objects(holder: Json) -> Json:
    return {key: _upgrade_object(key, value) if value else value for key, value in holder.items()}


def _upgrade_object(key: str, value: Any) -> Any:
    """The activation, loss, distribution or array under `key`; anything else as it is."""
    if key.endswith(("ctivationFn", "ctivationFunction")):  # A user's layer may have its own.
        return tagged(value, names.ACTIVATIONS)
    if key in ("lossFn", "lossPositionScale", "lossClassPredictions"):
        return _upgrade_objects(tagged(value, names.LOSSES))
    if key == "lossFunction" and isinstance(value, dict):
        return _upgrade_object("lossFn", value)
    if key == "outputDistribution":
        return _upgrade_objects(tagged(value, names.RECONSTRUCTIONS))
    if key == "reconstructionDistributions":
        return [_upgrade_object("outputDistribution", part) for part in value]
    if key == "weights" and isinstance(value, list):
        return {"dataType": "DOUBLE", "shape": [1, len(value)], "data": value}
    if key == "boundingBoxes" and "dataBuffer" in value:
        data, (down, across) = value["dataBuffer"], value["strideField"]
        cells = [
            data[row * down + side * across] for row in range(len(data) // 2) for side in (0, 1)
        ]
        return {"dataType": "DOUBLE", "shape": value["shapeField"], "data": cells}
    return value
