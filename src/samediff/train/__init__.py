"""Updaters, solvers, schedules, regularization, constraints and listeners."""

from samediff.train.checkpoints import CheckpointListener
from samediff.train.constraints import Constraint, MaxNorm, MinMaxNorm, NonNegative, UnitNorm
from samediff.train.listeners import (
    Iteration,
    Listener,
    PerformanceListener,
    ScoreListener,
    StopTraining,
)
from samediff.train.loop import History
from samediff.train.normalization import ClipNorm, ClipValue, GradientNormalization, Renormalize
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
from samediff.train.solvers import LBFGS, ConjugateGradient, LineGradientDescent, Solver
from samediff.train.tensorboard import TensorBoardListener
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
    "LBFGS",
    "AMSGrad",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "AdaMax",
    "Adam",
    "CheckpointListener",
    "ClipNorm",
    "ClipValue",
    "ConjugateGradient",
    "Constraint",
    "CycleSchedule",
    "EarlyStopping",
    "EvaluativeListener",
    "ExponentialSchedule",
    "FixedSchedule",
    "GradientNormalization",
    "History",
    "InverseSchedule",
    "Iteration",
    "LineGradientDescent",
    "Listener",
    "MapSchedule",
    "MaxNorm",
    "MinMaxNorm",
    "Nadam",
    "Nesterovs",
    "NoOp",
    "NonNegative",
    "PerformanceListener",
    "PolySchedule",
    "RampSchedule",
    "Renormalize",
    "RmsProp",
    "Schedule",
    "ScoreListener",
    "Sgd",
    "SigmoidSchedule",
    "Solver",
    "StepSchedule",
    "StopTraining",
    "TensorBoardListener",
    "UnitNorm",
    "Updater",
    "WeightDecay",
]
