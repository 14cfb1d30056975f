"""Dropout in DL4J's JSON."""

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import (
    NN,
    Json,
    class_of,
    field,
    require,
)
from samediff.nn import Dropout


def read_keep(java: Json | None) -> float:
    """The chance that a layer's `idropout` keeps a value."""
    if java is None:
        return 1.0
    if class_of(java) != "Dropout":
        raise UnsupportedError(class_of(java))
    require(java, {"pschedule": None, "pSchedule": None}, "Dropout")
    return float(java["p"])


def write_keep(keep: float | None) -> Json:
    """Undo `read_keep`."""
    return {"@class": f"{NN}.conf.dropout.Dropout", "p": keep}


INPUT_DROPOUT = field(
    "dropout",
    "idropout",
    lambda java: java and Dropout(keep=read_keep(java)),
    lambda dropout: dropout and write_keep(dropout.keep),
    absent=None,
)
