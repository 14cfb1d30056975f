"""`samediff train`."""

import math
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from samediff.cli._arguments import Data, Label, check_out
from samediff.cli._console import say
from samediff.errors import ConfigError

if TYPE_CHECKING:
    from samediff import DataSet
    from samediff.data import Standardizer

_STEPS = 1500  # By default, about this many updates, within the range of epochs below.
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 200
_FEWEST_TO_SPLIT, _MOST_HELD_OUT = 50, 5000


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def train(
    data: Data,
    out: Annotated[
        str, typer.Option(metavar="MODEL", help="Where to save: .samediff, or .zip for DL4J.")
    ],
    label: Label = None,
    model: Annotated[
        str | None, typer.Option(metavar="START", help="Go on training this model.")
    ] = None,
    task: Annotated[
        Task | None,
        typer.Option(
            "--task",
            metavar="TASK",
            help="classification or regression. By default, the labels decide.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Passes over the data. By default, its size decides."
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=2**31 - 1, help="The seed of all random choices."),
    ] = None,
) -> None:
    """Train a network on DATA, save it and print an evaluation."""
    from samediff import formats
    from samediff.cli._examples import read_examples
    from samediff.cli._model import Model, open_model
    from samediff.cli._new_network import new_network
    from samediff.data import Standardizer

    formats.check_suffix(out)
    check_out(out, data)
    classify = None if task is None else task is Task.CLASSIFICATION
    if model is None:
        examples, *tests = read_examples(data, label)
        learner = Model(new_network(examples, classify=classify, seed=seed or 0))
    else:
        learner = open_model(model)
        if classify not in (None, learner.classifies):
            raise ConfigError(f"{model} was not built for {task}. Leave out --task or --model.")
        if seed is not None:
            learner.net.seed = seed
        examples, *tests = read_examples(data, label, learner.columns)

    net, training = learner.net, learner.dataset(examples)
    by_class = learner.classifies and not learner.per_step
    if tests:
        testing, scope = learner.dataset(tests[0]), "the file's test examples"
    elif model is None and (split := _hold_out(training, by_class, net.seed)):
        (training, testing), scope = split, "examples held out from training"
    else:
        testing, scope = training, "the training examples; expect less on new ones"
    if model is None:
        scaler = Standardizer(labels=not learner.classifies, channels_last=learner.channels_last)
        net.normalizer = _sparing_constants(scaler.fit(training))

    batch_size = 32 if len(training) < 10_000 else 64
    enough = round(_STEPS / math.ceil(len(training) / batch_size))
    epochs = epochs or min(max(enough, _FEWEST_EPOCHS), _MOST_EPOCHS)
    say(f"Training: {len(training):,} examples, {epochs:,} epoch{'s' * (epochs > 1)}")
    net.fit(learner.normalized(training), epochs=epochs, batch_size=batch_size)
    net.save(out)
    say(f"Saved: {out}\n\nEvaluation on {scope}\n\n{learner.evaluate(testing)}")


def _sparing_constants(scaler: "Standardizer") -> "Standardizer":
    """Leave unscaled what never varied. Else a later value would be multiplied by 100,000."""
    from samediff.data.statistics import SMALLEST_SPREAD

    assert scaler.std is not None
    scaler.std[scaler.std <= SMALLEST_SPREAD] = 1
    return scaler


def _hold_out(data: "DataSet", by_class: bool, seed: int) -> "tuple[DataSet, DataSet] | None":
    """Set aside every fifth example of each class at random, or fewer if there are very many."""
    import numpy as np

    order = np.random.default_rng(seed).permutation(len(data))
    groups = np.zeros(len(data))
    if by_class:
        groups = data.labels if data.labels.ndim == 1 else data.labels.argmax(1)
    order = order[np.argsort(groups[order], kind="stable")]
    rank = np.arange(len(data)) - np.searchsorted(groups[order], groups[order])
    held = (rank + 1) % max(5, math.ceil(len(data) / _MOST_HELD_OUT)) == 0
    if len(data) < _FEWEST_TO_SPLIT or not held.any():
        return None
    return data[np.sort(order[~held])], data[np.sort(order[held])]
