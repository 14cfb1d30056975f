"""Layers on features as DL4J's classes."""

import math

from samediff import nn
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.layers.row import (
    ACTIVATED,
    BIAS,
    IDLE,
    N_OUT,
    NAME,
    REGULARIZED,
    WEIGHTED,
    Row,
    Rows,
    channel_sizes,
)
from samediff.formats.dl4j.settings import Codec, Json, constant, field
from samediff.nn.architecture import Node

_LOOKUP = (*ACTIVATED, field("n_in", "nin"), N_OUT)  # DL4J never drops out ids.


def _read_layer_norm(java: Json) -> Json:
    if not java.get("hasLayerNorm"):
        return {}
    gain = float(java.get("gainInit", 1))
    return {"layer_norm": True, "gain_init": 1.0 if math.isnan(gain) else gain}


_LAYER_NORM = Codec(
    _read_layer_norm,
    lambda fields: {"hasLayerNorm": fields["layer_norm"], "gainInit": fields["gain_init"]},
)


def _prelu_sizes(layer: nn.PReLU, node: Node) -> Json:
    return channel_sizes(layer, node) | {"inputShape": node.params["W"].shape}


ROWS: Rows = {
    nn.Dense: Row("DenseLayer", (*WEIGHTED, BIAS, _LAYER_NORM), sequences="rows"),
    nn.Embedding: Row("EmbeddingLayer", (*_LOOKUP, BIAS)),
    nn.EmbeddingSequence: Row(
        "EmbeddingSequenceLayer",
        (*_LOOKUP, field("bias", "hasBias", absent=False), constant(inferInputLength=True)),
        "outputFormat",
        sequences="steps",
    ),
    nn.PReLU: Row(
        "PReLULayer",
        (
            *(*REGULARIZED, INPUT_DROPOUT, constant(**IDLE)),
            field("shared_axes", "sharedAxes", lambda axes: axes or (), lambda a: a or None),
        ),
        sizes=_prelu_sizes,
    ),
    nn.ElementWiseMultiplication: Row(
        "misc.ElementWiseMultiplicationLayer", (*ACTIVATED, INPUT_DROPOUT), sequences="rows"
    ),
    nn.Activation: Row("ActivationLayer", (NAME, activation())),
}
