"""Attention layers as DL4J's classes, which it builds on SameDiff."""

from functools import partial

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers.recurrent import ignoring
from samediff.formats.dl4j.layers.row import BIAS, REGULARIZED, Row, Rows
from samediff.formats.dl4j.settings import Codec, Json, field
from samediff.initializers import INITS
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels
from samediff.nn.layers.attention import Attending

INPUT_SIZES = ("ninQueries", "ninKeys", "ninValues")
"""The fields in which the vertex states the features of its three inputs."""

_ACTIVATIONS = (
    *("cube", "elu", "gelu", "hardtanh", "identity", "relu"),
    *("sigmoid", "softmax", "softplus", "softsign", "tanh"),
)
_INIT_NAMES = (
    *("zero", "ones", "identity", "normal", "uniform", "sigmoid_uniform", "relu", "relu_uniform"),
    *("lecun_normal", "lecun_uniform", "xavier_uniform", "xavier_fan_in", "xavier_legacy"),
    *(f"var_scaling_{a}_fan_{b}" for a in ("normal", "uniform") for b in ("in", "out", "avg")),
)


def _respelled(codec: Codec, *ignored: str) -> Codec:
    """A codec of other layers for these, which say `updater` for `iupdater`."""
    read, write = ignoring(codec, *ignored)
    return Codec(
        lambda java: read(java | {"iupdater": java["updater"]}),
        lambda fields: {"updater" if k == "iupdater" else k: v for k, v in write(fields).items()},
    )


def _read_heads(java: Json) -> Json:
    if not java["projectInput"]:
        return {}
    n_out, heads, size = java["nout"], java["nheads"], java["headSize"]
    return {"n_out": n_out, "heads": heads, "head_size": None if heads * size == n_out else size}


def _write_activation(name: str) -> str:
    if name not in _ACTIVATIONS:
        raise UnsupportedError(f'activation="{name}", which DL4J\'s layer lacks')
    return name.upper()


def _sizes(layer: Attending, node: Node) -> Json:
    keys = INPUT_SIZES if isinstance(layer, nn.Attention) else ("nin",)
    n_out = channels(layer.output_type(*node.taken))
    sizes = dict(zip(keys, map(channels, node.taken), strict=True))
    return sizes | {"nout": n_out, "headSize": layer._head_size or n_out}


def _refuse_learned(layer: nn.LearnedSelfAttention, node: Node, form: Form) -> None:
    raise UnsupportedError("DL4J 1.0.0-M2.1 throws whenever it runs a LearnedSelfAttentionLayer")


_HEADS = Codec(
    _read_heads,
    lambda fields: {"projectInput": fields["n_out"] is not None, "nheads": fields["heads"]},
)
# These classes can only name an initializer. The weights are in the file, so any will do.
_NAMED_INIT = field(
    "weight_init",
    "weightInit",
    lambda name: name.lower() if name and name.lower() in INITS else None,
    lambda init: init.upper() if init in _INIT_NAMES else "XAVIER",
    absent=None,
)
# DL4J gives its leaky ReLU a slope of 0 here.
_ACTIVATION = field(
    "activation", "activation", lambda name: name.lower().removeprefix("leaky"), _write_activation
)
_LAYER = (*(_respelled(codec, "weightNoise") for codec in REGULARIZED), _HEADS, _NAMED_INIT)
_VERTEX = (
    *(_respelled(codec, "weightNoise", "constraints") for codec in REGULARIZED),
    *(_HEADS, _NAMED_INIT),
)
_row = partial(Row, sequences="channels_first", sizes=_sizes)

ROWS: Rows = {
    nn.SelfAttention: _row("SelfAttentionLayer", _LAYER),
    nn.LearnedSelfAttention: _row(
        "LearnedSelfAttentionLayer", (*_LAYER, field("queries", "nqueries")), check=_refuse_learned
    ),
    nn.RecurrentAttention: _row("RecurrentAttentionLayer", (*_LAYER, _ACTIVATION, BIAS)),
    nn.Attention: _row("AttentionVertex", _VERTEX, expects=lambda *_: ()),
}
