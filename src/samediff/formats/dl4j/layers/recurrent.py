"""Recurrent layers and their wrappers as DL4J's classes."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.form import SEQUENCES, Form
from samediff.formats.dl4j.initializers import WEIGHT_INIT
from samediff.formats.dl4j.layers.row import (
    ACTIVATED,
    N_OUT,
    NAME,
    NO_UPDATER,
    UNUSED,
    WEIGHTED,
    Row,
    Rows,
    vectors,
)
from samediff.formats.dl4j.settings import Codec, Json, class_of, enum, field
from samediff.nn.architecture import Node
from samediff.nn.layers.recurrent import Recurrent
from samediff.nn.layers.wrappers import Wrapper

_CHANNELS_LAST = Codec(
    lambda java: {"channels_last": java.get("dataFormat") == "NWC"},
    lambda fields: {"dataFormat": "NWC" if fields["channels_last"] else "NCW"},
)
_JOINS = {"CONCAT": "concat", "ADD": "add", "MUL": "product", "AVERAGE": "average"}
_RECURRENT_INIT = field(
    "recurrent_weight_init",
    "weightInitFnRecurrent",
    lambda java: WEIGHT_INIT.read({"weightInitFn": java})["weight_init"],
    lambda init: init and WEIGHT_INIT.write({"weight_init": init})["weightInitFn"],
    absent=None,
)
_GATES = (
    _RECURRENT_INIT,
    activation("gate_activation", "gateActivationFn"),
    field("forget_bias", "forgetGateBiasInit", absent=1.0),
)


def ignoring(codec: Codec, *keys: str) -> Codec:
    """A codec for a class that has these Java fields, but does nothing with them."""

    def write(fields: Json) -> Json:
        java = codec.write(fields)
        if lost := [key for key in keys if java.get(key)]:
            raise UnsupportedError(f"{', '.join(lost)}, which DL4J ignores in this layer")
        return java

    return Codec(lambda java: codec.read(java | dict.fromkeys(keys)), write)


def _read_layer_norm(java: Json) -> Json:
    gains = {"layer_norm": True, "gain_init": java.get("gainInit", 1.0)}
    return gains if java.get("hasLayerNorm") else {}


def _write_layer_norm(fields: Json) -> Json:
    if fields["layer_norm"]:
        raise UnsupportedError("`layer_norm`, with which DL4J 1.0.0-M2.1 throws in a SimpleRnn")
    return {"hasLayerNorm": False}


# DL4J's MaskZeroLayer asks only its recurrent layers for their layout, and takes channels-first
# for granted around these others.
_RECURRENT = ("LSTM", "GravesLSTM", "GravesBidirectionalLSTM", "SimpleRnn")
_MASKED_CHANNELS_FIRST = (
    *("LastTimeStep", "Bidirectional", "Convolution1D", "Convolution1DLayer"),
    *("SelfAttentionLayer", "LearnedSelfAttentionLayer", "RecurrentAttentionLayer"),
)
_ATTENTION = nn.SelfAttention | nn.LearnedSelfAttention | nn.RecurrentAttention


def _is_channels_last(java: Json) -> bool:
    inner = java.get("underlying") or java.get("fwd")
    return java.get("rnnDataFormat") == Form.NWC or bool(inner and _is_channels_last(inner))


def _read_masking(java: Json) -> Json:
    inner = class_of(java["underlying"])
    if inner not in _RECURRENT + _MASKED_CHANNELS_FIRST:
        raise UnsupportedError(f"MaskZeroLayer around {inner}")
    if inner not in _RECURRENT and _is_channels_last(java):
        raise UnsupportedError(f"MaskZeroLayer around {inner} on NWC, where it masks features")
    return {"value": java["maskingValue"]}


def _check_mask_zero(layer: nn.MaskZero, node: Node, form: Form) -> None:
    inner, name = layer.layer, type(layer.layer).__name__
    if isinstance(inner, Recurrent):
        return
    if not isinstance(inner, nn.LastTimeStep | nn.Bidirectional | nn.Conv1D | _ATTENTION):
        raise UnsupportedError(f"a {name} inside, to which DL4J cannot give the mask")
    if form != Form.NCW:
        raise UnsupportedError(
            f"a channels-last {name} inside, where DL4J would mask features and not steps; "
            "put MaskZero directly around the recurrent layer"
        )


def _check_last_time_step(layer: nn.LastTimeStep, node: Node, form: Form) -> None:
    inner = layer.layer
    while isinstance(inner, nn.Bidirectional | nn.MaskZero):
        inner = inner.layer
    if not isinstance(inner, Recurrent):
        raise UnsupportedError(f"a {type(inner).__name__} inside, whose layout DL4J cannot tell")


def _check_bidirectional(layer: nn.Bidirectional, node: Node, form: Form) -> None:
    if isinstance(layer.layer, Wrapper):
        inner = type(layer.layer).__name__
        raise UnsupportedError(f"a {inner} inside, for which DL4J cannot restore an updater")


def _check_no_dropout(layer: nn.GravesBidirectionalLSTM, node: Node, form: Form) -> None:
    if layer.dropout is not None:
        raise UnsupportedError("`dropout`, which DL4J's layer ignores; put an nn.Dropout before it")


def _refuse_gru(layer: nn.GRU, node: Node, form: Form) -> None:
    raise UnsupportedError("a GRU, for which DL4J has no layer; a .fb file holds it as a graph")


ROWS: Rows = {
    nn.LSTM: Row("LSTM", (*WEIGHTED, *_GATES), "rnnDataFormat", sequences="steps"),
    nn.GravesLSTM: Row("GravesLSTM", (*WEIGHTED, *_GATES), "rnnDataFormat", sequences="steps"),
    nn.GravesBidirectionalLSTM: Row(
        "GravesBidirectionalLSTM",
        (*(ignoring(codec, "weightNoise") for codec in ACTIVATED), N_OUT, *_GATES),
        "rnnDataFormat",
        sequences="steps",
        check=_check_no_dropout,
    ),
    nn.GRU: Row("(none)", (), "rnnDataFormat", sequences="steps", check=_refuse_gru),
    nn.SimpleRnn: Row(
        "recurrent.SimpleRnn",
        (*WEIGHTED, _RECURRENT_INIT, Codec(_read_layer_norm, _write_layer_norm)),
        "rnnDataFormat",
        sequences="steps",
    ),
    nn.LastTimeStep: Row(
        "recurrent.LastTimeStep",
        (NAME,),
        wrapped=("underlying",),
        gives=vectors,
        check=_check_last_time_step,
    ),
    nn.Bidirectional: Row(
        "recurrent.Bidirectional",
        (NAME, enum("mode", "mode", _JOINS)),
        wrapped=("fwd", "bwd"),
        check=_check_bidirectional,
    ),
    nn.TimeDistributed: Row(
        "recurrent.TimeDistributed",
        (NAME,),
        "rnnDataFormat",
        wrapped=("underlying",),
        sequences="steps",
    ),
    nn.MaskZero: Row(
        "util.MaskZeroLayer",
        (NAME, Codec(_read_masking, lambda fields: {"maskingValue": fields["value"]})),
        wrapped=("underlying",),
        check=_check_mask_zero,
    ),
    nn.MaskLayer: Row("util.MaskLayer", (NAME,), sequences="rows"),
    nn.RepeatVector: Row(
        "misc.RepeatVector",
        (NAME, UNUSED, NO_UPDATER, INPUT_DROPOUT, field("n", "n"), _CHANNELS_LAST),
        gives=lambda layer, _: SEQUENCES[layer.channels_last],
    ),
}
