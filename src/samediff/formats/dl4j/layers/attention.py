"""Attention layers as DL4J's classes, which it builds on SameDiff."""

from samediff import nn
from samediff.errors import UnsupportedError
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


def _respelled(codec: Codec, *lacking: str) -> Codec:
    """A codec of other layers for these, which say `updater`, and ignore the `lacking` fields."""

    def read(java: Json) -> Json:
        return codec.read(java | {"iupdater": java["updater"]} | dict.fromkeys(lacking))

    def write(fields: Json) -> Json:
        java = codec.write(fields)
        if lost := [key for key in lacking if java.get(key)]:
            raise UnsupportedError(f"{', '.join(lost)}, which DL4J's attention does not apply")
        return {"updater" if key == "iupdater" else key: value for key, value in java.items()}

    return Codec(read, write)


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


_HEADS = Codec(
    _read_heads,
    lambda fields: {"projectInput": fields["n_out"] is not None, "nheads": fields["heads"]},
)
# These classes can only name an initializer. The weights are in the file, so any will do.
_NAMED_INIT = field(
    "weight_init",
    "weightInit",
    lambda name: name.lower() if name and name.lower() in INITS else None,
    lambda init: init.upper() if isinstance(init, str) and init in INITS else "XAVIER",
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


def _row(java: str, *codecs: Codec) -> Row:
    return Row(java, (*_LAYER, *codecs), sequences="channels_first", sizes=_sizes)


ROWS: Rows = {
    nn.SelfAttention: _row("SelfAttentionLayer"),
    nn.LearnedSelfAttention: _row("LearnedSelfAttentionLayer", field("queries", "nqueries")),
    nn.RecurrentAttention: _row("RecurrentAttentionLayer", _ACTIVATION, BIAS),
    nn.Attention: Row(
        "AttentionVertex", _VERTEX, sequences="channels_first", sizes=_sizes, expects=lambda *_: ()
    ),
}
