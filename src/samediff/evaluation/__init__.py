"""Metrics that are gathered batch by batch, by DL4J's rules."""

from samediff.evaluation._binary import EvaluationBinary
from samediff.evaluation._calibration import EvaluationCalibration
from samediff.evaluation._classification import Evaluation
from samediff.evaluation._regression import RegressionEvaluation
from samediff.evaluation._roc import ROC, ROCBinary, ROCMultiClass

__all__ = [
    "ROC",
    "Evaluation",
    "EvaluationBinary",
    "EvaluationCalibration",
    "ROCBinary",
    "ROCMultiClass",
    "RegressionEvaluation",
]
