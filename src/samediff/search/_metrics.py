"""What a trial is scored by."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from samediff.config import FLAG, one_of
from samediff.data.dataset import DataSet, datasets
from samediff.errors import ConfigError, DataError
from samediff.evaluation import ROC, EvaluationCalibration, ROCBinary, ROCMultiClass
from samediff.nn import ComputationGraph
from samediff.nn.architecture import Node
from samediff.nn.prediction import classes, is_multi_label
from samediff.search._picker import SetupError

Data = DataSet | Iterable[Any]
Measure = Callable[[Any, Any], float]

# Each name is that of an evaluation's method. True says that higher is better.
_OF_CLASSES = {
    "accuracy": True,
    "precision": True,
    "recall": True,
    "f1": True,
    "g_measure": True,
    "matthews_correlation": True,
    "false_positive_rate": False,
    "false_negative_rate": False,
    "false_alarm_rate": False,
    "auc": True,
    "auprc": True,
    "calibration_error": False,
}
_OF_VALUES = {
    "mse": False,
    "mae": False,
    "rmse": False,
    "rse": False,
    "r2": True,
    "pearson_correlation": True,
}
_NAMED = {"loss": False} | _OF_CLASSES | _OF_VALUES
NAMES = one_of("the name of a metric", _NAMED)
_ROWS_AT_ONCE = 512


class Metric:
    """A metric's name, its direction, and the way to measure it."""

    def __init__(self, metric: str | Measure, maximize: bool | None) -> None:
        self._function = metric if callable(metric) else None
        if callable(metric):
            name = getattr(metric, "__name__", "")
            self.name: str = name if name.isidentifier() else "score"
            if maximize is None:
                raise ConfigError(
                    "A function as `metric` needs `maximize`: True if higher is better, else False."
                )
        else:
            self.name = NAMES.check(metric, "`metric`")
        self.maximize: bool = (
            _NAMED[self.name] if maximize is None else FLAG.check(maximize, "`maximize`")
        )

    def check(self, net: ComputationGraph) -> None:
        """Refuse a network that this metric says nothing about."""
        if self._function or self.name == "loss":
            return
        if len(net.outputs) > 1:
            raise SetupError(
                f"The metric {self.name!r} is for one output, but the network has "
                f'{len(net.outputs)}. Use "loss", or a function that weighs them.'
            )
        suitable = _OF_VALUES if classes(head := _head(net)) is None else _OF_CLASSES
        if self.name not in suitable:
            raise SetupError(
                f"The metric {self.name!r} does not suit {head.title}, which gives "
                f"{'values' if suitable is _OF_VALUES else 'classes'}. "
                f"Use one of: loss, {', '.join(suitable)}."
            )

    def __call__(self, net: ComputationGraph, data: Data) -> float:
        if self._function:
            return _as_number(self._function(net, data))
        if self.name == "loss":
            return _mean_loss(net, data)
        figure = getattr(net.evaluate(data, evaluation=self._evaluation(_head(net))), self.name)
        return float(figure() if callable(figure) else figure)

    def _evaluation(self, head: Node) -> Any:
        """None stands for the one that the network chooses."""
        if self.name not in ("auc", "auprc"):
            return EvaluationCalibration() if self.name == "calibration_error" else None
        if is_multi_label(head):
            return ROCBinary()
        return ROC() if classes(head) == 2 else ROCMultiClass()


def _head(net: ComputationGraph) -> Node:
    return net._architecture.nodes[net.outputs[0]]


def _as_number(score: Any) -> float:
    try:
        return float(score)
    except (TypeError, ValueError):
        raise SetupError(
            f"`metric` must return a number, but got a {type(score).__name__}. "
            "Return one figure, such as net.evaluate(data).accuracy."
        ) from None


def _mean_loss(net: ComputationGraph, data: Data) -> float:
    """Not `score`: its penalties would count against the trials that regularize."""
    parts: Iterable[DataSet]
    if isinstance(data, DataSet):
        parts = (data[row : row + _ROWS_AT_ONCE] for row in range(0, len(data), _ROWS_AT_ONCE))
    else:
        parts = datasets(data)
    if not (losses := [net.score_examples(part) for part in parts]):
        raise DataError("`validation` gave no batch. Pass at least one.")
    return float(np.concatenate(losses).mean(dtype="float64"))
