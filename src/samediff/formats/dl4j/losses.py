"""Losses in DL4J's JSON."""

import numpy as np

from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import LINALG, Codec, Json, class_of, field
from samediff.nn.losses import ALoss, FMeasureLoss, Loss, MixtureDensityLoss, loss_function

_PREFIX = f"{LINALG}.lossfunctions.impl.Loss"
_STEMS = {
    "mcxent": "MCXENT",
    "negativeloglikelihood": "NegativeLogLikelihood",
    "sparse_mcxent": "SparseMCXENT",
    "xent": "BinaryXENT",
    "kld": "KLD",
    "mse": "MSE",
    "l2": "L2",
    "mae": "MAE",
    "l1": "L1",
    "mape": "MAPE",
    "msle": "MSLE",
    "poisson": "Poisson",
    "hinge": "Hinge",
    "squared_hinge": "SquaredHinge",
    "wasserstein": "Wasserstein",
    "cosine_proximity": "CosineProximity",
    "multilabel": "MultiLabel",
}
_CLASSES = {name: _PREFIX + stem for name, stem in _STEMS.items()}
_CLASSES["actor_critic"] = "org.deeplearning4j.rl4j.network.ac.ActorCriticLoss"
_NAMES = {java: name for name, java in _CLASSES.items()}
_F_MEASURE, _MIXTURE_DENSITY = f"{_PREFIX}FMeasure", f"{_PREFIX}MixtureDensity"


def read_array(java: Json | list[float]) -> Array:
    """An `INDArray` in a configuration. Older files have a bare list."""
    if isinstance(java, list):
        return np.array(java, float)
    stored = np.float32 if java["dataType"] in ("FLOAT", "HALF") else np.float64
    return np.array(java["data"], stored).astype(float).reshape(java["shape"])


def write_array(values: object) -> Json:
    """Undo `read_array`. A vector becomes a row."""
    array = np.atleast_2d(np.array(values, float))
    return {"dataType": "DOUBLE", "shape": array.shape, "data": array.ravel().tolist()}


def _clip_key(name: str) -> str:
    return "clipEps" if name == "xent" else "softmaxClipEps"


def read_loss(java: Json) -> ALoss:
    """The loss as a name, unless it has options."""
    if java["@class"] == _MIXTURE_DENSITY:
        return MixtureDensityLoss(mixtures=java["mixtures"], label_width=java["labelWidth"])
    if java["@class"] == _F_MEASURE:
        return "fmeasure" if java["beta"] == 1 else FMeasureLoss(beta=java["beta"])
    if (name := _NAMES.get(java["@class"])) is None:
        raise UnsupportedError(class_of(java))
    weights = java.get("weights") and tuple(read_array(java["weights"]).ravel())
    found = Loss(name, weights=weights or None, clip_eps=java.get(_clip_key(name)))
    return name if found == Loss(name) else found


def write_loss(setting: ALoss) -> Json:
    """Undo `read_loss`."""
    match loss_function(setting):
        case MixtureDensityLoss(mixtures=mixtures, label_width=width):
            return {"@class": _MIXTURE_DENSITY, "mixtures": mixtures, "labelWidth": width}
        case FMeasureLoss(beta=beta):
            return {"@class": _F_MEASURE, "beta": beta}
        case Loss(name=name, weights=weights, clip_eps=eps):
            java: Json = {"weights": weights and write_array(weights), _clip_key(name): eps}
            return {"@class": _CLASSES[name]} | {k: v for k, v in java.items() if v is not None}
    raise UnsupportedError(type(setting).__name__)


def loss(ours: str = "loss", theirs: str = "lossFn") -> Codec:
    """A field that holds a loss."""
    return field(ours, theirs, read_loss, write_loss)


LOSS = loss()
