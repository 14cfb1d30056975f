"""Updaters and their schedules in DL4J's JSON. The classes have the same names on both sides."""

import warnings
from typing import Any

from samediff import train
from samediff.errors import UnsupportedError

_Json = dict[str, Any]

_RATE = {"lr": "learningRate"}
_EPS = {"eps": "epsilon"}
_BETAS = {"beta1": "beta1", "beta2": "beta2"}
_UPDATERS: dict[type, dict[str, str]] = {
    train.NoOp: {},
    train.Sgd: _RATE,
    train.Nesterovs: _RATE | {"momentum": "momentum"},
    train.Adam: _RATE | _BETAS | _EPS,
    train.AMSGrad: _RATE | _BETAS | _EPS,
    train.AdaMax: _RATE | _BETAS,
    train.Nadam: _RATE | _BETAS | _EPS,
    train.AdaBelief: _RATE | _BETAS | _EPS,
    train.AdaGrad: _RATE | _EPS,
    train.RmsProp: _RATE | {"decay": "rmsDecay"} | _EPS,
    train.AdaDelta: {"rho": "rho"} | _EPS,
}
_SCHEDULED = {"lr": "learningRateSchedule", "momentum": "momentumISchedule"}
"""Where a setting's schedule goes. Its number is then "NaN"."""
_IMPLIED: dict[type, _Json] = {
    train.Nesterovs: {"momentumSchedule": None},
    # It is not in AdaMax's formula, but it decides which layers share a block of updater state.
    train.AdaMax: {"epsilon": 1e-8},
}

_BY = {"by": "scheduleType"}
_START = _BY | {"initial": "initialValue"}
_SCHEDULES: dict[type, dict[str, str]] = {  # DL4J cannot read its own RampSchedule back.
    train.FixedSchedule: {"value": "value"},
    train.MapSchedule: _BY | {"values": "values"},
    train.ExponentialSchedule: _START | {"gamma": "gamma"},
    train.StepSchedule: _START | {"decay_rate": "decayRate", "step": "step"},
    train.InverseSchedule: _START | {"gamma": "gamma", "power": "power"},
    train.SigmoidSchedule: _START | {"gamma": "gamma", "midpoint": "stepSize"},
    train.PolySchedule: _START | {"power": "power", "length": "maxIter"},
    train.CycleSchedule: {
        **_BY,
        "initial": "initialLearningRate",
        "peak": "maxLearningRate",
        "length": "cycleLength",
        "annealing": "annealingLength",
        "annealing_decay": "annealingDecay",
    },
}
_PACKAGES = {"updater": "org.nd4j.linalg.learning.config", "schedule": "org.nd4j.linalg.schedule"}
_TABLES = {"updater": _UPDATERS, "schedule": _SCHEDULES}


def read_updater(java: _Json) -> Any:
    """The updater that a Java object describes."""
    cls = _our_class(java, "updater")
    for key, value in _IMPLIED.get(cls, {}).items():
        if java.get(key) not in (None, value):
            raise UnsupportedError(f"{key}={java[key]} in {cls.__name__}")
    fields = {}
    for ours, theirs in _UPDATERS[cls].items():
        schedule = java.get(_SCHEDULED[ours]) if ours in _SCHEDULED else None
        fields[ours] = _read_schedule(schedule) if schedule else java[theirs]
    if cls is train.AdaGrad and fields["lr"] == "NaN":
        del fields["lr"]
        warnings.warn(
            "DL4J drops the schedule of an AdaGrad, and has stored no learning rate in its place. "
            f"Further training uses the default, {cls().lr}; set another updater to change that.",
            stacklevel=2,
        )
    return cls(**fields)


def write_updater(updater: train.Updater) -> _Json:
    """Undo `read_updater`."""
    if isinstance(updater, train.AdaBelief):
        raise UnsupportedError("the updater AdaBelief, whose state DL4J 1.0.0-M2.1 cannot load")
    java = _java_object(updater, "updater")
    for ours, key in _SCHEDULED.items():
        if isinstance(schedule := getattr(updater, ours, None), train.Schedule):
            java |= {_UPDATERS[type(updater)][ours]: "NaN", key: _write_schedule(schedule)}
    return java | _IMPLIED.get(type(updater), {})


def read_number(java: _Json) -> Any:
    """A schedule, or the number that a `FixedSchedule` stands for."""
    schedule = _read_schedule(java)
    return schedule.value if isinstance(schedule, train.FixedSchedule) else schedule


def write_number(setting: float | train.Schedule) -> _Json:
    """Undo `read_number`."""
    is_schedule = isinstance(setting, train.Schedule)
    return _write_schedule(setting if is_schedule else train.FixedSchedule(setting))  # type: ignore[arg-type]


def _read_schedule(java: _Json) -> Any:
    cls = _our_class(java, "schedule")
    fields = {ours: java[theirs] for ours, theirs in _SCHEDULES[cls].items()}
    if cls is train.MapSchedule:
        fields["values"] = {int(start): value for start, value in fields["values"].items()}
    if cls is train.StepSchedule:
        if fields["step"] % 1:
            raise UnsupportedError(f"step={fields['step']} in StepSchedule")
        fields["step"] = int(fields["step"])
    return cls(**fields)


def _write_schedule(schedule: train.Schedule) -> _Json:
    java = _java_object(schedule, "schedule")
    if "scheduleType" in java:
        java["scheduleType"] = java["scheduleType"].upper()
    if "values" in java:
        java["values"] = {str(start): value for start, value in java["values"]}
    return java


def _our_class(java: _Json, family: str) -> type:
    for cls in _TABLES[family]:
        if java["@class"] == f"{_PACKAGES[family]}.{cls.__name__}":
            return cls
    raise UnsupportedError(f"the {family} {java['@class'].rpartition('.')[2]}")


def _java_object(setting: object, family: str) -> _Json:
    if (cls := type(setting)) not in _TABLES[family]:
        raise UnsupportedError(f"the {family} {cls.__name__}")
    fields = {theirs: getattr(setting, ours) for ours, theirs in _TABLES[family][cls].items()}
    return {"@class": f"{_PACKAGES[family]}.{cls.__name__}", **fields}
