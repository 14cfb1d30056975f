"""`samediff train`."""

import math
from enum import StrEnum
from typing import Annotated

import typer

from samediff.cli._arguments import DayFirst, Decimal, Header, Label, Paths, check_out
from samediff.cli._console import say
from samediff.errors import ConfigError

_STEPS = 1500  # By default, about this many updates, within the range of epochs below.
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 200


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def train(
    data: Paths,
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
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=KIND",
            help="Take a column as number, category, text, date or time, or ignore it. Repeatable.",
        ),
    ] = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    header: Header = None,
) -> None:
    """Train a network on DATA, save it and print an evaluation."""
    from samediff import DataSet, formats
    from samediff.cli._data import Data
    from samediff.cli._lessons import Wishes, batch_size, lesson
    from samediff.cli._model import keep_preprocessing, open_model

    formats.check_suffix(out)
    check_out(out, *data)
    start = None if model is None else open_model(model)
    if start is not None:
        if task is not None and start.classifies != (task is Task.CLASSIFICATION):
            raise ConfigError(f"{model} was not built for {task}. Leave out --task or --model.")
        if column:
            raise ConfigError(f"{model} has its columns already. Leave out --column or --model.")
        if seed is not None:
            start.net.seed = seed
    wishes = Wishes(task and task.value, dict(map(_name_and_kind, column or [])), seed or 0)
    learner, training, count, testing, scope = lesson(
        Data(data, label, day_first, decimal, header), start, wishes
    )

    enough = round(_STEPS / math.ceil(count / batch_size(count)))
    epochs = epochs or min(max(enough, _FEWEST_EPOCHS), _MOST_EPOCHS)
    say(f"Training: {count:,} examples, {epochs:,} epoch{'s' * (epochs > 1)}")
    size = batch_size(count) if isinstance(training, DataSet) else None
    learner.net.fit(training, epochs=epochs, batch_size=size)
    saved = learner.net.__getstate__()
    formats.write_alone(saved, out)
    keep_preprocessing(saved, out)
    say(f"Saved: {out}\n\nEvaluation on {scope}\n\n{learner.evaluate(testing)}")


def _name_and_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise ConfigError(f"--column takes NAME=KIND, such as zip=category, but got {text!r}.")
    return name, kind
