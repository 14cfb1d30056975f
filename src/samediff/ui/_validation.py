"""The figures of a model on held-out data."""

from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

from samediff.arrays import is_array
from samediff.data.dataset import DataSet, datasets
from samediff.errors import ConfigError, DataError
from samediff.nn import ComputationGraph
from samediff.nn.prediction import classes
from samediff.ui._database import VALIDATION_SCORE


def checked(data: Any) -> Iterable[Any]:
    """The batches of what was given as `validation`."""
    if isinstance(data, DataSet):
        return [data]
    arrays = is_array(data) or (isinstance(data, tuple | list) and any(map(is_array, data)))
    if arrays or isinstance(data, str | Iterator) or not isinstance(data, Iterable):
        raise ConfigError(
            "`validation` of StatsListener must be a DataSet, or batches that can be read again, "
            f"but got a {type(data).__name__}. Put arrays in a DataSet(features, labels)."
        )
    return data


def figures(model: Any, batches: Iterable[Any]) -> dict[str, float]:
    """The score over all examples, and the accuracy of a network with one output of classes."""
    classifies = (
        isinstance(model, ComputationGraph)
        and len(model.outputs) == 1
        and classes(model._architecture.nodes[model.outputs[0]])
    )
    scores, sizes, evaluation = [], [], None
    for batch in datasets(batches):
        scores.append(model.score(batch))
        sizes.append(len(batch))
        if classifies:
            evaluation = model.evaluate(batch, evaluation=evaluation)
    if not scores:
        raise DataError("`validation` of StatsListener gave no batch. Pass at least one.")
    found = {VALIDATION_SCORE: fmean(scores, sizes)}
    if evaluation is not None:
        accuracy = evaluation.accuracy  # That of several yes-or-no labels is a method.
        found["validation accuracy"] = float(accuracy() if callable(accuracy) else accuracy)
    return found
