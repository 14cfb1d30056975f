"""`samediff train`."""

from typing import Annotated

import typer

from samediff.cli._arguments import (
    Columns,
    DayFirst,
    Decimal,
    Header,
    Label,
    ModelOut,
    Paths,
    Task,
    TaskName,
    check_out,
    kinds_of,
)
from samediff.cli._console import say
from samediff.errors import ConfigError


def train(
    data: Paths,
    out: ModelOut,
    label: Label = None,
    model: Annotated[
        str | None, typer.Option(metavar="START", help="Go on training this model.")
    ] = None,
    task: TaskName = None,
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
    column: Columns = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    header: Header = None,
) -> None:
    """Train a network on DATA, save it and print an evaluation."""
    from samediff import DataSet, formats
    from samediff.cli._data import Data
    from samediff.cli._lessons import Wishes, batch_size, lesson, usual_epochs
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
    wishes = Wishes(task and task.value, kinds_of(column), seed or 0)
    learner, training, count, testing, scope = lesson(
        Data(data, label, day_first, decimal, header), start, wishes
    )

    epochs = epochs or usual_epochs(count)
    say(f"Training: {count:,} examples, {epochs:,} epoch{'s' * (epochs > 1)}")
    size = batch_size(count) if isinstance(training, DataSet) else None
    learner.net.fit(training, epochs=epochs, batch_size=size)
    saved = learner.net.__getstate__()
    formats.write_alone(saved, out)
    keep_preprocessing(saved, out)
    say(f"Saved: {out}\n\nEvaluation on {scope}\n\n{learner.evaluate(testing)}")
