"""Updaters, regularization and listeners."""

from samediff.train.listeners import Iteration, Listener, ScoreListener
from samediff.train.loop import History
from samediff.train.regularization import WeightDecay
from samediff.train.updaters import Adam, Nesterovs, Sgd, Updater

__all__ = [
    "Adam",
    "History",
    "Iteration",
    "Listener",
    "Nesterovs",
    "ScoreListener",
    "Sgd",
    "Updater",
    "WeightDecay",
]
