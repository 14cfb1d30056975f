"""Recurrent layers and their wrappers as DL4J's classes."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.form import SEQUENCES, Form
from samediff.formats.dl4j.layers.row import (
    NAME,
    NO_DROPOUT,
    NO_UPDATER,
    UNUSED,
    WEIGHTED,
    Row,
    Rows,
    vectors,
)
from samediff.formats.dl4j.settings import Codec, constant, enum, field, fixed
from samediff.nn.architecture import Node

_CHANNELS_LAST = Codec(
    lambda java: {"channels_last": java.get("dataFormat") == "NWC"},
    lambda fields: {"dataFormat": "NWC" if fields["channels_last"] else "NCW"},
)
_JOINS = {"CONCAT": "concat", "ADD": "add", "MUL": "product", "AVERAGE": "average"}


def _check_bidirectional(layer: nn.Bidirectional, node: Node, form: Form) -> None:
    if isinstance(layer.layer, nn.LastTimeStep):
        raise UnsupportedError("a LastTimeStep inside, for which DL4J cannot restore an updater")


ROWS: Rows = {
    nn.LSTM: Row(
        "LSTM",
        (
            *WEIGHTED,
            activation("gate_activation", "gateActivationFn"),
            constant(forgetGateBiasInit=1.0),
        ),
        "rnnDataFormat",
        sequences="steps",
    ),
    nn.SimpleRnn: Row(
        "recurrent.SimpleRnn",
        (*WEIGHTED, fixed(hasLayerNorm=False)),
        "rnnDataFormat",
        sequences="steps",
    ),
    nn.LastTimeStep: Row("recurrent.LastTimeStep", (NAME,), wrapped=("underlying",), gives=vectors),
    nn.Bidirectional: Row(
        "recurrent.Bidirectional",
        (NAME, enum("mode", "mode", _JOINS)),
        wrapped=("fwd", "bwd"),
        check=_check_bidirectional,
    ),
    nn.RepeatVector: Row(
        "misc.RepeatVector",
        (
            *(NAME, UNUSED, NO_UPDATER, NO_DROPOUT, field("n", "n")),
            _CHANNELS_LAST,
        ),
        gives=lambda layer, _: SEQUENCES[layer.channels_last],
    ),
}
