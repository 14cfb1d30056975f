"""Output layers as DL4J's classes."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers.row import BIAS, NAME, NO_UPDATER, UNUSED, WEIGHTED, Row, Rows
from samediff.formats.dl4j.losses import LOSS
from samediff.nn.architecture import Node


def _check_rnn_output(layer: nn.RnnOutput, node: Node, form: Form) -> None:
    if not layer.bias:
        raise UnsupportedError("bias=False, on which DL4J's RnnOutputLayer throws")


ROWS: Rows = {
    nn.Output: Row("OutputLayer", (*WEIGHTED, BIAS, LOSS)),
    nn.RnnOutput: Row(
        "RnnOutputLayer",
        (*WEIGHTED, BIAS, LOSS),
        "rnnDataFormat",
        sequences="steps",
        check=_check_rnn_output,
    ),
    nn.LossLayer: Row("LossLayer", (NAME, UNUSED, NO_UPDATER, activation(), LOSS)),
}
