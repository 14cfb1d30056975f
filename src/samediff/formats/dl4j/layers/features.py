"""Layers on features as DL4J's classes."""

from samediff import nn
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.layers.row import (
    ACTIVATED,
    BIAS,
    IDLE,
    N_OUT,
    NAME,
    NO_DROPOUT,
    REGULARIZED,
    WEIGHTED,
    Row,
    Rows,
    channel_sizes,
)
from samediff.formats.dl4j.settings import Json, constant, field, fixed
from samediff.nn.architecture import Node

_LOOKUP = (*ACTIVATED, field("n_in", "nin"), N_OUT)  # DL4J never drops out ids.


def _prelu_sizes(layer: nn.PReLU, node: Node) -> Json:
    return channel_sizes(layer, node) | {"inputShape": node.params["W"].shape}


ROWS: Rows = {
    nn.Dense: Row("DenseLayer", (*WEIGHTED, BIAS, fixed(hasLayerNorm=False)), sequences="rows"),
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
        "misc.ElementWiseMultiplicationLayer", (*ACTIVATED, NO_DROPOUT), sequences="rows"
    ),
    nn.Activation: Row("ActivationLayer", (NAME, activation())),
}
