"""Dropout in DL4J's JSON. The classes have the same names on both sides."""

from typing import Any

from samediff import nn, train
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.settings import NN, Json, class_of, field, require
from samediff.formats.dl4j.updaters import _read_schedule, _write_schedule
from samediff.nn.layers.dropout import Noise

# Each kind's setting here, and in DL4J.
KINDS: dict[type[Noise], tuple[str, str]] = {
    nn.SpatialDropout: ("keep", "p"),
    nn.AlphaDropout: ("keep", "p"),
    nn.GaussianDropout: ("rate", "rate"),
    nn.GaussianNoise: ("std", "stddev"),
    nn.Dropout: ("keep", "p"),
}
_SELU = {"alpha": 1.6732632423543772, "lambda": 1.0507009873554804}


def read_scheduled(java: Json, key: str) -> Any:
    """The number under `key`, or the schedule beside it."""
    # Jackson spells `pSchedule` as its constructors do, or by its getter in lower case.
    schedule = java.get(f"{key}Schedule") or java.get(f"{key}schedule")
    return _read_schedule(schedule) if schedule else float(java[key])


def write_scheduled(setting: float | train.Schedule | None, key: str) -> Json:
    """Undo `read_scheduled`. None is the `keep` of something whose `rate` is a schedule."""
    if setting is None:
        raise UnsupportedError("a schedule for `rate`, where DL4J has one only for `keep`")
    if isinstance(setting, train.Schedule):
        return {key: "NaN", f"{key}Schedule": _write_schedule(setting)}
    return {key: setting}


def read_fields(java: Json | None) -> tuple[type[Noise], Json]:
    """The class that a layer's `idropout` stands for, and its fields."""
    if java is None:
        return nn.Dropout, {"keep": 1.0}
    for cls, (ours, theirs) in KINDS.items():
        if java["@class"] == f"{NN}.conf.dropout.{cls.__name__}":
            require(java, _SELU, cls.__name__)
            return cls, {ours: read_scheduled(java, theirs)}
    raise UnsupportedError(class_of(java))


def write_fields(cls: type[Noise], fields: Json) -> Json:
    """Undo `read_fields`."""
    if cls not in KINDS:
        raise UnsupportedError(f"the dropout {cls.__name__}")
    ours, theirs = KINDS[cls]
    java = {"@class": f"{NN}.conf.dropout.{cls.__name__}", **write_scheduled(fields[ours], theirs)}
    return java | _SELU if cls is nn.AlphaDropout else java


def check_form(layer: nn.Layer, form: Form) -> None:
    """Refuse spatial dropout, as a layer or on a layer's input, unless axis 1 is the channels."""
    is_spatial = isinstance(getattr(layer, "dropout", layer), nn.SpatialDropout)
    if is_spatial and form not in (Form.NCW, Form.NCHW, Form.NCDHW):
        raise UnsupportedError(
            f"SpatialDropout on {form}, since DL4J drops channels only from channels-first data"
        )


def _read_dropout(java: Json) -> Noise:
    cls, fields = read_fields(java)
    return cls(**fields)


INPUT_DROPOUT = field(
    "dropout",
    "idropout",
    lambda java: java and _read_dropout(java),
    lambda dropout: dropout and write_fields(type(dropout), vars(dropout)),
    absent=None,
)
