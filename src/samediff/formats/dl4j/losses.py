"""Losses in DL4J's JSON."""

from samediff.formats.dl4j.settings import LINALG, Json, named_class
from samediff.nn.losses import BINARY_CLIP, SOFTMAX_CLIP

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
LOSS = named_class("loss", "lossFn", f"{LINALG}.lossfunctions.impl.Loss", _LOSSES)
