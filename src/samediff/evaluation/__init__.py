"""Metrics that are gathered batch by batch, by DL4J's rules."""

from samediff.evaluation._classification import Evaluation
from samediff.evaluation._regression import RegressionEvaluation

__all__ = ["Evaluation", "RegressionEvaluation"]
