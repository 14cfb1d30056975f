"""Updaters, schedules, regularization and listeners."""

from samediff.train.listeners import Iteration, Listener, ScoreListener
from samediff.train.loop import History
from samediff.train.regularization import WeightDecay
from samediff.train.schedules import (
    CycleSchedule,
    ExponentialSchedule,
    FixedSchedule,
    InverseSchedule,
    MapSchedule,
    PolySchedule,
    RampSchedule,
    Schedule,
    SigmoidSchedule,
    StepSchedule,
)
from samediff.train.updaters import (
    AdaBelief,
    AdaDelta,
    AdaGrad,
    Adam,
    AdaMax,
    AMSGrad,
    Nadam,
    Nesterovs,
    NoOp,
    RmsProp,
    Sgd,
    Updater,
)

__all__ = [
    "AMSGrad",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "AdaMax",
    "Adam",
    "CycleSchedule",
    "ExponentialSchedule",
    "FixedSchedule",
    "History",
    "InverseSchedule",
    "Iteration",
    "Listener",
    "MapSchedule",
    "Nadam",
    "Nesterovs",
    "NoOp",
    "PolySchedule",
    "RampSchedule",
    "RmsProp",
    "Schedule",
    "ScoreListener",
    "Sgd",
    "SigmoidSchedule",
    "StepSchedule",
    "Updater",
    "WeightDecay",
]
