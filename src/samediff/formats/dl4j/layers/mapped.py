"""A user's Java layer, which is written with the fields that it was read with."""

import json

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.initializers import WEIGHT_INIT
from samediff.formats.dl4j.layers.row import REGULARIZED, Row, Rows
from samediff.formats.dl4j.settings import Codec, Json, class_of
from samediff.nn.layers.mapped import MappedLayer, MappedOutput


def _codecs(java: Json) -> tuple[str, tuple[Codec, ...]]:
    """Its key for the updater, and the settings that its base class in Java applies."""
    if "iupdater" in java:  # `BaseLayer`
        return "iupdater", (*REGULARIZED, WEIGHT_INIT, INPUT_DROPOUT)
    return "updater", REGULARIZED if "updater" in java else ()  # `SameDiffLayer`, or no parameters


def read_settings(java: Json) -> Json:
    """The fields of a `MappedLayer` that DL4J's own fields of a user's layer stand for."""
    key, codecs = _codecs(java)
    found: Json = {}
    for codec in codecs if java.get(key) else ():
        found |= codec.read(java | {"iupdater": java[key]})
    return found


def _write(fields: Json) -> Json:
    java: Json = json.loads(fields["stored"])
    key, codecs = _codecs(java)
    for codec in codecs:
        java |= {key if k == "iupdater" else k: v for k, v in codec.write(fields).items()}
    return java


def _refuse(java: Json) -> Json:
    """No Java class has the row's name: `user_classes` makes these layers."""
    raise UnsupportedError(class_of(java))


_ROW = Row(
    "MappedLayer",
    (Codec(_refuse, _write),),
    sizes=lambda layer, node: {},
    expects=lambda layer, java: (java.get("nin") or None,),
)
ROWS: Rows = {MappedLayer: _ROW, MappedOutput: _ROW}
