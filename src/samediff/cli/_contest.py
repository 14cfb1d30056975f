"""The examples of `samediff search`. Those that choose the best network do not also judge it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from samediff import ComputationGraph, DataSet
from samediff.cli._console import say
from samediff.cli._lessons import Lesson, batch_size, held_out_stride, usual_epochs
from samediff.cli._model import Model
from samediff.data import Batches
from samediff.data.encoding.encoder import joined
from samediff.errors import DataError
from samediff.search import Result
from samediff.search._metrics import Measure

_FEWEST_EXAMPLES = 40


class Contest(NamedTuple):
    """`training` and `validation` are as the network sees them, and `testing` in its own units."""

    training: DataSet | Batches
    validation: DataSet
    testing: Iterable[DataSet]
    usual_epochs: int

    @classmethod
    def of(cls, lesson: Lesson) -> "Contest":
        model, training, count, testing, _ = lesson
        if count < _FEWEST_EXAMPLES:
            raise DataError(
                f"A search needs {_FEWEST_EXAMPLES} examples to train on and choose by, but there "
                f"are {count}. Add some, or use `samediff train`."
            )
        epochs = usual_epochs(count)
        if isinstance(training, DataSet):
            return cls(
                *_split(model, training, count - count // held_out_stride(count)), testing, epochs
            )
        # Data that is read anew in each epoch cannot be cut again, but what was held out can.
        held = joined([*testing])
        choosing, judging = _split(model, held, len(held) // 2)
        return cls(training, model.normalized(choosing), [judging], epochs)

    @staticmethod
    def measure(name: str) -> str | Measure:
        """The metric `name`. An error is in the labels' own units, as the evaluation's is."""
        if name not in ("mse", "mae", "rmse"):
            return name

        def error(net: ComputationGraph, data: DataSet) -> float:
            raw = data if net.normalizer is None else net.normalizer.revert(data)
            return float(getattr(Model(net).evaluate([raw]), name)())

        error.__name__ = name
        return error


def retrained(result: Result, lesson: Lesson) -> ComputationGraph:
    """A network with the best values, trained on all the lesson's examples."""
    net, size = result.rebuild(), batch_size(lesson.examples)
    rate, settling = net.learning_rate, math.ceil(result.best_epoch / 4)
    say(f"Training the best: {lesson.examples:,} examples, {result.best_epoch + settling:,} epochs")
    net.fit(lesson.training, epochs=result.best_epoch, batch_size=size)
    # The trial's best epoch was a lucky point of a noisy path. This path needs calm to end as well.
    net.learning_rate = rate / 10
    net.fit(lesson.training, epochs=settling, batch_size=size)
    net.learning_rate = rate
    return net


def _split(model: Model, data: DataSet, first: int) -> tuple[DataSet, DataSet]:
    shuffled = data[np.random.default_rng(model.net.seed).permutation(len(data))]
    return shuffled.split(first, stratify=model.classifies and not model.per_step)
