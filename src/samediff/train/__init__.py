"""Updaters, schedules, regularization and listeners."""

from samediff.train.checkpoints import CheckpointListener
from samediff.train.listeners import (
    Iteration,
    Listener,
    PerformanceListener,
    ScoreListener,
    StopTraining,
)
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
from samediff.train.validation import EarlyStopping, EvaluativeListener

__all__ = [
    "AMSGrad",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "AdaMax",
    "Adam",
    "CheckpointListener",
    "CycleSchedule",
    "EarlyStopping",
    "EvaluativeListener",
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
    "PerformanceListener",
    "PolySchedule",
    "RampSchedule",
    "RmsProp",
    "Schedule",
    "ScoreListener",
    "Sgd",
    "SigmoidSchedule",
    "StepSchedule",
    "StopTraining",
    "Updater",
    "WeightDecay",
]
