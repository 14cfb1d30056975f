"""Output layers as DL4J's classes."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers.row import (
    ACTIVATED,
    BIAS,
    NAME,
    NO_UPDATER,
    UNUSED,
    WEIGHTED,
    Row,
    Rows,
)
from samediff.formats.dl4j.losses import LOSS, loss, read_array, write_array
from samediff.formats.dl4j.settings import Codec, Json, field
from samediff.nn.architecture import Node
from samediff.nn.labels import labels_type
from samediff.nn.layers.output import Scored, ScoredAffine, ScoredInput
from samediff.nn.losses import loss_function


def _validation(cls: type[Scored]) -> Codec:
    """DL4J checks an activation against its loss only if asked, and never when it loads."""

    def read(java: Json) -> Json:
        try:
            fields = activation().read(java) | LOSS.read(java)
        except UnsupportedError:  # Their own codecs report it.
            return {}
        # A layer without parameters does not state its size, which could be 1.
        lone = fields["activation"] == "softmax" and (java.get("nout") or 1) == 1
        fits = cls._fits(fields["activation"], loss_function(fields["loss"]))
        return {"validate": fits and not lone}

    return Codec(read, lambda _: {})


def _check_rnn_output(layer: nn.RnnOutput, node: Node, form: Form) -> None:
    if not layer.bias:
        raise UnsupportedError("bias=False, on which DL4J's RnnOutputLayer throws")


def _check_rnn_loss(layer: nn.RnnLossLayer, node: Node, form: Form) -> None:
    if form == Form.NWC:
        raise UnsupportedError("channels-last sequences, which DL4J's RnnLossLayer cannot score")


def _check_center_loss(layer: nn.CenterLossOutput, node: Node, form: Form) -> None:
    if labels_type(node) != node.output_type:
        raise UnsupportedError('"sparse_mcxent", on which DL4J\'s center loss throws; use "mcxent"')


def _read_radius(java: Json) -> Json:
    return {"initial_r": java["initialRValue"] if java["configureR"] else None}


def _write_radius(fields: Json) -> Json:
    """With `configureR`, DL4J would replace the trained radius by the first as it loads."""
    return {"initialRValue": fields["initial_r"] or 0.0, "configureR": False}


_DENSE = (*WEIGHTED, BIAS, LOSS, _validation(ScoredAffine))
# DL4J stores the network's dropout on these layers too, but never applies it.
_BARE = (NAME, UNUSED, NO_UPDATER, activation(), LOSS, _validation(ScoredInput))
_NO_PENALTIES = Codec(lambda _: {"l1": None, "l2": None, "weight_decay": None}, lambda _: {})

ROWS: Rows = {
    nn.Output: Row("OutputLayer", _DENSE),
    nn.RnnOutput: Row(
        "RnnOutputLayer", _DENSE, "rnnDataFormat", sequences="steps", check=_check_rnn_output
    ),
    nn.LossLayer: Row("LossLayer", _BARE),
    nn.RnnLossLayer: Row(
        "RnnLossLayer", _BARE, "rnnDataFormat", sequences="steps", check=_check_rnn_loss
    ),
    nn.CnnLossLayer: Row("CnnLossLayer", _BARE, "format"),
    nn.Cnn3DLossLayer: Row("Cnn3DLossLayer", _BARE, "dataFormat"),
    nn.CenterLossOutput: Row(
        "CenterLossOutputLayer",
        (
            *_DENSE,
            field("alpha", "alpha"),
            field("lambda_", "lambda"),
            field("gradient_check", "gradientCheck", absent=False),
        ),
        check=_check_center_loss,
    ),
    nn.OCNNOutput: Row(
        "ocnn.OCNNOutputLayer",
        (
            *ACTIVATED,
            _NO_PENALTIES,
            INPUT_DROPOUT,
            field("hidden_size", "hiddenSize"),
            field("nu", "nu"),
            field("window_size", "windowSize"),
            Codec(_read_radius, _write_radius),
        ),
    ),
    nn.Yolo2Output: Row(
        "objdetect.Yolo2OutputLayer",
        (
            NAME,
            field("priors", "boundingBoxes", read_array, write_array),
            field("lambda_coord", "lambdaCoord"),
            field("lambda_no_obj", "lambdaNoObj"),
            loss("position_loss", "lossPositionScale"),
            loss("class_loss", "lossClassPredictions"),
        ),
        "format",
    ),
}
