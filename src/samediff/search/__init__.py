"""Hyperparameter search on Optuna: DL4J's Arbiter. It needs the extra `search`."""

from samediff.search._methods import TPE, Genetic, Grid, Random
from samediff.search._picker import Picker
from samediff.search._result import Result
from samediff.search._run import run

__all__ = ["TPE", "Genetic", "Grid", "Picker", "Random", "Result", "run"]
